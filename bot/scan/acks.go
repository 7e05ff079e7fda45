package scan

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/mail"
	"kvet/rules"
)

// A changedCommit is a commit with its changes.
type changedCommit struct {
	*git.Commit
	changes []git.Change
	facts   rules.Commit
}

func (h *history) archCommits(commits map[git.Hash]*git.Commit) []changedCommit {
	var all []changedCommit
	for _, c := range commits {
		if len(c.Parents) != 1 || mail.Backport(c.Message) {
			continue
		}
		parent, err := commits[c.Parents[0]], error(nil)
		if parent == nil {
			parent, err = h.commit(c.Parents[0])
		}
		if err != nil || parent.Tree.Lookup("arch") == c.Tree.Lookup("arch") { // a shallow clone has no parent
			continue
		}
		a := changedCommit{Commit: c, changes: parent.Tree.Diff(c.Tree)}
		a.facts.Involved = append(mail.Endorsers(c.Message), c.Author.Email, c.Committer.Email)
		for _, change := range a.changes {
			a.facts.Files = append(a.facts.Files, change.Path)
		}
		all = append(all, a)
	}
	slices.SortFunc(all, func(a, b changedCommit) int {
		return cmp.Or(a.Committer.When.Compare(b.Committer.When), bytes.Compare(a.Hash[:], b.Hash[:]))
	})
	return all
}

// changeID is equal for the same change on another base. It sums up which lines each file gains and loses.
//
// Git's patch-id, which package mail computes to match prerequisite-patch-id, cannot serve here: it covers
// the lines around a change, which a rebase alters, so a commit would be reported again on the next day.
// The IDs of stored findings are made from this one, so it must stay as it is.
func (a changedCommit) changeID() string {
	sum := sha256.New()
	for _, c := range a.changes {
		count := map[string]int{}
		for weight, content := range map[int]git.Content{-1: c.Old, 1: c.New} {
			for line := range strings.Lines(string(a.Tree.Repo.Blob(content))) {
				count[line] += weight
			}
		}
		maps.DeleteFunc(count, func(_ string, n int) bool { return n == 0 })
		_, _ = fmt.Fprintln(sum, c.Path, c.New.Mode, count) // a hash takes everything, and a map prints in order
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:6])
}

var release = regexp.MustCompile(`(?m)^SUBLEVEL = 0\s*\nEXTRAVERSION =[ \t]*$`)

// missingAcks runs the archack rule on the commits that were not in the old state under any hash. It also
// returns the IDs of the old state's findings whose commits have gone, or have got their ack.
func (h *history) missingAcks() (found []rules.Finding, withdrawn []string, err error) {
	// From a release until -rc1, the Makefile bears the release's plain version.
	window := release.Match(h.new.Tree.Read("Makefile"))
	judge := func(a changedCommit) []rules.Finding {
		return rules.CheckCommit(a.facts, h.owners)
	}
	dropped, err := h.repo.Between(h.new, h.old, mostCommits)
	if err != nil {
		return nil, nil, err
	}
	// Only commits that touch the same files can be the same change.
	earlier := map[string][]changedCommit{}
	for _, a := range h.archCommits(dropped) {
		key := fmt.Sprint(a.facts.Files)
		earlier[key] = append(earlier[key], a)
	}
	ids := map[git.Hash]string{}
	id := func(a changedCommit) string {
		if ids[a.Hash] == "" {
			ids[a.Hash] = a.changeID()
		}
		return ids[a.Hash]
	}
	findingID := func(a changedCommit, f rules.Finding) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(id(a)+f.Kind+string(f.Severity))))[:12]
	}
	stays := map[string]bool{}
	for _, a := range h.archCommits(h.commits) {
		if !window && len(judge(a)) == 0 {
			continue
		}
		twins := earlier[fmt.Sprint(a.facts.Files)]
		n := slices.IndexFunc(twins, func(old changedCommit) bool { return id(old) == id(a) })
		if n >= 0 && len(judge(twins[n])) > 0 {
			stays[id(a)] = true
			continue // reported when it first appeared
		}
		a.facts.Late = window && n < 0
		for _, f := range judge(a) {
			f.Origin = h.describe(&f, a.Commit, nil)
			f.ID = findingID(a, f)
			found = append(found, f)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(earlier)) {
		for _, a := range earlier[key] {
			for _, f := range judge(a) {
				if !stays[id(a)] {
					withdrawn = append(withdrawn, findingID(a, f))
				}
			}
		}
	}
	return found, withdrawn, nil
}
