package locate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// Headers follows the changed headers of one comparison, until enough objects have read each.
type Headers struct {
	locator *Locator
	changed []*header
	samples []*sample
	// leaning are the wants of those that compile only after what their includers bring.
	leaning []*plan.Want
}

// A header is one that has changed, be it generated.
type header struct {
	name string
	// causes are the changed files behind it. Unless it is generated, that is itself.
	causes []string
	change csource.Change
	// replaced means that it comes or goes, which changes the file that an #include finds.
	replaced bool
	reach    csource.Reach
	// These are set once its users have been looked for.
	includers     csource.Answer
	named         map[string]int // for each namer, its place among those of one name
	namers, users *plan.Want
	// checkAlone means that the change may compile in one includer and not in another.
	checkAlone bool
}

func (h *header) isGenerated() bool { return h.causes[0] != h.name }

// fewIncluders is the number of sources up to which all that include a changed header are compiled,
// whatever they use of it.
const fewIncluders = 8

// forUsers returns two wants for each changed header: for the files that spell out what changed, and for those
// that it reaches in another way.
func (hs *Headers) forUsers(generated []string) []*plan.Want {
	l := hs.locator
	var namers, users []*plan.Want
	add := func(h *header) {
		hs.changed = append(hs.changed, h)
		h.namers = hs.newWant(h, plan.Namers, "use what changed")
		h.users = hs.newWant(h, plan.Users, "use what changed")
		h.namers.Stages = append(h.namers.Stages, func(context.Context) error { hs.findNamers(h); return nil })
		h.users.Stages = append(h.users.Stages, func(ctx context.Context) error { hs.findUsers(ctx, h); return nil })
		namers = append(namers, h.namers)
		users = append(users, h.users)
	}
	for _, c := range l.changes {
		if !kbuild.IsHeader(c.Path) {
			continue
		}
		h := &header{name: c.Path, causes: []string{c.Path}, replaced: !c.Old.IsFile() || !c.New.IsFile()}
		h.change = csource.Changed(l.asConfigured(l.before, c.Path), l.asConfigured(l.after, c.Path))
		if h.replaced || len(h.change.Items()) > 0 {
			add(h)
		}
		if c.New.Exists() {
			hs.addSample(&sample{header: h.name, of: h, dirs: h.sampleSize()}, h.causes)
		}
	}
	for _, name := range generated {
		add(&header{name: name, causes: l.causes(name), change: csource.Changed(l.before.Generated(name), l.after.Generated(name))})
	}
	return append(namers, users...)
}

// asConfigured returns a header without the branches that no source of the target can see. A change there has no users.
func (l *Locator) asConfigured(k *kbuild.Kernel, header string) []byte {
	text := k.Tree.Read(header)
	if strings.Contains(header, "/uapi/") { // which is also compiled with no configuration
		return text
	}
	return csource.WithoutInactive(text, l.setting)
}

// setting knows the Kconfig symbols that both trees have alike, unless some code or Makefile overrides them.
func (l *Locator) setting(macro string) (defined, known bool) {
	symbol, isSymbol := strings.CutPrefix(macro, "CONFIG_")
	if !isSymbol || l.before.Enabled(symbol) != l.after.Enabled(symbol) {
		return false, false
	}
	s := l.search
	overriders := slices.Concat(s.Undefining(macro), s.MakefilesUsing("U"+macro))
	if !l.after.Enabled(symbol) {
		overriders = slices.Concat(s.Defining(macro), s.MakefilesUsing("D"+macro))
	}
	return l.after.Enabled(symbol), len(overriders) == 0
}

func (hs *Headers) newWant(h *header, limit plan.Limit, relation string) *plan.Want {
	l := hs.locator
	w := &plan.Want{Limit: limit, Files: h.causes, Relation: relation}
	w.Units = l.unitsFor(w, func(u *kbuild.Unit) bool { return admits(l.after, h.reach, u.Source, u) })
	return w
}

// findNamers lists the includers that spell out a changed name. The names take turns, so that a common one does
// not crowd out the others.
func (hs *Headers) findNamers(h *header) {
	search := hs.locator.search
	h.reach = search.Includes.ReachOf(h.name)
	h.includers = search.Includes.Includers(h.name)
	var lists [][]string
	for _, name := range h.change.Spelled() {
		lists = append(lists, search.SourcesWith(name))
	}
	for _, word := range h.change.NewWords() {
		lists = append(lists, slices.DeleteFunc(search.Defining(word), kbuild.IsHeader))
	}
	types := h.change.Names()
	turn := map[string]int{}
	for _, sources := range lists {
		sources = slices.DeleteFunc(sources, func(source string) bool { return !search.Includes.Sees(source, h.reach) })
		// Many types have a member of the same name, so the files that name the type too come first.
		var likely, others []string
		for _, source := range search.Near(sources, h.causes[0]) {
			if len(types) > fewIncluders || slices.ContainsFunc(types, func(name string) bool { return search.Has(source, name) }) {
				likely = append(likely, source)
			} else {
				others = append(others, source)
			}
		}
		for n, source := range append(likely, others...) {
			if earlier, seen := turn[source]; !seen || n < earlier {
				turn[source] = n
			}
		}
	}
	byTurn := func(a, b string) int { return cmp.Or(turn[a]-turn[b], strings.Compare(a, b)) }
	h.named = turn
	h.namers.Sources = slices.SortedFunc(maps.Keys(turn), byTurn)
}

// findUsers lists the other sources that the change can affect.
func (hs *Headers) findUsers(ctx context.Context, h *header) {
	l := hs.locator
	if h.named == nil { // the namers of other headers have used up that limit
		h.namers.Stages = nil
		hs.findNamers(h)
	}
	sure := slices.DeleteFunc(slices.Clone(h.includers.Sources), h.reach.NeedsFlag)
	everyIncluder := !h.includers.Partial && len(sure) <= fewIncluders
	if everyIncluder && len(sure) == len(h.includers.Sources) && len(sure) > 0 { // which leaves nothing to search for
		h.users.Sources = h.withoutNamers(sure)
		return
	}
	names := plan.Distinct(append(h.change.Spelled(), h.change.Names()...))
	for _, name := range names {
		// IS_ENABLED() pastes this on.
		if symbol, isModule := strings.CutSuffix(name, "_MODULE"); isModule && h.name == kbuild.Autoconf {
			names = append(names, symbol)
		}
	}
	users := l.search.Users(ctx, csource.Question{Header: h.name, Near: h.causes[0], Names: names})
	switch {
	case h.replaced || h.change.ReachesEveryIncluder():
		users.Sources = append(users.Sources, plan.Spread(h.includers.Sources)...)
		users.Partial = h.includers.Partial
	case everyIncluder:
		users.Sources = append(users.Sources, sure...)
	case h.change.Declares():
		h.checkAlone = true
		// A declaration breaks any assembly that sees it, whether or not that uses it.
		hs.addSample(&sample{header: h.name, of: h, inAssembly: true, dirs: 1}, h.causes)
	}
	h.users.Partial = users.Partial
	h.users.Sources = h.withoutNamers(users.Sources)
	// The compiler judges another header's own code wherever that is included. So it does a macro there that is
	// named like a new word.
	for _, word := range h.change.NewWords() {
		for _, other := range l.search.Defining(word) {
			if kbuild.IsHeader(other) && other != h.name && l.search.Includes.MayRedefine(other, h.reach) {
				users.Headers = append(users.Headers, other)
			}
		}
	}
	for _, other := range plan.Distinct(users.Headers) {
		hs.addSample(&sample{header: other, dirs: 1, cause: h}, h.causes)
	}
}

func (h *header) withoutNamers(sources []string) []string {
	return slices.DeleteFunc(plan.Distinct(sources), func(source string) bool {
		_, isNamer := h.named[source]
		return isNamer
	})
}
