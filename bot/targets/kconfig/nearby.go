package kconfig

import (
	"path"
	"slices"
	"strings"

	"kvet/bot/git"
)

// MayHold reports whether any configuration might meet the condition, going by the few Kconfig files in the
// directories of those sources and above them. That spares reading all others where a dependency settles it.
func (r *Reader) MayHold(t git.Tree, arch, srcarch string, e *Expr, sources []string) bool {
	m := newModel(arch, srcarch, func(name string) []statement {
		dir := path.Dir(name)
		if dir != "." && !slices.ContainsFunc(sources, func(source string) bool { return strings.HasPrefix(source, dir+"/") }) {
			return nil
		}
		return r.statements(t, name)
	})
	m.relax(e)
	const mostSettings = 100
	return m.Configure(Start{Goal: "allnoconfig"}).Require(e, mostSettings)
}

// relax allows for all that the files which were not read may do: they may define any other symbol, and
// select one whose dependencies are met.
func (m *Model) relax(e *Expr) {
	seen := map[*Expr]bool{}
	var add func(e *Expr)
	add = func(e *Expr) {
		if e == nil || seen[e] {
			return
		}
		seen[e] = true
		if e.op == named || e.op == defined {
			m.symbol(e.text)
		}
		add(e.left)
		add(e.right)
	}
	add(e)
	add(hasModules)
	for _, s := range slices.Clone(m.inOrder) {
		add(s.depends)
		for _, by := range s.selected {
			add(by)
		}
	}
	for _, s := range m.inOrder {
		if s.kind == untyped {
			s.kind = tristate
			s.depends = Yes
		}
		s.visible = s.depends
		s.defaults = nil
		s.implied = nil
	}
}
