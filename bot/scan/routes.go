package scan

import (
	"slices"

	"kvet/bot/git"
)

// routes gives for each commit the merge that brought it in directly, or nil if it is on the first-parent line.
type routes map[git.Hash]*git.Commit

func newRoutes(commits map[git.Hash]*git.Commit, tip git.Hash) routes {
	r := routes{}
	r.addBranch(commits, tip, nil)
	return r
}

// addBranch goes through a branch's merges oldest first, so a commit that is merged twice counts for the first.
func (r routes) addBranch(commits map[git.Hash]*git.Commit, tip git.Hash, merge *git.Commit) {
	var merges []*git.Commit
	for c := commits[tip]; c != nil; c = commits[c.Parents[0]] {
		if _, seen := r[c.Hash]; seen {
			break
		}
		r[c.Hash] = merge
		if len(c.Parents) == 0 {
			break
		}
		if len(c.Parents) > 1 {
			merges = append(merges, c)
		}
	}
	for _, inner := range slices.Backward(merges) {
		for _, side := range inner.Parents[1:] {
			r.addBranch(commits, side, inner)
		}
	}
}

// of returns the merges that a commit came through, outermost first. A merge is the last of its own route.
func (r routes) of(c *git.Commit) []*git.Commit {
	var route []*git.Commit
	if len(c.Parents) > 1 {
		route = append(route, c)
	}
	for merge := r[c.Hash]; merge != nil; merge = r[merge.Hash] {
		route = append(route, merge)
	}
	slices.Reverse(route)
	return route
}
