package reach

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/targets/kconfig"
)

// A risk is a condition under which a change may break some sources. Each is met in a configuration that starts from
// allnoconfig, and as many as can share one.
type risk struct {
	// file is the changed one that brings it. With no sources, it is for Kconfig alone to judge.
	file    string
	sources []string
	arch    *kbuild.Arch
	// terms must all hold.
	terms []*kconfig.Expr
	// wishes, if set, returns what should hold too, as far as that can be. It may also set the sources.
	wishes func(*risk) wishes
	// evenIfMet means that the default target does not settle it by meeting the terms.
	evenIfMet bool
	// why completes "built for".
	why string
	// about is the term that makes the fault, if one does.
	about *kconfig.Expr
	// lacksDependency means that a line in Kconfig is the likeliest repair. entry is the symbol that has lost one.
	lacksDependency bool
	entry           string
}

// wishes keep the compiler from dropping the code that breaks.
type wishes struct {
	sure []*kconfig.Expr
	// The lack of a doubtful one may itself be the fault. So the risk is met both with those and without.
	doubtful []*kconfig.Expr
}

// A Change is what to look for risks in.
type Change struct {
	Old, New git.Tree
	// Files have changed in more than comments.
	Files []string
	// BuiltFor has for those the first architecture that compiled them.
	BuiltFor map[string]*kbuild.Arch
	// Usual has for those all architectures that did so in the user's own configuration.
	Usual map[string][]*kbuild.Arch
	// Elsewhere has for some an architecture whose allmodconfig lacks them. They may be portable all the same.
	Elsewhere map[string]*kbuild.Arch
	Calls     []Call
	Losses    []Loss
	// MostConfigs bounds the configurations of each architecture, and MostSources the untouched sources for one risk.
	MostConfigs, MostSources int
}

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

// A riskPlanner finds the risks of a change, and puts them into configurations.
type riskPlanner struct {
	*Finder
	Change
	ctx     context.Context
	configs []*Small
	gaps    []plan.Gap
	// unusable has for each architecture that has been asked about why it cannot be built, or nil.
	unusable map[*kbuild.Arch]error
	edits    map[string]*edit
	// searched has the outcome for the terms that have been searched for.
	searched map[string]bool
	// err is the first, after which nothing more is placed.
	err error
}

func (f *Finder) newRiskPlanner(ctx context.Context, c Change) *riskPlanner {
	return &riskPlanner{
		Finder: f, Change: c, ctx: ctx,
		unusable: map[*kbuild.Arch]error{}, edits: map[string]*edit{}, searched: map[string]bool{},
	}
}

// Small returns the configurations in which the change can break, and what the limits and the toolchains leave out.
// The likeliest risks come first, as the configurations may run out.
func (f *Finder) Small(ctx context.Context, c Change) ([]*Small, []plan.Gap, error) {
	p := f.newRiskPlanner(ctx, c)
	p.forKconfig()
	for _, call := range c.Calls {
		p.forCall(call)
	}
	for _, step := range []func(*edit){p.forSmallest, p.forMakefile, p.forOtherWay, p.forOtherArch, p.forConditions, p.forHeader} {
		for _, file := range c.Files {
			if e := p.editOf(file); e != nil {
				step(e)
			}
		}
	}
	mostConfigs := len(p.configs) + (c.MostConfigs+1)/2
	for _, file := range c.Files {
		p.forUnseenUsers(file, mostConfigs)
	}
	return p.configs, p.gaps, cmp.Or(p.err, ctx.Err())
}

// Fewer returns configurations for only those risks of a shared one that are about a source, or about none.
func (f *Finder) Fewer(ctx context.Context, c Change, shared *Small, source string) ([]*Small, error) {
	p := f.newRiskPlanner(ctx, c)
	for _, r := range shared.risksOf(source) {
		p.place(r)
	}
	return p.configs, cmp.Or(p.err, ctx.Err())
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

// sourceOf returns nil after an error.
func (p *riskPlanner) sourceOf(t git.Tree, arch *kbuild.Arch, file string) *source {
	if p.err = cmp.Or(p.err, p.ctx.Err()); p.err != nil {
		return nil
	}
	s, err := p.source(p.ctx, t, arch, file)
	p.err = err
	return s
}

// least returns allnoconfig, or nil after an error.
func (p *riskPlanner) least(t git.Tree, arch *kbuild.Arch) *kconfig.Config {
	config, err := p.configure(t, platform{toolchain{arch: arch}, true})
	p.err = cmp.Or(p.err, err)
	return config
}

// holdsByDefault reports whether the default target meets a condition.
func (p *riskPlanner) holdsByDefault(e *kconfig.Expr) bool {
	config, err := p.blankOf(p.New, platform{toolchain: toolchain{arch: p.Main.Arch}})
	p.err = cmp.Or(p.err, err)
	return err == nil && config.Holds(e)
}

// meet returns the least configuration in which the terms hold, or nil if it finds none. The search takes no
// setting back, so their order can matter.
func (p *riskPlanner) meet(t git.Tree, arch *kbuild.Arch, terms ...*kconfig.Expr) *kconfig.Config {
	config, _ := p.tryToMeet(t, arch, terms)
	return config
}

// tryToMeet is meet, and also reports whether the search has given up in both orders.
func (p *riskPlanner) tryToMeet(t git.Tree, arch *kbuild.Arch, terms []*kconfig.Expr) (_ *kconfig.Config, gaveUp bool) {
	config := p.least(t, arch)
	if config == nil || config.Require(kconfig.And(terms...), manySettings) {
		return config, false
	}
	gaveUp = config.GaveUp()
	backward := slices.Clone(terms)
	slices.Reverse(backward)
	if len(terms) > 1 && config.Require(kconfig.And(backward...), manySettings) {
		return config, false
	}
	return nil, gaveUp && config.GaveUp()
}

// place reports whether any configuration meets the risk. It then is in one, or else a gap.
func (p *riskPlanner) place(r *risk) bool {
	all := kconfig.And(r.terms...)
	if all.Never() || all.TooLarge() || p.err != nil || p.ctx.Err() != nil {
		return false
	}
	if !r.evenIfMet && r.arch == p.Main.Arch && p.holdsByDefault(all) {
		return true
	}
	key := fmt.Sprint(r.arch.Name, r.file, r.sources, r.wishes != nil, all)
	met, known := p.searched[key]
	if !known {
		met = p.joinAsIs(r, all) || p.search(r)
		p.searched[key] = met
	}
	return met
}

// suits keeps the risks that want much on from those that want little. Kconfig alone does not mind.
func (s *Small) suits(r *risk) bool {
	return s.arch == r.arch && (s.rich == (r.wishes != nil) || r.wishes == nil && len(r.sources) == 0)
}

// joinAsIs spares most risks a search, as a small configuration has nearly everything off.
func (p *riskPlanner) joinAsIs(r *risk, all *kconfig.Expr) bool {
	for _, s := range p.configs {
		if s.suits(r) && r.wishes == nil && s.config.Holds(all) && s.config.Require(all, 0) {
			s.risks = append(s.risks, r)
			return true
		}
	}
	return false
}

func (p *riskPlanner) search(r *risk) bool {
	config, gaveUp := p.tryToMeet(p.New, r.arch, r.terms)
	if gaveUp && r.lacksDependency {
		p.leave(r, "the search for a configuration to check "+r.why+" gave up")
	}
	if config == nil {
		return false
	}
	if err := p.whyUnusable(r.arch); err != nil {
		p.leave(r, fmt.Sprintf("it takes a build for %s to check %s, and %v", r.arch.Name, r.why, err))
		return true
	}
	if r.wishes == nil {
		p.join(r, config)
		return true
	}
	wished := r.wishes(r)
	grant(config, wished.sure)
	fuller := config.Clone()
	granted := grant(fuller, slices.DeleteFunc(wished.doubtful, config.Holds))
	for _, wish := range granted {
		config.Require(kconfig.Not(wish), 0) // so that no other risk brings it
	}
	p.join(r, config)
	if len(granted) > 0 {
		p.join(r, fuller)
	}
	return true
}

// grant returns the conditions that the configuration has been made to meet.
func grant(config *kconfig.Config, conditions []*kconfig.Expr) (granted []*kconfig.Expr) {
	for n, condition := range conditions {
		if !slices.ContainsFunc(conditions[:n], condition.Equal) && config.Require(condition, manySettings) {
			granted = append(granted, condition)
		}
	}
	return granted
}

// join puts a risk, with the configuration that meets it, into the first that it can share.
func (p *riskPlanner) join(r *risk, config *kconfig.Config) {
	ofArch := 0
	for _, s := range p.configs {
		if s.suits(r) && s.config.Merge(config) {
			s.risks = append(s.risks, r)
			return
		}
		if s.arch == r.arch {
			ofArch++
		}
	}
	if ofArch >= p.MostConfigs {
		p.leave(r, "it takes another configuration to check "+r.why+", and "+NoMoreTargets)
		return
	}
	p.configs = append(p.configs, &Small{platform{toolchain{arch: r.arch}, true}, config, []*risk{r}, r.wishes != nil})
}

func (p *riskPlanner) whyUnusable(arch *kbuild.Arch) error {
	err, known := p.unusable[arch]
	if !known {
		err = p.Usable(p.ctx, kbuild.Variant{Arch: arch})
		p.unusable[arch] = err
	}
	return err
}

// leave lists the first of a file's risks that is not built.
func (p *riskPlanner) leave(r *risk, reason string) {
	gap := plan.Gap{File: r.file, Reason: reason, Rule: "link"}
	if strings.HasSuffix(reason, NoMoreTargets) {
		gap.Later = []string{r.file}
	}
	if !slices.ContainsFunc(p.gaps, func(known plan.Gap) bool { return known.File == gap.File && len(known.Later) == len(gap.Later) }) {
		p.gaps = append(p.gaps, gap)
	}
}

// limit returns as many of some untouched sources as may be built for a changed file, and lists the rest.
func (p *riskPlanner) limit(file string, sources []string) []string {
	sources = plan.Distinct(sources)
	if len(sources) <= p.MostSources {
		return sources
	}
	left := sources[p.MostSources:]
	reason := fmt.Sprintf("the object budget ran out: %d more files may break in another configuration and were not compiled", len(left))
	p.gaps = append(p.gaps, plan.Gap{File: file, Reason: reason, LeftOut: left, Rule: "link"})
	return sources[:p.MostSources]
}

// words gives a condition for a report.
func words(e *kconfig.Expr) string {
	const longest = 60
	text := e.String()
	if len(text) > longest {
		return text[:longest] + " ..."
	}
	return text
}

func isC(file string) bool { return path.Ext(file) == ".c" }
