package service

import (
	"context"
	"errors"
	"slices"

	"kvet/bot"
	"kvet/bot/review/report"
	"kvet/bot/service/patchwork"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/rules"
)

func (s *Service) setUpChecks() error {
	c := s.config.Patchwork
	if c.URL == "" {
		return nil
	}
	token, err := c.Token()
	s.patchwork = &patchwork.Client{URL: c.URL, Token: token, UserAgent: bot.Lore(s.config).UserAgent, Timeout: s.config.NetworkTimeout.Duration}
	return err
}

// askForChecks notes the patches whose verdict goes to Patchwork. A check is public, so only a public series gets any.
func askForChecks(tx *store.Tx, r *store.Review, d *policy.Decision) {
	for _, subsystem := range d.Subsystems {
		for n, id := range r.Subject.Patches {
			if subsystem.Patchwork != "" && !d.Silent && !d.Withheld() {
				tx.AddCheck(&store.Check{Review: r.ID, Number: n + 1, Project: subsystem.Patchwork, MessageID: id})
			}
		}
	}
}

// verdict returns the check that a patch should have now.
func (s *Service) verdict(tx *store.Tx, r *store.Review, number int) patchwork.Check {
	check := patchwork.Check{State: "warning", Context: "kvet", TargetURL: s.page(r)}
	switch result := tx.Report(r.ID); {
	case slices.Contains([]store.State{store.Waiting, store.Ready, store.Queued, store.Reviewed}, r.State):
		check.State, check.Description = "pending", "being reviewed"
	case r.State != store.Clean && r.State != store.Faulty || result == nil:
		check.Description = "not reviewed: " + string(r.State) // which must not look like success
	default:
		d := s.Policy(tx).Decide(r.Subject.Outline.Paths, nil)
		findings := slices.DeleteFunc(report.OfPatch(s.wanted(tx, r, d, result), number), func(f rules.Finding) bool { return f.Severity == rules.Note })
		check.Description = report.Tally(findings) + "; " + report.Coverage(result)
		if len(findings) == 0 {
			check.State = "success"
		} else if slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Severity == rules.Error }) {
			check.State = "fail"
		}
	}
	return check
}

// postChecks brings Patchwork up to date. One that it has not ingested yet is tried again until it is stale.
func (s *Service) postChecks(ctx context.Context) error {
	if s.patchwork == nil || s.Stopped() {
		return nil
	}
	var due []*store.Check
	if err := s.store.Do(ctx, func(tx *store.Tx) { due = tx.DueChecks(s.Now()) }); err != nil {
		return err
	}
	for _, c := range due {
		var r *store.Review
		var check patchwork.Check
		if err := s.store.Do(ctx, func(tx *store.Tx) {
			r = tx.Peek(c.Review)
			check = s.verdict(tx, r, c.Number)
		}); err != nil {
			return err
		}
		if check.State == "pending" && c.Posted == check.State {
			continue
		}
		var failure error
		if c.Patch == 0 && !r.Subject.Withheld {
			c.Patch, failure = s.patchwork.Find(ctx, c.Project, c.MessageID)
		}
		if failure == nil && !r.Subject.Withheld {
			failure = s.patchwork.Post(ctx, c.Patch, check)
		}
		if failure == nil {
			c.Posted, c.Done, c.Attempt = check.State, check.State != "pending", 0
		} else {
			c.Attempt++
			c.Due, c.Done = s.Now().Add(backoff(c.Attempt)), s.stale(r)
		}
		if !errors.Is(failure, patchwork.ErrUnknown) {
			s.complain(ctx, "posting a check", failure)
		}
		if err := s.store.Do(ctx, func(tx *store.Tx) { tx.SaveCheck(c) }); err != nil {
			return err
		}
	}
	return nil
}
