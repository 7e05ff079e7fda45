package reach

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// A cFile is the directives of a file in C or assembly.
type cFile struct {
	lines []csource.Line
	// starts has the offset of each line.
	starts []int
	// definitions are its #defines and #undefs, by macro, and includes the lines of its #includes, by base name.
	definitions map[string][]definition
	includes    map[string][]int
	// words has the lines of each identifier, once that has been asked for.
	words map[string][]int
}

type definition struct {
	line      int
	undefines bool
	body      []string
}

func readCFile(text []byte) *cFile {
	f := &cFile{
		lines:       csource.Lines(text),
		definitions: map[string][]definition{},
		includes:    map[string][]int{},
	}
	offset := 0
	for line := range bytes.Lines(text) {
		n := len(f.starts)
		f.starts = append(f.starts, offset)
		if !f.lines[n].Continued && bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			f.note(csource.Directive(text[offset:]), n+1)
		}
		offset += len(line)
	}
	return f
}

func (f *cFile) note(directive []string, line int) {
	if len(directive) < 2 {
		return
	}
	switch directive[0] {
	case "define", "undef":
		macro := directive[1]
		f.definitions[macro] = append(f.definitions[macro], definition{line, directive[0] == "undef", directive[2:]})
	case "include":
		name := path.Base(strings.Trim(strings.Join(directive[1:], ""), `<>"`))
		f.includes[name] = append(f.includes[name], line)
	}
}

// branchAt returns the innermost branch that a line is in, or nil. Lines count from 1.
func (f *cFile) branchAt(line int) *csource.Branch {
	if line < 1 || line > len(f.lines) {
		return nil
	}
	return f.lines[line-1].Branch
}

// oneForEachBranch keeps the first of the lines that are under the same conditions.
func (f *cFile) oneForEachBranch(lines []int) []int {
	seen := map[*csource.Branch]bool{}
	return slices.DeleteFunc(slices.Clone(lines), func(line int) bool {
		repeated := seen[f.branchAt(line)]
		seen[f.branchAt(line)] = true
		return repeated
	})
}

func (f *cFile) lineAt(offset int) int {
	after, _ := slices.BinarySearch(f.starts, offset+1)
	return after
}

// A place is a line of a file, counted from 1.
type place struct {
	file string
	line int
}

// A translation is the preprocessor's run over one source, for one architecture.
type translation struct {
	*source
	// main is the file that is compiled, and built says when it is.
	main  string
	built presence
	// includes are the #includes that lead from there to the file of interest.
	includes []place
	// expanding are the macros whose definitions are being followed.
	expanding []string
	// stepsLeft bounds the branches that are looked at, as those of macros lead to those of other macros.
	stepsLeft int
}

func (s *source) translation(main string, includes []place) *translation {
	const mostSteps = 2000
	return &translation{source: s, main: main, built: s.presence(main), includes: includes, stepsLeft: mostSteps}
}

// reaches returns the condition for the compiler to see the line.
func (t *translation) reaches(at place) *kconfig.Expr {
	all := t.built.any()
	for _, include := range t.includes {
		all = kconfig.And(all, t.active(include).yes)
	}
	return kconfig.And(all, t.active(at).yes)
}

// active tells whether the preprocessor keeps a line, if it reads its file.
func (t *translation) active(at place) test {
	f := t.cFile(at.file)
	all := testOf(kconfig.Yes)
	for b := f.branchAt(at.line); b != nil && t.stepsLeft > 0; b = b.Parent {
		all = t.taken(at.file, b).and(all)
		for earlier := b.Previous; earlier != nil && t.stepsLeft > 0; earlier = earlier.Previous {
			all = t.taken(at.file, earlier).not().and(all)
		}
	}
	return all
}

// taken tells whether a branch's own condition is true.
func (t *translation) taken(file string, b *csource.Branch) test {
	t.stepsLeft--
	words := strings.Fields(b.Directive)
	macros := macrosAt{t, place{file, b.Line}}
	switch {
	case b.Guard != "" || words[0] == "#else":
		return testOf(kconfig.Yes)
	case len(words) < 2:
		return unknown
	case strings.HasSuffix(words[0], "ifdef"):
		return macros.defined(words[1])
	case strings.HasSuffix(words[0], "ifndef"):
		return macros.defined(words[1]).not()
	}
	return evaluate(words[1:], macros).test()
}

// macrosAt are those that the preprocessor has at some line.
type macrosAt struct {
	*translation
	at place
}

// symbolOf has the Kconfig symbol that is on where a compiler, or one of the first headers, defines the macro.
var symbolOf = map[string]string{
	"__x86_64__": "X86_64", "__i386__": "X86_32", "__aarch64__": "ARM64", "__arm__": "ARM", "__powerpc__": "PPC",
	"__powerpc64__": "PPC64", "__riscv": "RISCV", "__s390__": "S390", "__s390x__": "S390", "__loongarch__": "LOONGARCH",
	"__mips__": "MIPS", "__sparc__": "SPARC", "__alpha__": "ALPHA", "__hppa__": "PARISC", "__mc68000__": "M68K",
	"__arch_um__": "UML", "__thumb2__": "THUMB2_KERNEL", "__clang__": "CC_IS_CLANG", "__LP64__": "64BIT",
	"__SIZEOF_INT128__": "64BIT", "__BIG_ENDIAN": bigEndian, "__BIG_ENDIAN_BITFIELD": bigEndian,
	"__BIG_ENDIAN__": bigEndian, "__ARMEB__": bigEndian, "__AARCH64EB__": bigEndian,
}

const bigEndian = "CPU_BIG_ENDIAN"

func (m macrosAt) defined(macro string) test {
	if symbol, ok := strings.CutPrefix(macro, "CONFIG_"); ok && m.cFile(m.at.file).definitions[macro] == nil {
		if tristate, ok := strings.CutSuffix(symbol, "_MODULE"); ok {
			return testOf(kconfig.Or(kconfig.Is(tristate, kconfig.M), kconfig.Defined(symbol)))
		}
		return testOf(kconfig.Defined(symbol))
	}
	if symbol, known := symbolOf[macro]; known {
		return testOf(kconfig.Defined(symbol))
	}
	switch macro {
	case "__LITTLE_ENDIAN", "__LITTLE_ENDIAN_BITFIELD", "__LITTLE_ENDIAN__":
		return testOf(kconfig.Defined(bigEndian)).not()
	case "__KERNEL__", "__GNUC__", "__linux__", "__STDC__", "__BYTE_ORDER__", "BITS_PER_LONG":
		return testOf(kconfig.Yes)
	case "__ASSEMBLY__", "__ASSEMBLER__":
		return testOf(always(csource.IsAssembly(m.main)))
	case "MODULE":
		return test{m.built.module, m.built.builtIn}
	}
	all := testOf(kconfig.No)
	for _, d := range m.definitions(macro) {
		if d.undefines {
			all = all.and(d.active.not())
		} else {
			all = all.or(d.active)
		}
	}
	return all
}

func always(holds bool) *kconfig.Expr {
	if holds {
		return kconfig.Yes
	}
	return kconfig.No
}

func (m macrosAt) expand(macro string) value {
	either := func(symbol string, with, without int64) value {
		on := kconfig.Defined(symbol)
		return value{cases: []valueCase{{on, with}, {kconfig.Not(on), without}}}
	}
	const little, big = 1234, 4321
	switch macro {
	case "BITS_PER_LONG", "__BITS_PER_LONG", "__riscv_xlen":
		return either("64BIT", 64, 32)
	case "__SIZEOF_LONG__", "__SIZEOF_POINTER__":
		return either("64BIT", 8, 4)
	case "__BYTE_ORDER__", "__BYTE_ORDER":
		return either(bigEndian, big, little)
	case "__ORDER_LITTLE_ENDIAN__":
		return numberValue(little)
	case "__ORDER_BIG_ENDIAN__":
		return numberValue(big)
	}
	if symbol, ok := strings.CutPrefix(macro, "CONFIG_"); ok {
		return value{symbol: symbol}
	}
	if _, known := symbolOf[macro]; known {
		return m.defined(macro).value()
	}
	return m.expandDefinitions(macro)
}

// expandDefinitions takes a macro that nothing defines for 0, as the preprocessor does.
func (m macrosAt) expandDefinitions(macro string) value {
	definitions := m.definitions(macro)
	m.expanding = append(m.expanding, macro)
	defer func() { m.expanding = m.expanding[:len(m.expanding)-1] }()
	var result value
	noLater := kconfig.Yes
	for _, d := range slices.Backward(definitions) {
		body := numberValue(0)
		if !d.undefines {
			body = evaluate(d.body, m)
		}
		if body.cases == nil {
			return body
		}
		for _, c := range body.cases {
			result.cases = append(result.cases, valueCase{kconfig.And(noLater, d.active.yes, c.when), c.number})
		}
		noLater = kconfig.And(noLater, d.active.no)
	}
	result.cases = append(result.cases, valueCase{noLater, 0})
	result.cases = slices.DeleteFunc(result.cases, func(c valueCase) bool { return c.when.Never() })
	return result
}

// A seenDefinition is one that the preprocessor may have come to.
type seenDefinition struct {
	definition
	active test
}

// definitions returns those of the compiler's flags, then those of headers that may have been included, and last
// those above this line.
func (m macrosAt) definitions(macro string) []seenDefinition {
	const deepest, mostDefinitions = 4, 16
	m.stepsLeft--
	if len(m.expanding) >= deepest || slices.Contains(m.expanding, macro) || m.stepsLeft < 0 {
		return nil
	}
	m.expanding = append(m.expanding, macro)
	defer func() { m.expanding = m.expanding[:len(m.expanding)-1] }()

	all := m.flagsDefining(m.main, macro)
	passed := append(slices.Clone(m.includes), m.at)
	for _, upTo := range append(m.headersDefining(macro, passed), passed...) {
		for _, d := range m.cFile(upTo.file).definitions[macro] {
			if d.line < upTo.line && len(all) < mostDefinitions {
				all = append(all, seenDefinition{d, m.active(place{upTo.file, d.line})})
			}
		}
	}
	return all
}

// headersDefining returns the ends of the headers that define the macro, and that the source is likely to include.
func (m macrosAt) headersDefining(macro string, passed []place) []place {
	var ends []place
	for _, file := range m.search.Defining(macro) {
		isPassed := slices.ContainsFunc(passed, func(p place) bool { return p.file == file })
		includedHere := slices.ContainsFunc(passed, func(p place) bool { return m.cFile(p.file).includes[path.Base(file)] != nil })
		const mostHeaders = 4
		if kbuild.IsHeader(file) && !isPassed && len(ends) < mostHeaders && (isGlobal(file) || includedHere || path.Dir(file) == path.Dir(m.main)) {
			ends = append(ends, place{file, len(m.cFile(file).lines) + 1})
		}
	}
	return ends
}

// isGlobal reports whether any source can include the header.
func isGlobal(header string) bool {
	parts := strings.SplitN(header, "/", 4)
	return parts[0] == "include" || len(parts) == 4 && parts[0] == "arch" && parts[2] == "include"
}
