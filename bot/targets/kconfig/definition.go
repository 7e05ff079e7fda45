package kconfig

import "slices"

// A Definition is what the Kconfig files say of one symbol.
type Definition struct {
	Name string
	// File has its first entry.
	File                string
	Tristate, HasPrompt bool
	// Depends has all that its entry depends on, with the enclosing menus. Visible adds what its prompt does.
	Depends, Visible *Expr
	Selects          []Select
}

// A Select turns another symbol on.
type Select struct {
	Name string
	// If is what follows "if", or Yes.
	If *Expr
}

// Equal reports whether both are written alike.
func (s Select) Equal(other Select) bool { return s.Name == other.Name && s.If.Equal(other.If) }

// Definition reports false for a symbol that is no bool and no tristate.
func (m *Model) Definition(name string) (Definition, bool) {
	s := m.typed(name)
	if s == nil || s.kind == textual {
		return Definition{}, false
	}
	return Definition{s.name, s.file, s.kind == tristate, !s.visible.Never(), s.depends, s.visible, s.selects}, true
}

// ChangedSince returns the symbols that are new, or that an earlier model defines in another way.
func (m *Model) ChangedSince(earlier *Model) []string {
	return m.namesWhere(func(s *symbol) bool {
		old := earlier.typed(s.name)
		sameDefault := func(a, b property) bool { return a.value.Equal(b.value) && a.when.Equal(b.when) }
		return old == nil || old.kind != s.kind || !old.depends.Equal(s.depends) || !old.visible.Equal(s.visible) ||
			!slices.EqualFunc(old.selects, s.selects, Select.Equal) || !slices.EqualFunc(old.defaults, s.defaults, sameDefault)
	})
}

// Selectors returns the symbols that select one.
func (m *Model) Selectors(name string) []string {
	return m.namesWhere(func(s *symbol) bool {
		return slices.ContainsFunc(s.selects, func(each Select) bool { return each.Name == name })
	})
}

// Dependents returns the symbols that cannot be on without one.
func (m *Model) Dependents(name string) []string {
	return m.namesWhere(func(s *symbol) bool {
		return slices.ContainsFunc(s.depends.Terms(), Symbol(name).Equal)
	})
}

func (m *Model) namesWhere(wanted func(*symbol) bool) []string {
	var names []string
	for _, s := range m.inOrder {
		if s.kind != untyped && wanted(s) {
			names = append(names, s.name)
		}
	}
	return names
}
