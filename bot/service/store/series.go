package store

import (
	"fmt"

	"kvet/bot/service/policy"
	"kvet/mail"
)

// Series reads the mail of a review.
func (all Messages) Series(r *Review) (*mail.Series, error) {
	series := &mail.Series{Version: r.Subject.Version, Total: r.Total, UnderPull: r.Subject.UnderPull}
	if r.Subject.Cover != "" {
		cover, err := all.Parsed(r.Subject.Cover)
		if err != nil {
			return nil, err
		}
		series.Cover = cover
	}
	for _, id := range r.Subject.Patches {
		m, err := all.Parsed(id)
		if err != nil {
			return nil, err
		}
		series.Patches = append(series.Patches, m)
	}
	return series, nil
}

// Parsed reads a mail that has been received.
func (all Messages) Parsed(id string) (*mail.Message, error) {
	raw := all.Raw(id)
	if raw == nil {
		return nil, fmt.Errorf("the text of <%s> has been pruned; see retention.mail", id)
	}
	return mail.Parse(raw)
}

// Case returns what decides whether the pages may show a review and its findings.
func (all Reviews) Case(r *Review) policy.Case {
	c := policy.Case{Withheld: r.Subject.Withheld, Secret: r.Subject.Secret, Unproven: r.Subject.Unproven}
	mails := all.tx.Outbox().OfReview(r.ID)
	approved := 0
	for _, m := range mails {
		if m.Approved && m.Public && m.State != Dropped {
			approved++
			c.Published = append(c.Published, m.Findings...)
		}
	}
	if r.Kind == Scan {
		c.Tree = r.Sender
		return c
	}
	c.Approved = approved > 0 && approved == len(mails)
	c.Posting = policy.Posting{Paths: r.Paths(), Authors: r.Subject.Authors, Recipients: r.Subject.Recipients}
	if c.Authors != nil || c.Paths == nil {
		return c
	}
	c.Authors = []string{r.Sender}
	if series, err := all.tx.Messages().Series(r); err == nil {
		c.Posting = policy.PostingOf(c.Paths, series.Messages())
	}
	return c
}
