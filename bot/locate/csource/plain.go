package csource

import (
	"slices"
	"strings"
)

// A PlainOffer is a C source whose text leaves no doubt that it provides a symbol, if it is built.
type PlainOffer struct {
	Source string
	// Exported means that any module with a GPL-compatible licence may use it.
	Exported bool
}

// An exportMacro exports the name that it is given, or that name behind each of some prefixes.
type exportMacro struct {
	name     string
	prefixes []string
}

var exportMacros = []exportMacro{
	{"EXPORT_SYMBOL", []string{""}},
	{"EXPORT_PER_CPU_SYMBOL", []string{""}},
	{"EXPORT_TRACEPOINT_SYMBOL", []string{"__tracepoint_", "__traceiter_", "__SCT__tp_func_", "__SCK__tp_func_"}},
	{"EXPORT_STATIC_CALL", []string{"__SCT__", "__SCK__"}},
	{"EXPORT_STATIC_CALL_TRAMP", []string{"__SCT__"}},
}

// PlainOffers returns the sources with an export of the symbol that has no namespace, or else with a definition
// that no attribute could move or make weak. In a kernel that links, what is exported is defined, and is in
// no init section. defined tells which of Kconfig's macros are.
func (s *Search) PlainOffers(symbol string, defined func(macro string) bool) []PlainOffer {
	var offers []PlainOffer
	for _, macro := range exportMacros {
		for _, prefix := range macro.prefixes {
			argument, fits := strings.CutPrefix(symbol, prefix)
			if !fits {
				continue
			}
			for _, source := range s.with(topLevel, argument) {
				if s.exportsPlainly(source, macro.name, argument, defined) {
					offers = append(offers, PlainOffer{Source: source, Exported: !s.mayHaveNamespace(source)})
				}
			}
		}
	}
	if len(offers) > 0 {
		return offers
	}
	for _, source := range s.with(topLevel, symbol) {
		if s.definesPlainly(source, symbol, defined) && !s.declaredOddly(symbol) {
			offers = append(offers, PlainOffer{Source: source})
		}
	}
	return offers
}

func (s *Search) exportsPlainly(source, macro, argument string, defined func(string) bool) bool {
	if IsAssembly(source) || !s.hasAny(source, []string{macro, macro + "_GPL"}) {
		return false
	}
	return slices.ContainsFunc(s.items(source), func(it Item) bool {
		body := it.Body()
		isExport := it.Kind == Expansion && strings.TrimSuffix(body[0], "_GPL") == macro
		return isExport && len(body) > 3 && body[2] == argument && body[3] == ")" && it.surelyActive(defined)
	})
}

func (s *Search) definesPlainly(source, symbol string, defined func(string) bool) bool {
	if IsAssembly(source) {
		return false
	}
	found := false
	for _, it := range s.items(source) {
		body := it.Body()
		switch {
		case it.Kind == Macro || it.Kind == Expansion || indexOutsideBraces(body, symbol) < 0:
		case definesGlobal(body, symbol):
			found = found || isPlain(body, symbol) && it.surelyActive(defined)
		case slices.Contains(it.Names, symbol) && (body[0] == "static" || !isPlain(body, symbol)):
			return false // a prototype gives it an attribute
		}
	}
	return found
}

// These attributes say nothing of a symbol's section or binding, or name a section that lasts.
var harmlessAttributes = strings.Fields(`__always_unused __cacheline_aligned __cacheline_aligned_in_smp __acquires __aligned __attribute_const__
	__bitwise __cold __iomem __kprobes __lockfunc __malloc __maybe_unused __must_check __must_hold __noreturn __percpu __printf __pure
	__rcu __read_mostly __ref __refdata __releases __ro_after_init __sched __used __user __visible
	__u8 __u16 __u32 __u64 __s8 __s16 __s32 __s64 __le16 __le32 __le64 __be16 __be32 __be64 __poll_t __sum16 __wsum`)

// isPlain reports whether a declaration has nothing but types and harmless attributes outside its parentheses.
func isPlain(tokens []string, symbol string) bool {
	depth := 0
	for _, t := range tokens {
		switch {
		case t == "{" || t == "=":
			return true
		case t == "(" || t == "[":
			depth++
		case t == ")" || t == "]":
			depth--
		case depth > 0 || t == symbol || !wordByte[t[0]] || slices.Contains(harmlessAttributes, t):
		case strings.HasPrefix(t, "__"), t == "inline", t == strings.ToUpper(t):
			return false
		}
	}
	return true
}

// declaredOddly reports whether a header may give the symbol an attribute, or another name.
func (s *Search) declaredOddly(symbol string) bool {
	const mostHeaders = 20
	headers := s.headersWith(symbol)
	if len(headers) > mostHeaders {
		return true
	}
	return slices.ContainsFunc(headers, func(header string) bool {
		return slices.ContainsFunc(s.items(header), func(it Item) bool {
			body := it.Body()
			return it.Kind == Declaration && body[0] != "static" && indexOutsideBraces(body, symbol) >= 0 && !isPlain(body, symbol)
		})
	})
}
