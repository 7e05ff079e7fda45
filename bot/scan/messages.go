package scan

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kvet/bot/blame"
	"kvet/bot/git"
	"kvet/mail"
	"kvet/rules"
)

// A state is one day of a tree, with its newest commits by their subjects.
type state struct {
	*history
	tip     *git.Commit
	byTitle map[string][]git.Hash
}

// recentCommits covers several releases.
const recentCommits = 50_000

func (h *history) stateOf(tip *git.Commit) *state {
	s := &state{history: h, tip: tip, byTitle: map[string][]git.Hash{}}
	for c := range h.repo.Recent(tip, recentCommits) {
		if len(c.Parents) == 1 {
			title := strings.Clone(c.Title()) // so that the message need not stay
			s.byTitle[title] = append(s.byTitle[title], c.Hash)
		}
	}
	return s
}

func oldestFirst(commits map[git.Hash]*git.Commit) []*git.Commit {
	return slices.SortedFunc(maps.Values(commits), func(a, b *git.Commit) int {
		return cmp.Or(a.Committer.When.Compare(b.Committer.When), bytes.Compare(a.Hash[:], b.Hash[:]))
	})
}

// withChanges reports false for a merge, an empty commit, and the edge of a shallow clone.
func (h *history) withChanges(c *git.Commit) (changedCommit, bool) {
	if len(c.Parents) != 1 {
		return changedCommit{}, false
	}
	parent, err := h.commit(c.Parents[0])
	if err != nil {
		return changedCommit{}, false
	}
	changes := parent.Tree.Diff(c.Tree)
	return changedCommit{Commit: c, changes: changes}, len(changes) > 0
}

// duplicateOf returns an earlier commit of the state with the same change, that came through another tree.
func (s *state) duplicateOf(ctx context.Context, c *git.Commit, isNew func(*git.Commit) bool) *git.Commit {
	const mostNamesakes = 16 // as with "Merge fixes" or "wip"
	namesakes := s.byTitle[c.Title()]
	for _, hash := range namesakes[:min(len(namesakes), mostNamesakes)] {
		other, err := s.commit(hash)
		if err != nil {
			continue
		}
		isLater := cmp.Or(other.Committer.When.Compare(c.Committer.When), bytes.Compare(other.Hash[:], c.Hash[:])) > 0
		if other.Hash == c.Hash || isNew(other) && isLater {
			continue
		}
		ours, _ := s.withChanges(c)
		theirs, ok := s.withChanges(other)
		if !ok || ours.changeID() != theirs.changeID() {
			continue
		}
		// One tree may take a patch, revert it, and take it again.
		below, belowErr := s.repo.IsAncestor(ctx, other, c)
		above, aboveErr := s.repo.IsAncestor(ctx, c, other)
		if !below && !above && belowErr == nil && aboveErr == nil {
			return other
		}
	}
	return nil
}

// judge returns the findings about the messages of some of the state's commits. Their IDs outlast a rebase.
func (s *state) judge(ctx context.Context, commits map[git.Hash]*git.Commit) []rules.Finding {
	var found []rules.Finding
	for _, c := range oldestFirst(commits) {
		if len(c.Parents) != 1 {
			continue
		}
		history := c
		if mail.Backport(c.Message) {
			history = nil
		}
		m := blame.MessageOf(ctx, c, history)
		m.Committer = &rules.Person{Name: c.Committer.Name, Email: c.Committer.Email}
		if other := s.duplicateOf(ctx, c, func(other *git.Commit) bool { return commits[other.Hash] != nil }); other != nil {
			m.Duplicate = s.describe(&rules.Finding{}, other, nil)
		}
		for _, f := range rules.CheckMessage(m) {
			changed, ok := s.withChanges(c)
			// linux-next's own last commit adds its lists of trees, and is for no other tree.
			if !ok || c.Hash == s.tip.Hash && slices.ContainsFunc(changed.changes, func(c git.Change) bool { return c.Path == "localversion-next" }) {
				break
			}
			f.File = changed.changes[0].Path
			f.ID = fmt.Sprintf("%x", sha256.Sum256([]byte(changed.changeID()+f.Kind+f.Detail)))[:12]
			f.Origin = s.describe(&f, c, nil)
			found = append(found, f)
		}
	}
	return found
}

// faultyMessages runs the rules about a message on the new commits, and leaves out what the old state had under
// another hash. It also returns the IDs of the old state's findings that have gone.
func (h *history) faultyMessages(ctx context.Context) (found []rules.Finding, withdrawn []string, err error) {
	dropped, err := h.repo.Between(h.new, h.old, mostCommits)
	if err != nil || len(h.commits)+len(dropped) == 0 {
		return nil, nil, err
	}
	found = h.stateOf(h.new).judge(ctx, h.commits)
	var old []rules.Finding
	if len(dropped) > 0 {
		old = h.stateOf(h.old).judge(ctx, dropped)
	}
	for _, f := range old {
		if n := slices.IndexFunc(found, func(now rules.Finding) bool { return now.ID == f.ID }); n >= 0 {
			found = slices.Delete(found, n, n+1)
		} else {
			withdrawn = append(withdrawn, f.ID)
		}
	}
	return found, withdrawn, ctx.Err()
}
