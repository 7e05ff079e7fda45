package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/report"
	"kvet/mail"
)

// FromBranch takes the commits that HEAD has of its own, and with worktree the uncommitted work too.
func FromBranch(ctx context.Context, r *git.Repo, base string, worktree bool) (*Change, error) {
	head, err := r.Resolve("HEAD")
	if err != nil {
		return nil, err
	}
	if err := kbuild.CheckTree(head.Tree); err != nil {
		return nil, err
	}
	line := ownLine(head)
	prep := findB4Series(ctx, r, line)
	why := "--base " + base
	if base == "" && prep.start != "" {
		base = prep.start
		why = "the start of this b4 series"
	}
	if base == "" {
		base, why, err = upstream(r, line)
		if err != nil {
			return nil, err
		}
	}
	c := &Change{Base: head, Start: head.Tree, Why: "HEAD"}
	if base != "" {
		own, err := FromRange(r, base, "HEAD")
		if err != nil && !errors.Is(err, errEmptyRange) {
			return nil, err
		}
		if err == nil {
			c = own
			c.Why = why
		}
	}
	prep.address(c)
	c.Title = cmp.Or(r.Branch(), "a detached HEAD")
	if worktree {
		if err := c.addUncommitted(ctx, head); err != nil {
			return nil, err
		}
	}
	switch {
	case len(c.Steps) > 0:
		return c, nil
	case base == "":
		return nil, fmt.Errorf("%s has no upstream and forks from no other branch or tag; name a range, as in: kvet check HEAD~3.., or check uncommitted work with --worktree", c.Title)
	case worktree:
		return nil, fmt.Errorf("there is nothing to check: no uncommitted work, and no commits beyond %s", why)
	}
	return nil, fmt.Errorf("there is nothing to check: %s has no commits beyond %s; --worktree checks uncommitted work", c.Title, why)
}

var (
	mainline   = regexp.MustCompile(`^refs/(heads|remotes/[^/]+)/(master|main|HEAD|linux-\d+\.\d+\.y)$|^refs/remotes/.*(next|fixes|core|urgent)$`)
	releaseTag = regexp.MustCompile(`^refs/tags/(v\d+\.\d+|next-\d{8})`)
)

// ownLine returns a commit and its ancestors down to the first merge, the newest first.
func ownLine(head *git.Commit) []*git.Commit {
	var line []*git.Commit
	for c := head; c != nil && len(line) < mail.MaxPatches; {
		line = append(line, c)
		if len(c.Parents) != 1 {
			break
		}
		c, _ = head.Tree.Repo.Commit(c.Parents[0]) // a shallow clone ends early
	}
	return line
}

// upstream returns the revision that the branch's own commits start after, or "".
func upstream(r *git.Repo, line []*git.Commit) (revision, why string, err error) {
	if name := r.Upstream(r.Branch()); name != "" {
		if _, err := r.Resolve(name); err == nil {
			return name, "the branch's upstream, " + name, nil
		}
	}
	refs, err := r.Refs()
	fewest := mail.MaxPatches
	for _, ref := range slices.Backward(refs) {
		if ref == "refs/heads/"+r.Branch() || !mainline.MatchString(ref) && !releaseTag.MatchString(ref) {
			continue
		}
		own := commitsBeyond(r, ref, line, fewest)
		if own < fewest {
			fewest = own
			revision = ref
			why = "where HEAD forks from " + strings.SplitN(ref, "/", 3)[2] + ", as it has no upstream"
		}
	}
	return revision, why, err
}

// commitsBeyond counts the commits of HEAD that ref lacks, or returns limit. Of thousands of tags only
// those on HEAD's own line are worth a look.
func commitsBeyond(r *git.Repo, ref string, line []*git.Commit, limit int) int {
	tip, err := r.Resolve(ref)
	if err != nil {
		return limit
	}
	if n := slices.IndexFunc(line, func(c *git.Commit) bool { return c.Hash == tip.Hash }); n >= 0 {
		return n
	}
	if releaseTag.MatchString(ref) {
		return limit
	}
	own, err := r.Between(tip, line[0], limit)
	if err != nil {
		return limit
	}
	return len(own)
}

func (c *Change) addUncommitted(ctx context.Context, head *git.Commit) error {
	r := head.Tree.Repo
	changed, untracked, err := r.Uncommitted(ctx)
	if err != nil {
		return err
	}
	// A new source counts before it is added. Notes and patch files that lie around do not.
	changed = append(changed, slices.DeleteFunc(untracked, func(name string) bool {
		return !kbuild.IsCode(name) && !kbuild.IsMakefile(name) && !kbuild.IsKconfig(name) && !csource.IsAssembly(name)
	})...)
	tree, err := head.Tree.WithWorkTree(changed)
	if err != nil || tree.Hash == head.Tree.Hash {
		return err
	}
	commit, err := r.NewCommit(head, tree, object.Signature{When: time.Now()}, "uncommitted work")
	if err == nil {
		c.Steps = append(c.Steps, Step{Commit: commit, Patch: report.Patch{Number: len(c.Steps) + 1, Subject: commit.Title()}})
	}
	return err
}

// Address adds recipients to every patch.
func (c *Change) Address(recipients []string) {
	for n := range c.Steps {
		people := &c.Steps[n].People
		people.Recipients = append(people.Recipients, recipients...)
	}
}
