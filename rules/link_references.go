package rules

import (
	"slices"
	"strings"

	"kvet/objcheck"
)

// firstReferences returns an object's first to each symbol that it leaves to others.
func firstReferences(o *objcheck.Object, inModule bool) []objcheck.Reference {
	var first []objcheck.Reference
	seen := map[*objcheck.Symbol]bool{}
	// The last step of a link makes some symbols.
	leftToOthers := func(s *objcheck.Symbol) bool {
		if !s.Undefined() || seen[s] || madeByLinker(s.Name) {
			return false
		}
		return !inModule || s.Name != "__this_module" && !matchesAny(s.Name, "__start_*", "__stop_*")
	}
	collect := func(from func(*objcheck.Section) bool) {
		for ref := range o.Relocations(from, leftToOthers) {
			if !seen[ref.To.Symbol] {
				seen[ref.To.Symbol] = true
				first = append(first, ref)
			}
		}
	}
	collect(func(s *objcheck.Section) bool { return s.Code && !discarded(s) })
	collect(func(s *objcheck.Section) bool { return !s.Code && !discarded(s) })
	// modpost goes by a module's symbol table, before anything is discarded.
	if inModule {
		collect(discarded)
	}
	return append(first, staticCallKeys(o, first, seen)...)
}

// staticCallKeys returns the references that objtool adds: from each static call to its key.
func staticCallKeys(o *objcheck.Object, references []objcheck.Reference, seen map[*objcheck.Symbol]bool) []objcheck.Reference {
	var keys []objcheck.Reference
	for _, ref := range references {
		name, isTrampoline := strings.CutPrefix(ref.To.Symbol.Name, "__SCT__")
		if kind := ref.From.Kind(); !isTrampoline || kind != objcheck.Call && kind != objcheck.Jump {
			continue
		}
		key := "__SCK__" + name
		n := slices.IndexFunc(o.Symbols, func(s objcheck.Symbol) bool { return s.Name == key })
		if n >= 0 && o.Symbols[n].Undefined() && !seen[&o.Symbols[n]] {
			keys = append(keys, objcheck.Reference{From: ref.From, To: objcheck.Target{Symbol: &o.Symbols[n]}})
		}
	}
	return keys
}

// madeByLinker is true for the bases of position-independent code, and for the helpers that compilers for
// powerpc and s390 call to save registers and to branch. Every link gets those, from ld or from Kbuild.
func madeByLinker(symbol string) bool {
	if symbol == "_GLOBAL_OFFSET_TABLE_" || symbol == ".TOC." || strings.HasPrefix(symbol, "__s390_indirect_jump_") {
		return true
	}
	if !strings.HasPrefix(symbol, "_save") && !strings.HasPrefix(symbol, "_rest") {
		return false
	}
	return matchesAny(symbol[len("_save"):], "gpr_*", "gpr[01]_*", "32gpr_*", "fpr_*", "vr_*")
}

func discarded(s *objcheck.Section) bool {
	return !s.Loaded || strings.HasPrefix(s.Name, ".discard") || s.Name == ".exitcall.exit"
}
