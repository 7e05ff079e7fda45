package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"kvet/bot/compare/evidence"
	"kvet/rules"
)

// A Fault is one thing to fix. Nine references to one label are one fault.
type Fault struct {
	rules.Finding
	// Also are the other places at which it shows.
	Also []rules.Finding
	// Twins are what other rules say of the same instruction or line.
	Twins []rules.Finding
}

// Findings returns all that make up the fault.
func (f Fault) Findings() []rules.Finding {
	return slices.Concat([]rules.Finding{f.Finding}, f.Also, f.Twins)
}

// Faults groups findings by their cause, in their order.
func Faults(findings []rules.Finding) []Fault {
	type cause struct {
		fault    string
		variant  string
		patch    int
		severity rules.Severity
	}
	var faults []Fault
	index := map[cause]int{}
	for _, f := range findings {
		key := cause{f.Fault(), f.Variant, f.Patch, f.Severity}
		if f.Scope().InSource() {
			key.variant = "" // the line is the same, whatever read it
		}
		n, seen := index[key]
		switch {
		case !seen:
			index[key] = len(faults)
			faults = append(faults, Fault{Finding: f})
		case f.Rule == faults[n].Rule:
			faults[n].Also = append(faults[n].Also, f)
		default:
			faults[n].Twins = append(faults[n].Twins, f)
		}
	}
	return faults
}

// HasAny reports whether one of the fault's findings has one of the IDs.
func (f Fault) HasAny(ids []string) bool {
	return slices.ContainsFunc(f.Findings(), func(each rules.Finding) bool { return slices.Contains(ids, each.ID) })
}

// Objects returns those that have the fault, each once.
func (f Fault) Objects() []string {
	var objects []string
	seen := map[string]bool{"": true}
	for _, each := range f.Findings() {
		if !seen[each.Object] {
			seen[each.Object] = true
			objects = append(objects, each.Object)
		}
	}
	return objects
}

// InSharedFile reports whether the fault is one line of a header or the like, which several objects read.
func (f Fault) InSharedFile() bool { return f.Scope().InSource() && len(f.Objects()) > 1 }

// Folded returns the findings as programs get them, with one for each fault in a shared file.
func Folded(findings []rules.Finding) []rules.Finding {
	heads := map[string]Fault{}
	folded := map[string]bool{}
	for _, fault := range Faults(findings) {
		if fault.InSharedFile() {
			heads[fault.ID] = fault
			for _, f := range fault.Also {
				folded[f.ID] = true
			}
		}
	}
	kept := slices.Clone(findings)[:0]
	for _, f := range findings {
		if fault, isHead := heads[f.ID]; isHead {
			f.ObjectCount = len(fault.Objects())
			f.OtherObjects = fault.Objects()[1:]
		}
		if !folded[f.ID] {
			kept = append(kept, f)
		}
	}
	return kept
}

// Position is "file:line", or as much of that as is known.
func Position(f rules.Finding) string {
	if f.Line > 0 {
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	return cmp.Or(f.File, f.Object)
}

var toolsSeverity = regexp.MustCompile(`^(?i:(?:fatal )?error|warning): `)

// Headline is a finding's message as it stands after its severity, with the target that shows it unless
// that is the default one.
func Headline(f rules.Finding) string {
	return toolsSeverity.ReplaceAllString(f.Message, "") + forTarget(f)
}

func forTarget(f rules.Finding) string {
	if f.Variant == "" {
		return ""
	}
	if len(f.Settings) > 0 {
		arch, _, _ := strings.Cut(f.Variant, "+")
		return " (for " + arch + " with " + And(f.Settings) + ")"
	}
	return " (for " + shortened(f.Variant, "+") + ")"
}

// Place is the finding's place in its object, as objtool would write it.
func Place(f rules.Finding) string {
	switch {
	case f.Object == "" && f.Symbol != "" && rules.Of(f).Scope() == rules.KconfigScope:
		return "config " + f.Symbol
	case f.Symbol == "":
		return f.Object
	case rules.Of(f).Scope().InSource():
		return f.Object + ": " + f.Symbol + "()"
	}
	return fmt.Sprintf("%s: %s+%#x", f.Object, f.Symbol, f.Offset)
}

// FurtherPlace says where a fault shows once more, in the source and in the object.
func FurtherPlace(f rules.Finding) string {
	if f.File == "" || Place(f) == "" {
		return cmp.Or(Place(f), Position(f))
	}
	return Position(f) + ", in " + Place(f)
}

var (
	branchWord = regexp.MustCompile(`\b(?:retq?|j[a-z]{1,3}q?|callq?)\b`)
	quotedName = regexp.MustCompile(`'(\w+)'`)
)

// Mark splits a source line around the part that the finding is about.
func Mark(source string, f rules.Finding) (before, marked, after string) {
	fromCompiler := rules.Of(f).Scope().InSource()
	word := f.Target
	quoted := quotedName.FindStringSubmatch(f.Message)
	if fromCompiler && word == "" && quoted != nil {
		word = quoted[1]
	}
	at := strings.Index(source, word)
	if word != "" && at >= 0 {
		return source[:at], word, source[at+len(word):]
	}
	branch := branchWord.FindStringIndex(source)
	if branch != nil && !fromCompiler {
		return source[:branch[0]], source[branch[0]:branch[1]], source[branch[1]:]
	}
	return "", source, ""
}

// evidence writes all that follows a fault's headline.
func (p *page) evidence(f Fault) {
	const indent = "    "
	if place := Place(f.Finding); place != "" && f.Object != Position(f.Finding) {
		p.line(indent, "in ", place)
	}
	if f.Source != "" {
		source := Clean(strings.ReplaceAll(strings.TrimSpace(f.Source), "\t", " "))
		before, marked, _ := Mark(source, f.Finding)
		p.gap()
		p.line(indent, fmt.Sprintf("%5d | ", f.Line), source)
		p.WriteString(indent + "      | " + strings.Repeat(" ", utf8.RuneCountInString(before)))
		p.painted(severityColours[f.Severity], "^"+strings.Repeat("~", max(0, utf8.RuneCountInString(marked)-1)))
		p.WriteString("\n")
	}
	if len(f.Listing) > 0 {
		p.gap()
		for _, line := range f.Listing {
			p.line(indent, line)
		}
	}
	for _, twin := range f.Twins {
		p.gap()
		p.prose(indent, fmt.Sprintf("Also: %s [%s]", Headline(twin), twin.Rule))
	}
	p.furtherPlaces(indent, f)
	advice := f.Advice
	if f.TargetFile != "" && f.TargetFile != f.File {
		advice += " It is defined in " + f.TargetFile + "."
	}
	if f.OnlyIn != "" {
		advice += " It shows only with the series applied to " + f.OnlyIn + ", so it will appear when this is merged."
	}
	if f.Profile != "" {
		advice += " It shows with the profile " + f.Profile + "."
	}
	if f.FixedBy != 0 {
		advice += fmt.Sprintf(" Patch %d repairs this, so it hurts only bisection.", f.FixedBy)
	}
	if advice != "" {
		p.gap()
		p.prose(indent, advice)
	}
	p.commands(indent, f.Commands)
	p.gap()
}

// commands breaks a long line as a shell allows.
func (p *page) commands(indent string, commands []string) {
	if len(commands) == 0 {
		return
	}
	const width = 64
	p.gap()
	if slices.Equal(commands, p.lastCommands) {
		p.line(indent, "The commands above show this too.")
		return
	}
	p.lastCommands = commands
	p.line(indent, "To see it without kvet:")
	for _, command := range commands {
		line := indent + " "
		quoted := false
		for word := range strings.SplitSeq(command, " ") {
			if !quoted && len(line)+len(word) > len(indent)+width && strings.TrimSpace(line) != "" {
				p.line(line, " \\")
				line = indent + "   "
			}
			line += " " + word
			quoted = quoted != (strings.Count(strings.ReplaceAll(word, `'\''`, ""), "'")%2 == 1)
		}
		p.line(line)
	}
}

func (p *page) furtherPlaces(indent string, f Fault) {
	const shown = 10
	switch {
	case f.InSharedFile():
		p.gap()
		p.prose(indent, fmt.Sprintf("It shows in %d objects: %s.", len(f.Objects()), some(f.Objects(), shown)))
	case len(f.Also) > 0:
		p.gap()
		p.line(indent, "The same fault shows in ", Count(len(f.Also), "more place"), ":")
		for _, other := range f.Also[:min(len(f.Also), shown)] {
			p.line(indent, "  ", FurtherPlace(other))
		}
		if len(f.Also) > shown {
			p.line(indent, "  ...")
		}
	}
}

// Fixes returns the distinct diffs of the findings.
func Fixes(findings []rules.Finding) []string {
	var diffs []string
	for _, f := range findings {
		if f.Fix != "" && !slices.Contains(diffs, f.Fix) {
			diffs = append(diffs, f.Fix)
		}
	}
	return diffs
}

// fixes shows each diff once. It stands at the margin and untouched, so that git apply takes it
// straight from the mail; a stored one that could not be shown as it is, is left out.
func (p *page) fixes(findings []rules.Finding) {
	for _, diff := range Fixes(findings) {
		if CleanLines(diff) != diff {
			continue
		}
		var cleared, notes []string
		for _, f := range findings {
			if f.Fix == diff && !slices.Contains(cleared, f.Rule) {
				cleared = append(cleared, f.Rule)
			}
			if f.Fix == diff && f.FixNote != "" && len(notes) < 3 && !slices.Contains(notes, f.FixNote) {
				notes = append(notes, f.FixNote)
			}
		}
		which := "these"
		if slices.ContainsFunc(findings, func(f rules.Finding) bool { return f.Fix != diff && slices.Contains(cleared, f.Rule) }) {
			which = "some of these"
		}
		p.prose("", fmt.Sprintf("Rebuilt with this diff on top, %s findings (%s) are gone and none is new. %s",
			which, strings.Join(cleared, ", "), strings.Join(notes, " ")))
		p.gap()
		p.WriteString(diff)
		p.gap()
	}
}

// unchecked lists what no verdict covers, one reason at a time.
func (p *page) unchecked(all []evidence.Unchecked, mostReasons int) {
	if len(all) == 0 {
		return
	}
	p.gap()
	p.line("Not checked:")
	for rest := slices.Clone(all); len(rest) > 0; mostReasons-- {
		if mostReasons == 0 {
			p.line("  - and ", Count(len(rest), "more file"), ", which --format json lists")
			break
		}
		first := rest[0]
		var files []string
		rest = slices.DeleteFunc(rest, func(u evidence.Unchecked) bool {
			if u.Reason == first.Reason {
				files = append(files, u.File)
			}
			return u.Reason == first.Reason
		})
		text := some(files, 6) + ": " + first.Reason
		if len(first.LeftOut) > 0 {
			text += " (" + strings.Join(first.LeftOut[:min(len(first.LeftOut), 3)], ", ") + ", ...)"
		}
		p.prose("  - ", text)
	}
	p.gap()
}

func some(names []string, shown int) string {
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
