package policy

import (
	"path"
	"slices"
	"strings"

	"kvet/mail"
	"kvet/rules"
)

// This file decides what may be said. The pages ask it whenever they are shown, and the outbox whenever
// a mail is about to go, so nothing outlasts the settings that allowed it.

// A Case is what is known of one review, besides its findings.
type Case struct {
	// Posting is that of a series or a pull request. A day has a Tree instead, and each finding decides for itself.
	Posting
	Tree string
	// Withheld means that the whole result was private when it was found. It stays so.
	Withheld bool
	// Approved means that the operator has let all its mail go to the list.
	Approved bool
	Muted    bool
	// Hacks are the numbers of the patches that say that they are not for merging.
	Hacks []int

	// The rest are the IDs of findings.

	// Invalid ones were marked so, Unproven ones may be due to the base, and Gone ones are not in the newest day.
	Invalid, Unproven, Gone []string
	// Secret ones were private when they were found, and Published ones are in a mail that the operator has approved.
	Secret, Published []string
}

// A Verdict says what may be done with one finding.
type Verdict struct {
	// Hidden keeps it off the pages.
	Hidden bool
	// Unmailed says why no mail may tell of it, or is "".
	Unmailed string
}

// GuessedBase is the reason for a finding that is not proven.
const GuessedBase = "the base is kvet's guess, and may be the cause"

// Judge says what may be done with a finding.
func (p *Policy) Judge(c Case, f rules.Finding) Verdict {
	d := p.Audience(c, f)
	unwilling := slices.ContainsFunc(authorsOf(f), p.OptedOut)
	needsApproval := d.Held || slices.Contains(c.Secret, f.ID)
	approved := c.Approved || slices.Contains(c.Published, f.ID)
	v := Verdict{Hidden: c.Withheld || d.Private || d.optedOut || unwilling || needsApproval && !approved}
	switch {
	case slices.Contains(c.Invalid, f.ID):
		v.Unmailed = "it is marked invalid"
	case d.whyUntaken(f) != "":
		v.Unmailed = d.whyUntaken(f)
	case slices.Contains(c.Unproven, f.ID):
		v.Unmailed = GuessedBase
	case slices.Contains(c.Hacks, f.Patch):
		v.Unmailed = "the patch says that it is not for merging"
	case slices.Contains(c.Gone, f.ID):
		v.Unmailed = "the newest day no longer has it"
	case unwilling:
		v.Unmailed = "the author of its commit has opted out"
	case d.Skip != "":
		v.Unmailed = d.Skip
	case c.Muted:
		v.Unmailed = "the series is muted"
	case c.Tree != "" && !f.Severity.AtLeast(d.Least):
		v.Unmailed = d.WhyMinor()
	}
	return v
}

// Withholds reports whether the pages must not even tell whether a review is clean.
func (p *Policy) Withholds(c Case) bool {
	d := p.Decide(c.Posting)
	return c.Withheld || d.Skip == "" && (d.Private || d.optedOut || d.Held && !c.Approved)
}

// Audience decides who gets a mail about the findings.
func (p *Policy) Audience(c Case, findings ...rules.Finding) *Decision {
	if c.Tree == "" {
		return p.Decide(c.Posting)
	}
	files := Posting{Paths: FilesOf(findings...)}
	d := p.onTree(c.Tree).Decide(files)
	// A subsystem that does not want to hear of the tree still keeps its secrets.
	all := p.Decide(files)
	d.Private = all.Private
	d.Held = all.Held
	return d
}

// IsSecret reports whether a file or an object is in a subsystem that keeps its results off the pages.
func (p *Policy) IsSecret(file string) bool {
	d := p.Decide(Posting{Paths: FilesOf(rules.Finding{File: file, Object: file})})
	return d.Private || d.Held
}

// FilesOf returns the files that findings are about. An object stands for the sources that it may be built from.
func FilesOf(findings ...rules.Finding) []string {
	var files []string
	for _, f := range findings {
		files = append(files, f.File, f.TargetFile)
		if stem := strings.TrimSuffix(f.Object, path.Ext(f.Object)); stem != "" {
			files = append(files, stem+".c", stem+".S", stem+".rs", stem+".dts")
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}

// authorsOf returns those of the commits that a scan has blamed.
func authorsOf(f rules.Finding) []string {
	var authors []string
	for _, a := range slices.Concat(mail.ParseAddresses(f.Author), mail.ParseAddresses(f.Other.Author)) {
		authors = append(authors, a.Email)
	}
	return authors
}
