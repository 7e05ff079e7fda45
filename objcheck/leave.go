package objcheck

import "math/bits"

// MayTailCall reports, far more quickly than Exits, whether any of them could be a tail call.
func (s *Symbol) MayTailCall() bool { return s.mayLeave(true) }

func (s *Symbol) mayLeave(intoCold bool) bool {
	section := s.Section
	kinds := section.kinds[:min(len(section.kinds), s.Offset+s.Size)]
	for range offsetsOf(kinds, s.Offset, byte(IndirectJump)) {
		return true
	}
	for word := s.Offset / 64; word*64 < len(kinds); word++ {
		for set := section.special[word]; set != 0; set &= set - 1 {
			at := Addr{section, word*64 + bits.TrailingZeros64(set)}
			if s.Contains(at) && section.Object.edges.mayLeave(at, s) {
				return true
			}
		}
	}
	for _, kind := range []Kind{Jump, CondJump} {
		for offset := range offsetsOf(kinds, s.Offset, byte(kind)) {
			if s.jumpMayLeave(Addr{section, offset}, intoCold) {
				return true
			}
		}
	}
	return false
}

func (s *Symbol) jumpMayLeave(at Addr, intoCold bool) bool {
	i, _ := at.Decode()
	if distance := int(i.imm()); distance != 0 && s.Contains(i.End().Add(distance)) {
		return false // a jump with a relocation has zero there
	}
	to := i.Destination()
	switch {
	case to.ReturnThunk():
		return false
	case to.Local.Section == nil:
		return true
	case s.Contains(to.Local), !intoCold && SameFunction(s.Addr, to.Local):
		return false
	}
	part := to.Local.Function()
	return !intoCold || part == nil || !part.Cold() || part.mayLeave(false)
}
