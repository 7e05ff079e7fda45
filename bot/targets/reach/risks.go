package reach

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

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

// A riskPlanner finds the risks of a change, and hands them to its packer.
type riskPlanner struct {
	*packer
	edits map[string]*edit
}

// Small returns the configurations in which the change can break, and what the limits and the toolchains leave out.
// The likeliest risks come first, as the configurations may run out.
func (f *Finder) Small(ctx context.Context, c Change) ([]*Small, []plan.Gap, error) {
	p := &riskPlanner{packer: f.newPacker(ctx, c), edits: map[string]*edit{}}
	kconfigPlanner{p}.forKconfig()
	for _, call := range c.Calls {
		p.forCall(call)
	}
	for _, step := range []func(*edit){p.forSmallest, p.forMakefile, p.forOtherWay, p.forOtherArch, p.forConditions, headerPlanner{p}.forHeader} {
		for _, file := range c.Files {
			if e := p.editOf(file); e != nil {
				step(e)
			}
		}
	}
	mostConfigs := len(p.configs) + (c.MostConfigs+1)/2
	for _, file := range c.Files {
		usersPlanner{p}.forUnseenUsers(file, mostConfigs)
	}
	return p.configs, p.gaps, cmp.Or(p.err, ctx.Err())
}

// Fewer returns configurations for only those risks of a shared one that are about a source, or about none.
func (f *Finder) Fewer(ctx context.Context, c Change, shared *Small, source string) ([]*Small, error) {
	p := f.newPacker(ctx, c)
	for _, r := range shared.risksOf(source) {
		p.place(r)
	}
	return p.configs, cmp.Or(p.err, ctx.Err())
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

// otherArches returns those that read a Kconfig file, but for one.
func (p *riskPlanner) otherArches(file string, known *kbuild.Arch) []*kbuild.Arch {
	return slices.DeleteFunc(slices.Clone(kbuild.Arches), func(arch *kbuild.Arch) bool {
		return arch == known || !arch.IsIn(p.New) || !arch.Builds(path.Dir(file))
	})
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
