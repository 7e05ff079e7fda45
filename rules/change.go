package rules

import (
	"slices"

	"kvet/objcheck"
)

// A perChange rule counts things of one kind, such as return trampolines, across a whole series. What
// one patch adds and the next removes is then no finding.
type perChange struct {
	// list returns the things that a program has.
	list func(*Program) []Item
	// present reports whether a program that does not list a thing of the other side has it all the same.
	present func(*Program, Item) bool
	// survey asks for the objects that show what the kernel has already. It is called again with
	// those objects in the program, until it asks for nothing new.
	survey func(*Program) []Question
	judge  func(*Census) []Finding
}

// An Item is one of the things that a rule of ChangeScope counts.
type Item struct {
	Name string
	At   objcheck.Addr
	// Patch is the one that added it.
	Patch int
}

// A Census follows, for one rule of ChangeScope, what a series adds and removes.
type Census struct {
	added    []Item
	removed  int
	existing []string

	rule  *Rule
	check perChange
}

// NewCensuses starts one for each rule of ChangeScope.
func NewCensuses() []*Census {
	var all []*Census
	for _, r := range All {
		if check, ok := r.check.(perChange); ok {
			all = append(all, &Census{rule: r, check: check})
		}
	}
	return all
}

func indexOf(items []Item, name string) int {
	return slices.IndexFunc(items, func(it Item) bool { return it.Name == name })
}

// Count notes what one patch adds and removes, and returns what it adds.
func (c *Census) Count(before, after *Program, patch int) []Item {
	if !c.rule.Needs.metBy(after) {
		return nil
	}
	was := c.check.list(before)
	now := c.check.list(after)
	for _, old := range was {
		if indexOf(now, old.Name) >= 0 || c.check.present(after, old) {
			continue
		}
		if n := indexOf(c.added, old.Name); n >= 0 {
			c.added = slices.Delete(c.added, n, n+1)
		} else {
			c.removed++
		}
	}
	var added []Item
	for _, it := range now {
		if indexOf(was, it.Name) < 0 && !c.check.present(before, it) {
			it.Patch = patch
			added = append(added, it)
		}
	}
	c.added = append(c.added, added...)
	return added
}

// Grew reports whether the series adds more than it removes. Only then is there anything to judge.
func (c *Census) Grew() bool { return len(c.added) > c.removed }

// Survey asks for the objects of the base that Judge needs, given those at hand.
func (c *Census) Survey(base *Program) []Question { return c.check.survey(base) }

// Judge gives the rule's findings, each with its patch.
func (c *Census) Judge(base *Program) []Finding {
	for _, it := range c.check.list(base) {
		c.existing = append(c.existing, it.Name)
	}
	slices.Sort(c.existing)
	// A patch's objects can show an old item for the first time.
	c.added = slices.DeleteFunc(c.added, func(it Item) bool { return slices.Contains(c.existing, it.Name) })
	return c.rule.sign(c.check.judge(c))
}
