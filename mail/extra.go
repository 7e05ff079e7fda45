package mail

import (
	"cmp"
	"slices"
)

// isExtra reports whether the message is a patch beyond the end of its series, as in [PATCH 3/2].
func (e *Envelope) isExtra() bool {
	number, total := e.Subject.position()
	return e.IsPatch && number > total
}

// addExtras makes a series of each extra patch and the patches below it, which also stay a series of
// their own. Where those are not at hand, the new series is incomplete.
func (a *assembly) addExtras(extras []*Message) {
	slices.SortStableFunc(extras, func(x, y *Message) int {
		return cmp.Or(x.Number()-y.Number(), x.sent().Compare(y.sent()))
	})
	extended := map[*Series]*Series{} // each series, with all its extra patches so far
	for _, m := range extras {
		s := &Series{Version: m.Subject.revision()[0], Total: m.Number(), Followup: m}
		place := len(a.series)
		if original := a.seriesAbove(m); original != nil {
			below := cmp.Or(extended[original], original)
			s.borrow(below)
			place = slices.Index(a.series, below) + 1
			extended[original] = s
		}
		s.add(m)
		a.series = slices.Insert(a.series, place, s)
	}
}

// seriesAbove returns the series under which its own sender has posted the extra patch, or nil.
func (a *assembly) seriesAbove(extra *Message) *Series {
	m := extra
	// The limit ends a thread that leads in a circle.
	for range MaxPatches {
		m = a.nearestParent(m)
		if m == nil {
			return nil
		}
		if s := a.seriesOf[m]; s != nil {
			if s.Total != extra.Subject.Total || !sameSender(m, extra) {
				return nil
			}
			return s
		}
	}
	return nil
}

// nearestParent returns the last of the mails above m that is at hand, or nil.
func (a *assembly) nearestParent(m *Message) *Message {
	for _, id := range slices.Backward(m.Parents) {
		if parent := a.byID[id]; parent != nil {
			return parent
		}
	}
	return nil
}

// borrow takes over the cover letter, and the patches that come before the last of s.
func (s *Series) borrow(below *Series) {
	s.Version = max(s.Version, below.Version)
	s.Cover = below.Cover
	s.UnderPull = below.UnderPull
	end, _ := below.find(s.Total)
	s.Patches = slices.Clone(below.Patches[:end])
}
