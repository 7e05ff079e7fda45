package objcheck

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/sourcegraph/conc/iter"
)

func sweepCode(sections []*Section) (gaps []Gap) {
	for _, s := range sections {
		if s.Code {
			gaps = append(gaps, s.isa.sweep(s)...)
		}
	}
	return gaps
}

// sweep finds every instruction of a code section. Like objtool it reads straight through labels,
// because the return thunks hide one instruction inside another on purpose. It starts afresh at each
// function, steps over data symbols, and after bytes that are no instruction trusts nothing before
// the next symbol.
func (x86) sweep(s *Section) []Gap {
	s.kinds = make([]byte, len(s.Data))
	s.special = make([]uint64, len(s.Data)/64+1)
	pieces := s.pieces()
	if len(pieces) == 1 {
		return s.sweepPiece(0, len(s.Data))
	}
	gaps := iter.Map(pieces, func(p *piece) []Gap { return s.sweepPiece(p.from, p.to) })
	return slices.Concat(gaps...)
}

type piece struct{ from, to int }

// pieces cuts a large section at the starts of functions, so that several cores can sweep it.
func (s *Section) pieces() []piece {
	const size = 1 << 20
	var all []piece
	from := 0
	for _, fn := range s.funcs {
		if fn.Offset-from >= size && fn.Offset < len(s.Data) {
			all = append(all, piece{from, fn.Offset})
			from = fn.Offset
		}
	}
	return append(all, piece{from, len(s.Data)})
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
			resume = len(s.Data)
			if len(symbols) > 0 {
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
				s.kinds[at] = byte(Plain)
				end = sym.Offset
			}
		}
		at = end
	}
	return gaps
}
