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
	if !hasFaults(result) {
		s.conclude(r, store.Clean, "nothing to report; "+report.Coverage(result))
		return
	}
	wanted := s.wanted(tx, r, d, result)
	if dropHacks(wanted, series) && !hasFaults(wanted) {
		s.conclude(r, store.Faulty, "not answered: the faults are in patches that say they are not for merging")
		return
	}
	if why := whyNoAnswer(tx, r, d, wanted); why != "" {
		s.conclude(r, store.Faulty, "not answered: "+why)
		return
	}
	written := 1
	if r.Kind == store.Pull {
		s.answerPull(tx, r, d, result, series.Cover, wanted.Findings)
	} else {
		written = s.answerPatches(tx, r, d, report.Replies(wanted, series, d.Least))
	}
	s.conclude(r, store.Faulty, s.explainAnswer(tx, r, written, d))
}

// hasFaults reports whether anything was found that is more than a note.
func hasFaults(result *review.Report) bool {
	return result.Count(rules.Error) > 0 || result.Count(rules.Warning) > 0
}

// dropHacks removes the findings in patches that are not for merging, and reports whether there were any.
func dropHacks(result *review.Report, series *mail.Series) bool {
	before := len(result.Findings)
	for _, patch := range series.Patches {
		if policy.NotForMerging(patch) {
			result.Findings = slices.DeleteFunc(result.Findings, func(f rules.Finding) bool { return f.Patch == patch.Number() })
		}
	}
	return len(result.Findings) < before
}

// whyNoAnswer says why a review that found faults gets no mail, or "" if it gets one.
func whyNoAnswer(tx *store.Tx, r *store.Review, d *policy.Decision, wanted *review.Report) string {
	worthAMail := func(f rules.Finding) bool { return f.Severity.AtLeast(d.Least) }
	switch {
	case d.Skip != "":
		return d.Skip
	case tx.Decided(store.Muted, r.LineageKey()) != "":
		return "the series is muted"
	case slices.ContainsFunc(wanted.Findings, worthAMail):
		return ""
	case len(r.Subject.Unproven) > 0:
		return "the build fails on a base that is kvet's guess, which may be the cause"
	}
	return "its findings are below the subsystem's severity, outside its rules, or marked invalid"
}

func (s *Service) explainAnswer(tx *store.Tx, r *store.Review, written int, d *policy.Decision) string {
	outcome := d.Outcome()
	for _, m := range tx.MailsOf(r.ID) {
		if m.State == store.Held && !d.Held {
			outcome = "it is held until the operator approves it, as " + m.Reason
		}
	}
	if !s.config.SMTP.Send {
		outcome = "it is not sent, as smtp.send is off"
	}
	return fmt.Sprintf("%s written, and %s; %s", report.Count(written, "mail"), outcome, strings.Join(d.Why, "; "))
}

// wanted returns the report without the findings that nobody is to hear of.
func (s *Service) wanted(tx *store.Tx, r *store.Review, d *policy.Decision, result *review.Report) *review.Report {
	invalid := func(f rules.Finding) bool { return tx.MarkedInvalid(r, f.ID) }
	kept := *result
	kept.Findings = nil
	if len(r.Subject.Unproven) > 0 {
		// To say that a file does not compile would blame the patch all the same.
		kept.Unchecked = slices.Clone(result.Unchecked)
		for n := range kept.Unchecked {
			kept.Unchecked[n].Reason = "kvet could not check it on the base that it had to guess"
		}
	}
	for _, fault := range report.Faults(result.Findings) {
		// Marking one of a fault's findings marks the whole fault.
		findings := fault.Findings()
		if slices.ContainsFunc(findings, invalid) {
			continue
		}
		for _, f := range findings {
			if d.Wants(f.Rule) && !slices.Contains(r.Subject.Unproven, f.ID) {
				kept.Findings = append(kept.Findings, f)
			}
		}
	}
	return &kept
}

// answerPull writes the one reply to a pull request.
func (s *Service) answerPull(tx *store.Tx, r *store.Review, d *policy.Decision, result *review.Report, request *mail.Message, findings []rules.Finding) {
	findings = slices.DeleteFunc(findings, func(f rules.Finding) bool { return f.Severity == rules.Note })
	draft := s.voice.AnswerPull(result, request, findings, s.page(r), s.Now())
	d.Address(draft, r.Subject.Outline.Paths)
	s.addToOutbox(tx, r, d, draft, findings)
}

// answerPatches writes the replies to a series, and returns how many are new.
func (s *Service) answerPatches(tx *store.Tx, r *store.Review, d *policy.Decision, replies []report.Reply) int {
	reported := s.alreadyReported(tx, r, d)
	added := 0
	for _, reply := range replies {
		earlier := separateRepeats(&reply, reported)
		if len(reply.Findings) == 0 && answeredBefore(tx, earlier, reply.To) {
			continue // a second review of the same patch found nothing more
		}
		reply.Page = s.page(r)
		draft := s.voice.Draft(reply, s.Now())
		if tx.MailWithID(draft.ID).ID != 0 {
			// An earlier round, or the series that this one borrows the patch from, has used that ID.
			draft.ID = s.voice.MessageID(fmt.Sprint(reply.To.ID, " ", r.ID, " ", r.Subject.Round))
		}
		d.Address(draft, reply.To.Paths(), reply.To.Author)
		if s.addToOutbox(tx, r, d, draft, reply.Findings) {
			added++
		}
	}
	return added
}

// answeredBefore reports whether the earlier mail was about a series that had this very patch.
func answeredBefore(tx *store.Tx, earlier *store.Mail, patch *mail.Message) bool {
	return slices.Contains(tx.Peek(earlier.Review).Subject.Patches, patch.ID)
}

// alreadyReported maps the ID of each finding that was reported on any version of the series to its mail.
func (s *Service) alreadyReported(tx *store.Tx, r *store.Review, d *policy.Decision) map[string]*store.Mail {
	willSend := s.config.SMTP.Send && !d.Silent
	reported := map[string]*store.Mail{}
	for _, m := range tx.MailsOfLineage(r) {
		if m.State == store.Dropped {
			continue
		}
		// What was only recorded has not been said, unless this would only be recorded too.
		if m.State == store.Shadow && willSend {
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

// announce starts a thread for each fault of a scan that an opted-in subsystem wants to hear of.
func (s *Service) announce(tx *store.Tx, r *store.Review, result *review.Report) {
	p := s.Policy(tx).OnTree(r.Sender)
	for _, f := range result.Findings {
		if p.Decide([]string{f.File, f.TargetFile}, nil).Withheld() {
			r.Subject.Withheld = true
		}
	}
	watch, _ := s.watchNamed(r.Sender) // a tree that is no longer watched has nobody to copy
	written := 0
	for _, f := range report.Faults(result.Findings) {
		files := []string{f.File, f.TargetFile}
		d := p.Decide(files, nil)
		r.Subsystems = append(r.Subsystems, d.Names()...)
		wanted := d.Skip == "" && d.Wants(f.Rule) && f.Severity.AtLeast(d.Least)
		if !wanted || tx.MarkedInvalid(r, f.ID) {
			continue
		}
		draft := s.voice.Thread(result, f, s.page(r), s.Now())
		draft.Cc = append(draft.Cc, mail.ParseAddresses(strings.Join(watch.Cc, ", "))...)
		d.Address(draft, files, draft.To...)
		if s.addToOutbox(tx, r, d, draft, f.Findings()) {
			written++
		}
	}
	slices.Sort(r.Subsystems)
	r.Subsystems = slices.Compact(r.Subsystems)

	state := store.Clean
	if hasFaults(result) {
		state = store.Faulty
	}
	reason := fmt.Sprintf("%s, %s written; %s", report.Tally(result.Findings), report.Count(written, "mail"), report.Coverage(result))
	s.conclude(r, state, reason)
}

// page is the stable URL of a review's report, or "" if readers of its mail could not open one.
func (s *Service) page(r *store.Review) string {
	web := s.config.Web
	hidden := r.Subject.Withheld && !web.ShowPrivate
	if web.URL == "" || hidden {
		return ""
	}
	return fmt.Sprintf("%s/reviews/%d", web.URL, r.ID)
}
