package service

import (
	"cmp"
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

// announce starts a thread for each commit of a scan whose faults an opted-in subsystem wants to hear of.
// It returns the review's reason.
func (dec *decider) announce(tx *store.Tx, chosen *selection) string {
	r := chosen.review
	r.Subsystems = chosen.audience(chosen.whole.Findings...).Names()
	r.Subject.Screened = r.Subject.Screened || chosen.policy.HasSecrets()
	for _, f := range slices.Concat(chosen.whole.Findings, chosen.whole.Fixed) {
		if chosen.policy.Judge(chosen.facts, f).Hidden && !slices.Contains(r.Subject.Secret, f.ID) {
			r.Subject.Secret = append(r.Subject.Secret, f.ID)
		}
	}

	// This day may have put an end to a fault whose mail still waits.
	dec.reconsiderWaiting(tx)
	chosen.wanted = slices.DeleteFunc(chosen.wanted, toldOf(tx, r))
	for _, findings := range byMail(chosen) {
		l := dec.thread(chosen, findings, chosen.audience(findings...))
		earlier := tx.Outbox().WithID(l.draft.ID)
		if earlier.State == store.Dropped {
			l.draft.ID = dec.voice.MessageID(fmt.Sprint(l.draft.ID, " ", r.ID)) // the commit has come back
		}
		if !dec.addToOutbox(tx, r, l) {
			chosen.holdBack("its commit has had its mail", func(f rules.Finding) bool { return slices.Contains(idsOf(findings), f.ID) })
		}
	}
	return view.DescribeScan(chosen.whole, len(tx.Outbox().OfReview(r.ID)))
}

// toldOf returns a test for whether a mail about the tree has told of a finding, for a commit of the same subject.
// The commit's hash is another tomorrow.
func toldOf(tx *store.Tx, r *store.Review) func(rules.Finding) bool {
	mails := slices.DeleteFunc(tx.Outbox().OfLineage(r), func(m *store.Mail) bool { return m.State == store.Dropped && m.Review != r.ID })
	reports := map[int64]*report.Report{}
	return func(f rules.Finding) bool {
		return slices.ContainsFunc(mails, func(m *store.Mail) bool {
			if !slices.Contains(m.Findings, f.ID) {
				return false
			}
			if reports[m.Review] == nil {
				reports[m.Review] = cmp.Or(tx.Reviews().Report(m.Review), &report.Report{})
			}
			return slices.ContainsFunc(reports[m.Review].Findings, func(told rules.Finding) bool { return told.ID == f.ID && told.Subject == f.Subject })
		})
	}
}

// A reach is how far a mail goes. What is private has a mail of its own, so that the public one shows no trace of it.
type reach struct{ silent, withheld bool }

func reachOf(d *policy.Decision) reach { return reach{d.Silent, d.Withheld()} }

// byMail groups the wanted findings by their commit and their reach.
func byMail(chosen *selection) [][]rules.Finding {
	var groups [][]rules.Finding
	for _, ofCommit := range report.ByCommit(chosen.wanted) {
		index := map[reach]int{}
		for _, f := range ofCommit {
			key := reachOf(chosen.audience(f))
			if _, seen := index[key]; !seen {
				index[key] = len(groups)
				groups = append(groups, nil)
			}
			groups[index[key]] = append(groups[index[key]], f)
		}
	}
	return groups
}

// thread writes the mail about findings of one commit.
func (dec *decider) thread(chosen *selection, findings []rules.Finding, d *policy.Decision) letter {
	r := chosen.review
	watch, _ := dec.env.watchNamed(r.Sender) // a tree that is no longer watched has nobody to copy
	draft := dec.voice.Thread(chosen.whole, findings, dec.env.page(r, d), dec.env.Now())
	draft.ID = dec.voice.MessageID(fmt.Sprint(draft.ID, findings[0].OtherCommit, reachOf(d)))
	draft.Cc = append(draft.Cc, mail.ParseAddresses(strings.Join(watch.Cc, ", "))...)
	d.Address(draft, policy.FilesOf(findings...), draft.To...)
	return letter{draft, d, findings}
}
