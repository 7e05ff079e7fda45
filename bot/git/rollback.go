package git

import (
	"cmp"
	"slices"
	"strings"

	"kvet/bot/git/linediff"
)

// Rollback returns t, into which the branch tip was merged, as if only the earlier state of that
// branch had been. Lines that both sides of the merge changed stay as they are in t.
func (t Tree) Rollback(tip, earlier Tree) Tree {
	files := map[string]Content{}
	for _, c := range tip.Diff(earlier) {
		switch merged := t.Lookup(c.Path); {
		case merged == c.Old:
			files[c.Path] = c.New
		case merged.IsFile() && c.Old.IsFile() && c.New.IsFile():
			read := func(c Content) []string { return linediff.Split(t.Repo.Blob(c)) }
			text := mergeLines(read(c.Old), read(merged), read(c.New))
			files[c.Path] = t.Repo.NewFile(merged.Mode, []byte(text))
		}
	}
	return t.With(files)
}

// A splice puts text in place of the lines from start to end.
type splice struct {
	start, end int
	text       string
}

func (s splice) clashes(other splice) bool {
	return s == other || s.start < other.end && other.start < s.end
}

func splices(from, to []string) []splice {
	var all []splice
	for _, h := range linediff.Hunks(from, to) {
		all = append(all, splice{h.Old.Start, h.Old.End, strings.Join(to[h.New.Start:h.New.End], "")})
	}
	return all
}

// mergeLines makes both sides' changes to base. Where they overlap, ours win.
func mergeLines(base, ours, theirs []string) string {
	own := splices(base, ours)
	all := slices.Clone(own)
	for _, s := range splices(base, theirs) {
		if !slices.ContainsFunc(own, s.clashes) {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var merged strings.Builder
	at := 0
	for _, s := range all {
		merged.WriteString(strings.Join(base[at:s.start], "") + s.text)
		at = s.end
	}
	return merged.String() + strings.Join(base[at:], "")
}
