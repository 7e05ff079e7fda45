package csource

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"kvet/bot/review/kbuild"
)

// A Question asks which sources can be affected by some names, and by the contents of some headers.
type Question struct {
	// Names are macros, functions or types that changed.
	Names []string
	// Symbols are names too, which a macro may also have pasted together.
	Symbols []string
	// Headers affect everything that includes them.
	Headers []string
	// Origin is the file that changed. Sources near it rank higher, and if it is a private header
	// only those that can see it count.
	Origin string
}

// An Answer lists sources, the most telling first.
type Answer struct {
	Sources []string
	// Partial means that the search was cut short, so there are more.
	Partial bool
}

// Bounds on one search. What needs more has far more users than any budget.
const (
	mostNames   = 400
	mostHeaders = 600
)

type lead struct {
	name     string
	kind     leadKind
	distance int
}

type leadKind uint8

const (
	nameLead leadKind = iota
	symbolLead
	headerLead
)

type inquiry struct {
	*Search
	origin   string
	visible  map[string]bool // nil if the origin can be seen from anywhere
	leads    []lead
	followed map[lead]bool
	distance map[string]int
	headers  int
	partial  bool
}

// Users follows names through the macros and inline functions of headers, down to sources.
func (s *Search) Users(q Question) Answer {
	in := inquiry{Search: s, origin: q.Origin, followed: map[lead]bool{}, distance: map[string]int{}}
	if path.Ext(q.Origin) == ".h" && !global(q.Origin) {
		in.visible = s.seeing(q.Origin)
	}
	in.add(nameLead, 0, q.Names...)
	in.add(symbolLead, 0, q.Symbols...)
	in.add(headerLead, 1, q.Headers...)
	for n := 0; n < len(in.leads); n++ {
		if n >= mostNames+len(q.Symbols) {
			in.partial = true
			break
		}
		in.follow(in.leads[n])
	}
	return Answer{in.ranked(), in.partial}
}

func global(header string) bool {
	return strings.HasPrefix(header, "include/") || strings.HasPrefix(header, "arch/x86/include/")
}

// seeing returns the files that include the header, directly or not, or nil if they are too many to list.
func (s *Search) seeing(header string) map[string]bool {
	seen := map[string]bool{header: true}
	for todo, n := []string{header}, 0; n < len(todo); n++ {
		if n > mostNames {
			return nil
		}
		for _, name := range s.Includers(todo[n]) {
			if !seen[name] && path.Ext(name) == ".h" {
				todo = append(todo, name)
			}
			seen[name] = true
		}
	}
	return seen
}

func (in *inquiry) add(kind leadKind, distance int, names ...string) {
	for _, name := range names {
		if key := (lead{name: name, kind: kind}); !in.followed[key] {
			in.followed[key], in.leads = true, append(in.leads, lead{name, kind, distance})
		}
	}
}

func (in *inquiry) found(source string, distance int) {
	if old, seen := in.distance[source]; !seen || distance < old {
		in.distance[source] = distance
	}
}

func (in *inquiry) follow(l lead) {
	var hits []string
	spellings := []string{l.name}
	switch l.kind {
	case headerLead:
		for _, name := range in.Includers(l.name) {
			if path.Ext(name) == ".h" {
				in.add(headerLead, l.distance+1, name)
			} else {
				in.found(name, l.distance)
			}
		}
	case symbolLead:
		hits = in.mentions(l.name)
		splits(l.name, func(_ byte, _, stem string) { spellings = append(spellings, stem) })
	default:
		hits = in.with(mentioned, l.name)
	}
	var headers []string
	for _, f := range hits {
		switch {
		case kbuild.IsMakefile(f), in.visible != nil && !in.visible[f]:
		case path.Ext(f) == ".h":
			headers = append(headers, f)
		default:
			in.found(f, l.distance)
		}
	}
	for _, f := range headers {
		if _, read := in.parsed[f]; !read {
			if in.headers++; in.headers > mostHeaders {
				in.partial = true
				return
			}
		}
		if in.has(f, l.name) {
			in.readHeader(f, spellings[:1], l)
		} else {
			in.readHeader(f, spellings[1:], l)
		}
	}
}

// readHeader passes a lead on to whatever the header makes of it.
func (in *inquiry) readHeader(header string, spellings []string, l lead) {
	for _, it := range in.items(header) {
		if !slices.ContainsFunc(spellings, it.Mentions) {
			continue
		}
		if slices.Contains(it.Names, l.name) && it.Kind != Expansion {
			continue // its own definition or declaration
		}
		emits := it.Kind == Expansion && in.emitsCode(it)
		if emits {
			in.add(headerLead, l.distance+1, header)
		}
		// A macro that only declares a symbol passes on no reference to it.
		if emits || it.Kind != Expansion || l.kind != symbolLead {
			in.add(nameLead, l.distance+1, it.Names...)
		}
	}
}

// emitsCode tells a macro that defines code from the many that only declare.
func (s *Search) emitsCode(it Item) bool {
	call := slices.Index(it.Tokens, "(")
	if call < 1 {
		return true
	}
	macro := it.Tokens[call-1]
	return strings.Contains(macro, "DEFINE") || s.assembles(macro, 2)
}

// ranked puts first what the rules are most likely to find fault with: assembly, then arch/x86.
func (in *inquiry) ranked() []string {
	rank := map[string]int{}
	for name, distance := range in.distance {
		rank[name] = 4*distance - 2*Nearness(name, in.origin)
		if strings.HasPrefix(name, "arch/x86/") {
			rank[name] -= 3
		}
		if IsAssembly(name) {
			rank[name] -= 5
		}
	}
	return slices.SortedFunc(maps.Keys(rank), func(a, b string) int { return cmp.Or(rank[a]-rank[b], cmp.Compare(a, b)) })
}
