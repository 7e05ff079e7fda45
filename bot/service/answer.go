package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// answer decides what to say about a finished review, and puts that into the outbox.
func (dec *decider) answer(_ context.Context, tx *store.Tx, r *store.Review) {
	result := tx.Report(r.ID)
	series, err := LoadSeries(tx, r)
	if err != nil || result == nil {
		dec.env.conclude(r, store.Failed, fmt.Sprint("its mail or report cannot be read back: ", err))
		return
	}
	r.Subject.Worst = worst(result)
	r.Subject.Unmailed = nil // of an earlier round
	if r.Kind == store.Scan {
		dec.announce(tx, r, result)
		return
	}
	d := dec.policy.current(tx).Decide(r.Subject.Outline.Paths, series.Messages())
	r.Subsystems = d.Names()
	r.Subject.Withheld = d.Withheld() || d.Skip != ""
	if !hasFaults(result) {
		dec.env.conclude(r, store.Clean, "nothing to report; "+report.Coverage(result))
		return
	}
	chosen := selectFindings(tx, r, d, result)
	holdBackHacks(chosen, series)
	chosen.holdBackMinor(d)
	if why := whySilent(tx, r, d); why != "" {
		chosen.holdBack(why, anyFinding)
	}
	r.Subject.Unmailed = chosen.unmailed()
	if len(chosen.wanted) == 0 {
		dec.env.conclude(r, store.Faulty, "not answered: "+chosen.explain())
		return
	}
	earlier := len(tx.MailsOf(r.ID))
	if r.Kind == store.Pull {
		dec.answerPull(tx, r, d, chosen.report(), series.Cover)
	} else {
		dec.answerPatches(tx, r, d, report.Replies(chosen.report(), series, d.Least))
	}
	dec.env.conclude(r, store.Faulty, dec.explainAnswer(tx, r, earlier, d))
}

// hasFaults reports whether anything was found that is more than a note.
func hasFaults(result *report.Report) bool { return worst(result) != "" }

// worst returns Error or Warning, or "" for a report that has neither.
func worst(result *report.Report) rules.Severity {
	for _, severity := range []rules.Severity{rules.Error, rules.Warning} {
		if result.Count(severity) > 0 {
			return severity
		}
	}
	return ""
}

func holdBackHacks(chosen *selection, series *mail.Series) {
	for _, patch := range series.Patches {
		if policy.NotForMerging(patch) {
			chosen.holdBack("the patch says that it is not for merging", func(f rules.Finding) bool { return f.Patch == patch.Number() })
		}
	}
}

// whySilent says why a review gets no mail whatever it found, or "".
func whySilent(tx *store.Tx, r *store.Review, d *policy.Decision) string {
	if d.Skip == "" && tx.Muted(r) {
		return "the series is muted"
	}
	return d.Skip
}

// explainAnswer says what becomes of the review's mails, but for that many earlier ones.
func (dec *decider) explainAnswer(tx *store.Tx, r *store.Review, earlier int, d *policy.Decision) string {
	all := tx.MailsOf(r.ID)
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
	}
	if !slices.ContainsFunc(written, func(m *store.Mail) bool { return m.State != store.Dropped }) {
		outcome = "it is dropped, as " + written[0].Reason
	}
	return fmt.Sprintf("%s written, and %s; %s", report.Count(len(written), "mail"), outcome, strings.Join(d.Why, "; "))
}

// answerPull writes the one reply to a pull request.
func (dec *decider) answerPull(tx *store.Tx, r *store.Review, d *policy.Decision, said *report.Report, request *mail.Message) {
	draft := dec.voice.AnswerPull(said, request, said.Findings, dec.env.page(r), dec.env.Now())
	d.Address(draft, r.Subject.Outline.Paths)
	dec.addToOutbox(tx, r, d, draft, said.Findings)
}

// answerPatches writes the replies to a series.
func (dec *decider) answerPatches(tx *store.Tx, r *store.Review, d *policy.Decision, replies []report.Reply) {
	reported := dec.alreadyReported(tx, r, d)
	for _, reply := range replies {
		earlier := separateRepeats(&reply, reported)
		if len(reply.Findings) == 0 && answeredBefore(tx, earlier, reply.To) {
			continue // a second review of the same patch found nothing more
		}
		reply.Page = dec.env.page(r)
		draft := dec.voice.Draft(reply, dec.env.Now())
		if tx.MailWithID(draft.ID).ID != 0 {
			// An earlier round, or the series that this one borrows the patch from, has used that ID.
			draft.ID = dec.voice.MessageID(fmt.Sprint(reply.To.ID, " ", r.ID, " ", r.Subject.Round))
		}
		d.Address(draft, reply.To.Paths(), reply.To.Author)
		dec.addToOutbox(tx, r, d, draft, reply.Findings)
	}
}

// answeredBefore reports whether the earlier mail was about a series that had this very patch.
func answeredBefore(tx *store.Tx, earlier *store.Mail, patch *mail.Message) bool {
	return slices.Contains(tx.Peek(earlier.Review).Subject.Patches, patch.ID)
}

// alreadyReported maps the ID of each finding that was reported on any version of the series to its mail.
func (dec *decider) alreadyReported(tx *store.Tx, r *store.Review, d *policy.Decision) map[string]*store.Mail {
	willSend := dec.env.config.SMTP.Send && !d.Silent
	reported := map[string]*store.Mail{}
	for _, m := range tx.MailsOfLineage(r) {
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
