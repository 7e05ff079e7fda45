package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/review"
	"kvet/bot/review/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// answer decides what to say about a finished review, and puts that into the outbox.
func (s *Service) answer(_ context.Context, tx *store.Tx, r *store.Review) {
	result := tx.Report(r.ID)
	series, err := LoadSeries(tx, r)
	if err != nil || result == nil {
		s.conclude(r, store.Failed, fmt.Sprint("its mail or report cannot be read back: ", err))
		return
	}
	if r.Kind == store.Scan {
		s.announce(tx, r, result)
		return
	}
	d := s.Policy(tx).Decide(r.Subject.Outline.Paths, series.Messages())
	r.Subsystems = d.Names()
	r.Subject.Withheld = d.Withheld() || d.Skip != ""
	if result.Count(rules.Error)+result.Count(rules.Warning) == 0 {
		s.conclude(r, store.Clean, "nothing to report; "+report.Coverage(result))
		return
	}
	wanted := s.wanted(tx, r, d, result)
	switch {
	case d.Skip != "":
		s.conclude(r, store.Faulty, "not answered: "+d.Skip)
	case tx.Decided(store.Muted, r.LineageKey()) != "":
		s.conclude(r, store.Faulty, "not answered: the series is muted")
	case !slices.ContainsFunc(wanted.Findings, func(f rules.Finding) bool { return f.Severity.AtLeast(d.Least) }):
		s.conclude(r, store.Faulty, "not answered: its findings are below the subsystem's severity, outside its rules, or marked invalid")
	case r.Kind == store.Pull:
		findings := slices.DeleteFunc(wanted.Findings, func(f rules.Finding) bool { return f.Severity == rules.Note })
		draft := s.voice.AnswerPull(result, series.Cover, findings, s.page(r), s.Now())
		d.Address(draft, r.Subject.Outline.Paths)
		s.deposit(tx, r, d, draft, findings)
		s.conclude(r, store.Faulty, s.explainAnswer(1, d))
	default:
		replies := report.Replies(wanted, series, d.Least)
		s.conclude(r, store.Faulty, s.explainAnswer(s.post(tx, r, d, replies), d))
	}
}

func (s *Service) explainAnswer(written int, d *policy.Decision) string {
	outcome := d.Outcome()
	if !s.config.SMTP.Send {
		outcome = "it is not sent, as smtp.send is off"
	}
	return fmt.Sprintf("%s written, and %s; %s", report.Count(written, "mail"), outcome, strings.Join(d.Why, "; "))
}

// wanted returns the report without the findings that nobody is to hear of.
func (s *Service) wanted(tx *store.Tx, r *store.Review, d *policy.Decision, result *review.Report) *review.Report {
	kept := *result
	kept.Findings = nil
	invalid := func(f rules.Finding) bool { return tx.Decided(store.Invalid, r.FindingKey(f.ID)) != "" }
	for _, fault := range report.Faults(result.Findings) {
		if all := fault.Findings(); !slices.ContainsFunc(all, invalid) {
			kept.Findings = append(kept.Findings, slices.DeleteFunc(all, func(f rules.Finding) bool { return !d.Wants(f.Rule) })...)
		}
	}
	return &kept
}

// post writes the replies, and returns how many are new.
func (s *Service) post(tx *store.Tx, r *store.Review, d *policy.Decision, replies []report.Reply) int {
	said := map[string]*store.Mail{}
	for _, m := range tx.MailsOfLineage(r) {
		for _, id := range m.Findings {
			// What was only recorded has not been said, unless this would only be recorded too.
			if m.State != store.Dropped && (m.State != store.Shadow || d.Silent || !s.config.SMTP.Send) {
				said[id] = m
			}
		}
	}
	added := 0
	for _, reply := range replies {
		again := withoutRepeats(&reply, said)
		if len(reply.Findings) == 0 && again.Review == r.ID {
			continue // a second review of the same version found nothing more
		}
		reply.Page = s.page(r)
		draft := s.voice.Draft(reply, s.Now())
		if r.Subject.Round > 0 {
			draft.ID = s.voice.MessageID(fmt.Sprint(reply.To.ID, " ", r.Subject.Round))
		}
		d.Address(draft, reply.To.Paths(), reply.To.Author)
		if s.deposit(tx, r, d, draft, reply.Findings) {
			added++
		}
	}
	return added
}

// withoutRepeats sets aside the faults that have been reported, and returns a mail that did so.
func withoutRepeats(reply *report.Reply, said map[string]*store.Mail) *store.Mail {
	earlier := &store.Mail{}
	faults := report.Faults(reply.Findings)
	reply.Findings = nil
	for _, fault := range faults {
		all := fault.Findings()
		if n := slices.IndexFunc(all, func(f rules.Finding) bool { return said[f.ID] != nil }); n >= 0 {
			earlier, reply.Repeated = said[all[n].ID], append(reply.Repeated, all...)
		} else {
			reply.Findings = append(reply.Findings, all...)
		}
	}
	reply.Earlier = earlier.MessageID
	return earlier
}

// deposit puts a mail into the outbox, in the state that the policy asks for.
func (s *Service) deposit(tx *store.Tx, r *store.Review, d *policy.Decision, draft *mail.Draft, findings []rules.Finding) bool {
	m := &store.Mail{
		MessageID: draft.ID, Review: r.ID, State: store.Pending, Public: !d.Private,
		Subject: draft.Subject, Recipients: draft.Recipients(), Raw: draft.Bytes(),
	}
	for _, f := range findings {
		m.Findings = append(m.Findings, f.ID)
	}
	written := slices.DeleteFunc(tx.MailsOf(r.ID), func(m *store.Mail) bool { return m.State == store.Dropped })
	switch limit := s.config.Policy.PerSeries; {
	case len(m.Recipients) == 0:
		m.State, m.Reason = store.Dropped, "there is nobody to send it to"
	case len(m.Recipients) > mostRecipients:
		m.State, m.Reason = store.Held, fmt.Sprintf("it has more than %d recipients", mostRecipients)
	case r.Kind != store.Scan && len(written) >= limit:
		m.State, m.Reason = store.Dropped, fmt.Sprintf("the series has had its %s", report.Count(limit, "mail"))
	case d.Held:
		m.State, m.Reason = store.Held, "a subsystem is moderated"
	}
	if m.State != store.Dropped && d.Silent {
		m.State, m.Reason = store.Shadow, strings.Join(d.Why, "; ")
	} else if m.State != store.Dropped && !s.config.SMTP.Send {
		m.State, m.Reason = store.Shadow, "smtp.send is off"
	}
	return tx.AddMail(m)
}

// mostRecipients keeps a crafted Cc list from turning the bot into a relay.
const mostRecipients = 100

// page is the stable URL of a review's report, if readers of its mail could open one.
func (s *Service) page(r *store.Review) string {
	if web := s.config.Web; web.URL != "" && (!r.Subject.Withheld || web.ShowPrivate) {
		return fmt.Sprintf("%s/reviews/%d", web.URL, r.ID)
	}
	return ""
}

func mailAddresses(list []string) []mail.Address {
	return mail.ParseAddresses(strings.Join(list, ", "))
}
