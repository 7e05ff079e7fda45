package kconfig

import (
	"cmp"
	"slices"
)

// Merge adds the settings of another configuration with the same start, provided that all conditions of both then
// hold. That takes one look at each, where a search would take one for every setting that it tries.
func (c *Config) Merge(other *Config) bool {
	had := len(c.settings)
	met := c.addSettings(other.settings)
	c.revision++
	c.begin()
	s := search{Config: c}
	isUnmet := func(g goal) bool { return !s.holds(g) }
	if !met || slices.ContainsFunc(other.required, isUnmet) || slices.ContainsFunc(c.required, isUnmet) || c.exhausted() {
		c.settings = c.settings[:had]
		c.revision++
		return false
	}
	c.required = append(c.required, other.required...)
	return true
}

// addSettings reports false if two choose differently in one choice. Of two for one symbol, the earlier stays.
func (c *Config) addSettings(more []setting) bool {
	for _, answer := range more {
		n := slices.IndexFunc(c.settings, answer.excludes)
		switch {
		case n < 0:
			c.settings = append(c.settings, answer)
		case c.settings[n].symbol != answer.symbol:
			return false
		}
	}
	return true
}

// excludes reports whether both answer the same prompt.
func (s setting) excludes(other setting) bool {
	return s.symbol == other.symbol || s.symbol.choice != nil && s.symbol.choice == other.symbol.choice
}

// Settled returns a configuration with the values of a .config that the kernel's Kconfig has written.
func (m *Model) Settled(dotConfig Values) *Config {
	fixed := Values{}
	for _, s := range m.inOrder {
		fixed[s.name] = cmp.Or(dotConfig[s.name], s.unset())
	}
	return m.Configure(Start{Fixed: fixed})
}

// Value returns that of a condition.
func (c *Config) Value(e *Expr) Tristate {
	c.begin()
	return c.evaluate(e)
}
