package locate

import (
	"context"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// Questions keeps a want for each that the rules have asked in one comparison.
type Questions struct {
	locator *Locator
	asked   map[rules.Question]*question
	// named remembers whether the earlier tree has each symbol.
	named map[string]bool
	// generatedWords has for each word the generated headers with it, once those have been read.
	generatedWords map[string][]string
	// scriptWords are those of the linker script, likewise.
	scriptWords []string
}

// A question is the search for the objects that answer one.
type question struct {
	*plan.Want
	inquiry rules.Inquiry
	all     *Questions
	search  *csource.Search
	// unit is the one on whose behalf it is asked.
	unit *kbuild.Unit
	seen map[string]bool
	// mayBeGenerated means that no source need define the symbol for the kernel to link.
	mayBeGenerated bool
}

// NewQuestions starts with none.
func (l *Locator) NewQuestions() *Questions {
	return &Questions{locator: l, asked: map[rules.Question]*question{}, named: map[string]bool{}}
}

// Want returns the one for an inquiry, on behalf of a unit. The unit may be nil if no module is asked about.
func (qs *Questions) Want(in rules.Inquiry, u *kbuild.Unit) *plan.Want {
	q := qs.asked[in.Question]
	if q == nil {
		q = &question{Want: &plan.Want{Limit: plan.Definers}, inquiry: in, all: qs, search: qs.locator.search, unit: u, seen: map[string]bool{}}
		q.Rule = in.Rule
		q.Symbol = in.Symbol
		if u != nil {
			q.Files = []string{u.Source}
		}
		q.plan()
		qs.asked[in.Question] = q
	}
	q.inquiry.Definers = in.Definers
	q.inquiry.Lost = q.inquiry.Lost || in.Lost
	if in.Required && !q.inquiry.Required {
		q.inquiry.Required = true
		q.Rule = in.Rule
	}
	return q.Want
}

// IsNew reports whether the earlier tree lacks a symbol. An inline function can give a new one thousands of
// users, none of which was one before.
func (qs *Questions) IsNew(symbol string) bool {
	if _, known := qs.named[symbol]; !known {
		qs.named[symbol] = qs.locator.search.NamedIn(qs.locator.before.Tree, symbol)
	}
	return !qs.named[symbol]
}

// Answers returns the questions for which every candidate has been chosen, with the objects of those.
func (qs *Questions) Answers() map[rules.Question][]string {
	answers := map[rules.Question][]string{}
	for _, q := range qs.asked {
		if q.Complete() && !q.mayBeGenerated {
			objects := slices.Concat(q.Objects, q.inquiry.Definers)
			slices.Sort(objects)
			answers[q.inquiry.Question] = slices.Compact(objects)
		}
	}
	return answers
}

type stages = []func(context.Context) error

// plan says where the candidates for each kind of question come from, and which of their units count.
func (q *question) plan() {
	counts := func(u *kbuild.Unit) bool { return u.Linked && q.isInLink(u) }
	anywhere := func(u *kbuild.Unit) bool { return u.Linked || u.IsScript() }
	if q.inquiry.ForUsers() {
		q.Limit = plan.Referrers
		q.Relation = "may refer to"
		q.Stages = stages{q.addUsers}
	}
	switch q.inquiry.Kind {
	case rules.Providers:
		counts = anywhere
		q.Relation = "may define"
		q.Gradual = true
		q.Stages = stages{q.addOffers, q.addScript, q.addArchAssembly, q.addHiddenDefiners}
	case rules.Rivals:
		q.Relation = "may define"
		q.Stages = stages{q.addRivals}
	case rules.Exporters:
		counts = anywhere
		q.Relation = "may export"
		q.Stages = stages{q.addExporters}
	case rules.Members, rules.Importers:
		q.Relation = "are part of the module " + q.inquiry.Module
		q.Gradual = true
		q.Stages = stages{q.addMembers}
	case rules.Script:
		counts = anywhere
		q.Stages = stages{q.addScript}
	case rules.Namesakes:
		q.Relation = "may build another module named like"
		q.Stages = stages{q.addMakefilesOfName}
		q.Units = q.namesakesIn
		return
	case rules.UsersInModules:
		counts = func(u *kbuild.Unit) bool { return u.Linked && u.Module != "" }
	case rules.Pointers:
		counts = anywhere
	case rules.PointersInArch:
		counts = func(u *kbuild.Unit) bool { return u.Linked && q.all.locator.after.Target().Arch.Owns(u.Source) }
	case rules.NoinstrCode:
		q.Relation = "have noinstr code"
		q.Stages = stages{q.addSourcesWith("__cpuidle", "noinstr", "DEFINE_IDTENTRY", "DEFINE_IDTENTRY_RAW", "DEFINE_IDTENTRY_SYSVEC")}
	case rules.Mentions:
		q.Stages = stages{q.addSourcesWith(q.Symbol)}
	}
	q.Units = q.all.locator.unitsFor(q.Want, counts)
}

func (q *question) isInLink(u *kbuild.Unit) bool {
	return slices.Contains(strings.Split(u.Module, ":"), q.inquiry.Module)
}

func (q *question) add(sources ...string) {
	for _, source := range sources {
		if !q.seen[source] {
			q.seen[source] = true
			q.Sources = append(q.Sources, source)
		}
	}
}

func (q *question) addAnswer(a csource.Answer) {
	q.add(a.Sources...)
	q.Partial = q.Partial || a.Partial
}

// addSourcesWith adds those that have all the words of any of the phrases.
func (q *question) addSourcesWith(phrases ...string) func(context.Context) error {
	return func(context.Context) error {
		for _, phrase := range phrases {
			words := strings.Fields(phrase)
			q.add(q.search.SourcesWith(words[0], words[1:]...)...)
		}
		return nil
	}
}

// members returns the sources of the question's module in either kernel, or nil for vmlinux, which is built
// from everywhere. All of a module's objects come from one Makefile.
func (q *question) members(ctx context.Context) ([]string, error) {
	if q.inquiry.Module == "" {
		return nil, nil
	}
	members := []string{}
	for _, k := range []*kbuild.Kernel{q.all.locator.before, q.all.locator.after} {
		d, err := planned(ctx, k, q.unit.Dir.Path)
		if err != nil {
			return nil, err
		}
		for _, u := range d.Units {
			if q.isInLink(u) {
				members = append(members, u.Source)
			}
		}
	}
	slices.Sort(members)
	return slices.Compact(members), nil
}

// addAmongMembers leaves out the sources that cannot be part of the question's link.
func (q *question) addAmongMembers(ctx context.Context, a csource.Answer) error {
	members, err := q.members(ctx)
	a.Sources = slices.DeleteFunc(a.Sources, func(source string) bool {
		return members != nil && !slices.Contains(members, source) && !q.search.Includes.IsIncluded(source)
	})
	q.addAnswer(a)
	return err
}

// addMembers adds a module's sources, or those that may import a namespace. Its licence and its imports
// are usually in one, which comes first.
func (q *question) addMembers(ctx context.Context) error {
	sources, err := q.members(ctx)
	word := "MODULE_LICENSE"
	if q.inquiry.Kind == rules.Importers {
		word = "MODULE_IMPORT_NS"
		mayImport := q.search.InNamespace(q.inquiry.Namespace)
		sources = slices.DeleteFunc(sources, func(source string) bool { return !mayImport(source) })
	}
	for _, source := range sources {
		if q.search.Has(source, word) {
			q.add(source)
		}
	}
	q.add(sources...)
	return err
}
