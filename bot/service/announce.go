package service

import (
	"fmt"
	"slices"
	"strings"

	"kvet/bot/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// announce starts a thread for each fault of a scan that an opted-in subsystem wants to hear of.
func (dec *decider) announce(tx *store.Tx, r *store.Review, result *report.Report) {
	p := dec.policy.current(tx).OnTree(r.Sender)
	for _, f := range result.Findings {
		if p.Decide(filesOf(f), nil).Withheld() {
			r.Subject.Withheld = true
		}
	}
	written := 0
	for _, fault := range report.Faults(result.Findings) {
		d := p.Decide(filesOf(fault.Finding), nil)
		r.Subsystems = append(r.Subsystems, d.Names()...)
		chosen := &selection{whole: result, decision: d}
		chosen.add(tx, r, d, fault)
		if d.Skip != "" {
			chosen.holdBack(d.Skip, anyFinding)
		}
		chosen.holdBackMinor(d)
		r.Subject.Unmailed = append(r.Subject.Unmailed, chosen.unmailed()...)
		if len(chosen.wanted) > 0 && dec.startThread(tx, r, d, chosen.report()) {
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
	dec.env.conclude(r, state, reason)
}

func filesOf(f rules.Finding) []string { return []string{f.File, f.TargetFile} }

func anyFinding(rules.Finding) bool { return true }

// startThread writes the mail about a report that has one fault, and reports whether that mail is new.
func (dec *decider) startThread(tx *store.Tx, r *store.Review, d *policy.Decision, said *report.Report) bool {
	fault := report.Faults(said.Findings)[0]
	watch, _ := dec.env.watchNamed(r.Sender) // a tree that is no longer watched has nobody to copy
	draft := dec.voice.Thread(said, fault, dec.env.page(r), dec.env.Now())
	draft.Cc = append(draft.Cc, mail.ParseAddresses(strings.Join(watch.Cc, ", "))...)
	d.Address(draft, filesOf(fault.Finding), draft.To...)
	return dec.addToOutbox(tx, r, d, draft, fault.Findings())
}
