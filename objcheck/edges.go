package objcheck

import "strings"

// edges holds the control flow that no instruction shows: it is patched in, or taken on a fault.
type edges struct {
	alternatives map[Addr][]alternative
	origins      map[Addr]Addr      // from an instruction of a replacement to the code that it replaces
	jumpLabels   map[Addr]Addr      // a nop or jump that is flipped at run time, and its destination
	fixups       map[Addr]Addr      // an instruction that may fault, and where it then continues
	warnings     map[Addr]bool      // the traps of WARN() and BUG(), of which the first kind returns
	cases        map[*Symbol][]Addr // the labels of a function that data points to
}

// An alternative is code that is copied over other code at boot.
type alternative struct {
	start  Addr
	length int
	resume Addr // the end of the code that it replaces
}

func readEdges(o *Object) *edges {
	e := &edges{
		alternatives: map[Addr][]alternative{},
		origins:      map[Addr]Addr{},
		jumpLabels:   map[Addr]Addr{},
		fixups:       map[Addr]Addr{},
		cases:        map[*Symbol][]Addr{},
		warnings:     map[Addr]bool{},
	}
	for _, trap := range o.Pointers("__bug_table") {
		e.warnings[trap] = true
	}
	for _, s := range o.Sections {
		switch {
		case s.Name == ".altinstructions":
			e.readAlternatives(s)
		case s.Name == "__jump_table":
			readPairs(s, 16, e.jumpLabels)
		case s.Name == "__ex_table":
			readPairs(s, 12, e.fixups)
		case s.holdsVariables():
			e.readCases(s)
		}
	}
	markSpecial(e.alternatives)
	markSpecial(e.jumpLabels)
	markSpecial(e.fixups)
	markSpecial(o.hints)
	return e
}

func markSpecial[V any](table map[Addr]V) {
	for a := range table {
		if a.Kind() != 0 {
			a.Section.special[a.Offset/64] |= 1 << (a.Offset % 64)
		}
	}
}

// special reports whether a hint or a table has anything to say of the instruction at a.
func (a Addr) special() bool { return a.Section.special[a.Offset/64]&(1<<(a.Offset%64)) != 0 }

// readPairs reads a table whose entries start with two 32-bit relative addresses.
func readPairs(s *Section, entrySize int, pairs map[Addr]Addr) {
	for at := 0; at+entrySize <= len(s.Data); at += entrySize {
		from, fromOK := Addr{s, at}.pointer()
		to, toOK := Addr{s, at + 4}.pointer()
		if fromOK && toOK {
			pairs[from] = to
		}
	}
}

// readAlternatives takes the size of struct alt_instr from the table, as it differs between kernels.
// An entry always starts with two addresses and ends with two lengths.
func (e *edges) readAlternatives(s *Section) {
	count := len(s.relocs) / 2
	if count == 0 || len(s.Data)/count < 10 {
		return
	}
	size := len(s.Data) / count
	for at := 0; at+size <= len(s.Data); at += size {
		site, siteOK := Addr{s, at}.pointer()
		start, startOK := Addr{s, at + 4}.pointer()
		if !siteOK || !startOK {
			continue
		}
		siteLength, length := int(s.Data[at+size-2]), int(s.Data[at+size-1])
		alt := alternative{start: start, length: length, resume: site.Add(siteLength)}
		e.alternatives[site] = append(e.alternatives[site], alt)
		for n := range alt.length {
			if start.Add(n).Kind() != 0 {
				e.origins[start.Add(n)] = site
				start.Section.replaces = true
			}
		}
	}
}

// Origin returns where the instruction at a runs: for part of an alternative, the code it replaces.
func (a Addr) Origin() Addr {
	if !a.Section.replaces {
		return a
	}
	if site, ok := a.Section.Object.edges.origins[a]; ok {
		return site
	}
	return a
}

// outOfLine reports whether a is in a section that holds pieces of functions, such as alternatives.
func (a Addr) outOfLine() bool { return strings.HasPrefix(a.Section.Name, ".altinstr_") }

// mayLeave reports whether the tables lead from a to code outside the function that may jump on.
func (e *edges) mayLeave(a Addr, fn *Symbol) bool {
	for _, table := range []map[Addr]Addr{e.jumpLabels, e.fixups} {
		if to, ok := table[a]; ok && !fn.Contains(to) {
			return true
		}
	}
	for _, alt := range e.alternatives[a] {
		for n := range alt.length {
			if kind := alt.start.Add(n).Kind(); kind == Jump || kind == CondJump || kind == IndirectJump {
				return true
			}
		}
	}
	return false
}
