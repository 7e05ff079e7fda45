package service

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"kvet/bot/review"
	"kvet/bot/review/kbuild"
	"kvet/bot/review/repo"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules/maintainers"
)

// ownersCache holds MAINTAINERS as the tree's HEAD has it, for a minute at a time.
type ownersCache struct {
	mu   sync.Mutex
	file *maintainers.File
	read time.Time
}

func (c *ownersCache) get(tree string) (*maintainers.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < time.Minute {
		return c.file, nil
	}
	r, err := repo.Open(tree)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	head, err := r.Resolve("HEAD")
	if err == nil {
		err = kbuild.CheckTree(head.Tree)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tree, err)
	}
	if c.file = review.Owners(head.Tree); r.Err() == nil {
		c.read = time.Now()
	}
	return c.file, r.Err()
}

// Policy returns the policy as it now stands. It fails the transaction if the tree cannot be read.
func (s *Service) Policy(tx *store.Tx) *policy.Policy {
	p, _ := s.policy(tx) // CheckPolicy has reported what means nothing
	return p
}

func (s *Service) policy(tx *store.Tx) (*policy.Policy, error) {
	owners, err := s.owners.get(s.config.Tree)
	if tx.Fail(err); err != nil {
		owners = maintainers.Parse("", "")
	}
	var choices []policy.Choice
	for _, d := range tx.Decisions(store.SubsystemMode) {
		choices = append(choices, policy.Choice{Entry: d.About, Mode: policy.Mode(d.Value)})
	}
	var optedOut []string
	for _, d := range tx.Decisions(store.PersonOut) {
		optedOut = append(optedOut, d.About)
	}
	return policy.New(s.config, owners, choices, optedOut)
}

// CheckPolicy says what in the configuration does not fit the tree.
func (s *Service) CheckPolicy(ctx context.Context) error {
	return s.store.Do(ctx, func(tx *store.Tx) {
		_, err := s.policy(tx)
		tx.Fail(err)
	})
}

// triage decides what becomes of a series that is complete, or has been waited for long enough.
func (s *Service) triage(_ context.Context, tx *store.Tx, r *store.Review) {
	r.Lineage = cmp.Or(r.Lineage, r.ID)
	series, err := LoadSeries(tx, r)
	if err != nil {
		s.conclude(r, store.Failed, err.Error())
		return
	}
	if r.Kind == store.Pull {
		s.triagePull(r, series.Cover)
		return
	}
	if !series.Complete() {
		s.conclude(r, store.Incomplete, fmt.Sprintf("gave up after %v: %v", s.config.Policy.WaitForParts, series.Check()))
		return
	}
	outline := series.Outline()
	r.Subject.Outline = &outline
	if s.relateVersions(tx, r); r.State == store.Superseded {
		return
	}
	d := s.Policy(tx).Decide(outline.Paths, series.Messages())
	r.Subsystems, r.Subject.Trees, r.Subject.Withheld = d.Names(), d.Trees(), d.Skip == "" && d.Withheld()
	switch err := series.Check(); {
	case d.Skip != "":
		s.conclude(r, store.Skipped, d.Skip)
	case err != nil:
		s.conclude(r, store.Failed, err.Error())
	default:
		r.State, r.Reason = store.Ready, ""
		askForChecks(tx, r, d)
	}
}

// relateVersions joins the series to its other versions, and retires all but the newest.
func (s *Service) relateVersions(tx *store.Tx, r *store.Review) {
	const recent = 40
	for _, other := range tx.BySender(r.Sender, recent) {
		if other.ID == r.ID || other.Kind != store.Series || other.Subject.Outline == nil {
			continue
		}
		mine, theirs := *r.Subject.Outline, *other.Subject.Outline
		switch {
		case mine.Supersedes(theirs) && (mine.Version > theirs.Version || r.ID > other.ID):
			r.Lineage = min(r.Lineage, other.Lineage)
			other = tx.Review(other.ID)
			s.retire(tx, other, mine)
			tx.Save(other)
		case theirs.Supersedes(mine):
			r.Lineage = other.Lineage
			s.retire(tx, r, theirs)
		}
	}
}

func (s *Service) retire(tx *store.Tx, r *store.Review, by mail.Outline) {
	reason := fmt.Sprintf("v%d, <%s>, has taken its place", by.Version, by.IDs[0])
	if r.State == store.Waiting || r.State == store.Ready || r.State == store.Queued || r.State == store.Reviewed {
		s.conclude(r, store.Superseded, reason)
	}
	if r.Subject.Successor == "" {
		r.Subject.Successor = by.IDs[0]
	}
	dropUnsent(tx, tx.MailsOf(r.ID), reason)
}

func dropUnsent(tx *store.Tx, mails []*store.Mail, reason string) {
	for _, m := range mails {
		if from := m.State; from == store.Pending || from == store.Held {
			m.State, m.Reason = store.Dropped, reason
			tx.Move(m, from)
		}
	}
}
