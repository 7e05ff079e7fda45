package service

import (
	"context"
	"slices"

	"kvet/bot"
	"kvet/bot/service/store"
	"kvet/mail"
)

// relatedMail returns what the store has of the mail that a series may build on: the series above it
// in its thread, and those that it names.
func relatedMail(tx *store.Tx, series *mail.Series) []*mail.Message {
	var related []*mail.Message
	has := func(id string) bool {
		return slices.ContainsFunc(related, func(m *mail.Message) bool { return m.ID == id })
	}
	addSeries := func(r *store.Review) {
		if other, err := tx.Messages().Series(r); err == nil {
			related = append(related, other.Messages()...)
		}
	}
	add := func(id string) {
		if !has(id) {
			addSeries(tx.Reviews().Peek(tx.Messages().Get(id).Review))
		}
		if m, err := tx.Messages().Parsed(id); err == nil && !has(id) {
			related = append(related, m)
		}
	}
	for _, id := range tx.Messages().Ancestry(series.First().ID)[1:] {
		add(id)
	}
	stated := series.Base().Prerequisites
	for _, p := range slices.Concat(stated[:min(len(stated), mail.MaxPatches)], series.Footing(related).Dependencies) {
		switch p.Kind {
		case mail.ByPatchID:
			add(tx.Messages().WithPatchID(p.ID).Envelope.ID)
		case mail.ByMessageID:
			add(p.ID)
		case mail.ByTitle:
			for _, r := range tx.Reviews().RecentlyTitled(p.ID) {
				addSeries(r)
			}
		}
	}
	return related
}

// A dependencySearch looks in the archive for what a series builds on.
type dependencySearch struct {
	env      *env
	review   int64
	series   *mail.Series
	atHand   []*mail.Message
	requests int
}

// mostRequests bounds a search. Each request brings whole threads.
const mostRequests = 20

func (s *dependencySearch) all() []*mail.Series {
	all, _ := mail.Assemble(s.atHand)
	return all
}

func (s *dependencySearch) fetch(ctx context.Context, p mail.Prerequisite) {
	if s.requests == mostRequests {
		return
	}
	s.requests++
	messages, err := bot.Lore(s.env.config).Prerequisite(ctx, s.env.config.Bot.Archive, p)
	if err != nil {
		s.env.log.Warn("looking for a prerequisite", "review", s.review, "error", err)
	}
	s.atHand = append(s.atHand, messages...)
}

// fetchPrerequisites brings those that go with the base-commit.
func (s *dependencySearch) fetchPrerequisites(ctx context.Context) {
	all := s.all()
	_, missing := s.series.FindPrerequisites(all)
	for _, p := range s.series.Base().Prerequisites {
		if len(missing) == 0 || s.requests == mostRequests {
			return
		}
		if p.Find(all) != nil {
			continue
		}
		s.fetch(ctx, p)
		all = s.all()
		_, missing = s.series.FindPrerequisites(all)
		if slices.Contains(missing, p) {
			return // the rest would be of no use
		}
	}
}

// fetchDependencies brings those that the series names in other ways, and returns what is then known of them.
func (s *dependencySearch) fetchDependencies(ctx context.Context) mail.Footing {
	// The mail that the series answers tells whether it is posted under another.
	parent := s.series.First().InReplyTo()
	if parent != "" && !slices.ContainsFunc(s.atHand, func(m *mail.Message) bool { return m.ID == parent }) {
		s.fetch(ctx, mail.Prerequisite{Kind: mail.ByMessageID, ID: parent})
	}
	for _, p := range s.series.Footing(s.atHand).Dependencies {
		// The archive may have further versions under a title.
		if p.Kind == mail.ByTitle || p.Kind != mail.ByWords && p.ID != parent && p.Find(s.all()) == nil {
			s.fetch(ctx, p)
		}
	}
	return s.series.Footing(s.atHand)
}
