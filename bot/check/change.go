package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/object"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/report"
	"kvet/mail"
	"kvet/rules"
)

// A Change is a line of commits to review.
type Change struct {
	Title string
	Base  *git.Commit
	Why   string // it is the base
	// Start is the tree before the first step: the base's, with any prerequisites applied.
	Start git.Tree
	Steps []Step
	// Doubtful means that a prerequisite may be missing, so a compile error proves nothing.
	Doubtful bool
	// Below are the IDs of the dependencies that were applied, and Lacks means that some did not fit.
	Below []string
	Lacks bool
	// MadeFrom is the commit of the repository that a lone patch equals, or nil.
	MadeFrom *git.Commit

	baseIsStated bool
}

// A Step is one patch, as a commit.
type Step struct {
	Commit *git.Commit
	Patch  report.Patch
	People rules.Patch
}

var errEmptyRange = errors.New("the range holds no commits")

// FromRange takes the commits of "BASE..TIP". An empty side is HEAD. A merge counts as one step.
func FromRange(r *git.Repo, from, to string) (*Change, error) {
	base, err := r.Resolve(cmp.Or(from, "HEAD"))
	if err != nil {
		return nil, err
	}
	tip, err := r.Resolve(cmp.Or(to, "HEAD"))
	if err != nil {
		return nil, err
	}
	if err := kbuild.CheckTree(base.Tree); err != nil {
		return nil, err
	}
	const mostCommits = 50000
	commits, err := r.Between(base, tip, mostCommits)
	if err != nil {
		return nil, err
	}
	c := &Change{Title: from + ".." + to, Why: "start of the range"}
	switch line := git.FirstParents(commits, tip.Hash); {
	case len(line) == 0:
		return nil, fmt.Errorf("%s: %w", c.Title, errEmptyRange)
	case len(line) > mail.MaxPatches:
		return nil, fmt.Errorf("the range %s holds %d commits; the limit is %d", c.Title, len(line), mail.MaxPatches)
	case len(line[0].Parents) == 0:
		return nil, fmt.Errorf("the two ends of %s have no history in common", c.Title)
	default:
		c.Base, err = r.Commit(line[0].Parents[0])
		if err != nil {
			return nil, err
		}
		c.Start = c.Base.Tree
		c.addCommits(line)
	}
	if len(c.Steps) == 0 {
		return nil, fmt.Errorf("%s: %w", c.Title, errEmptyRange)
	}
	return c, r.Err()
}

// addCommits takes b4's cover commit for what it is: no patch, but the list of recipients. It stands
// below its patches, or else on top of all.
func (c *Change) addCommits(line []*git.Commit) {
	var cover b4Series
	for n, commit := range line {
		if !strings.Contains(commit.Message, b4Cover) || commit.Tree != c.tip() {
			c.addCommit(commit)
			cover.addressStep(&c.Steps[len(c.Steps)-1])
			continue
		}
		cover = b4Series{recipients: recipientTrailers(commit.Message)}
		if n == len(line)-1 {
			cover.address(c)
		}
	}
}

// treeBefore returns the tree that a step applies to.
func (c *Change) treeBefore(step int) git.Tree {
	if step == 0 {
		return c.Start
	}
	return c.Steps[step-1].Commit.Tree
}

func (c *Change) tip() git.Tree { return c.treeBefore(len(c.Steps)) }

func (c *Change) addCommit(commit *git.Commit) {
	c.Steps = append(c.Steps, Step{
		Commit: commit,
		Patch:  report.Patch{Number: len(c.Steps) + 1, Subject: commit.Title(), Commit: commit.Hash.String()},
		People: rules.Patch{
			Involved: append(mail.Endorsers(commit.Message), commit.Author.Email),
			Exempt:   len(commit.Parents) > 1 || mail.Backport(commit.Message),
		},
	})
}

// FromSeries applies the series to the first base that takes it.
func FromSeries(r *git.Repo, s *mail.Series, hints Hints) (*Change, error) {
	check := s.Check
	if hints.Lone {
		check = s.CheckDiffs
	}
	if err := check(); err != nil {
		return nil, err
	}
	var failures []string
	var tried []git.Hash
	search := baseSearch{repo: r, series: s, hints: hints}
	for base, err := range search.candidates() {
		if err != nil {
			return nil, err
		}
		if slices.Contains(tried, base.commit.Hash) {
			continue
		}
		tried = append(tried, base.commit.Hash)
		c, err := applyAbove(hints.Dependencies, s, base)
		if err == nil {
			c.Why = strings.Join(append([]string{c.Why}, search.remarks...), "; ")
			c.Doubtful = search.doubtful
			if base.result != nil && base.result.Tree == c.tip() && len(c.Steps) == 1 {
				c.MadeFrom = base.result
			}
			if base.result == nil && lacksEarlierPatches(s) {
				c.Why += "; the earlier patches of the series are not at hand"
				c.Doubtful = true
			}
			return c, nil
		}
		if errors.Is(err, kbuild.ErrNotKernel) && len(failures) == 0 || r.Err() != nil {
			return nil, err
		}
		failures = append(failures, fmt.Sprintf("on %.12s (%s): %v", base.commit.Hash, base.why, err))
		if base.stated {
			search.remarks = append(search.remarks, "the series does not apply to its stated base")
		}
	}
	if lacksEarlierPatches(s) {
		search.remarks = append(search.remarks, "it may need the earlier patches of its series; name their files too")
	}
	return nil, &ApplyError{s.Title(), append(failures, search.remarks...)}
}

func lacksEarlierPatches(s *mail.Series) bool { return s.Patches[0].Number() > 1 }

// An ApplyError says that a series applies to none of the bases that were tried.
type ApplyError struct {
	Title    string
	Failures []string
}

func (e *ApplyError) Error() string {
	return fmt.Sprintf("%q does not apply:\n  %s", e.Title, strings.Join(e.Failures, "\n  "))
}

func apply(dependencies []*mail.Message, s *mail.Series, base candidate) (*Change, error) {
	c := &Change{Title: s.Title(), Base: base.commit, Why: base.why, Start: base.commit.Tree, baseIsStated: base.stated}
	err := kbuild.CheckTree(c.Start)
	if err != nil {
		return nil, err
	}
	for _, m := range base.prerequisites {
		c.Start, err = c.Start.Apply(m.Files)
		if err != nil {
			return nil, fmt.Errorf("prerequisite %q: %w", m.Title, err)
		}
	}
	if err := c.addDependencies(dependencies); err != nil {
		return nil, err
	}
	parent, tree := base.commit, c.Start
	for _, m := range s.Patches {
		tree, err = tree.Apply(m.Files)
		if err != nil {
			return nil, fmt.Errorf("patch %d: %w", m.Number(), err)
		}
		author := object.Signature{Name: m.Author.Name, Email: m.Author.Email, When: m.Date}
		parent, err = tree.Repo.NewCommit(parent, tree, author, m.Title+"\n\n"+m.Description+"\n")
		if err != nil {
			return nil, err
		}
		step := Step{parent, report.Patch{Number: m.Number(), Subject: m.Title}, peopleOf(s, m)}
		if !m.Unsent {
			step.Patch.MessageID = m.ID
		}
		if !s.Complete() {
			step.Patch.Of = s.Total
		}
		c.Steps = append(c.Steps, step)
	}
	return c, nil
}
