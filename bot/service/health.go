package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"kvet/bot/check"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/service/store"
	"kvet/config"
)

// A Problem keeps the bot from some of its work.
type Problem struct {
	// What names the part. Only the operator may see Why, which can quote an address with its password.
	What string `json:"what"`
	Why  string `json:"why"`
}

// Problems returns those of the clone, the sources and the trees. A server may fail a few polls before it counts.
func (s *Service) Problems(tx *store.Tx) []Problem {
	var problems []Problem
	if _, err := s.cloneHead(); err != nil {
		problems = append(problems, Problem{"the clone cannot be read", err.Error()})
	}
	note := func(what string, c *store.Cursor, poll config.Duration) {
		const pollsMissed = 3
		if c.Problem != "" && s.Now().Sub(c.Polled) > pollsMissed*poll.Duration {
			problems = append(problems, Problem{what + " cannot be fetched", c.Problem})
		}
	}
	for n, list := range s.config.Lore {
		note(fmt.Sprint("list ", n+1), tx.Cursors().Get(list.URL), s.config.Poll)
	}
	for n, box := range s.config.IMAP {
		note(fmt.Sprint("mailbox ", n+1), tx.Cursors().Get(mailboxName(box)), s.config.Poll)
	}
	for _, t := range s.fetcher.scheduledTrees() {
		note("the tree "+t.Name, treeCursor(tx, t), t.Poll)
	}
	for _, w := range s.config.Watches {
		note("the watched tree "+w.Name, watchCursor(tx, w), w.Poll)
	}
	return problems
}

// A head is what matters of the clone's HEAD.
type head struct {
	date          time.Time
	newerUpstream string
}

func (s *Service) cloneHead() (head, error) {
	r, err := git.Open(s.config.Clone)
	if err != nil {
		return head{}, err
	}
	defer r.Close()
	commit, err := r.Resolve("HEAD")
	if err == nil {
		err = cmp.Or(kbuild.CheckTree(commit.Tree), r.Err())
	}
	if err != nil {
		return head{}, fmt.Errorf("%s: %w", s.config.Clone, err)
	}
	return head{commit.Committer.When, check.NewerUpstream(r)}, nil
}

// cloneProblem says what is wrong with the operator's clone, or "". Its HEAD gives MAINTAINERS and the
// base of last resort, and git fetch alone does not move it.
func (s *Service) cloneProblem() string {
	const tooOld = 30 * 24 * time.Hour
	h, err := s.cloneHead()
	switch {
	case err != nil:
		return err.Error()
	case h.newerUpstream != "":
		return fmt.Sprintf("the HEAD of %s is older than %s; run git pull there, as git fetch does not move it", s.config.Clone, h.newerUpstream)
	case s.Now().Sub(h.date) > tooOld:
		return fmt.Sprintf("the HEAD of %s is from %s, and so is its MAINTAINERS; run git pull there", s.config.Clone, h.date.Format(time.DateOnly))
	}
	return ""
}

func (s *Service) warnOfStaleClone(context.Context) error {
	if problem := s.cloneProblem(); problem != "" {
		s.log.Warn(problem)
	}
	return nil
}
