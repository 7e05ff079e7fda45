package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A Gap is what no verdict covers of a file.
type Gap struct {
	File   string
	Reason string
	// LeftOut are the sources that were not compiled, as far as they are known.
	LeftOut []string
	// Rule, if set, is the only one that falls short. The file's lines may have been compiled all the same.
	Rule string
	// Later are the files from which a later scan can make up for it.
	Later []string
}

// Gaps returns what the wants have not got. Those that differ only in their symbol share one.
func (p *Plan) Gaps(wants []*Want) []Gap {
	type topic struct{ file, relation, doubt string }
	var topics []topic
	open := map[topic][]*Want{}
	for _, w := range wants {
		t := topic{relation: w.Relation}
		if len(w.Stages)+len(p.leftOut(w)) == 0 && !w.Partial {
			t = topic{doubt: w.Doubt}
		}
		for _, t.file = range w.Files {
			if t.relation+t.doubt != "" && open[t] == nil {
				topics = append(topics, t)
			}
			open[t] = append(open[t], w)
		}
	}
	var gaps []Gap
	for _, t := range topics {
		gap := Gap{Reason: t.doubt}
		if t.doubt == "" {
			gap = p.cutShort(t.file, open[t])
		}
		gap.File = t.file
		gap.Rule = open[t][0].Rule
		gaps = append(gaps, gap)
	}
	return gaps
}

func (p *Plan) leftOut(w *Want) []string {
	return slices.DeleteFunc(slices.Concat(w.Sources, w.Cut), func(source string) bool { return p.served[source] })
}

func (p *Plan) cutShort(file string, wants []*Want) Gap {
	var gap Gap
	var symbols []string
	unnamed, unsearched := false, false
	for _, w := range wants {
		gap.LeftOut = append(gap.LeftOut, p.leftOut(w)...)
		symbols = append(symbols, w.Symbol)
		unnamed = unnamed || w.Partial
		unsearched = unsearched || len(w.Stages) > 0
	}
	gap.LeftOut = Distinct(gap.LeftOut)
	limit := wants[0].Limit
	why := cmp.Or(p.whySpent(limit), "the budget for the search ran out")
	if p.hasHadFew(wants[0]) {
		why = "a quick check takes only a few"
	}
	gap.Later = gap.LeftOut
	if limit.followsReferences() || unsearched { // only its own object or text tells what to look for
		gap.Later = []string{file}
	}
	count := fmt.Sprint(len(gap.LeftOut), " more")
	switch {
	case slices.Contains(gap.LeftOut, file) && limit == Sources:
		return Gap{Reason: "not compiled, as " + why, Later: []string{file}}
	case len(gap.LeftOut) == 0:
		count = "more"
	case unnamed || unsearched:
		count = "at least " + count
	}
	relation := strings.TrimSpace(wants[0].Relation + " " + oneOf(Distinct(symbols)))
	gap.Reason = fmt.Sprintf("%s: %s files %s and were not compiled", why, count, relation)
	return gap
}

// Distinct keeps the first of equal values.
func Distinct[T comparable](values []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool {
		repeated := seen[value]
		seen[value] = true
		return repeated
	})
}

func oneOf(symbols []string) string {
	const most = 8
	if len(symbols) <= most {
		return strings.Join(symbols, " or ")
	}
	return fmt.Sprintf("%s or one of %d other symbols", strings.Join(symbols[:most-1], ", "), len(symbols)-most+1)
}

// Spread puts sources in an order that comes back to a directory only once every other has had a turn.
func Spread(sources []string) []string {
	turn := map[string]int{}
	taken := map[string]int{}
	for _, source := range sources {
		turn[source] = taken[path.Dir(source)]
		taken[path.Dir(source)]++
	}
	return slices.SortedStableFunc(slices.Values(sources), func(a, b string) int { return turn[a] - turn[b] })
}
