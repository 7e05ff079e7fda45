package service

import (
	"context"
	"fmt"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
)

// A decider says which series are reviewed, and what is then written to whom.
type decider struct {
	env    *env
	policy *policyReader
	voice  report.Voice
}

// triage decides what becomes of a series that is complete, or has been waited for long enough.
func (dec *decider) triage(_ context.Context, tx *store.Tx, r *store.Review) {
	if r.Lineage == 0 {
		r.Lineage = r.ID
	}
	series, err := tx.Messages().Series(r)
	if err != nil {
		dec.env.conclude(r, store.Failed, err.Error())
		return
	}
	if r.Kind == store.Pull {
		dec.triagePull(tx, r, series.Cover)
		return
	}
	if !series.Complete() {
		dec.env.conclude(r, store.Incomplete, fmt.Sprintf("gave up after %v: %v", dec.env.config.Policy.WaitForParts, series.Check()))
		return
	}
	// This comes before the versions, as a notice or a hack takes the place of nothing.
	if why := policy.WhyNoSubmission(series); why != "" {
		dec.env.conclude(r, store.Skipped, "no submission: "+why)
		return
	}
	outline := series.Outline()
	r.Subject.Outline = &outline
	dec.relateVersions(tx, r)
	if r.State == store.Superseded {
		return
	}
	p := dec.policy.current(tx)
	if why := p.WhyIgnored(series.Messages()); why != "" {
		dec.env.conclude(r, store.Skipped, why)
		return
	}
	d := assign(r, p, series)
	r.Subject.Trees = d.Trees()
	if d.Skip != "" {
		dec.env.conclude(r, store.Skipped, d.Skip)
		return
	}
	if err := series.Check(); err != nil {
		dec.env.conclude(r, store.Failed, err.Error())
		return
	}
	r.State = store.Ready
	r.Reason = ""
	askForChecks(tx, r, d)
}

// assign notes whose a review is, once its paths are known.
func assign(r *store.Review, p *policy.Policy, series *mail.Series) *policy.Decision {
	posting := policy.PostingOf(r.Paths(), series.Messages())
	d := p.Decide(posting)
	r.Subject.Authors = posting.Authors
	r.Subject.Recipients = posting.Recipients
	r.Subject.Withheld = d.Skip == "" && d.Withheld()
	r.Subsystems = d.Names()
	return d
}

// relateVersions joins the series to its other versions, and supersedes all but the newest.
func (dec *decider) relateVersions(tx *store.Tx, r *store.Review) {
	const maxEarlier = 40
	for _, other := range tx.Reviews().BySender(r.Sender, maxEarlier) {
		if other.ID == r.ID || other.Kind != store.Series || other.Subject.Outline == nil {
			continue
		}
		mine, theirs := *r.Subject.Outline, *other.Subject.Outline
		// Of two that have the same version, the one that arrived later is a resend.
		newer := mine.Version > theirs.Version || mine.Extends(theirs) || r.ID > other.ID
		switch {
		case newer && mine.Supersedes(theirs):
			if r.Lineage == r.ID || other.Lineage < r.Lineage {
				r.Lineage = other.Lineage // under which its mail and the commands on it are found
			}
			other = tx.Reviews().Get(other.ID) // locks it
			dec.supersede(tx, other, mine)
			tx.Reviews().Save(other)
		case theirs.Supersedes(mine):
			r.Lineage = other.Lineage
			dec.supersede(tx, r, theirs)
		}
	}
}

// supersede stops all work on a review, and all its mail that has not gone out yet.
func (dec *decider) supersede(tx *store.Tx, r *store.Review, by mail.Outline) {
	reason := fmt.Sprintf("v%d, <%s>, has taken its place", by.Version, by.IDs[0])
	if r.State.InProgress() {
		dec.env.conclude(r, store.Superseded, reason)
	}
	if r.Subject.Successor == "" {
		r.Subject.Successor = by.IDs[0]
	}
	for _, m := range tx.Outbox().OfReview(r.ID) {
		if from := m.State; from == store.Pending || from == store.Held {
			m.Abandon(reason)
			tx.Outbox().Move(m, from)
		}
	}
}

func (dec *decider) triagePull(tx *store.Tx, r *store.Review, m *mail.Message) {
	if why := dec.policy.current(tx).WhyIgnored([]*mail.Message{m}); why != "" {
		dec.env.conclude(r, store.Skipped, why)
		return
	}
	if why := refusePull(dec.env.config.PullHosts, m.Pull); why != "" {
		dec.env.conclude(r, store.Skipped, "a pull request that is not fetched: "+why)
		return
	}
	r.State = store.Ready
}
