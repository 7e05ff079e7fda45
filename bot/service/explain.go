package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"kvet/bot/cli"
	"kvet/bot/review/report"
	"kvet/bot/service/policy"
	"kvet/bot/service/store"
	"kvet/mail"
	"kvet/rules"
)

// Explain checks the configuration as serve would, without contacting a server, and says what would
// happen to each series of the input.
func (s *Service) Explain(ctx context.Context, in cli.Input) (string, error) {
	if err := s.config.Serviceable(); err != nil {
		return "", err
	}
	_, err := s.sources()
	if err := errors.Join(err, s.setUpSending(), s.setUpChecks(), s.CheckPolicy(ctx)); err != nil {
		return "", err
	}
	messages, _, err := in.Messages(ctx, s.config)
	if err != nil {
		return "", err
	}
	var p *policy.Policy
	if err := s.store.Do(ctx, func(tx *store.Tx) { p = s.Policy(tx) }); err != nil {
		return "", err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "The configuration is valid, with %s.\n", report.Count(len(p.Subsystems), "subsystem"))
	for _, each := range p.Subsystems {
		fmt.Fprintf(&b, "  %s: %s\n", each.Name, each.Mode)
	}
	if !s.config.SMTP.Send {
		fmt.Fprintln(&b, "smtp.send is off, so every reply is only recorded.")
	}
	all, _ := mail.Assemble(messages)
	if len(all) == 0 && len(in.Args) > 0 {
		return "", errors.New("the mail holds no patch")
	}
	for _, series := range all {
		s.explainSeries(&b, p, series)
	}
	return b.String(), nil
}

func (s *Service) explainSeries(w io.Writer, p *policy.Policy, series *mail.Series) {
	d := p.Decide(series.Outline().Paths, series.Messages())
	fmt.Fprintf(w, "\n%q, v%d:\n", series.Title(), series.Version)
	if err := series.Check(); err != nil {
		fmt.Fprintf(w, "  It is not reviewed as it stands: %v.\n", err)
	}
	if d.Skip != "" {
		fmt.Fprintf(w, "  It is not reviewed: %s.\n", d.Skip)
		return
	}
	for _, why := range d.Why {
		fmt.Fprintf(w, "  %s.\n", why)
	}
	var wanted []string
	for _, rule := range rules.All {
		if d.Wants(rule.Name) {
			wanted = append(wanted, rule.Name)
		}
	}
	fmt.Fprintf(w, "  A reply needs at least one %s of the rules: %s.\n", d.Least, strings.Join(wanted, ", "))
	fmt.Fprintf(w, "  If there is a reply, %s.\n", d.Outcome())
	for _, m := range series.Patches {
		draft := s.voice.Envelope(m)
		if d.Address(draft, m.Paths(), m.Author); !d.Silent {
			fmt.Fprintf(w, "    patch %d: %s\n", m.Number(), strings.Join(draft.Recipients(), ", "))
		}
	}
}
