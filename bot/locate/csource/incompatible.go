package csource

import (
	"slices"
)

// An Interface is a name that a header offers.
type Interface struct {
	Name string
	// Of is the struct or union that it is a member of, or "".
	Of string
}

// Incompatible returns those whose users may no longer compile: what has gone from the header, or has other
// parameters or another type. A new body or a new value does not count.
func (c Change) Incompatible(after []byte) []Interface {
	var all []Interface
	add := func(each Interface) {
		if !slices.Contains(all, each) {
			all = append(all, each)
		}
	}
	now := Items(after)
	offered := Change{New: now}.Names()
	for _, old := range c.Old {
		if n := slices.IndexFunc(c.New, old.isSameType); n >= 0 && !old.isEnum() {
			for _, member := range old.membersNotIn(c.New[n]) {
				add(Interface{member, old.Names[0]})
			}
			continue
		}
		hasSameHead := func(other Item) bool {
			return slices.Equal(old.Names, other.Names) && slices.Equal(old.head(), other.head())
		}
		stays := old.isEnum() || slices.ContainsFunc(now, hasSameHead)
		for _, name := range old.Names {
			if !stays || !slices.Contains(offered, name) {
				add(Interface{Name: name})
			}
		}
	}
	return all
}

// head returns the tokens that a user depends on. Of a macro's, those are only the commas between its parameters.
func (it Item) head() []string {
	body := it.Body()
	if it.Kind == Macro {
		end := slices.Index(body, ")")
		if end < 3 || body[2] != "(" || end == len(body)-1 { // as in "#define LIMIT (3)"
			return nil
		}
		return slices.DeleteFunc(slices.Clone(body[:end]), func(t string) bool { return t != "," && t != "." })
	}
	if end := slices.Index(body, "{"); end >= 0 {
		body = body[:end]
	}
	idle := []string{"static", "extern", "inline", "__always_inline", ";"}
	return slices.DeleteFunc(slices.Clone(body), func(t string) bool { return slices.Contains(idle, t) })
}
