package objcheck

import "sync"

// A position is an instruction, with the alternative that it is running in, if any.
type position struct {
	at  Addr
	alt *alternative
}

// A stateTable holds the stack at each position that a walk has reached. Nearly all lie in the function
// itself, where an array is several times as quick as a map.
type stateTable struct {
	start     Addr
	byOffset  []int32 // places in stacks, counted from 1
	elsewhere map[position]int32
	stacks    []stack
}

var spareTables = sync.Pool{New: func() any { return new(stateTable) }}

// newStateTable returns an empty table, which the caller hands to spareTables when done.
func newStateTable(fn *Symbol) *stateTable {
	// A symbol can claim any size, and many symbols the same code.
	const largestArray = 1 << 14
	t := spareTables.Get().(*stateTable)
	zeroed := append(t.byOffset[:0], make([]int32, min(fn.Size, largestArray))...)
	*t = stateTable{start: fn.Addr, byOffset: zeroed, stacks: t.stacks[:0]}
	return t
}

func (t *stateTable) slot(p position) *int32 {
	if p.alt != nil || p.at.Section != t.start.Section {
		return nil
	}
	if n := p.at.Offset - t.start.Offset; n >= 0 && n < len(t.byOffset) {
		return &t.byOffset[n]
	}
	return nil
}

// at returns the state at p, or nil if there is none yet. It is valid until the next add.
func (t *stateTable) at(p position) *stack {
	var n int32
	if slot := t.slot(p); slot != nil {
		n = *slot
	} else {
		n = t.elsewhere[p]
	}
	if n == 0 {
		return nil
	}
	return &t.stacks[n-1]
}

func (t *stateTable) add(p position, state *stack) {
	t.stacks = append(t.stacks, *state)
	n := int32(len(t.stacks))
	switch slot := t.slot(p); {
	case slot != nil:
		*slot = n
	case t.elsewhere == nil:
		t.elsewhere = map[position]int32{p: n}
	default:
		t.elsewhere[p] = n
	}
}
