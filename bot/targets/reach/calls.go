package reach

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// A Call is a reference that a source's object has newly, to a symbol of some other object.
type Call struct {
	// Arch is the first for which the source was compiled.
	Arch           *kbuild.Arch
	Source, Symbol string
	// File is the changed one for which it was.
	File string
}

// forCall looks for a configuration with the caller and without the callee. allmodconfig builds nearly everything,
// so it cannot show that a "select" or a "depends on" is missing. The configuration also meets the given conditions.
func (p *riskPlanner) forCall(call Call, given ...*kconfig.Expr) bool {
	s := p.sourceOf(p.New, call.Arch, call.Source)
	if s == nil {
		return false
	}
	fault, callees := s.unlinked(call)
	arch := call.Arch
	if fault.Never() || !p.reader.MayHold(p.New, arch.MakeName(), path.Base(arch.Dir), fault, append(callees, call.Source)) {
		return false
	}
	sources := []string{call.Source}
	if slices.Contains(callees, call.File) { // the caller is as it was, so only that object shows what is lost
		sources = append(sources, call.File)
	}
	wished := func(*risk) wishes {
		// Without its prototype, the source would not get as far as the link.
		declared := s.translation(call.Source, nil).declared(call.Symbol)
		return wishes{sure: append([]*kconfig.Expr{declared}, p.withoutDeadCode(s, call.Source)...)}
	}
	return p.place(&risk{
		file:            call.File,
		sources:         sources,
		arch:            arch,
		terms:           append(given, fault),
		wishes:          wished,
		why:             call.Source + " without " + call.Symbol,
		lacksDependency: call.File == call.Source,
	})
}

// unlinked returns the condition for the call to be compiled while its callee is out of its reach. It is No
// where either end cannot be found. A condition in a Makefile that is not understood is taken to hold: for the
// callee that is the safe side, and for the caller it may have a small target built in vain.
func (s *source) unlinked(call Call) (fault *kconfig.Expr, callees []string) {
	caller := s.translation(call.Source, nil)
	if caller.built.unnamed {
		return kconfig.No, nil
	}
	callee, sources := s.providers(call.Symbol)
	if len(sources) == 0 || callee.builtIn.Always() {
		return kconfig.No, nil
	}
	refers := kconfig.Yes // as a table of system calls does, whose names are pasted together
	if s.search.Spells(call.Symbol) {
		refers = caller.refersTo(call.Symbol, mostWrappers)
	}
	missing := kconfig.And(kconfig.Not(callee.any()), caller.built.any(), refers)
	// The search takes no setting back, so the module comes first: a caller that depends on it would have it built in.
	inModule := kconfig.And(callee.module, kconfig.Not(callee.builtIn), caller.built.builtIn, refers)
	return kconfig.Or(missing, inModule), sources
}

// providers returns when any source defines the symbol, and which do. It returns none if that is in doubt.
func (s *source) providers(symbol string) (presence, []string) {
	if !s.search.Spells(symbol) {
		return s.systemCall(symbol)
	}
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
		all = all.or(s.presence(offer.Source).provided(defined))
		sources = append(sources, offer.Source)
	}
	return all, sources
}

// systemCallName matches the symbols of a system call, such as __x64_sys_read and __ia32_compat_sys_readv.
var systemCallName = regexp.MustCompile(`^(?:__[a-z0-9]+_)?(?:compat_)?sys_(\w+)$`)

// systemCall is providers for one. COND_SYSCALL gives it a weak default, in a file that is always built.
func (s *source) systemCall(symbol string) (presence, []string) {
	m := systemCallName.FindStringSubmatch(symbol)
	if m == nil {
		return absent, nil
	}
	definition := regexp.MustCompile(`(?m)^\w*(?:SYSCALL_DEFINE\d|COND_SYSCALL\w*)\(` + m[1] + `\b`)
	all := absent
	var sources []string
	for _, file := range s.search.SourcesWith(m[1]) {
		t := s.translation(file, nil)
		for _, at := range definition.FindAllIndex(s.tree.Read(file), -1) {
			all = all.or(t.built.provided(t.active(place{file, s.cFile(file).lineAt(at[0])}).yes))
			sources = append(sources, file)
		}
	}
	return all, sources
}

// when returns the condition for the preprocessor to keep any item of a file that has that role for the name.
func (t *translation) when(file, name string, role csource.Role) *kconfig.Expr {
	all := kconfig.No
	for _, m := range t.mentions(file, name) {
		if m.Role == role {
			all = kconfig.Or(all, t.keeps(file, m))
		}
	}
	return all
}

func (t *translation) keeps(file string, m csource.Mention) *kconfig.Expr {
	return t.active(place{file, t.cFile(file).lineAt(m.Offset)}).yes
}

// mostWrappers bounds the macros and inline functions through which a use is followed.
const mostWrappers = 3

// refersTo returns the condition for the source to refer to a symbol: by its name, or through that many macros
// and inline functions of headers, and with no stub in its place.
func (t *translation) refersTo(symbol string, wrappers int) *kconfig.Expr {
	return kconfig.And(kconfig.Not(t.stubbed(symbol, false)), t.uses(symbol, wrappers))
}

// stubbed returns the condition for a macro or an inline function to stand in for a name, or only for one that
// returns a value.
func (t *translation) stubbed(name string, withValue bool) *kconfig.Expr {
	return t.standsIn(name, func(m csource.Mention) bool { return m.Returns || !withValue })
}

// standsIn returns the condition for the source to see a macro or an inline function of that name and kind.
func (t *translation) standsIn(name string, isOfKind func(csource.Mention) bool) *kconfig.Expr {
	all := kconfig.No
	for _, file := range append(t.headersNaming(name), t.main) {
		for _, m := range t.mentions(file, name) {
			if m.Role == csource.StandsIn && isOfKind(m) {
				all = kconfig.Or(all, t.keeps(file, m))
			}
		}
	}
	return all
}

// declared returns the condition for a header to declare the name.
func (t *translation) declared(name string) *kconfig.Expr {
	all := kconfig.No
	for _, header := range t.headersNaming(name) {
		if t.search.Declares(header, name) {
			all = kconfig.Or(all, t.anyOf(header, t.words(header)[name]).yes)
		}
	}
	return all
}

func (t *translation) uses(name string, wrappers int) *kconfig.Expr {
	if t.search.Has(t.main, name) {
		return t.whereSpelled(name)
	}
	all := kconfig.No
	for _, header := range t.headersNaming(name) {
		for _, m := range t.mentions(header, name) {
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
	headers := t.search.HeadersWith(name)
	if len(headers) > most*most { // as for the name of a variable
		return nil
	}
	headers = slices.DeleteFunc(headers, func(header string) bool { return !isGlobal(header) && !t.isNear(header) })
	return slices.Clip(headers[:min(len(headers), most)])
}

// isNear reports whether a header is in the source's directory, in one above it or in one beside it.
func (t *translation) isNear(header string) bool {
	return strings.HasPrefix(t.main, path.Dir(header)+"/") || path.Dir(path.Dir(header)) == path.Dir(path.Dir(t.main))
}

// whereSpelled returns the condition for any line of the source that has the name.
func (t *translation) whereSpelled(name string) *kconfig.Expr {
	return t.anyOf(t.main, t.words(t.main)[name]).yes
}

// anyOf tells whether the preprocessor keeps any of some lines of a file.
func (t *translation) anyOf(file string, lines []int) test {
	all := testOf(kconfig.No)
	for _, line := range t.cFile(file).oneForEachBranch(lines) {
		all = all.or(t.active(place{file, line}))
	}
	return all
}

// mayInclude returns the condition for a header that only one or two others include. Any other may always be read.
func (t *translation) mayInclude(header string) *kconfig.Expr {
	const few = 2
	includers := t.search.Includes.DirectIncluders(header)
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
