package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kvet/bot"
	"kvet/bot/compare/evidence"
	"kvet/bot/report"
	"kvet/bot/service/patchwork"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/rules"
)

// A checkPoster tells Patchwork the verdict on each patch.
type checkPoster struct {
	env       *env
	policy    *policyReader
	claim     *store.Claim
	patchwork *patchwork.Client // nil unless one is configured
}

func (p *checkPoster) setUp() error {
	c := p.env.config.Patchwork
	if c.URL == "" {
		return nil
	}
	token, err := c.Token()
	if err != nil {
		return err
	}
	p.patchwork = &patchwork.Client{
		URL:       c.URL,
		Token:     token,
		UserAgent: bot.Lore(p.env.config).UserAgent,
		Timeout:   p.env.config.NetworkTimeout.Duration,
	}
	return nil
}

// askForChecks notes the patches whose verdict goes to Patchwork. A check is public, so only a public series gets any.
func askForChecks(tx *store.Tx, r *store.Review, d *policy.Decision) {
	if d.Silent || d.Withheld() {
		return
	}
	for _, subsystem := range d.Subsystems {
		if subsystem.Patchwork == "" {
			continue
		}
		for n, id := range r.Subject.Patches {
			tx.Checks().Add(&store.Check{Review: r.ID, Number: n + 1, Project: subsystem.Patchwork, MessageID: id})
		}
	}
}

// verdict returns the checks that a patch should have now, and whether they may be posted. That of the whole
// review comes last.
func (p *checkPoster) verdict(tx *store.Tx, r *store.Review, number int) (checks []patchwork.Check, public bool) {
	current := p.policy.current(tx)
	d := current.Audience(tx.Reviews().Case(r))
	check := patchwork.Check{State: "warning", Context: "kvet", TargetURL: p.env.page(r, d)}
	check.Description = "not reviewed: " + string(r.State) // which must not look like success
	switch {
	case r.State.InProgress():
		check.State = "pending"
		check.Description = "being reviewed"
	case r.State == store.Clean || r.State == store.Faulty:
		if chosen, err := selectFindings(tx, current, r); err == nil {
			// These keep mail away, and do not make a patch sound.
			chosen.facts.Muted, chosen.facts.Hacks = false, nil
			chosen.judge()
			check.State, check.Description = patchVerdict(chosen, number)
			for _, tool := range chosen.whole.Checks {
				if d.WantsCheck(tool.Name) {
					own := patchwork.Check{Context: contextOf(tool.Name), TargetURL: check.TargetURL}
					own.State, own.Description = toolVerdict(chosen, number, tool)
					checks = append(checks, own)
				}
			}
		}
	}
	return append(checks, check), !r.Subject.Withheld && !d.Withheld() && !d.Silent && d.Skip == ""
}

// patchVerdict gives success only to a patch that has no finding of the subsystem's rules, and all of
// whose code was compiled.
func patchVerdict(chosen *selection, number int) (state, description string) {
	said := chosen.report()
	said.Unchecked = said.UncheckedIn(number)
	findings := slices.DeleteFunc(report.OfPatch(said, number), func(f rules.Finding) bool { return f.Severity == rules.Note })
	heldBack := slices.DeleteFunc(chosen.heldFaults(), func(f heldFinding) bool { return f.Patch != number })
	tally := report.Tally(findings)
	if len(findings) == 0 && len(heldBack) > 0 {
		tally = "nothing that the subsystem has asked to hear of" // and "no findings" would be false
	}
	description = tally + "; " + report.Coverage(said)
	if len(said.Unchecked) < len(chosen.whole.UncheckedIn(number)) {
		description += " by the subsystem's rules"
	}
	switch {
	case slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Severity == rules.Error }):
		return "fail", description
	case slices.ContainsFunc(heldBack, func(f heldFinding) bool { return f.why == policy.GuessedBase }):
		return "warning", "not fully checked: the base is kvet's guess, and the patch may not suit it"
	case len(findings) > 0 || len(said.Unchecked) > 0:
		return "warning", description
	}
	return "success", description
}

// contextOf names the check of one tool. Patchwork takes only letters, digits and dashes there.
func contextOf(tool string) string {
	return "kvet-" + strings.ToLower(strings.ReplaceAll(tool, "=", ""))
}

// toolVerdict is patchVerdict for one tool. Its warnings count even where they are worth no mail.
func toolVerdict(chosen *selection, number int, tool report.Check) (state, description string) {
	findings := slices.Clone(chosen.wanted)
	for _, held := range chosen.heldBack {
		if held.why == chosen.audience().WhyMinor() {
			findings = append(findings, held.Finding)
		}
	}
	isOther := func(f rules.Finding) bool { return f.Patch != number || f.Check != tool.Name }
	findings = slices.DeleteFunc(findings, isOther)
	isGap := func(u evidence.Unchecked) bool { return u.Rule == "" || u.Rule == rules.RuleOfCheck(tool.Name).Name }
	switch {
	case tool.Missing != "":
		return "warning", "did not run, as " + tool.Missing
	case slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Severity == rules.Error }):
		return "fail", report.Tally(findings)
	case len(findings) > 0:
		return "warning", report.Tally(findings)
	case slices.ContainsFunc(chosen.heldBack, func(f heldFinding) bool { return f.why == policy.GuessedBase && !isOther(f.Finding) }):
		return "warning", "not fully checked: " + policy.GuessedBase
	case rules.RuleOfCheck(tool.Name).Scope() != rules.MessageScope && slices.ContainsFunc(chosen.whole.UncheckedIn(number), isGap):
		return "warning", "no findings, but not fully checked"
	}
	return "success", "no findings"
}

// postChecks brings Patchwork up to date. A patch that it has not ingested yet is tried again until
// it is stale.
func (p *checkPoster) postChecks(ctx context.Context) error {
	if p.patchwork == nil {
		return nil
	}
	var due []*store.Check
	err := p.env.store.Do(ctx, func(tx *store.Tx) {
		p.claim.Check(tx)
		if !p.env.stopped(tx) {
			due = tx.Checks().Due(p.env.Now())
		}
	})
	if err != nil {
		return err
	}
	for _, c := range due {
		err := p.env.catchPanic(func() error { return p.updateCheck(ctx, c) })
		if errors.Is(err, errPanic) {
			p.env.logFailure(ctx, fmt.Sprintf("giving up a check of review %d", c.Review), err)
			c.Done = true
			err = p.saveCheck(ctx, c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// updateCheck posts one patch's verdict, and records when to try again if that fails. It returns
// only errors of the store.
func (p *checkPoster) updateCheck(ctx context.Context, c *store.Check) error {
	var r *store.Review
	var checks []patchwork.Check
	var public bool
	err := p.env.store.Do(ctx, func(tx *store.Tx) {
		r = tx.Reviews().Peek(c.Review)
		checks, public = p.verdict(tx, r, c.Number)
	})
	if err != nil {
		return err
	}
	check := checks[len(checks)-1]
	if check.State == "pending" && c.Posted == "pending" {
		return nil
	}

	var failure error
	if public {
		failure = p.postCheck(ctx, c, checks)
	}
	if failure == nil {
		c.Posted = check.State
		c.Done = check.State != "pending"
		c.Attempt = 0
	} else {
		c.Attempt++
		c.Due = p.env.Now().Add(backoff(c.Attempt))
		c.Done = p.env.stale(r)
	}
	if !errors.Is(failure, patchwork.ErrUnknown) {
		p.env.logFailure(ctx, "posting a check", failure)
	}
	return p.saveCheck(ctx, c)
}

func (p *checkPoster) postCheck(ctx context.Context, c *store.Check, checks []patchwork.Check) error {
	if c.Patch == 0 {
		patch, err := p.patchwork.Find(ctx, c.Project, c.MessageID)
		if err != nil {
			return err
		}
		c.Patch = patch
	}
	for _, check := range checks {
		if err := p.patchwork.Post(ctx, c.Patch, check); err != nil {
			return err
		}
	}
	return nil
}

func (p *checkPoster) saveCheck(ctx context.Context, c *store.Check) error {
	return p.env.store.Do(ctx, func(tx *store.Tx) { tx.Checks().Save(c) })
}
