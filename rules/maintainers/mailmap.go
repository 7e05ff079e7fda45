package maintainers

import (
	"cmp"
	"slices"
	"strings"
)

// A mailmap maps what was once written to what is right today. A key without a name stands for any
// name, and an empty field of a value changes nothing.
type mailmap map[Person]Person

// cutPerson takes "Name <address>" from the start of a line. It returns no address if a comment comes first.
func cutPerson(line string) (p Person, rest string) {
	name, rest, _ := strings.Cut(line, "<")
	address, rest, closed := strings.Cut(rest, ">")
	if !closed || address == "" || strings.Contains(name, "#") {
		return Person{}, ""
	}
	return Person{unquoted(name), address}, rest
}

// parseMailmap also maps each former address to the current one, in lower case and whatever the name.
func parseMailmap(text string) (m mailmap, aliases map[string]string) {
	m = mailmap{}
	aliases = map[string]string{}
	for line := range strings.Lines(text) {
		now, rest := cutPerson(line)
		former, _ := cutPerson(rest)
		if now.Address == "" {
			continue
		}
		if former.Address == "" { // the line only gives the name for an address
			former.Address = now.Address
			now.Address = ""
		} else {
			aliases[strings.ToLower(former.Address)] = strings.ToLower(now.Address)
		}
		m[former] = m[former].updated(now)
	}
	return m, aliases
}

func (p Person) updated(with Person) Person {
	return Person{cmp.Or(with.Name, p.Name), cmp.Or(with.Address, p.Address)}
}

func (m mailmap) current(p Person) Person {
	if now, ok := m[p]; ok {
		return p.updated(now)
	}
	return p.updated(m[Person{Address: p.Address}])
}

// An Audience is a set of people, each known by any of their addresses in any letter case.
type Audience struct {
	file    *File
	members map[string]bool
}

// Audience returns the people behind the addresses.
func (f *File) Audience(addresses []string) Audience {
	a := Audience{f, map[string]bool{}}
	for _, address := range addresses {
		a.members[f.canonical(address)] = true
	}
	return a
}

func (f *File) canonical(address string) string {
	address = strings.ToLower(address)
	if current, ok := f.aliases[address]; ok {
		return current
	}
	return address
}

// Has reports whether the owner of the address is in the audience.
func (a Audience) Has(address string) bool { return a.members[a.file.canonical(address)] }

// Any reports whether the owner of any of the addresses is.
func (a Audience) Any(addresses []string) bool { return slices.ContainsFunc(addresses, a.Has) }
