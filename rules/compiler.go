package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var _ = register(&Rule{
	Name:    "compiler",
	Summary: "the compiler has a new warning",
	Doc: `Finds a warning of gcc, clang or the assembler that a patch adds, with its -W
flag. That includes those of W=1, of kernel-doc in a changed source or header,
and of a changed program under tools/.
A warning that only moves is not new. One in a header is reported once, and not
at all if the header had it before.

Why: under CONFIG_WERROR, which allmodconfig and linux-next's builds have, each
of them breaks the build. So it is an error where the target's real build gives
the object -Werror. What only W=1 or kernel-doc says stays a warning.

Fix: what the compiler says.

Cannot see: the warnings of compilers that are not installed, and of objects that
were not compiled. Of W=1, it lacks the checks that read the whole tree.`,
	DependsOnBase:      true,
	MessageNamesSymbol: true,
	check:              warningsOf("", ExtraWarnings, KernelDoc, Tools),
	fault:              sameWarning,
	rank:               21,
})

// The checks that have no rule of their own.
const (
	ExtraWarnings = "W=1"
	KernelDoc     = "kernel-doc"
	Clang         = "clang"
	Tools         = "tools"
)

// RuleOfCheck returns the rule that a check's warnings belong to.
func RuleOfCheck(check string) *Rule {
	if rule, err := Named(check); err == nil {
		return rule
	}
	return Of(Finding{Rule: "compiler"})
}

func sameWarning(f Finding) string { return fmt.Sprintln("warning at", f.File, f.Line, f.Message) }

// warningsOf returns the code of a rule that reads the logs of some checks.
func warningsOf(checks ...string) perCompilations {
	return func(all []Compilation) []Finding {
		return compilerWarnings(slices.DeleteFunc(slices.Clone(all), func(c Compilation) bool { return !slices.Contains(checks, c.Check) }))
	}
}

// drifting matches the numbers in a message, such as the size of a frame.
var drifting = regexp.MustCompile(`\b(?:0x[0-9a-f]+|\d+)\b|(\.(?:isra|constprop|part|cold))\b`)

// compilerWarnings gives one finding for each warning, however many objects print it.
func compilerWarnings(all []Compilation) []Finding {
	var found []Finding
	index := map[string]int{}
	// The order decides which object stands for a header, so it must not be that of compiling.
	// Any object comes before make prepare, which has none. The real build comes before W=1, which repeats it.
	byName := func(a, b Compilation) int {
		return cmp.Or(strings.Compare(a.Check, b.Check), strings.Compare(cmp.Or(a.Object, "~"), cmp.Or(b.Object, "~")))
	}
	for _, c := range slices.SortedFunc(slices.Values(all), byName) {
		for _, w := range readWarnings(c.Log) {
			key := fmt.Sprint(w.heading, w.trail)
			if c.Check == ExtraWarnings && strings.Contains(w.heading, " error: ") { // and then the real build was tried
				continue
			}
			if w.trail[0].File == "" && w.trail[0].Line > 0 {
				key += c.Source // the assembler's input, which is another for each object
			}
			n, seen := index[key]
			switch {
			case !seen:
				index[key] = len(found)
				found = append(found, w.finding(c))
			case found[n].Severity != Error && w.stopsBuild(c.Werror):
				found[n] = w.finding(c)
			}
		}
	}
	return found
}

func (w warning) finding(c Compilation) Finding {
	site := w.trail[len(w.trail)-1].Position
	if site.File == "" {
		site = Position{File: c.Source}
	}
	f := Finding{
		Severity: Warning,
		Object:   c.Object,
		Symbol:   BaseName(w.function),
		File:     site.File,
		Line:     site.Line,
		Message:  w.message,
		Kind:     site.File + ": " + drifting.ReplaceAllString(unstable.ReplaceAllString(w.message, "$1"), ""),
		Detail:   w.echo,
		Check:    c.Check,
	}
	if c.Check == ExtraWarnings {
		f.Advice = "It takes W=1 to see this."
	}
	if w.stopsBuild(c.Werror) {
		f.Severity = Error
		f.Advice = "Kbuild compiles this with -Werror, so it stops the build."
		if c.Werror.Configured {
			f.Advice = "This configuration has CONFIG_WERROR, so it stops the build."
		}
	}
	if len(w.trail) > 1 {
		for _, step := range w.trail {
			f.Listing = append(f.Listing, fmt.Sprintf("%s:%d: %s", step.File, step.Line, step.what))
		}
	}
	return f
}

var warningName = regexp.MustCompile(`\[-W([^\]=]+)[^\]]*\]$`)

func (w warning) stopsBuild(werror Werror) bool {
	m := warningName.FindStringSubmatch(w.message)
	switch {
	case m != nil:
		isException := func(name string) bool { return strings.TrimSuffix(name, "=") == m[1] }
		return werror.Compiler && m[1] != "#pragma-messages" && !slices.ContainsFunc(werror.Except, isException)
	case w.fromCompiler:
		return werror.Compiler
	}
	return w.fromAssembler && werror.Assembler
}

// Wording returns a compiler's warning without its file, and without the numbers that drift.
func Wording(f Finding) string {
	_, wording, _ := strings.Cut(f.Kind, ": ")
	return wording
}

// Shorten leaves in a warning's listing, of the lines other than its own, the one that the compiler
// names and the outermost.
func Shorten(f *Finding) {
	var kept []string
	for n, line := range f.Listing {
		at, what, _ := cutPosition(line)
		if at != (Position{f.File, f.Line}) && (what == namedByCompiler || n == len(f.Listing)-1) {
			kept = append(kept, line)
		}
	}
	f.Listing = kept
}

// Trail returns the lines that a compiler's warning comes from: the one that it names, and then each
// that uses the macro or inline function before it.
func Trail(f Finding) []Position {
	var trail []Position
	for _, line := range f.Listing {
		if at, _, ok := cutPosition(line); ok {
			trail = append(trail, at)
		}
	}
	if len(trail) == 0 {
		return []Position{{f.File, f.Line}}
	}
	return trail
}
