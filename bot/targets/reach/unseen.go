package reach

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// Who changes a prototype or renames a member mends the users that their own build breaks. Those that stay behind are
// in a driver for another architecture, or under an #if that allmodconfig does not meet.

// A use is a line with a changed name. It stands for all those under the same conditions.
type use struct {
	place
	name string
}

// forUnseenUsers builds the uses that no allmodconfig has compiled, and lists those that it cannot.
func (p *riskPlanner) forUnseenUsers(e *edit, changed []csource.Interface) {
	namesIn := p.namers(e, changed)
	files := e.now.search.Near(slices.Sorted(maps.Keys(namesIn)), e.file)
	mostRead := min(len(files), 4*p.MostSources)
	left := slices.Clone(files[mostRead:])
	mostConfigs, built := len(p.configs)+(p.MostConfigs+1)/2, 0
	for _, file := range files[:mostRead] {
		unseen := slices.DeleteFunc(p.usesIn(e, file, namesIn[file]), func(u use) bool { return p.isSeen(e, u) })
		isLeft := func(u use) bool { return len(p.configs) >= mostConfigs || built >= p.MostSources || !p.placeUse(e, u) }
		switch {
		case slices.ContainsFunc(unseen, isLeft):
			left = append(left, file)
		case len(unseen) > 0:
			built++
		}
	}
	if len(left) > 0 {
		const reason = "what changed may have users in an architecture or a configuration that was not built"
		p.gaps = append(p.gaps, plan.Gap{File: e.file, Reason: reason, LeftOut: left, Rule: "build"})
	}
}

// namers returns the names that each file of the kernel spells out. Any architecture may use a header of include/.
func (p *riskPlanner) namers(e *edit, changed []csource.Interface) map[string][]string {
	search := e.now.search
	if len(changed) > 0 && strings.HasPrefix(e.file, "include/") {
		every, err := p.Search(p.ctx, kbuild.EveryArch, p.New)
		if p.err = cmp.Or(p.err, err); err != nil {
			return nil
		}
		search = every
	}
	namesIn := map[string][]string{}
	for _, each := range changed {
		files := slices.Concat(search.SourcesWith(each.Name), search.HeadersWith(each.Name))
		// Many types have a member of the same name.
		const rare = 32
		needsType := each.Of != "" && len(files) > rare
		for _, file := range files {
			isKernelCode := (isC(file) || path.Ext(file) == ".h") && (e.now.builds(file) || strings.HasPrefix(file, "arch/"))
			if file != e.file && isKernelCode && (!needsType || search.Has(file, each.Of)) {
				namesIn[file] = append(namesIn[file], each.Name)
			}
		}
	}
	return namesIn
}

// usesIn leaves out the branches that the change touches, as those have evidence of their own.
func (p *riskPlanner) usesIn(e *edit, file string, names []string) []use {
	if own := p.on(e, p.archesFor(e, file)[0], file); own != nil && !own.now.sees(file, e.file) {
		return nil
	}
	f := e.now.cFile(file)
	known := map[*csource.Branch]bool{}
	if slices.Contains(p.Files, file) {
		touched := p.editOf(file)
		if touched == nil { // nothing builds it, and its lines say so
			return nil
		}
		for _, line := range touched.lines() {
			known[f.branchAt(line)] = true
		}
	}
	var uses []use
	for _, name := range names {
		for _, line := range e.now.words(file)[name] {
			if !known[f.branchAt(line)] {
				uses = append(uses, use{place{file, line}, name})
			}
			known[f.branchAt(line)] = true
		}
	}
	return uses
}

// archesFor returns those that may build a file, the likeliest first. nil stands for one that kvet does not know.
func (p *riskPlanner) archesFor(e *edit, file string) []*kbuild.Arch {
	owner := kbuild.ArchOwning(file)
	if strings.HasPrefix(file, "arch/") && !e.arch.Owns(file) {
		return append([]*kbuild.Arch{owner}, p.otherArches(file, owner)...)
	}
	others := slices.DeleteFunc(p.otherArches(file, e.arch), func(arch *kbuild.Arch) bool { return !arch.Builds(path.Dir(e.file)) })
	return append([]*kbuild.Arch{e.arch}, others...)
}

// on returns the edit as an architecture sees it from a file, or nil.
func (p *riskPlanner) on(e *edit, arch *kbuild.Arch, file string) *edit {
	if arch == nil {
		return nil
	}
	s := p.sourceOf(p.New, arch, file)
	if s == nil {
		return nil
	}
	return &edit{file: e.file, arch: arch, now: s}
}

// isSeen reports whether an allmodconfig that was built for the header compiles the use. So it does for one that
// nothing can compile.
func (p *riskPlanner) isSeen(e *edit, u use) bool {
	// Only the core of the kernel asks for macros that another architecture may define.
	if !isCore(u.file) && e.now.translation(u.file, nil).active(u.place).yes.Never() {
		return true
	}
	return slices.ContainsFunc(p.Usual[e.file], func(arch *kbuild.Arch) bool {
		there := p.on(e, arch, u.file)
		usual, err := p.blankOf(p.New, platform{toolchain: toolchain{arch: arch}})
		if there == nil || err != nil || !there.now.builds(u.file) {
			return false
		}
		routes := there.now.routes(u.file)
		// A header that nothing is known to include has no user that could break.
		return len(routes) == 0 && !strings.HasPrefix(u.file, "arch/") || slices.ContainsFunc(routes, func(r route) bool {
			return usual.Holds(there.now.translation(r.main, r.includes).reaches(u.place))
		})
	})
}

// placeUse reports false if no architecture that has a compiler can build it.
func (p *riskPlanner) placeUse(e *edit, u use) bool {
	return slices.ContainsFunc(p.archesFor(e, u.file), func(arch *kbuild.Arch) bool {
		if arch == nil || p.whyUnusable(arch) != nil {
			return false
		}
		there := p.on(e, arch, u.file)
		return there != nil && p.throughIncluder(there, u.file, func(t *translation) *risk {
			return &risk{terms: []*kconfig.Expr{t.reaches(u.place)}, why: "users of " + u.name + " that allmodconfig leaves out"}
		})
	})
}
