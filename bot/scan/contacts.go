package scan

import (
	"slices"

	"kvet/bot/git"
	"kvet/rules/maintainers"
)

// mostMaintainers bounds those who are told because of a T: line. Dozens of entries may share a repository.
const mostMaintainers = 6

// contactsOf returns who looks after the tree that a commit came through. The route starts with the
// merge that took the tree in.
func (h *history) contactsOf(t tree, c *git.Commit, route []*git.Commit) []string {
	branches := []string{t.branch.Name}
	for _, merge := range route {
		if name := sourceOf(merge.Title()).Name; name != "" {
			branches = append(branches, name)
		}
	}
	listed := treeMaintainers(h.owners, t.branch.URL, branches, h.changedFiles(c))
	return slices.Concat(h.configured[t.name], t.addresses, listed, h.committers(route))
}

// treeMaintainers picks among the entries whose T: names a repository. Those that cover one of the files come
// first. If there are none, it takes those that name one of the branches, and then those that name no branch.
func treeMaintainers(owners *maintainers.File, url string, branches, files []string) []string {
	var ofFiles, ofBranch, ofRepository maintainers.Entries
	for _, e := range owners.Entries {
		for _, b := range e.Branches() {
			switch {
			case !maintainers.SameRepository(url, b.URL):
			case slices.ContainsFunc(files, e.Covers):
				ofFiles = append(ofFiles, e)
			case b.Name == "":
				ofRepository = append(ofRepository, e)
			case slices.Contains(branches, b.Name):
				ofBranch = append(ofBranch, e)
			}
		}
	}
	if people := ofFiles.Maintainers(); len(people) > 0 {
		return people[:min(len(people), mostMaintainers)]
	}
	for _, entries := range []maintainers.Entries{ofBranch, ofRepository} {
		// Of a crowd that has nothing to do with the files, any few would be the wrong ones.
		if people := entries.Maintainers(); len(people) > 0 && len(people) <= mostMaintainers {
			return people
		}
	}
	return nil
}

// committers returns who committed the tip of the merged branch, and who made the merges inside it.
func (h *history) committers(route []*git.Commit) []string {
	var all []string
	// An octopus has several tips, and the edge of a shallow clone has none.
	if sides := route[0].Parents[1:]; len(sides) == 1 {
		if tip, err := h.commit(sides[0]); err == nil {
			all = append(all, tip.Committer.Email)
		}
	}
	for _, merge := range route[1:] {
		all = append(all, merge.Committer.Email)
	}
	return all
}

func (h *history) changedFiles(c *git.Commit) []string {
	if len(c.Parents) != 1 {
		return nil
	}
	parent, err := h.commit(c.Parents[0])
	if err != nil {
		return nil // the edge of a shallow clone
	}
	var files []string
	for _, change := range parent.Tree.Diff(c.Tree) {
		files = append(files, change.Path)
	}
	return files
}
