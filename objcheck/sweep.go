package objcheck

import (
	"debug/elf"
	"fmt"
	"slices"
	"sync"
)

// sweep finds every instruction of a code section. Like objtool it reads straight through labels,
// because the return thunks hide one instruction inside another on purpose. It starts afresh at each
// function, steps over data symbols, and after bytes that are no instruction trusts nothing before
// the next symbol.
func (s *Section) sweep() {
	s.kinds, s.special = make([]byte, len(s.Data)), make([]uint64, len(s.Data)/64+1)
	// Each function starts afresh, so a large section can be swept in pieces.
	const piece = 1 << 20
	var pieces sync.WaitGroup
	gaps, from := make([][]Gap, len(s.Data)/piece+1), 0
	for _, fn := range s.funcs {
		if start := from; fn.Offset-from >= piece && fn.Offset < len(s.Data) {
			pieces.Go(func() { gaps[start/piece] = s.sweepPiece(start, fn.Offset) })
			from = fn.Offset
		}
	}
	gaps[from/piece] = s.sweepPiece(from, len(s.Data))
	pieces.Wait()
	s.Object.Gaps = append(s.Object.Gaps, slices.Concat(gaps...)...)
}

// A Gap is a stretch of a code section that starts with no instruction, and so was not decoded.
type Gap struct {
	Addr
	Size int
}

func (g Gap) String() string {
	return fmt.Sprintf("the bytes at %s are no x86-64 instruction, so %d bytes of code from there were not checked", g.Addr, g.Size)
}

func (s *Section) sweepPiece(from, to int) (gaps []Gap) {
	symbols := s.symbols[len(upTo(s.symbols, from-1)):]
	var e encoding
	for at := from; at < to; {
		resume := at
		for ; len(symbols) > 0 && symbols[0].Offset <= at; symbols = symbols[1:] {
			if sym := symbols[0]; sym.is(elf.STT_OBJECT) {
				resume = max(resume, sym.Offset+sym.Size)
			}
		}
		if resume > at {
			at = resume
			continue
		}
		if !e.decode(s.Data[at:]) {
			if resume = len(s.Data); len(symbols) > 0 {
				resume = min(resume, symbols[0].Offset)
			}
			if resume-at > 1 { // a lone byte can hide nothing
				gaps = append(gaps, Gap{Addr{s, at}, resume - at})
			}
			at = resume
			continue
		}
		end := at + int(e.length)
		s.kinds[at] = byte(e.kind())
		for _, sym := range symbols {
			if sym.Offset >= end {
				break
			}
			if sym.is(elf.STT_FUNC) {
				s.kinds[at], end = byte(Plain), sym.Offset
			}
		}
		at = end
	}
	return gaps
}
