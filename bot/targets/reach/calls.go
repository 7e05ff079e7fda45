package reach

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// A Call is a reference that a source's object has newly, to a symbol of some other object.
type Call struct {
	// Arch is the first for which the source was compiled.
	Arch           *kbuild.Arch
	Source, Symbol string
}

// A Callee is a source that defines the symbol of a call.
type Callee struct {
	Source string
	// Symbols are Kconfig's, without CONFIG_, that the Makefiles and the preprocessor test on the way to it.
	Symbols []string
}

// An Unselected is a target in which some calls should lack their callees.
type Unselected struct {
	Variant kbuild.Variant
	Callees map[Call]Callee
}

// Unselected returns at most that many targets that build the callers without their callees, or built in with the
// callees as modules. It starts from the least configuration, so that the settings are what the caller needs.
func (f *Finder) Unselected(ctx context.Context, t git.Tree, calls []Call, most int) (proposed []Unselected, leftOut []Call, err error) {
	var configs []*kconfig.Config
	for _, call := range calls {
		on := platform{toolchain{arch: call.Arch}, true}
		s, err := f.source(ctx, t, on.arch, call.Source)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		fault, callee := s.unlinked(call)
		if fault.Never() || !f.reader.MayHold(t, on.arch.MakeName(), path.Base(on.arch.Dir), fault, []string{callee.Source, call.Source}) {
			continue
		}
		n := 0
		for n < len(configs) && (proposed[n].Variant.Arch != call.Arch || !configs[n].Require(fault, manySettings)) {
			n++
		}
		if n == len(configs) {
			config, err := f.configure(t, on)
			if err != nil {
				return nil, nil, err
			}
			if !config.Require(fault, manySettings) {
				continue
			}
			if len(configs) >= most {
				leftOut = append(leftOut, call)
				continue
			}
			configs = append(configs, config)
			proposed = append(proposed, Unselected{Callees: map[Call]Callee{}})
		}
		proposed[n].Variant = on.variant(configs[n].Settings())
		proposed[n].Callees[call] = callee
	}
	return proposed, leftOut, nil
}

// unlinked returns the condition for the call to be compiled while its callee is out of its reach. It is No
// where either end cannot be found. A condition in a Makefile that is not understood is taken to hold: for the
// callee that is the safe side, and for the caller it may have a small target built in vain.
func (s *source) unlinked(call Call) (*kconfig.Expr, Callee) {
	caller := s.translation(call.Source, nil)
	if caller.built.unnamed {
		return kconfig.No, Callee{}
	}
	callee, sources := s.providers(call.Symbol)
	if len(sources) == 0 || callee.builtIn.Always() {
		return kconfig.No, Callee{}
	}
	const mostWrappers = 3
	refers := caller.refersTo(call.Symbol, mostWrappers)
	missing := kconfig.And(kconfig.Not(callee.any()), caller.built.any(), refers)
	// The search takes no setting back, so the module comes first: a caller that depends on it would have it built in.
	inModule := kconfig.And(callee.module, kconfig.Not(callee.builtIn), caller.built.builtIn, refers)
	return kconfig.Or(missing, inModule), Callee{Source: sources[0], Symbols: callee.builtIn.Symbols()}
}

// providers returns when any source defines the symbol, and which do. It returns none if that is in doubt.
func (s *source) providers(symbol string) (presence, []string) {
	offers := slices.DeleteFunc(s.search.Offers(symbol), func(o csource.Offer) bool { return strings.HasPrefix(o.Source, "scripts/") })
	// Beside an export, a source that only hands the name to a macro means something else by it.
	isUnclear := func(o csource.Offer) bool { return !o.Defines && !o.Exports }
	if slices.ContainsFunc(offers, func(o csource.Offer) bool { return o.Exports }) {
		offers = slices.DeleteFunc(offers, isUnclear)
	}
	const most = 8
	if len(offers) > most || slices.ContainsFunc(offers, isUnclear) {
		return absent, nil
	}
	all := absent
	var sources []string
	for _, offer := range offers {
		defined := kconfig.Yes
		if !csource.IsAssembly(offer.Source) {
			t := s.translation(offer.Source, nil)
			defined = kconfig.Or(t.when(offer.Source, symbol, csource.Provides), t.when(offer.Source, symbol, csource.Exports))
		}
		if defined.Never() {
			return absent, nil
		}
		p := s.presence(offer.Source)
		p.builtIn = kconfig.And(p.builtIn, defined)
		p.module = kconfig.And(p.module, defined)
		all = all.or(p)
		sources = append(sources, offer.Source)
	}
	return all, sources
}

// when returns the condition for the preprocessor to keep any item of a file that has that role for the name.
func (t *translation) when(file, name string, role csource.Role) *kconfig.Expr {
	all := kconfig.No
	for _, m := range t.search.Mentions(file, name) {
		if m.Role == role {
			all = kconfig.Or(all, t.keeps(file, m))
		}
	}
	return all
}

func (t *translation) keeps(file string, m csource.Mention) *kconfig.Expr {
	return t.active(place{file, t.cFile(file).lineAt(m.Offset)}).yes
}

// refersTo returns the condition for the source to refer to a symbol: by its name, or through that many macros
// and inline functions of headers, and with no stub in its place.
func (t *translation) refersTo(symbol string, wrappers int) *kconfig.Expr {
	stubbed := t.when(t.main, symbol, csource.StandsIn)
	for _, header := range t.headersNaming(symbol) {
		stubbed = kconfig.Or(stubbed, t.when(header, symbol, csource.StandsIn))
	}
	return kconfig.And(kconfig.Not(stubbed), t.uses(symbol, wrappers))
}

func (t *translation) uses(name string, wrappers int) *kconfig.Expr {
	if t.search.Has(t.main, name) {
		return t.whereSpelled(name)
	}
	all := kconfig.No
	for _, header := range t.headersNaming(name) {
		for _, m := range t.search.Mentions(header, name) {
			t.stepsLeft--
			if m.Role != csource.Uses || m.TestsConfig || len(m.Names) == 0 || wrappers == 0 || t.stepsLeft < 0 {
				continue
			}
			if used := t.uses(m.Names[0], wrappers-1); !used.Never() {
				all = kconfig.Or(all, kconfig.And(t.mayInclude(header), t.keeps(header, m), used))
			}
		}
	}
	return all
}

// headersNaming returns those with the name that the source may see, unless they are too many to read.
func (t *translation) headersNaming(name string) []string {
	const most = 12
	headers := slices.DeleteFunc(t.search.HeadersWith(name), func(header string) bool { return !isGlobal(header) && !t.isNear(header) })
	return headers[:min(len(headers), most)]
}

// isNear reports whether a header is in the source's directory, in one above it or in one beside it.
func (t *translation) isNear(header string) bool {
	return strings.HasPrefix(t.main, path.Dir(header)+"/") || path.Dir(path.Dir(header)) == path.Dir(path.Dir(t.main))
}

// whereSpelled returns the condition for any line of the source that has the name.
func (t *translation) whereSpelled(name string) *kconfig.Expr {
	f := t.cFile(t.main)
	all := kconfig.No
	seen := map[*csource.Branch]bool{}
	for _, offset := range csource.Offsets(t.tree.Read(t.main), name) {
		line := f.lineAt(offset)
		if b := f.branchAt(line); !seen[b] {
			seen[b] = true
			all = kconfig.Or(all, t.active(place{t.main, line}).yes)
		}
	}
	return all
}

// mayInclude returns the condition for a header that only one or two others include. Any other may always be read.
func (t *translation) mayInclude(header string) *kconfig.Expr {
	const few = 2
	includers := t.search.DirectIncluders(header)
	if len(includers) == 0 || len(includers) > few {
		return kconfig.Yes
	}
	all := kconfig.No
	for _, includer := range includers {
		for _, line := range t.includeLines(includer, header) {
			all = kconfig.Or(all, t.active(place{includer, line}).yes)
		}
	}
	return all
}
