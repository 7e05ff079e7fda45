package maintainers

import (
	"regexp"
	"strings"
)

// A Person is someone to send mail to, or a list, which has no name.
type Person struct{ Name, Address string }

var needsQuotes = regexp.MustCompile(`[^\w -]`)

// String is the form for a mail header.
func (p Person) String() string {
	switch {
	case p.Name == "":
		return p.Address
	case needsQuotes.MatchString(p.Name):
		return `"` + strings.ReplaceAll(p.Name, `"`, `\"`) + `" <` + p.Address + ">"
	}
	return p.Name + " <" + p.Address + ">"
}

// peopleIn reads "Name <address> (remark)", or bare addresses.
func peopleIn(text string) []Person {
	name, rest, bracketed := strings.Cut(text, "<")
	if !bracketed {
		name, rest = "", text
	}
	var people []Person
	for _, found := range addressesIn(rest) {
		people = append(people, Person{unquoted(name), found})
		if bracketed {
			break
		}
	}
	return people
}

func unquoted(name string) string {
	name = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(name), `"`), `"`)
	return strings.ReplaceAll(name, `\"`, `"`)
}

// A register finds people by name or by address, in any letter case.
type register struct{ byName, byAddress map[string]Person }

func newRegister() register { return register{map[string]Person{}, map[string]Person{}} }

// enter returns the first person who was entered with that name or address, and whether that is p.
func (r register) enter(p Person) (first Person, isNew bool) {
	name, address := strings.ToLower(p.Name), strings.ToLower(p.Address)
	if known, ok := r.byName[name]; ok && name != "" {
		return known, false
	}
	if known, ok := r.byAddress[address]; ok {
		return known, false
	}
	r.byName[name] = p
	r.byAddress[address] = p
	return p, true
}
