package csource

import (
	"slices"
	"strings"
)

// An Interface is a name that a header offers.
type Interface struct {
	Name string
	// Of is the struct or union that it is a member of, or "".
	Of string
	// New means that the header did not offer it before, so it breaks only a file that has its own.
	New bool
}

// Incompatible returns those of a header whose users may no longer compile: what has gone, what has other
// parameters or another type, and what is new. A new body or a new value does not count.
func Incompatible(before, after []byte) []Interface {
	c := Changed(before, after)
	now := Items(after)
	had, offered := Change{Old: Items(before)}.Names(), Change{New: now}.Names()
	signatures := map[string]bool{}
	for _, it := range now {
		signatures[it.signature()] = true
	}
	var all []Interface
	for _, old := range c.Old {
		if n := slices.IndexFunc(c.New, old.isSameType); n >= 0 && !old.isEnum() {
			for _, member := range old.membersNotIn(c.New[n]) {
				all = append(all, Interface{Name: member, Of: old.Names[0]})
			}
			continue
		}
		stays := old.isEnum() || signatures[old.signature()]
		for _, name := range old.Names {
			if _, isOffered := slices.BinarySearch(offered, name); !stays || !isOffered {
				all = append(all, Interface{Name: name})
			}
		}
	}
	for _, name := range (Change{New: c.New}).Names() {
		if _, isOld := slices.BinarySearch(had, name); !isOld {
			all = append(all, Interface{Name: name, New: true})
		}
	}
	return all
}

func (it Item) signature() string { return strings.Join(slices.Concat(it.Names, it.head()), " ") }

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
