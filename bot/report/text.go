package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/compare/evidence"
	"kvet/bot/locate"
	"kvet/rules"
)

// Text words a review for the terminal.
func Text(r *Report, colour bool) string {
	p := page{colour: colour}
	p.opening(r)
	p.config(r)
	p.patches(r)
	p.closing(r)
	return p.String()
}

// Opening words what the default target has found, while the further ones are still to be built.
func Opening(early *Report, colour bool) string {
	p := page{colour: colour}
	p.opening(early)
	p.config(early)
	p.patches(early)
	return p.String()
}

// TextAfter words the rest of a review whose Opening has been shown.
func TextAfter(early, r *Report, colour bool) string {
	later := *r
	later.Findings = slices.DeleteFunc(slices.Clone(r.Findings), func(f rules.Finding) bool {
		return slices.ContainsFunc(early.Findings, func(shown rules.Finding) bool { return shown.ID == f.ID })
	})
	later.Unapplied = r.Unapplied[len(early.Unapplied):]
	later.Config = ""
	p := page{colour: colour}
	p.config(&later)
	p.patches(&later)
	p.closing(r)
	return p.String()
}

func (p *page) opening(r *Report) {
	p.line(fmt.Sprintf("base: %.12s (%q): %s", r.Base.Commit, r.Base.Subject, r.Base.Why))
	p.line("checking: ", r.Title, ", ", Count(len(r.Patches), "patch"))
}

// patches writes the findings of each, but for the notes on whom to copy.
func (p *page) patches(r *Report) {
	r = WithCcNotes(r, nil)
	for _, patch := range r.Patches {
		if findings := OfPatch(r, patch.Number); len(findings) > 0 {
			p.gap()
			p.painted(bold, fmt.Sprintf("patch %d/%d: %s", patch.Number, cmp.Or(patch.Of, len(r.Patches)), patch.Subject))
			p.WriteString("\n\n")
			p.diagnostics(findings)
			p.fixes(findings)
		}
	}
}

func (p *page) closing(r *Report) {
	ccNote := JoinCcNotes(CcNotes(r.Findings))
	r = WithCcNotes(r, ccNote)
	p.gap()
	p.diagnostics(ccNote)
	p.unchecked(r.Unchecked, len(r.Unchecked))
	if len(r.Uncommitted) > 0 {
		p.prose("", Uncommitted(r))
	}
	p.gap()
	p.line(Tally(r.Findings), " in ", Count(len(r.Patches), "patch"), "; ", Coverage(r))
}

// config says what was built for, if anything was.
func (p *page) config(r *Report) {
	if r.Config != "" {
		p.line("config: ", r.Target(), ", ", r.Compiler)
	}
	for _, t := range r.Further {
		p.line("config: ", shortened(t.Name, " + "), ", ", t.Compiler)
		if len(t.Why) > 0 {
			p.prose("        ", "for "+some(t.Why, 3))
		}
	}
	p.unapplied("config: ", r)
}

func (p *page) unapplied(label string, r *Report) {
	if len(r.Unapplied) > 0 {
		const shown = 12
		p.prose(label, "these settings did not take, as Kconfig or kvet does not allow them: "+some(r.Unapplied, shown))
	}
}

// Findings words findings that belong to no patch, and ends with a summary that is followed by more.
func Findings(findings []rules.Finding, unchecked []evidence.Unchecked, more string, colour bool) string {
	p := page{colour: colour}
	p.diagnostics(findings)
	p.unchecked(unchecked, len(unchecked))
	p.line(Tally(findings), more)
	return p.String()
}

// OfPatch returns the findings that are pinned to one patch.
func OfPatch(r *Report, number int) []rules.Finding {
	var found []rules.Finding
	for _, f := range r.Findings {
		if f.Patch == number {
			found = append(found, f)
		}
	}
	return found
}

// Coverage says in a few words what was and was not checked.
func Coverage(r *Report) string {
	if r.Screened {
		return "private results are left out, and so is what was checked"
	}
	text := Count(r.Objects, "object") + " checked for " + listTargets(r.Targets())
	if len(r.Targets()) == 0 {
		text = "nothing to compile"
	}
	var ran, missing []string
	for _, c := range r.Checks {
		if c.Missing == "" {
			ran = append(ran, c.Name)
		} else {
			missing = append(missing, c.Name+" did not run, as "+c.Missing)
		}
	}
	if len(ran) > 0 {
		text += " (also ran " + And(ran) + ")"
	}
	return strings.Join(append([]string{text + leftOut(r, len(missing) > 0)}, missing...), "; ")
}

// leftOut ends the part of that line which is about files.
func leftOut(r *Report, lacksCheck bool) (text string) {
	if r.Scan != nil && (r.Scan.Budget > 0 || r.Scan.Waiting > 0 || !r.Scan.Full && r.Scan.Covered < r.Scan.Files) {
		return scanCoverage(r.Scan)
	}
	files := map[string]bool{}
	for _, u := range r.Unchecked {
		files[u.File] = true
	}
	if len(files) == 0 && len(r.Uncommitted) == 0 && (!lacksCheck || len(r.Sampled) > 0) {
		return sampled(r.Sampled)
	}
	if len(files) > 0 {
		text += ", " + Count(len(files), "file") + " not fully checked"
	}
	if len(r.Uncommitted) > 0 {
		text += ", uncommitted changes left out"
	}
	return text
}

// sampled ends the line of a review that has no gap.
func sampled(headers []locate.Sample) string {
	if len(headers) == 0 {
		return ", nothing left out"
	}
	compiled, includers, about := 0, 0, "the"
	for _, h := range headers {
		compiled += h.Compiled
		includers += h.Includers
		if h.More {
			about = "more than"
		}
	}
	which := headers[0].File
	if len(headers) > 1 {
		which = Count(len(headers), "header")
	}
	return fmt.Sprintf(", with all users of what changed and %d of %s %d includers of %s", compiled, about, includers, which)
}

// listTargets names each architecture once, as the settings of another configuration can fill a line.
func listTargets(variants []string) string {
	var arches []string
	others := 0
	for _, variant := range variants {
		arch, _, _ := strings.Cut(variant, "+")
		if slices.Contains(arches, arch) {
			others++
		}
		arches = appendNew(arches, arch)
	}
	if others > 0 {
		arches = append(arches, Count(others, "other configuration"))
	}
	return And(arches)
}

// And lists words as a sentence does.
func And(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}

// shortened counts the settings of a target that has many.
func shortened(target, separator string) string {
	const most = 4
	start, _, _ := strings.Cut(target, separator+"CONFIG_")
	if count := strings.Count(target, separator+"CONFIG_"); count > most {
		return fmt.Sprintf("%s%s%d settings", start, separator, count)
	}
	return target
}

// Uncommitted says which changes in the work tree the review did not see.
func Uncommitted(r *Report) string {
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
		p.line(Headline(f.Finding), " [", f.Rule, "]")
		p.evidence(f)
	}
}

// IsClean reports whether a review has nothing to say, but perhaps whom to copy.
func IsClean(r *Report) bool {
	return len(WithCcNotes(r, nil).Findings)+len(r.Unchecked)+len(r.Uncommitted)+len(r.Unapplied) == 0
}

// WhomToCopy words only that note of a review.
func WhomToCopy(r *Report, colour bool) string {
	p := page{colour: colour}
	p.diagnostics(JoinCcNotes(CcNotes(r.Findings)))
	return p.String()
}
