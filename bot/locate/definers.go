package locate

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/compare/plan"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
)

// addOffers adds the sources that spell out a definition or an export, or that had one.
func (q *question) addOffers(context.Context) error {
	q.add(q.all.locator.remembered.definers(q.Symbol)...)
	for _, offer := range q.search.Offers(q.Symbol) {
		if offer.Defines || offer.Exports {
			q.add(offer.Source)
		}
	}
	return nil
}

// addScript adds the linker script, which the preprocessor then sums up like any object.
func (q *question) addScript(ctx context.Context) error {
	l := q.all.locator
	script, err := l.after.Makefiles.Script(ctx)
	if script != nil {
		l.units[sourceIn{l.after, script.Source}] = []*kbuild.Unit{script}
		l.units[sourceIn{l.before, script.Source}] = nil
		q.add(script.Source)
	}
	return err
}

// addArchAssembly adds the architecture's assembly that has the name. Each has its own macros to start a routine such
// as memcpy, whose other candidates are hundreds of sources in C.
func (q *question) addArchAssembly(context.Context) error {
	arch := q.all.locator.after.Target().Arch
	for _, source := range q.search.SourcesWith(q.Symbol) {
		if arch.Owns(source) && csource.IsAssembly(source) {
			q.add(source)
		}
	}
	return nil
}

// addRivals adds the sources in the link that spell out a definition, or in which a macro may paste the name together.
func (q *question) addRivals(ctx context.Context) error {
	a := csource.Answer{Sources: q.all.locator.remembered.definers(q.Symbol)}
	for _, offer := range q.search.Offers(q.Symbol) {
		if offer.Defines {
			a.Sources = append(a.Sources, offer.Source)
		}
	}
	pasting := q.search.PastingDefiners(ctx, q.Symbol)
	return q.addAmongMembers(ctx, csource.Answer{Sources: append(a.Sources, pasting.Sources...), Partial: pasting.Partial})
}

// addExporters adds the sources that spell out an export, and if a namespace is named may put it there.
func (q *question) addExporters(context.Context) error {
	mayBeInNamespace := q.search.InNamespace(q.inquiry.Namespace)
	for _, offer := range q.search.OffersAmong(q.Symbol, mayBeInNamespace) {
		// A macro such as EXPORT_NS_GPL_DEV_PM_OPS may do both.
		if offer.Exports || q.inquiry.Namespace != "" {
			q.add(offer.Source)
		}
	}
	return nil
}

// addHiddenDefiners adds all other sources that could define the symbol, in either tree, and notes if a
// generator might.
func (q *question) addHiddenDefiners(ctx context.Context) error {
	l := q.all.locator
	earlier, err := q.search.Of(ctx, l.before.Tree)
	if err != nil {
		return err
	}
	hidden := q.search.HiddenDefiners(ctx, q.Symbol)
	q.addAnswer(hidden.Answer)
	spelledOut := false
	for _, offer := range slices.Concat(q.search.Offers(q.Symbol), earlier.Offers(q.Symbol)) {
		q.add(offer.Source)
		spelledOut = spelledOut || offer.Defines
	}
	renaming, err := l.renamingOf(ctx, q.Symbol)
	if err != nil {
		return err
	}
	if len(renaming.sources) > 0 { // an alias stands beside the definition of the original name
		q.add(renaming.sources...)
		for _, offer := range q.search.Offers(renaming.original) {
			q.add(offer.Source)
		}
		q.addAnswer(q.search.HiddenDefiners(ctx, renaming.original).Answer)
	}
	if len(q.inquiry.Definers) > 0 {
		return nil
	}
	// However oddly it is written, a definition that spells the name is in one of these.
	const few = 12
	if sources := q.search.SourcesWith(q.Symbol); len(sources) <= few {
		q.add(sources...)
	}
	// A few architectures link libgcc, whose routines the tree may also have for the others.
	inLibgcc := calledByCompiler.MatchString(q.Symbol) && l.after.Target().Arch.LinkerMakes(q.Symbol)
	// Where a finding rests on the question, it is known that no generator defines the symbol.
	if spelledOut && !inLibgcc || q.Limit == plan.Witnesses {
		return nil
	}
	q.mayBeGenerated, err = l.mayBeGenerated(ctx, q.Symbol, hidden.Explained, renaming)
	if q.mayBeGenerated && q.inquiry.Required {
		q.Doubt = fmt.Sprintf("no source defines %s, and only a link would show whether a macro, a generator or the linker does", q.Symbol)
	}
	return err
}

// mayBeGenerated takes a symbol that no source seems to define. pasted means that macros can put its name together.
func (l *Locator) mayBeGenerated(ctx context.Context, symbol string, pasted bool, r renaming) (bool, error) {
	base, err := l.search.OfBase(ctx)
	if err != nil {
		return false, err
	}
	if calledByCompiler.MatchString(symbol) && l.after.Target().Arch.LinkerMakes(symbol) { // by linking libgcc
		return true, nil
	}
	// A Makefile that names a routine of the compiler's, as Rust's does, renames it and does not provide it.
	if calledByCompiler.MatchString(symbol) {
		return len(base.SourcesWith(symbol)) > 0, nil
	}
	// The reference was put together in a way that the search does not follow, as its definition may be.
	unexplained := !pasted && !l.search.Spells(symbol) && (!r.complete || !l.search.Spells(r.original))
	// The base links, so what its sources use and none defines comes from somewhere else.
	return unexplained || base.CountsOn(symbol, l.Broken...) || !r.complete && l.mayBeMadeByTools(symbol), nil
}

// These are routines of the compiler's own library, such as __udivti3, which the kernel does not link.
var calledByCompiler = regexp.MustCompile(`^__[a-z]+[sdt][if]\d?$|^__aeabi_\w+$`)

var toolPrefix = regexp.MustCompile(`^_+[a-z0-9]+_`)

// mayBeMadeByTools reports whether ld or objcopy may make a name that no source has.
func (l *Locator) mayBeMadeByTools(symbol string) bool {
	if l.after.Target().Arch.LinkerMakes(symbol) {
		return true
	}
	prefix := toolPrefix.FindString(symbol)
	if slices.Contains([]string{"__start_", "__stop_", "_binary_", "__dtb_", "__dtbo_"}, prefix) {
		return true
	}
	return prefix != "" && len(l.search.MakefilesUsing(prefix)) > 0 || len(l.search.MakefilesUsing(symbol)) > 0
}

// A renaming is what objcopy does to early boot code: it puts a prefix such as __pi_ before every symbol. Such
// code defines and uses names that its source does not spell.
type renaming struct {
	// original is the name without the prefix.
	original string
	// sources are those of the objects that get the prefix.
	sources []string
	// complete means that no other Makefile may make the name.
	complete bool
}

// renamingOf returns the one that may give a symbol its name. For most symbols it is empty.
func (l *Locator) renamingOf(ctx context.Context, symbol string) (renaming, error) {
	prefix := toolPrefix.FindString(symbol)
	if prefix == "" {
		return renaming{}, nil
	}
	r := renaming{original: strings.TrimPrefix(symbol, prefix), complete: true}
	for _, makefile := range l.search.MakefilesUsing(prefix) {
		readers, err := l.readersOf(ctx, l.after, makefile)
		if err != nil {
			return renaming{}, err
		}
		for _, d := range readers {
			sources := sourcesOfCopies(d)
			r.sources = append(r.sources, sources...)
			r.complete = r.complete && len(sources) > 0
		}
	}
	if len(r.sources) == 0 {
		return renaming{}, nil
	}
	r.complete = r.complete && len(l.search.MakefilesUsing(symbol)) == 0
	return r, nil
}

func sourcesOfCopies(d *kbuild.Dir) []string {
	var sources []string
	for _, u := range d.Units {
		if u.Original != "" {
			sources = append(sources, u.Source)
		}
	}
	return sources
}
