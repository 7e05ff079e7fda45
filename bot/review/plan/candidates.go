package plan

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/rules"
)

// planInquiry says where the candidates for each kind of question come from, and which of their units count.
func (p *Planner) planInquiry(in *inquiry) {
	inLink := func(u *kbuild.Unit) bool { return slices.Contains(strings.Split(u.Module, ":"), in.Module) }
	anywhere := func(*kbuild.Unit) bool { return true }
	in.wanted = inLink
	switch in.Kind {
	case rules.Providers:
		in.wanted = anywhere
		in.stages = []stage{p.spareIfPlain, p.addRememberedDefiners, p.addOffers, p.addHiddenDefiners}
	case rules.EveryProvider:
		in.wanted = anywhere
		in.stages = []stage{p.addRememberedDefiners, p.addOffers, p.addHiddenDefiners}
	case rules.Neighbours:
		in.stages = []stage{p.spareIfPlain, p.addRememberedDefiners, p.addSpelledOffers}
	case rules.Rivals:
		in.stages = []stage{p.addRememberedDefiners, p.addSpelledOffers, p.addPastingDefiners}
	case rules.Exporters:
		in.wanted = anywhere
		in.stages = []stage{p.addExporters}
	case rules.Users:
		in.stages = []stage{p.addUsers}
	case rules.UsersInModules:
		in.wanted = func(u *kbuild.Unit) bool { return u.Module != "" }
		in.stages = []stage{p.addUsers}
	case rules.Members, rules.Importers:
		in.stages = []stage{p.addMembers}
	case rules.NoinstrCode:
		in.stages = []stage{p.addNoinstrCode}
	}
}

// spareIfPlain ends a search for providers if one plain export or definition is built, and the link can use it.
func (p *Planner) spareIfPlain(ctx, _ context.Context, in *inquiry) error {
	if len(in.Definers) > 0 { // an object has shown something else
		return nil
	}
	defined := func(macro string) bool { return p.after.Enabled(strings.TrimPrefix(macro, "CONFIG_")) }
	for _, offer := range p.search.PlainOffers(in.Symbol, defined) {
		if _, err := p.before.Along(ctx, offer.Source); err != nil { // so that the cache has the plans for any patch
			return err
		}
		units, _, err := p.unitsOf(ctx, p.after, offer.Source)
		if err != nil {
			return err
		}
		for _, u := range units {
			usable := u.Module == in.Module || in.Module != "" && (offer.Exported || in.Kind == rules.Neighbours)
			if u.Linked && u.Original == "" && u.Source == offer.Source && usable && !p.changed(u) {
				in.spare()
				return nil
			}
		}
	}
	return nil
}

// changed reports whether the change may have done something to the unit. Then only its object is believed.
func (p *Planner) changed(u *kbuild.Unit) bool {
	_, forInquiry := p.symbols.sourceOf[ChoiceOf(u)]
	return p.chosen[ChoiceOf(u)] && !forInquiry
}

func (in *inquiry) spare() {
	in.spared = true
	in.stages = nil
}

func (in *inquiry) addCandidate(source string) {
	if !in.seen[source] {
		in.seen[source] = true
		in.candidates.Sources = append(in.candidates.Sources, source)
	}
}

func (in *inquiry) addCandidates(a csource.Answer) {
	for _, source := range a.Sources {
		in.addCandidate(source)
	}
	in.candidates.Partial = in.candidates.Partial || a.Partial
}

func (p *Planner) addRememberedDefiners(_, _ context.Context, in *inquiry) error {
	in.addCandidates(p.rememberedDefiners(in.Symbol))
	return nil
}

// addSpelledOffers adds the sources that spell out a definition.
func (p *Planner) addSpelledOffers(ctx, _ context.Context, in *inquiry) error {
	members, err := p.membersOf(ctx, in)
	mayBeMember := func(source string) bool { return members == nil || members[source] || p.search.IsIncluded(source) }
	for _, offer := range p.search.OffersAmong(in.Symbol, mayBeMember) {
		if offer.Defines {
			in.addCandidate(offer.Source)
		}
	}
	return err
}

// addPastingDefiners adds the sources in which a macro may paste the name together.
func (p *Planner) addPastingDefiners(ctx, timed context.Context, in *inquiry) error {
	members, err := p.membersOf(ctx, in)
	if err != nil {
		return err
	}
	in.addCandidates(p.among(members, p.search.PastingDefiners(timed, in.Symbol)))
	return nil
}

// among drops the sources that cannot be part of a module with these members. For vmlinux there is no list.
func (p *Planner) among(members map[string]bool, a csource.Answer) csource.Answer {
	if members != nil {
		a.Sources = slices.DeleteFunc(a.Sources, func(source string) bool { return !members[source] && !p.search.IsIncluded(source) })
	}
	return a
}

// addOffers adds the sources that spell out a definition or an export. For built-in code a linker script will do.
func (p *Planner) addOffers(_, _ context.Context, in *inquiry) error {
	if defines, _ := p.search.LinkerDefines(in.Symbol); defines && in.Module == "" {
		in.spare()
		return nil
	}
	for _, offer := range p.search.Offers(in.Symbol) {
		if offer.Defines || offer.Exports {
			in.addCandidate(offer.Source)
		}
	}
	return nil
}

// addHiddenDefiners adds all other sources that could define the symbol, in either tree, and notes if a
// generator might.
func (p *Planner) addHiddenDefiners(ctx, timed context.Context, in *inquiry) error {
	earlier, err := p.search.Of(ctx, p.before.Tree)
	if err != nil {
		return err
	}
	if len(in.Definers) > 0 { // a finding is all but certain, and the search has bounds of its own
		timed = ctx
	}
	hidden := p.search.HiddenDefiners(timed, in.Symbol)
	in.addCandidates(hidden.Answer)
	spelledOut := false
	for _, offer := range slices.Concat(p.search.Offers(in.Symbol), earlier.Offers(in.Symbol)) {
		in.addCandidate(offer.Source)
		spelledOut = spelledOut || offer.Defines
	}
	renaming, err := p.renamingOf(ctx, in.Symbol)
	if err != nil {
		return err
	}
	p.addRenamedDefiners(timed, in, renaming)
	if len(in.Definers) > 0 || in.Again {
		return nil
	}
	// However oddly it is written, a definition that spells the name is in one of these.
	const few = 12
	if sources := p.search.SourcesWith(in.Symbol); len(sources) <= few {
		in.addCandidates(csource.Answer{Sources: sources})
	}
	if spelledOut {
		return nil
	}
	base, err := p.search.OfBase(ctx)
	if err != nil {
		return err
	}
	// A Makefile that names a routine of the compiler's, as Rust's does, renames it and does not provide it.
	if calledByCompiler.MatchString(in.Symbol) && len(base.SourcesWith(in.Symbol)) == 0 {
		return nil
	}
	// The base links, so what its sources use and none defines comes from somewhere else.
	generated := base.CountsOn(in.Symbol) || p.mayBeMadeByTools(in.Symbol)
	// The reference was put together in a way that the search does not follow, as its definition may be.
	unexplained := !p.search.Spells(in.Symbol) && !hidden.Explained && !calledByCompiler.MatchString(in.Symbol)
	if renaming.complete {
		generated = base.CountsOn(in.Symbol)
		unexplained = unexplained && !p.search.Spells(renaming.original)
	}
	if generated || unexplained {
		in.doubt = fmt.Sprintf("no source defines %s, and only a link would show whether a macro, a generator or the linker does", in.Symbol)
	}
	return nil
}

// These are routines of the compiler's own library, such as __udivti3, which the kernel does not link.
var calledByCompiler = regexp.MustCompile(`^__[a-z]+[sdt][if]\d?$|^__aeabi_\w+$`)

var toolPrefix = regexp.MustCompile(`^_+[a-z0-9]+_`)

// mayBeMadeByTools reports whether ld or objcopy may make a name that no source has.
func (p *Planner) mayBeMadeByTools(symbol string) bool {
	if p.after.Target().Arch.LinkerMakes(symbol) {
		return true
	}
	prefix := toolPrefix.FindString(symbol)
	if slices.Contains([]string{"__start_", "__stop_", "_binary_", "__dtb_", "__dtbo_"}, prefix) {
		return true
	}
	return prefix != "" && len(p.search.MakefilesUsing(prefix)) > 0 || len(p.search.MakefilesUsing(symbol)) > 0
}

// addExporters adds the sources that spell out an export, and if a namespace is named may put it there.
func (p *Planner) addExporters(_, _ context.Context, in *inquiry) error {
	mayBeInNamespace := func(string) bool { return true }
	if in.Namespace != "" {
		mayBeInNamespace = p.search.InNamespace(in.Namespace)
	}
	for _, offer := range p.search.OffersAmong(in.Symbol, mayBeInNamespace) {
		// A macro such as EXPORT_NS_GPL_DEV_PM_OPS may do both.
		if offer.Exports || in.Namespace != "" {
			in.addCandidate(offer.Source)
		}
	}
	return nil
}

// The compiler, and macros that paste a size, call these where no source spells them out.
var calledUnseen = regexp.MustCompile(`^(?:mem(?:cpy|set|move|cmp)|str(?:len|cpy)|mcount|__(?:fentry__|x86_|ref_stack_chk|stack_chk_|[a-z]+san_|sanitizer_|llvm_|gcov_)\w*|__\w+_\d+)$`)

func (p *Planner) addUsers(ctx, timed context.Context, in *inquiry) error {
	// An inline function can give a new symbol thousands of users. None of them was one before.
	if in.Undoing && !p.search.NamedIn(p.before.Tree, in.Symbol) {
		in.spared = true
		return nil
	}
	members, err := p.membersOf(ctx, in)
	if err != nil {
		return err
	}
	if err := p.addTableReaders(in); err != nil {
		return err
	}
	users, whole := p.referrers([]string{in.Symbol}, func() csource.Answer {
		return p.search.Users(timed, csource.Question{Linked: []string{in.Symbol}, Near: in.source})
	})
	in.addCandidates(p.among(members, users))
	renaming, err := p.renamingOf(ctx, in.Symbol)
	if err != nil {
		return err
	}
	in.addCandidates(p.among(members, csource.Answer{Sources: renaming.sources}))
	if _, mentions := p.search.LinkerDefines(in.Symbol); mentions && in.Kind == rules.Users && in.Module == "" && len(in.Definers) > 0 {
		in.doubt = "a linker script refers to " + in.Symbol + ", and only a link would show whether it still may"
	}
	if !whole && calledUnseen.MatchString(in.Symbol) {
		in.doubt = "the compiler or a macro can call " + in.Symbol + " from any file, and not all were compiled"
	}
	return nil
}

// addTableReaders adds the sources that include a generated table with the symbol, such as that of system calls.
// A macro may put a prefix such as __x64_ before the table's names.
func (p *Planner) addTableReaders(in *inquiry) error {
	if p.generatedWords == nil {
		headers, err := p.after.GeneratedHeaders()
		if err != nil {
			return err
		}
		p.generatedWords = map[string][]string{}
		for _, header := range headers {
			for _, word := range csource.Words(p.after.Generated(header)) {
				p.generatedWords[word] = append(p.generatedWords[word], header)
			}
		}
	}
	for _, word := range []string{in.Symbol, toolPrefix.ReplaceAllString(in.Symbol, "")} {
		for _, header := range p.generatedWords[word] {
			in.addCandidates(p.search.Includers(header))
		}
	}
	return nil
}

// membersOf returns the sources of the module that a question is for, in either kernel, or nil for vmlinux.
// All its objects come from one Makefile.
func (p *Planner) membersOf(ctx context.Context, in *inquiry) (map[string]bool, error) {
	if in.Module == "" {
		return nil, nil //nolint:nilnil // vmlinux is built from everywhere
	}
	members := map[string]bool{}
	for _, k := range []*kbuild.Kernel{p.before, p.after} {
		d, err := planned(ctx, k, in.dir)
		if err != nil {
			return nil, err
		}
		for _, u := range d.Units {
			if slices.Contains(strings.Split(u.Module, ":"), in.Module) {
				members[u.Source] = true
			}
		}
	}
	return members, nil
}

// addMembers adds a module's sources, or those that may import a namespace. Its licence and its imports
// are usually in one, which comes first.
func (p *Planner) addMembers(ctx, _ context.Context, in *inquiry) error {
	members, err := p.membersOf(ctx, in)
	if err != nil {
		return err
	}
	sources := slices.Sorted(maps.Keys(members))
	word := "MODULE_LICENSE"
	if in.Kind == rules.Importers {
		word = "MODULE_IMPORT_NS"
		mayImport := p.search.InNamespace(in.Namespace)
		sources = slices.DeleteFunc(sources, func(source string) bool { return !mayImport(source) })
	}
	for _, source := range sources {
		if p.search.Has(source, word) {
			in.addCandidate(source)
		}
	}
	in.addCandidates(csource.Answer{Sources: sources})
	return nil
}

func (p *Planner) addNoinstrCode(_, _ context.Context, in *inquiry) error {
	for _, word := range []string{"__cpuidle", "noinstr", "DEFINE_IDTENTRY", "DEFINE_IDTENTRY_RAW", "DEFINE_IDTENTRY_SYSVEC"} {
		in.addCandidates(csource.Answer{Sources: p.search.SourcesWith(word)})
	}
	return nil
}
