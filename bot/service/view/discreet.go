package view

import (
	"regexp"
	"slices"
	"strings"

	"kvet/bot/report"
	"kvet/bot/service/policy"
)

// A public series can meet a private subsystem's own fault, in a file that does not compile on its base.

var pathInText = regexp.MustCompile(`[\w.+-]+(/[\w.+-]+)+`)

// MakeDiscreet takes out of a public report why private files are unchecked.
func MakeDiscreet(p *policy.Policy, r *report.Report) {
	discreet := func(file, reason string) string {
		if reason != "" && slices.ContainsFunc(append(pathInText.FindAllString(reason, -1), file), p.IsSecret) {
			return "the reason is withheld, as it concerns a subsystem whose results are private"
		}
		return reason
	}
	r.Unchecked = slices.Clone(r.Unchecked)
	for n, u := range r.Unchecked {
		r.Unchecked[n].Reason = discreet(u.File, u.Reason)
	}
	r.Evidence = slices.Clone(r.Evidence)
	for n, record := range r.Evidence {
		r.Evidence[n].Reason = discreet(record.File, record.Reason)
	}
}

var logHeading = regexp.MustCompile(`^# (\S+)\n`)

// Log returns the build log of a review, without the parts about private objects.
func (v View) Log(r *Review) string {
	var log strings.Builder
	secret := false
	for line := range strings.Lines(v.Tx.Texts().Get(r.Log)) {
		if heading := logHeading.FindStringSubmatch(line); heading != nil && !r.seesSecrets {
			secret = v.Policy.IsSecret(heading[1])
		}
		if !secret {
			log.WriteString(line)
		}
	}
	return log.String()
}
