package report

import (
	"cmp"
	"fmt"
	"strings"

	"kvet/bot/review"
	"kvet/rules"
)

// Text words a review for the terminal.
func Text(r *review.Report, colour bool) string {
	p := page{colour: colour}
	ccNote := JoinCcNotes(CcNotes(r.Findings))
	r = WithCcNotes(r, ccNote)
	p.line(fmt.Sprintf("base: %.12s (%q): %s", r.Base.Commit, r.Base.Subject, r.Base.Why))
	p.line("checking: ", r.Title, ", ", Count(len(r.Patches), "patch"))
	p.config(r)
	for _, patch := range r.Patches {
		if findings := OfPatch(r, patch.Number); len(findings) > 0 {
			p.gap()
			p.painted(bold, fmt.Sprintf("patch %d/%d: %s", patch.Number, cmp.Or(patch.Of, len(r.Patches)), patch.Subject))
			p.WriteString("\n\n")
			p.diagnostics(findings)
			p.fixes(findings)
		}
	}
	p.gap()
	p.diagnostics(ccNote)
	p.unchecked(r.Unchecked, len(r.Unchecked))
	if len(r.Uncommitted) > 0 {
		p.prose("", Uncommitted(r))
	}
	p.gap()
	p.line(Tally(r.Findings), " in ", Count(len(r.Patches), "patch"), "; ", Coverage(r))
	return p.String()
}

// config says what was built for, if anything was.
func (p *page) config(r *review.Report) {
	if r.Config != "" {
		p.line("config: ", r.Target(), ", ", r.Compiler)
	}
	p.unapplied("config: ", r)
}

func (p *page) unapplied(label string, r *review.Report) {
	if len(r.Unapplied) > 0 {
		const shown = 12
		p.prose(label, "these settings did not take, as Kconfig or kvet does not allow them: "+some(r.Unapplied, shown))
	}
}

// Findings words findings that belong to no patch, and ends with a summary that is followed by more.
func Findings(findings []rules.Finding, unchecked []review.Unchecked, more string, colour bool) string {
	p := page{colour: colour}
	p.diagnostics(findings)
	p.unchecked(unchecked, len(unchecked))
	p.line(Tally(findings), more)
	return p.String()
}

// OfPatch returns the findings that are pinned to one patch.
func OfPatch(r *review.Report, number int) []rules.Finding {
	var found []rules.Finding
	for _, f := range r.Findings {
		if f.Patch == number {
			found = append(found, f)
		}
	}
	return found
}

// Coverage says in a few words what was and was not checked.
func Coverage(r *review.Report) string {
	text := Count(r.Objects, "object") + " checked"
	if r.Config == "" {
		text = "nothing to compile"
	}
	if s := r.Scan; s != nil && s.Budget > 0 {
		return fmt.Sprintf("%s within a budget of %d, %d of %s fully covered", text, s.Budget, s.Covered, Count(s.Files, "changed file"))
	}
	files := map[string]bool{}
	for _, u := range r.Unchecked {
		files[u.File] = true
	}
	if len(files) == 0 && len(r.Uncommitted) == 0 {
		return text + ", nothing left out"
	}
	if len(files) > 0 {
		text += ", " + Count(len(files), "file") + " not fully checked"
	}
	if len(r.Uncommitted) > 0 {
		text += ", uncommitted changes left out"
	}
	return text
}

// Uncommitted says which changes in the work tree the review did not see.
func Uncommitted(r *review.Report) string {
	const shown = 3
	return "Your uncommitted changes to " + some(r.Uncommitted, shown) + " were left out; kvet check --worktree includes them."
}

// Tally counts faults by severity.
func Tally(findings []rules.Finding) string {
	count := map[rules.Severity]int{}
	for _, f := range Faults(findings) {
		count[f.Severity]++
	}
	var parts []string
	for _, severity := range []rules.Severity{rules.Error, rules.Warning, rules.Note} {
		if count[severity] > 0 {
			parts = append(parts, Count(count[severity], string(severity)))
		}
	}
	if len(parts) == 0 {
		return "no findings"
	}
	return strings.Join(parts, ", ")
}

const bold = "1"

var severityColours = map[rules.Severity]string{rules.Error: "1;31", rules.Warning: "1;35", rules.Note: "1;36"}

func (p *page) painted(colour, text string) {
	text = Clean(text)
	if p.colour {
		text = "\x1b[" + colour + "m" + text + "\x1b[0m"
	}
	p.WriteString(text)
}

// diagnostics writes each fault under a headline of the form that compilers use and editors parse.
func (p *page) diagnostics(findings []rules.Finding) {
	for _, f := range Faults(findings) {
		p.painted(bold, Position(f.Finding)+": ")
		p.painted(severityColours[f.Severity], string(f.Severity)+": ")
		p.line(strings.TrimPrefix(f.Message, "error: "), " [", f.Rule, "]")
		p.evidence(f)
	}
}
