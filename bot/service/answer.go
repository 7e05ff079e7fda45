package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/bot/service/view"
	"kvet/mail"
	"kvet/rules"
)

// answer decides what to say about a finished review, and puts that into the outbox.
func (dec *decider) answer(_ context.Context, tx *store.Tx, r *store.Review) {
	chosen, err := selectFindings(tx, dec.policy.current(tx), r)
	if err != nil {
		dec.env.conclude(r, store.Failed, fmt.Sprint("its mail or report cannot be read back: ", err))
		return
	}
	r.Subject.Worst = chosen.whole.Worst()
	var reason string
	if r.Kind == store.Scan {
		reason = dec.announce(tx, chosen)
	} else {
		reason = dec.reply(tx, chosen)
	}
	r.Subject.Unmailed = chosen.unmailed()
	dec.env.conclude(r, view.StateOf(chosen.whole), reason)
}

// reply answers a series or a pull request, and says what came of that.
func (dec *decider) reply(tx *store.Tx, chosen *selection) (reason string) {
	r, d := chosen.review, chosen.audience()
	r.Subsystems = d.Names()
	r.Subject.Withheld = d.Withheld() || d.Skip != ""
	if r.Subject.Worst == "" {
		return "nothing to report; " + report.Coverage(chosen.whole)
	}
	chosen.holdBackMinor()
	if len(chosen.wanted) == 0 {
		return "not answered: " + chosen.explain()
	}
	earlier := len(tx.Outbox().OfReview(r.ID))
	for _, l := range dec.replies(tx, chosen, d, tx.Outbox().OfLineage(r)) {
		if r.Kind == store.Series && tx.Outbox().WithID(l.draft.ID).ID != 0 {
			// An earlier round, or the series that this one borrows the patch from, has used that ID.
			l.draft.ID = dec.voice.MessageID(fmt.Sprint(l.inReplyTo(), " ", r.ID, " ", r.Subject.Round))
		}
		dec.addToOutbox(tx, r, l)
	}
	return dec.explainAnswer(tx, r, earlier, d)
}

// explainAnswer says what becomes of the review's mails, but for that many earlier ones.
func (dec *decider) explainAnswer(tx *store.Tx, r *store.Review, earlier int, d *policy.Decision) string {
	all := tx.Outbox().OfReview(r.ID)
	if len(all) <= earlier {
		return "not answered: all that it found has been reported before"
	}
	written := all[earlier:]
	outcome := d.Outcome()
	if !d.Silent && !dec.env.config.SMTP.Send {
		outcome = "it is not sent, as smtp.send is off"
	}
	for _, m := range written {
		if m.State == store.Held && !d.Held {
			outcome = "it is held until the operator approves it, as " + m.Reason
		}
		if m.State == store.Uncertain {
			outcome = "it waits for the operator, as " + m.Reason
		}
	}
	if !slices.ContainsFunc(written, func(m *store.Mail) bool { return m.State != store.Dropped }) {
		outcome = "it is dropped, as " + written[0].Reason
	}
	return fmt.Sprintf("%s written, and %s; %s", report.Count(len(written), "mail"), outcome, strings.Join(d.Why, "; "))
}

// replies writes those that a series or a pull request calls for, after the earlier mails on all its versions.
func (dec *decider) replies(tx *store.Tx, chosen *selection, d *policy.Decision, earlierMails []*store.Mail) []letter {
	r, said := chosen.review, chosen.report()
	page := dec.env.page(r, d)
	if r.Kind == store.Pull {
		if len(said.Findings) == 0 {
			return nil
		}
		draft := dec.voice.AnswerPull(said, chosen.series.Cover, said.Findings, page, dec.env.Now())
		d.Address(draft, r.Paths())
		return []letter{{draft, d, said.Findings}}
	}
	var letters []letter
	reported := dec.alreadyReported(earlierMails, d)
	for _, reply := range report.Replies(said, chosen.series, d.Least) {
		earlier := separateRepeats(&reply, reported)
		if len(reply.Findings) == 0 && answeredBefore(tx, earlier, reply.To) {
			continue // a second review of the same patch found nothing more
		}
		reply.Page = page
		draft := dec.voice.Draft(reply, dec.env.Now())
		d.Address(draft, reply.To.Paths(), reply.To.Author)
		letters = append(letters, letter{draft, d, reply.Findings})
	}
	return letters
}

// answeredBefore reports whether the earlier mail was about a series that had this very patch.
func answeredBefore(tx *store.Tx, earlier *store.Mail, patch *mail.Message) bool {
	return slices.Contains(tx.Reviews().Peek(earlier.Review).Subject.Patches, patch.ID)
}

// alreadyReported maps the ID of each finding that was reported on any version of the series to its mail.
func (dec *decider) alreadyReported(mails []*store.Mail, d *policy.Decision) map[string]*store.Mail {
	willSend := dec.env.config.SMTP.Send && !d.Silent
	reported := map[string]*store.Mail{}
	for _, m := range mails {
		if m.State == store.Dropped {
			continue
		}
		// What was only recorded has not been said, unless this would only be recorded too.
		if m.State == store.Shadow && willSend {
			continue
		}
		// To cite a private mail in public would give its result away, and leave the list none the wiser.
		if !m.Public && !d.Private {
			continue
		}
		for _, id := range m.Findings {
			reported[id] = m
		}
	}
	return reported
}

// separateRepeats moves the faults that have been reported from the reply's Findings to its Repeated.
// It returns a mail that reported one of them, or a zero one.
func separateRepeats(reply *report.Reply, reported map[string]*store.Mail) *store.Mail {
	earlier := &store.Mail{}
	var fresh []rules.Finding
	for _, fault := range report.Faults(reply.Findings) {
		findings := fault.Findings()
		n := slices.IndexFunc(findings, func(f rules.Finding) bool { return reported[f.ID] != nil })
		if n < 0 {
			fresh = append(fresh, findings...)
			continue
		}
		earlier = reported[findings[n].ID]
		reply.Repeated = append(reply.Repeated, findings...)
	}
	reply.Findings = fresh
	reply.Earlier = earlier.MessageID
	return earlier
}
