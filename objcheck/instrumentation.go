package objcheck

import "slices"

// A Departure is an instruction by which control leaves a function, for good or for the time of a call.
type Departure struct {
	Insn
	// Instrumented means that it lies between instrumentation_begin() and instrumentation_end().
	Instrumented bool
}

// Departures returns the function's calls, tail calls and returns.
//
// Nothing in one object says which callees never return, so the code after a call may belong to another
// path. Where the paths disagree, the one with instrumentation on wins if that is presumed, and else the other.
func (s *Symbol) Departures(presumeInstrumented bool) []Departure {
	w := markerWalk{
		walk:    walk{fn: s, object: s.Section.Object, edges: s.Section.Object.edges},
		visited: map[position]bool{},
		certain: []markedPosition{{position: position{at: s.Addr}}},
	}
	for len(w.certain)+len(w.afterCall) > 0 {
		if len(w.certain) == 0 {
			presumed := func(p markedPosition) bool { return p.open > 0 == presumeInstrumented }
			n := max(0, slices.IndexFunc(w.afterCall, presumed))
			w.certain = append(w.certain, w.afterCall[n])
			w.afterCall = slices.Delete(w.afterCall, n, n+1)
		}
		last := len(w.certain) - 1
		p := w.certain[last]
		w.certain = w.certain[:last]
		w.follow(p)
	}
	slices.SortFunc(w.found, func(a, b Departure) int { return a.compare(b.Addr) })
	return w.found
}

// A markedPosition has the number of instrumentation_begin() on the way to it that have not ended.
type markedPosition struct {
	position
	open int
}

// A markerWalk visits each instruction of a function once. It uses a walk only to know the function's parts.
type markerWalk struct {
	walk
	visited            map[position]bool
	certain, afterCall []markedPosition
	found              []Departure
}

func (w *markerWalk) follow(p markedPosition) {
	if p.alt != nil && p.at == p.alt.start.Add(p.alt.length) {
		p.position = position{at: p.alt.resume}
	}
	if p.at.Kind() == 0 || w.visited[p.position] {
		return
	}
	w.visited[p.position] = true
	if p.at.Has(instrumentationBegin) {
		p.open++
	}
	if p.at.Has(instrumentationEnd) {
		p.open--
	}
	i, _ := p.at.Decode()
	for _, to := range w.patchedEdges(p.position) {
		w.certain = append(w.certain, markedPosition{to, p.open})
	}
	_, isJumpLabel := w.edges.jumpLabels[p.at]
	next, hasNext := w.next(p.position, &i)
	switch {
	case !hasNext:
	case i.Kind.straight() || i.Kind == CondJump || isJumpLabel:
		w.certain = append(w.certain, markedPosition{next, p.open})
	case i.Kind == Call || i.Kind == IndirectCall || (i.Kind == Stop || i.Kind == Int3) && w.resumes(&i):
		w.afterCall = append(w.afterCall, markedPosition{next, p.open})
	}
	switch i.Kind {
	case Jump, CondJump:
		if to := i.Destination().Local; to.Section != nil && w.inside(to) {
			w.certain = append(w.certain, markedPosition{w.within(p.position, to), p.open})
			return
		}
	case Call, IndirectCall, IndirectJump, Return:
	default:
		return
	}
	w.found = append(w.found, Departure{i, p.open > 0})
}

// patchedEdges returns where alternatives, static branches and exception fix-ups lead from an instruction.
func (w *markerWalk) patchedEdges(p position) []position {
	var all []position
	if alts := w.edges.alternatives[p.at]; p.alt == nil && !p.at.Has(IgnoreAlternatives) {
		for n := range alts {
			all = append(all, position{alts[n].start, &alts[n]})
		}
	}
	for _, table := range []map[Addr]Addr{w.edges.jumpLabels, w.edges.fixups} {
		if to, ok := table[p.at]; ok && w.inside(to) {
			all = append(all, position{at: to})
		}
	}
	return all
}
