package service

import (
	"context"
	"fmt"
	"time"

	"kvet/bot/git"
	"kvet/bot/review"
)

// cloneProblem says what is wrong with the operator's clone, or "". Its HEAD gives MAINTAINERS and the
// base of last resort, and git fetch alone does not move it.
func (s *Service) cloneProblem() string {
	const tooOld = 30 * 24 * time.Hour
	r, err := git.Open(s.config.Clone)
	if err != nil {
		return err.Error()
	}
	defer r.Close()
	head, err := r.Resolve("HEAD")
	if err != nil {
		return s.config.Clone + ": " + err.Error()
	}
	if upstream := review.NewerUpstream(r); upstream != "" {
		return fmt.Sprintf("the HEAD of %s is older than %s; run git pull there, as git fetch does not move it", s.config.Clone, upstream)
	}
	if date := head.Committer.When; s.Now().Sub(date) > tooOld {
		return fmt.Sprintf("the HEAD of %s is from %s, and so is its MAINTAINERS; run git pull there", s.config.Clone, date.Format(time.DateOnly))
	}
	return ""
}

func (s *Service) warnOfStaleClone(context.Context) error {
	if problem := s.cloneProblem(); problem != "" {
		s.log.Warn(problem)
	}
	return nil
}
