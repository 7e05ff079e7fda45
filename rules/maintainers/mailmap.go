package maintainers

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A mailmap maps what was once written to what is right today. A key without a name stands for any
// name, and an empty field of a value changes nothing.
type mailmap map[Person]Person

var mailmapLine = regexp.MustCompile(`(?m)^([^#<\n]*)<([^>\n]+)>(?:([^#<\n]*)<([^>\n]+)>)?`)

// parseMailmap also maps each former address to the current one, in lower case and whatever the name.
func parseMailmap(text string) (m mailmap, aliases map[string]string) {
	m = mailmap{}
	aliases = map[string]string{}
	for _, line := range mailmapLine.FindAllStringSubmatch(text, -1) {
		now := Person{unquoted(line[1]), line[2]}
		former := Person{unquoted(line[3]), line[4]}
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
