package check

import (
	"context"

	"kvet/bot/blame"
	"kvet/bot/git"
	"kvet/mail"
	"kvet/rules"
)

// checkMessages runs the rules about a message on each patch. Uncommitted work has none.
func checkMessages(ctx context.Context, c *Change) (findings []rules.Finding) {
	for n, step := range c.Steps {
		changes := c.treeBefore(n).Diff(step.Commit.Tree)
		if step.Commit.Author.Email == "" || len(step.Commit.Parents) > 1 || len(changes) == 0 {
			continue
		}
		for _, f := range rules.CheckMessage(blame.MessageOf(ctx, step.Commit, c.historyOf(step))) {
			f.Patch = step.Patch.Number
			f.File = changes[0].Path
			findings = append(findings, f)
		}
	}
	return findings
}

// historyOf returns the commit of the repository that has all of a patch's ancestors, or nil if none is known to.
// A stable backport names the commits of another tree.
func (c *Change) historyOf(step Step) *git.Commit {
	switch {
	case mail.Backport(step.Commit.Message):
		return nil
	case step.Patch.Commit != "":
		return step.Commit
	case c.baseIsStated && c.Start == c.Base.Tree && !step.People.Exempt:
		return c.Base
	}
	return nil
}
