package reach

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/targets/kconfig"
)

// A packer puts risks into as few configurations as it can, and lists those that it has no room or toolchain for.
type packer struct {
	*Finder
	Change
	ctx     context.Context
	configs []*Small
	gaps    []plan.Gap
	// unusable has for each architecture that has been asked about why it cannot be built, or nil.
	unusable map[*kbuild.Arch]error
	// searched has the outcome for the terms that have been searched for.
	searched map[string]bool
	// err is the first, after which nothing more is placed.
	err error
}

func (f *Finder) newPacker(ctx context.Context, c Change) *packer {
	return &packer{Finder: f, Change: c, ctx: ctx, unusable: map[*kbuild.Arch]error{}, searched: map[string]bool{}}
}

// least returns allnoconfig, or nil after an error.
func (p *packer) least(t git.Tree, arch *kbuild.Arch) *kconfig.Config {
	config, err := p.configure(t, platform{toolchain{arch: arch}, true})
	p.err = cmp.Or(p.err, err)
	return config
}

// holdsByDefault reports whether the default target meets a condition.
func (p *packer) holdsByDefault(e *kconfig.Expr) bool {
	config, err := p.blankOf(p.New, platform{toolchain: toolchain{arch: p.Main.Arch}})
	p.err = cmp.Or(p.err, err)
	return err == nil && config.Holds(e)
}

// meet returns the least configuration in which the terms hold, or nil if it finds none. The search takes no
// setting back, so their order can matter.
func (p *packer) meet(t git.Tree, arch *kbuild.Arch, terms ...*kconfig.Expr) *kconfig.Config {
	config, _ := p.tryToMeet(t, arch, terms)
	return config
}

// tryToMeet is meet, and also reports whether the search has given up in both orders.
func (p *packer) tryToMeet(t git.Tree, arch *kbuild.Arch, terms []*kconfig.Expr) (_ *kconfig.Config, gaveUp bool) {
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
func (p *packer) place(r *risk) bool {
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
func (p *packer) joinAsIs(r *risk, all *kconfig.Expr) bool {
	for _, s := range p.configs {
		if s.suits(r) && r.wishes == nil && s.config.Holds(all) && s.config.Require(all, 0) {
			s.risks = append(s.risks, r)
			return true
		}
	}
	return false
}

func (p *packer) search(r *risk) bool {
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
func (p *packer) join(r *risk, config *kconfig.Config) {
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

func (p *packer) whyUnusable(arch *kbuild.Arch) error {
	err, known := p.unusable[arch]
	if !known {
		err = p.Usable(p.ctx, kbuild.Variant{Arch: arch})
		p.unusable[arch] = err
	}
	return err
}

// leave lists the first of a file's risks that is not built.
func (p *packer) leave(r *risk, reason string) {
	gap := plan.Gap{File: r.file, Reason: reason, Rule: "link"}
	if strings.HasSuffix(reason, NoMoreTargets) {
		gap.Later = []string{r.file}
	}
	if !slices.ContainsFunc(p.gaps, func(known plan.Gap) bool { return known.File == gap.File && len(known.Later) == len(gap.Later) }) {
		p.gaps = append(p.gaps, gap)
	}
}
