// Package fix proposes edits to the source for faults whose repair is mechanical. A proposal is a
// guess from text; the review rebuilds it before anyone sees it.
package fix

import (
	"cmp"
	"slices"
)

// An Edit puts Text, one or more whole lines, in place of a line or after it.
type Edit struct {
	File   string
	Line   int // from 1, in the file before any edit
	Insert bool
	Text   string
}

// order puts what replaces a line before what is inserted after it.
func (e Edit) order() int {
	if e.Insert {
		return 2*e.Line + 1
	}
	return 2 * e.Line
}

// Merge returns the edits of both lists in order. It reports false if two rewrite one line.
func Merge(a, b []Edit) ([]Edit, bool) {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y Edit) int {
		return cmp.Or(cmp.Compare(x.File, y.File), x.order()-y.order(), cmp.Compare(x.Text, y.Text))
	})
	all = slices.Compact(all)
	for n := 1; n < len(all); n++ {
		x, y := all[n-1], all[n]
		if x.File == y.File && x.Line == y.Line && !x.Insert && !y.Insert {
			return nil, false
		}
	}
	return all, true
}
