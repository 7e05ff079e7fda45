package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"kvet/bot"
	"kvet/bot/check"
	"kvet/bot/git"
	"kvet/config"
)

// NewReviewer sets up the review of the change that the input gave. Where no sandbox works, it refuses
// all but the user's own commits and uncommitted work.
func (in Input) NewReviewer(ctx context.Context, c *config.Config, change *check.Change) (check.Reviewer, error) {
	if in.IsMail() && change.MadeFrom == nil {
		return bot.NewReviewer(ctx, c, false)
	}
	return reviewerForOwn(ctx, c, func() error {
		tip := lastLocalCommit(change)
		if tip == "" {
			return nil // there is only uncommitted work
		}
		return checkOwn(ctx, change.Base.Tree.Repo, tip, change.Base.Hash.String())
	})
}

// NewWarmer sets up the preparing of a base. Where no sandbox works, the base may add only the user's
// own commits to HEAD and its upstream, which every check of the branch builds anyway.
func NewWarmer(ctx context.Context, c *config.Config, base *git.Commit) (check.Reviewer, error) {
	r := base.Tree.Repo
	return reviewerForOwn(ctx, c, func() error {
		var trusted []string
		for _, revision := range []string{"HEAD", "HEAD@{upstream}"} {
			if commit, err := r.Resolve(revision); err == nil {
				trusted = append(trusted, commit.Hash.String())
			}
		}
		return checkOwn(ctx, r, base.Hash.String(), trusted...)
	})
}

// reviewerForOwn calls check only if there is no sandbox, as it runs git several times.
func reviewerForOwn(ctx context.Context, c *config.Config, isOwn func() error) (check.Reviewer, error) {
	reviewer, err := bot.NewReviewer(ctx, c, false)
	var noSandbox *bot.NoSandboxError
	if !errors.As(err, &noSandbox) {
		return reviewer, err
	}
	if err := isOwn(); err != nil {
		return check.Reviewer{}, fmt.Errorf("%w\nWithout a sandbox kvet builds only your own commits, and %w", noSandbox.Cause, err)
	}
	return bot.NewReviewer(ctx, c, true)
}

// lastLocalCommit returns the newest commit of the repository that is part of the change, or "".
func lastLocalCommit(change *check.Change) string {
	if change.MadeFrom != nil {
		return change.MadeFrom.Hash.String()
	}
	tip := ""
	for _, step := range change.Steps {
		if step.Patch.Commit != "" {
			tip = step.Patch.Commit
		}
	}
	return tip
}

// checkOwn returns an error that names the oldest commit that tip adds to the trusted ones and that is
// not the user's own. The commits that a merge brings in count too.
func checkOwn(ctx context.Context, r *git.Repo, tip string, trusted ...string) error {
	args := []string{"log", "--no-show-signature", "--reverse", "--topo-order", "--format=%H", tip, "--not"}
	args = append(args, trusted...)
	hashes, err := runGit(ctx, r, append(args, "--")...)
	if err != nil {
		return fmt.Errorf("cannot list the commits: %w", err)
	}
	if hashes == "" {
		return nil
	}
	me, err := findUser(ctx, r)
	if err != nil {
		return fmt.Errorf("cannot tell who you are: %w", err)
	}
	for hash := range strings.FieldsSeq(hashes) {
		commit, err := r.Resolve(hash)
		if err != nil {
			return err
		}
		if why := me.whyForeign(commit); why != "" {
			return fmt.Errorf("commit %.12s (%q) is not one: %s", commit.Hash, commit.Title(), why)
		}
	}
	return nil
}

// A user is whoever runs kvet, as git knows them.
type user struct {
	author, committer string // mail addresses
	madeHere          map[string]bool
}

func findUser(ctx context.Context, r *git.Repo) (u user, err error) {
	u.author, err = address(ctx, r, "GIT_AUTHOR_IDENT")
	if err != nil {
		return u, err
	}
	u.committer, err = address(ctx, r, "GIT_COMMITTER_IDENT")
	if err != nil {
		return u, err
	}
	u.madeHere, err = commitsMadeHere(ctx, r)
	return u, err
}

// whyForeign returns "" for a commit of the user's own.
func (u user) whyForeign(c *git.Commit) string {
	switch {
	case !strings.EqualFold(c.Author.Email, u.author):
		return fmt.Sprintf("its author is <%s>, and you are <%s>", c.Author.Email, u.author)
	case !strings.EqualFold(c.Committer.Email, u.committer):
		return fmt.Sprintf("its committer is <%s>, and you are <%s>", c.Committer.Email, u.committer)
	case !u.madeHere[c.Hash.String()]:
		return "it bears your name, but no reflog shows that it was made in this repository, so it may have been fetched"
	}
	return ""
}

// address reads one of git's identities, which have the form "Name <address> time zone".
func address(ctx context.Context, r *git.Repo, variable string) (string, error) {
	identity, err := runGit(ctx, r, "var", variable)
	if err != nil {
		return "", err
	}
	_, rest, _ := strings.Cut(identity, "<")
	email, _, _ := strings.Cut(rest, ">")
	return email, nil
}

// madeCommit matches the reflog messages with which git records a commit that it has just made.
var madeCommit = regexp.MustCompile(`^(commit|commit \(\S+\)|am|revert|cherry-pick): ` +
	`|^(rebase|pull)( \S*[^:\s])* \((pick|reword|edit|squash|fixup|continue|merge)\): ` +
	`|^(merge|pull)( \S*[^:\s])*: Merge made by `)

// commitsMadeHere returns the commits that the reflogs show being made. Anyone can write the user's
// name into a commit, and a fetch need leave no lasting trace, so it is the making that must be shown.
func commitsMadeHere(ctx context.Context, r *git.Repo) (map[string]bool, error) {
	entries, err := runGit(ctx, r, "log", "--no-show-signature", "--walk-reflogs", "--all", "--format=%H %gs")
	if err != nil {
		return nil, err
	}
	made := map[string]bool{}
	for entry := range strings.SplitSeq(entries, "\n") {
		hash, message, _ := strings.Cut(entry, " ")
		// "git cherry-pick --ff" takes over a commit as it is.
		if madeCommit.MatchString(message) && message != "cherry-pick: fast-forward" {
			made[hash] = true
		}
	}
	return made, nil
}

func runGit(ctx context.Context, r *git.Repo, args ...string) (string, error) {
	return git.Output(r.Git(ctx, args...))
}
