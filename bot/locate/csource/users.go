package csource

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

// A Question asks which sources can be affected by some names.
type Question struct {
	// Names are macros, functions or types that changed.
	Names []string
	// Symbols are labels of code whose address must not be taken. A call is no use of one.
	Symbols []string
	// Linked are symbols of which any use counts, calls included.
	Linked []string
	// Header, if set, is where the Names are defined. Only sources that include it count.
	Header string
	// Near is the file that changed. Sources near it rank higher.
	Near string
	// OnlyMacros stops at inline functions, whose headers are then among the answer's.
	OnlyMacros bool
}

// An Answer lists sources, the most telling first.
type Answer struct {
	Sources []string
	// Headers are those with declarations or inline functions that use the names. The compiler judges
	// these wherever the header is included, even if no source uses them.
	Headers []string
	// Names are all that were followed.
	Names []string
	// Partial means that the search was cut short, so there are more.
	Partial bool
}

// Bounds on one search. What needs more has far more users than any budget.
const (
	mostNames   = 400
	mostHeaders = 600
	mostRead    = 200
)

// A lead is something whose users are affected too.
type lead struct {
	kind     leadKind
	name     string
	distance int
	// arguments, if set, means that the name is a macro which matters only where it is given one of these.
	arguments []string
}

type leadKind uint8

const (
	nameLead leadKind = iota
	addressLead
	symbolLead
	headerLead
)

func (l lead) isSymbol() bool { return l.kind == addressLead || l.kind == symbolLead }

type leadKey struct {
	kind            leadKind
	name, arguments string
}

// An inquiry is the state of one call of Users.
type inquiry struct {
	*Search
	Question
	ctx   context.Context
	reach Reach // of the Header

	leads    []lead
	followed map[leadKey]bool
	sources  map[string]int // with their distance
	headers  map[string]bool
	seen     map[string]bool // whether each header may be compiled together with the Header
	read     int             // headers parsed
	partial  bool
}

// Users follows names through the macros and inline functions of headers, down to sources. If the context
// ends first, the answer is partial.
func (s *Search) Users(ctx context.Context, q Question) Answer {
	in := inquiry{
		Search:   s,
		Question: q,
		ctx:      ctx,
		reach:    Reach{Partial: true},
		followed: map[leadKey]bool{},
		sources:  map[string]int{},
		headers:  map[string]bool{},
		seen:     map[string]bool{},
	}
	if q.Header != "" {
		in.reach = s.Includes.ReachOf(q.Header)
	}
	for _, symbol := range q.Symbols {
		in.add(lead{kind: addressLead, name: symbol})
	}
	for _, symbol := range q.Linked {
		in.add(lead{kind: symbolLead, name: symbol})
	}
	for _, name := range q.Names {
		in.add(lead{kind: nameLead, name: name})
	}
	for _, name := range q.Names[:min(len(q.Names), mostNames)] {
		in.followPastes(name)
	}
	in.followLeads()
	if in.partial && !in.reach.Partial {
		in.addEveryIncluder()
	}
	delete(in.headers, q.Header)
	answer := Answer{Sources: s.rank(in.sources, q.Near), Headers: slices.Sorted(maps.Keys(in.headers)), Partial: in.partial}
	for _, l := range in.leads {
		if l.kind == nameLead && l.arguments == nil {
			answer.Names = append(answer.Names, l.name)
		}
	}
	return answer
}

func (in *inquiry) followLeads() {
	allowed := mostNames + len(in.Symbols) + len(in.Linked)
	for n := 0; n < len(in.leads) && !in.stopped(); n++ {
		l := in.leads[n]
		if l.arguments == nil { // most of the others lead nowhere, and quickly
			allowed--
		}
		if allowed < 0 {
			in.partial = true
			return
		}
		in.follow(l)
	}
}

// addEveryIncluder completes a search that was cut short, where all that could use the names are known.
func (in *inquiry) addEveryIncluder() {
	const last = 2 * byFlagFrom
	for name := range in.reach.distance {
		if !kbuild.IsHeader(name) {
			in.found(name, last)
		}
	}
	in.partial = false
	clear(in.headers)
}

func (in *inquiry) stopped() bool {
	if in.ctx.Err() != nil || in.read > mostHeaders {
		in.partial = true
		return true
	}
	return false
}

func (in *inquiry) add(l lead) {
	key := leadKey{l.kind, l.name, strings.Join(l.arguments, " ")}
	if !in.followed[key] {
		in.followed[key] = true
		in.leads = append(in.leads, l)
	}
}

func (in *inquiry) found(source string, distance int) {
	old, seen := in.sources[source]
	if seen && old <= distance {
		return
	}
	if seen || in.Includes.Sees(source, in.reach) {
		in.sources[source] = distance
	}
}

// relevant reports whether another header can be compiled together with the Header. A header need not
// include what it uses, as long as some source includes both.
func (in *inquiry) relevant(header string) bool {
	together, known := in.seen[header]
	if !known {
		together = in.Includes.global(header) || in.Includes.global(in.Header) || in.Includes.Sees(header, in.reach)
		in.seen[header] = together
	}
	return together
}

func (in *inquiry) follow(l lead) {
	if l.kind == headerLead {
		r := in.Includes.ReachOf(l.name)
		in.partial = in.partial || r.Partial
		for name, distance := range r.distance {
			if !kbuild.IsHeader(name) {
				in.found(name, l.distance+distance-1)
			}
		}
		return
	}
	hits := in.with(mentioned, l.name)
	var pastes []paste
	if l.isSymbol() {
		pastes = in.pastesOf(l.name)
		hits = in.mentionsWith(l.name, pastes)
		in.followSiblings(l)
		in.followPieces(l)
	}
	var headers []string
	for _, file := range hits {
		switch {
		case kbuild.IsMakefile(file):
		case kbuild.IsHeader(file):
			headers = append(headers, file)
		case !in.hasAny(file, l.arguments):
		case len(pastesIn(file, pastes)) > 0: // however it also spells the name
			in.found(file, l.distance)
		case l.kind == symbolLead && len(hits) <= mostRead && in.onlyAsMember(file, l.name):
		case l.kind == addressLead && in.ctx.Err() == nil && in.onlyCalls(file, l.name):
		default:
			in.found(file, l.distance)
		}
	}
	for _, header := range headers {
		if in.relevant(header) && !in.stopped() {
			in.readHeader(header, l, pastesIn(header, pastes))
		}
	}
}

func pastesIn(file string, all []paste) []paste {
	return slices.DeleteFunc(slices.Clone(all), func(p paste) bool { return !slices.Contains(p.files, file) })
}

// onlyCalls reports whether a C source spells out the symbol, and each time before a parenthesis.
func (in *inquiry) onlyCalls(source, symbol string) bool {
	if IsAssembly(source) || !in.Has(source, symbol) {
		return false
	}
	src := in.tree.Read(source)
	l := lexer{src: src}
	afterSymbol := false
	for t := l.next(); t.kind != 0; t = l.next() {
		this := src[t.start:t.end]
		if afterSymbol && this[0] != '(' {
			return false
		}
		afterSymbol = string(this) == symbol
		// Inline assembly can take an address, and a message cannot be told from it.
		if t.kind == text && bytes.Contains(this, []byte(symbol)) && in.hasAny(source, asmWords) {
			return false
		}
	}
	return true
}

// onlyAsMember reports whether a C source spells out the symbol, and each time as the member of a structure.
func (in *inquiry) onlyAsMember(source, symbol string) bool {
	if IsAssembly(source) || !in.Has(source, symbol) {
		return false
	}
	src := in.tree.Read(source)
	l := lexer{src: src}
	for t := l.next(); t.kind != 0; t = l.next() {
		this := src[t.start:t.end]
		isMember := bytes.HasSuffix(src[:t.start], []byte(".")) || bytes.HasSuffix(src[:t.start], []byte("->"))
		if string(this) == symbol && !isMember || t.kind == text && bytes.Contains(this, []byte(symbol)) {
			return false
		}
	}
	return true
}

// readHeader passes a lead on to whatever the header makes of it. It may both spell out a symbol and paste it together.
func (in *inquiry) readHeader(header string, l lead, pastes []paste) {
	if _, parsed := in.parsed[header]; !parsed && l.arguments == nil {
		in.read++
	}
	for _, it := range in.items(header) {
		pastesIt := func(p paste) bool { return p.isIn(it) && it.mayReferTo(p.stem) }
		own := slices.Contains(it.Names, l.name) && it.Kind != Expansion
		switch {
		case !it.Mentions(l.name):
			declaresIt := l.kind == symbolLead && it.Kind == Expansion // and its siblings
			if !declaresIt && slices.ContainsFunc(pastes, pastesIt) {
				in.passOn(header, it, l)
			}
		case own:
			// Two declarations of one name may clash.
			if l.distance == 0 && l.kind == nameLead {
				in.headers[header] = true
			}
		case len(in.Names) == 0 && !it.mayReferTo(l.name):
		case l.kind == addressLead && it.onlyCalls(l.name):
		case l.arguments != nil && !slices.ContainsFunc(l.arguments, it.Mentions):
			if it.Kind == Macro { // which may hand an argument on
				in.add(lead{kind: nameLead, name: it.Names[0], distance: l.distance + 1, arguments: l.arguments})
			}
		default:
			in.passOn(header, it, l)
		}
	}
}

func (in *inquiry) passOn(header string, it Item, l lead) {
	emits := it.Kind == Definition || it.Kind == Expansion && in.emitsCode(it)
	if emits {
		in.add(lead{kind: headerLead, name: header, distance: l.distance + 1})
	}
	if it.Kind != Macro && l.kind == nameLead && len(in.Names) > 0 {
		in.headers[header] = true
	}
	// A macro that only declares a symbol passes on no reference to it.
	if !emits && it.Kind == Expansion && l.isSymbol() || in.OnlyMacros && it.Kind == Declaration {
		return
	}
	for _, name := range it.Names {
		in.add(lead{kind: nameLead, name: name, distance: l.distance + 1})
	}
}

// emitsCode tells a macro that defines code from the many that only declare.
func (s *Search) emitsCode(it Item) bool {
	macro := it.callee()
	return macro == "" || strings.Contains(macro, "DEFINE") || s.assembles(macro, 2)
}

// rank puts first the sources that the rules are most likely to find fault with: assembly, then the
// architecture's. It takes each source's distance from the change.
func (s *Search) rank(sources map[string]int, near string) []string {
	rank := map[string]int{}
	for name, distance := range sources {
		rank[name] = 4*distance - 2*nearness(name, near)
		if s.index.arch.Owns(name) {
			rank[name] -= 3
		}
		if IsAssembly(name) {
			rank[name] -= 5
		}
	}
	return slices.SortedFunc(maps.Keys(rank), func(a, b string) int { return cmp.Or(rank[a]-rank[b], cmp.Compare(a, b)) })
}

// Near puts sources in order, the most telling for a change to the file first.
func (s *Search) Near(sources []string, file string) []string {
	distances := map[string]int{}
	for _, source := range sources {
		distances[source] = 0
	}
	return s.rank(distances, file)
}
