package rules

import (
	"maps"
	"slices"
	"strings"
)

// A Screen goes through the summaries of thousands of changed objects, and picks the few that the rules
// must see. It errs towards picking one. Where it has a doubt that other objects can settle, it asks for
// them as a rule would, and takes their summaries as witnesses.
type Screen struct {
	before, after *symbolTable
	doubts        []doubt
	// ofFindings are suspected for what they have alone, and ofSymbols for what they are to others.
	ofFindings, ofSymbols [][]string
	// shown are the warnings that some suspect has. A header's are in every object that includes it.
	shown map[string]bool
}

// NewScreen starts with no objects.
func NewScreen() *Screen {
	return &Screen{before: newSymbolTable(), after: newSymbolTable(), shown: map[string]bool{}}
}

// Compare takes an object as the two trees build it. A summary is nil for a tree that has none.
func (s *Screen) Compare(object string, old, now *Summary) {
	s.before.add(object, old)
	s.after.add(object, now)
	switch {
	case old == nil || now == nil:
		s.ofSymbols = append(s.ofSymbols, []string{object})
	case s.findingsDiffer(old, now):
		s.ofFindings = append(s.ofFindings, []string{object})
	case now.Intricate || old.Intricate || termsDiffer(old, now):
		s.ofSymbols = append(s.ofSymbols, []string{object})
	default:
		s.doubts = append(s.doubts, doubtsAbout(object, old, now, s.before, s.after)...)
		// What is gone is found as a fault that undoing the change would bring.
		s.doubts = append(s.doubts, doubtsAbout(object, now, old, s.after, s.before)...)
	}
}

// Witness takes an object that is the same in both trees.
func (s *Screen) Witness(object string, summary *Summary) {
	s.before.add(object, summary)
	s.after.add(object, summary)
	if summary.Trouble != "" && s.isFirst(summary.Trouble) {
		s.ofFindings = append(s.ofFindings, []string{object})
	}
}

func (s *Screen) isFirst(text string) bool {
	first := !s.shown[text]
	s.shown[text] = true
	return first
}

func (s *Screen) findingsDiffer(old, now *Summary) bool {
	differ := !slices.Equal(old.Findings, now.Findings)
	balance := map[string]int{}
	for _, warning := range old.Warnings {
		balance[warning]--
	}
	for _, warning := range now.Warnings {
		balance[warning]++
	}
	for warning, more := range balance {
		if more > 0 && s.isFirst("+"+warning) || more < 0 && s.isFirst("-"+warning) {
			differ = true
		}
	}
	return now.Trouble != "" && s.isFirst(now.Trouble) || differ
}

// termsDiffer reports whether the object is another thing to its link, or a symbol of both versions is.
func termsDiffer(old, now *Summary) bool {
	if old.Module != now.Module || !slices.Equal(old.Terms, now.Terms) || !slices.Equal(old.Imports, now.Imports) {
		return true
	}
	was := definitionsByName(old)
	return slices.ContainsFunc(now.Defines, func(d Definition) bool {
		earlier, existed := was[d.Name]
		return existed && earlier != d
	})
}

func definitionsByName(s *Summary) map[string]Definition {
	byName := make(map[string]Definition, len(s.Defines))
	for _, d := range s.Defines {
		byName[d.Name] = d
	}
	return byName
}

// Ask returns what would settle the doubts that are left, with the lookups by object. It is called again
// once the witnesses have been added.
func (s *Screen) Ask() ([]Inquiry, map[string][]Lookup) {
	var inquiries []Inquiry
	lookups := map[string][]Lookup{}
	s.doubts = slices.DeleteFunc(s.doubts, func(d doubt) bool {
		r := d.weigh()
		if len(r.suspects) > 0 {
			s.ofSymbols = append(s.ofSymbols, r.suspects)
			return true
		}
		for _, in := range r.inquiries {
			in.Definers = s.definers(in.Symbol)
			in.Undoing = d.leadsTo(s.before)
			inquiries = append(inquiries, in)
		}
		if r.lookup != nil {
			lookups[r.object] = append(lookups[r.object], *r.lookup)
		}
		return false
	})
	return inquiries, lookups
}

func (s *Screen) definers(symbol string) []string {
	var objects []string
	for _, d := range slices.Concat(s.before.definitions[symbol], s.after.definitions[symbol]) {
		objects = append(objects, d.object.name)
	}
	return objects
}

// Suspects returns the objects that the rules must see, in sets that belong together, the likeliest first.
// isAnswered tells the questions for which no witness is lacking.
func (s *Screen) Suspects(isAnswered func(Question) bool) [][]string {
	s.Ask()
	lacking := map[string]bool{}
	for _, d := range s.doubts {
		for _, in := range d.weigh().inquiries {
			if in.faultIfNone() && isAnswered(in.Question) {
				lacking[in.Object] = true
			}
		}
	}
	sets := slices.Clone(s.ofFindings)
	for _, object := range slices.Sorted(maps.Keys(lacking)) {
		sets = append(sets, []string{object})
	}
	return append(sets, s.ofSymbols...)
}

// faultIfNone reports whether it is a fault that no object answers the question.
func (in Inquiry) faultIfNone() bool {
	return in.Kind == Providers || in.Kind == EveryProvider || in.Kind == Importers
}

// A symbolTable says which of one tree's summarised objects define, export and need each symbol.
type symbolTable struct {
	definitions map[string][]definedIn
	exports     map[string][]exportedBy
	users       map[string][]*member
	imports     map[importOf]bool
	members     map[string]*member
}

// A member is an object, and the links that it goes into.
type member struct {
	name    string
	modules []string
}

func (m *member) linkedWith(other *member) bool {
	return slices.ContainsFunc(m.modules, func(module string) bool { return slices.Contains(other.modules, module) })
}

func (m *member) inModule() bool { return m.modules[0] != "" }

type definedIn struct {
	Definition
	object *member
}

type exportedBy struct {
	ExportTerms
	object *member
}

type importOf struct{ module, namespace string }

func newSymbolTable() *symbolTable {
	return &symbolTable{
		definitions: map[string][]definedIn{},
		exports:     map[string][]exportedBy{},
		users:       map[string][]*member{},
		imports:     map[importOf]bool{},
		members:     map[string]*member{},
	}
}

func (t *symbolTable) add(object string, s *Summary) {
	if s == nil || t.members[object] != nil {
		return
	}
	m := &member{object, strings.Split(s.Module, ":")}
	t.members[object] = m
	for _, d := range s.Defines {
		t.definitions[d.Name] = append(t.definitions[d.Name], definedIn{d, m})
	}
	for _, e := range s.Exports {
		t.exports[e.Name] = append(t.exports[e.Name], exportedBy{e, m})
	}
	for _, need := range s.Needs {
		t.users[need.Name] = append(t.users[need.Name], m)
	}
	for _, module := range m.modules {
		for _, namespace := range s.Imports {
			t.imports[importOf{module, namespace}] = true
		}
	}
}

// definitionsIn returns those of a symbol that are linked with the object.
func (t *symbolTable) definitionsIn(m *member, symbol string) []definedIn {
	return slices.DeleteFunc(slices.Clone(t.definitions[symbol]), func(d definedIn) bool { return !d.object.linkedWith(m) })
}
