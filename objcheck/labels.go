package objcheck

import (
	"debug/elf"
	"slices"
	"strings"
)

// ownLabels are the places in a function that its indirect jumps may lead to.
type ownLabels struct {
	cases []Addr // listed in a table: a switch, or an array of &&label
	taken []Addr // taken by an instruction, as &&label and _THIS_IP_ are
}

// add collects the labels that one part of a function names: its main part, or its cold part.
func (l *ownLabels) add(part *Symbol) {
	l.cases = append(l.cases, part.Section.Object.edges.cases[part]...)
	var tables []Addr
	for i := range part.Insns(Plain, IndirectJump) {
		if to, ok := i.Immediate(); ok {
			tables = append(tables, to.Local)
			l.take(part, to.Local)
		}
		if to, ok := i.memoryOperand(); ok {
			tables = append(tables, to.Local)
			if i.isLea() {
				l.take(part, to.Local)
			}
		}
	}
	for _, start := range tables {
		l.cases = append(l.cases, readJumpTable(part, start, tables)...)
	}
}

func (l *ownLabels) take(part *Symbol, at Addr) {
	if part.hasLabel(at) {
		l.taken = append(l.taken, at)
	}
}

// hasLabel reports whether at is an instruction of the same function as s, other than its entry.
func (s *Symbol) hasLabel(at Addr) bool {
	return isLabel(at) && SameFunction(s.Addr, at)
}

// isLabel reports whether a is an instruction inside a function, and not where calls enter it.
func isLabel(a Addr) bool {
	if a.Kind() == 0 {
		return false
	}
	f := a.Function()
	return f != nil && (a != f.Addr || f.Cold())
}

// readJumpTable returns the function's labels that are listed at start. Position-independent code
// lists distances: from the start of the table if a compiler wrote it, and often from each entry in assembly.
func readJumpTable(part *Symbol, start Addr, allStarts []Addr) []Addr {
	if start.Section == nil {
		return nil
	}
	var fromStart, fromEntry []Addr
	for at := start; at == start || !slices.Contains(allStarts, at); {
		relocs := at.relocsIn(1)
		if len(relocs) == 0 {
			break
		}
		entry := relocs[0]
		size, bias := 8, 0
		// Elsewhere a distance describes code, as in the entry of __bug_table that WARN() passes on.
		if entry.pcRelative() && (start.Section.holdsVariables() || start.Section.Code) {
			size, bias = 4, at.Offset-start.Offset
		} else if elf.R_X86_64(entry.kind) != elf.R_X86_64_64 {
			break
		}
		if !part.inTable(entry.addr().Add(-bias)) && !part.inTable(entry.addr()) {
			break
		}
		fromStart = append(fromStart, entry.addr().Add(-bias))
		fromEntry = append(fromEntry, entry.addr())
		at = at.Add(size)
	}
	for _, reading := range [][]Addr{fromStart, fromEntry} {
		if !slices.ContainsFunc(reading, func(to Addr) bool { return !part.inTable(to) }) {
			return slices.DeleteFunc(reading, func(to Addr) bool { return !part.hasLabel(to) })
		}
	}
	return nil
}

// inTable reports whether the function's jump table could list the address. A case that cannot
// happen points just past the function.
func (s *Symbol) inTable(to Addr) bool {
	return s.hasLabel(to) || to == s.Add(s.Size)
}

// holdsVariables tells C's data, such as .rodata and .init.data, from the tables that describe code.
func (s *Section) holdsVariables() bool {
	return !s.Code && (strings.Contains(s.Name, ".rodata") || strings.Contains(s.Name, ".data"))
}

// readCases notes the labels that data points to. A function need not name such a table itself.
func (e *edges) readCases(s *Section) {
	for _, r := range s.relocs {
		if to := r.addr(); !r.pcRelative() && isLabel(to) {
			f := to.Function()
			e.cases[f] = append(e.cases[f], to)
		}
	}
}
