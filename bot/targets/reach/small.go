package reach

import (
	"slices"

	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/targets/kconfig"
)

// A Small is a configuration for some risks.
type Small struct {
	platform
	config *kconfig.Config
	risks  []*risk
	// rich means that it has what its risks wish for, so that it is not the smallest of any source.
	rich bool
}

// Variant returns the target.
func (s *Small) Variant() kbuild.Variant { return s.variant(s.config.Settings()) }

// Sources returns those to compile for each changed file.
func (s *Small) Sources() map[string][]string {
	sources := map[string][]string{}
	for _, r := range s.risks {
		sources[r.file] = append(sources[r.file], r.sources...)
	}
	for file, some := range sources {
		sources[file] = plan.Distinct(some)
	}
	return sources
}

// Why returns what it is built for.
func (s *Small) Why() []string {
	var all []string
	for _, r := range s.risks {
		all = append(all, r.why)
	}
	return plan.Distinct(all)
}

// Unmet returns a gap for each changed file with a risk that the configuration was to meet, and that Kconfig's own
// .config does not. The model has then been wrong.
func (f *Finder) Unmet(s *Small, t git.Tree, dotConfig string) []plan.Gap {
	settled := f.model(t, s.arch.MakeName(), s.arch.Dir).Settled(kconfig.ReadValues(dotConfig))
	var gaps []plan.Gap
	for _, r := range s.risks {
		isListed := slices.ContainsFunc(gaps, func(gap plan.Gap) bool { return gap.File == r.file })
		if !isListed && !settled.Holds(kconfig.And(r.terms...)) {
			gaps = append(gaps, plan.Gap{File: r.file, Reason: "Kconfig did not give the configuration that was proposed to check " + r.why, Rule: "link"})
		}
	}
	return gaps
}

func (s *Small) risksOf(source string) []*risk {
	return slices.DeleteFunc(slices.Clone(s.risks), func(r *risk) bool {
		return !slices.Contains(r.sources, source) && (source != "" || len(r.sources) > 0)
	})
}
