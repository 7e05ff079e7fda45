package targets

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/blame"
	"kvet/bot/kbuild"
	"kvet/rules"
)

// sameFault compares findings of two targets. Their compilers word one fault differently, as types differ.
func sameFault(a, b rules.Finding) bool {
	if a.Rule != b.Rule || a.Patch != b.Patch {
		return false
	}
	// gcc puts an error in a macro where that is defined, and clang where it is used.
	if a.IsCompileError() && b.IsCompileError() && a.Check != b.Check && a.Object == b.Object {
		return true
	}
	// ld misses a symbol where its user is built in, and modpost where that is a module.
	if a.Undefined() && b.Undefined() && a.Object == b.Object && a.Target == b.Target {
		return true
	}
	if a.Scope().InSource() && a.Scope() != rules.KconfigScope && a.Line > 0 {
		return a.File == b.File && a.Line == b.Line
	}
	return a.Identity() == b.Identity()
}

func isWorse(a, b rules.Finding) bool {
	return blame.Outlasts(a, b) || !blame.Outlasts(b, a) && !b.Severity.AtLeast(a.Severity)
}

// isPlainer reports whether a small configuration is the better one to show a fault in: it has far fewer settings,
// or it spares the hours that a link of allmodconfig takes. A fault that no setting explains stays with its architecture.
func isPlainer(small, other rules.Finding) bool {
	a, errA := kbuild.ParseVariant(small.Variant)
	b, errB := kbuild.ParseVariant(other.Variant)
	if errA != nil || errB != nil || !a.Minimal {
		return false
	}
	if b.Minimal {
		return small.Message == other.Message && len(small.Variant) < len(other.Variant)/2
	}
	return other.Undefined() && (len(b.Settings) > 0 || len(small.Settings) > 0)
}

// shownAs moves a finding to the target of a plainer one. It keeps its fix, which the plainer one was not given.
func shownAs(f, plainer rules.Finding) rules.Finding {
	f.Variant, f.BuiltFor, f.Check = plainer.Variant, plainer.BuiltFor, plainer.Check
	f.Commands = plainer.Commands
	if len(f.Settings) == 0 {
		f.Settings, f.Advice = plainer.Settings, plainer.Advice
	}
	return f
}

// merge adds one target's findings to those of earlier ones. A fault counts once, with its worst outcome: it is
// repaired only when every target is rid of it.
func merge(earlier, more []rules.Finding) []rules.Finding {
	all := slices.Clone(earlier)
	paired := make([]bool, len(earlier))
	for _, sameWords := range []bool{true, false} {
		more = slices.DeleteFunc(slices.Clone(more), func(f rules.Finding) bool {
			for n, known := range earlier {
				// One slip in a header is an error in each includer.
				if paired[n] && !f.IsCompileError() || !sameFault(known, f) || sameWords && known.Message != f.Message {
					continue
				}
				paired[n] = true
				switch plainer := isPlainer(f, all[n]); {
				case isWorse(f, all[n]), plainer && f.Message != all[n].Message && !isWorse(all[n], f):
					all[n] = f
				case plainer && f.Message == all[n].Message:
					all[n] = shownAs(all[n], f)
				}
				return true
			}
			return false
		})
	}
	return append(all, more...)
}

// IsRepeat reports whether an earlier job has the finding, with an outcome that is no better.
func (j *Job) IsRepeat(f rules.Finding) bool {
	for _, earlier := range j.schedule.done {
		covers := func(known rules.Finding) bool { return sameFault(known, f) && !isWorse(f, known) }
		if earlier != j && slices.ContainsFunc(earlier.Findings, covers) {
			return true
		}
	}
	return false
}

// signed returns some of the job's findings, each with the name of the target.
func (j *Job) signed(findings []rules.Finding) []rules.Finding {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f rules.Finding) bool { return !j.Reports(f) })
	for n := range findings {
		f := &findings[n]
		if j.leader != nil {
			f.BuiltFor = j.builtFor()
			f.Advice += fmt.Sprintf(" It shows in a build with kCFI (%s), which kvet adds by itself where that compiler is installed.", f.BuiltFor)
		}
		rebuilt := ""
		switch own := cmp.Or(j.leader, j); {
		case j.runsChecker():
			f.Object = "" // which is no file
			f.Variant = j.variant.String()
		case !j.IsOwn():
			f.Variant = j.wanted.String()
			f.BuiltFor = j.builtFor()
			rebuilt = " Only " + own.name() + " was rebuilt."
		case own.target != j.schedule.targets[0]:
			f.Profile = j.Target.Name
			fallthrough
		case len(j.schedule.own()) > 1 && f.Fix != "":
			rebuilt = " Of the profiles, only " + own.Target.Arch.Name + " " + own.Kbuild.ConfigName() + " was rebuilt."
		}
		if f.Fix != "" {
			f.FixNote = strings.TrimSpace(f.FixNote + rebuilt)
		}
	}
	return findings
}

func (s *Schedule) findings() []rules.Finding {
	var all []rules.Finding
	for _, j := range s.done {
		all = merge(all, j.signed(j.Findings))
	}
	return all
}

// fixed returns the old faults that some target has lost, and none has kept.
func (s *Schedule) fixed() []rules.Finding {
	var all, kept []rules.Finding
	for _, j := range s.done {
		all = merge(all, j.signed(j.Fixed))
	}
	for _, j := range s.done {
		for _, old := range j.Kept {
			// Of two like faults in one object, one may go and the other stay.
			if !slices.ContainsFunc(j.Fixed, func(f rules.Finding) bool { return sameFault(f, old) }) {
				kept = append(kept, old)
			}
		}
	}
	return slices.DeleteFunc(all, func(f rules.Finding) bool {
		return slices.ContainsFunc(kept, func(old rules.Finding) bool { return sameFault(f, old) })
	})
}
