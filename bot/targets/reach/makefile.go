package reach

import (
	"regexp"
	"slices"
	"strings"

	"kvet/bot/targets/kconfig"
)

// An assignment is a statement of a Makefile such as "obj-$(CONFIG_FOO) += foo.o".
type assignment struct {
	// first and last are its lines, counted from 1.
	first, last int
	// list is the variable without what says how its members are built: "obj" for obj-y, obj-m and obj-$(CONFIG_FOO).
	list     string
	suffixed bool
	// isObjs means that the suffix is -objs, and replaces that it takes the place of what the list had.
	isObjs, replaces bool
	// asY and asM are the conditions for it to add to list-y, and to list-m. A plain variable counts as list-y.
	asY, asM *kconfig.Expr
	// vague means that a part of those was not understood, and is taken to hold.
	vague bool
	value string
}

func (a *assignment) applies() *kconfig.Expr { return kconfig.Or(a.asY, a.asM) }

var (
	conditionalLine = regexp.MustCompile(`^(else\s*)?(ifn?def|ifn?eq)\b\s*(.*)$`)
	configVariable  = regexp.MustCompile(`\$[({]CONFIG_(\w+)(:m=y)?[)}]`)
	listSuffix      = regexp.MustCompile(`-(?:y|m|objs|\$[({].*CONFIG_.*)$`)
	makeFunction    = regexp.MustCompile(`\$\((strip|sort|filter|filter-out|findstring|subst|if|or|and) ([^$()]*)\)`)
)

// A conditional is an open ifdef or ifeq.
type conditional struct {
	// taken is the condition of the present branch, and passed that for all so far to be left out.
	taken, passed *kconfig.Expr
	vague         bool
}

// readMakefile returns the assignments. It follows no include and defines no variable.
func readMakefile(text string) []assignment {
	var all []assignment
	var open []conditional
	lines := strings.Split(text, "\n")
	inDefine := false
	for n := 0; n < len(lines); n++ {
		first := n
		for strings.HasSuffix(strings.TrimRight(lines[n], "\r"), `\`) && n+1 < len(lines) {
			n++
		}
		line, _, _ := strings.Cut(strings.Join(lines[first:n+1], " "), "#")
		line = strings.TrimSpace(strings.ReplaceAll(line, `\`, " "))
		switch {
		case inDefine || strings.HasPrefix(line, "define "):
			inDefine = line != "endef"
		case line == "endif":
			open = open[:max(0, len(open)-1)]
		case line == "else":
			open = nextBranch(open, testOf(kconfig.Yes))
		case (strings.HasPrefix(line, "if") || strings.HasPrefix(line, "else")) && conditionalLine.MatchString(line):
			m := conditionalLine.FindStringSubmatch(line)
			if m[1] == "" {
				open = append(open, conditional{passed: kconfig.Yes})
			}
			open = nextBranch(open, readConditional(m[2], m[3]))
		default:
			if a, ok := readAssignment(line, open); ok {
				a.first, a.last = first+1, n+1
				a.override(all)
				all = append(all, a)
			}
		}
	}
	return all
}

// override limits the earlier assignments to when this one leaves them be, as in "mmu-y := nommu.o" before
// "mmu-$(CONFIG_MMU) := memory.o".
func (a *assignment) override(earlier []assignment) {
	if !a.replaces || !a.suffixed || a.vague || strings.Contains(a.value, "$("+a.list) {
		return
	}
	const most = 200
	for n := max(0, len(earlier)-most); n < len(earlier); n++ {
		if old := &earlier[n]; old.list == a.list && old.suffixed && old.isObjs == a.isObjs {
			old.asY = kconfig.And(old.asY, kconfig.Not(a.asY))
		}
	}
}

func nextBranch(open []conditional, t test) []conditional {
	if len(open) > 0 {
		c := &open[len(open)-1]
		*c = conditional{kconfig.And(c.passed, t.yes), kconfig.And(c.passed, t.no), c.vague || t == unknown}
	}
	return open
}

func readConditional(keyword, rest string) test {
	t := unknown
	symbol, isConfig := strings.CutPrefix(rest, "CONFIG_")
	switch {
	case strings.HasSuffix(keyword, "def") && isConfig:
		t = testOf(kconfig.Enabled(symbol))
	case strings.HasSuffix(keyword, "eq"):
		t = expansions(rest, func(expanded string) bool {
			left, right, _ := strings.Cut(strings.Trim(expanded, "()"), ",")
			return strings.Trim(left, ` "`) == strings.Trim(right, ` "`)
		})
	}
	if t.yes.Never() || t.no.Never() { // it compares a number, a string, or nothing of Kconfig's
		return unknown
	}
	if strings.HasPrefix(keyword, "ifn") {
		return t.not()
	}
	return t
}

// expansions tries every value of the few Kconfig symbols in a text, and tells for which of them it is accepted.
func expansions(text string, accept func(expanded string) bool) test {
	var symbols []string
	for _, m := range configVariable.FindAllStringSubmatch(text, -1) {
		if !slices.Contains(symbols, m[1]) {
			symbols = append(symbols, m[1])
		}
	}
	const mostSymbols, longest = 4, 500
	if len(symbols) > mostSymbols || len(text) > longest {
		return unknown
	}
	return expandFrom(text, symbols, accept)
}

func expandFrom(text string, symbols []string, accept func(string) bool) test {
	if len(symbols) == 0 {
		expanded, known := callFunctions(text)
		if !known {
			return unknown
		}
		return testOf(always(accept(expanded)))
	}
	symbol := symbols[0]
	var with [kconfig.Y + 1]test
	for value, spelled := range []string{"", "m", "y"} {
		upgraded := strings.ReplaceAll(spelled, "m", "y")
		replacer := strings.NewReplacer("$(CONFIG_"+symbol+")", spelled, "${CONFIG_"+symbol+"}", spelled, "$(CONFIG_"+symbol+":m=y)", upgraded)
		with[value] = expandFrom(replacer.Replace(text), symbols[1:], accept)
		if with[value] == unknown {
			return unknown
		}
	}
	pick := func(n, m, y *kconfig.Expr) *kconfig.Expr {
		off := kconfig.And(kconfig.Is(symbol, kconfig.N), n)
		if m == y {
			return kconfig.Or(off, kconfig.And(kconfig.Enabled(symbol), y))
		}
		return kconfig.Or(off, kconfig.And(kconfig.Is(symbol, kconfig.Y), y), kconfig.And(kconfig.Is(symbol, kconfig.M), m))
	}
	n, m, y := with[kconfig.N], with[kconfig.M], with[kconfig.Y]
	return test{pick(n.yes, m.yes, y.yes), pick(n.no, m.no, y.no)}
}

// callFunctions expands those of make's functions that Makefiles apply to Kconfig's symbols.
func callFunctions(text string) (expanded string, known bool) {
	for strings.Contains(text, "$") {
		at := makeFunction.FindStringSubmatchIndex(text)
		if at == nil {
			return "", false
		}
		arguments := append(strings.Split(text[at[4]:at[5]], ","), "", "")
		text = text[:at[0]] + callFunction(text[at[2]:at[3]], arguments) + text[at[1]:]
	}
	return text, true
}

// callFunction takes at least three arguments, of which the last two are empty.
func callFunction(name string, arguments []string) string {
	first := strings.TrimSpace(arguments[0])
	given := arguments[:len(arguments)-2]
	isEmpty := func(argument string) bool { return strings.TrimSpace(argument) == "" }
	switch name {
	case "sort":
		return strings.Join(slices.Compact(slices.Sorted(strings.FieldsSeq(first))), " ")
	case "filter", "filter-out":
		return strings.Join(slices.DeleteFunc(strings.Fields(arguments[1]), func(word string) bool {
			return slices.Contains(strings.Fields(first), word) != (name == "filter")
		}), " ")
	case "findstring":
		if !strings.Contains(arguments[1], first) {
			return ""
		}
	case "subst":
		if first == "" {
			return arguments[2]
		}
		return strings.Replace(arguments[2], first, arguments[1], 2)
	case "if":
		if first == "" {
			return arguments[2]
		}
		return arguments[1]
	case "or":
		return append(slices.DeleteFunc(given, isEmpty), "")[0]
	case "and":
		if slices.ContainsFunc(given, isEmpty) {
			return ""
		}
		return given[len(given)-1]
	}
	return first
}

func readAssignment(line string, open []conditional) (assignment, bool) {
	variable, value, ok := cutAtEquals(line)
	const deepest = 32
	if !ok || len(open) > deepest {
		return assignment{}, false
	}
	replaces := !strings.HasSuffix(variable, "+") && !strings.HasSuffix(variable, "?")
	variable = strings.TrimSpace(strings.TrimPrefix(strings.TrimRight(variable, "+:?"), "export "))
	a := assignment{list: variable, replaces: replaces, asY: kconfig.Yes, asM: kconfig.No, value: strings.TrimSpace(value)}
	if suffix := listSuffix.FindString(variable); suffix != "" {
		a.list = strings.TrimSuffix(variable, suffix)
		a.suffixed = true
		a.isObjs = suffix == "-objs"
		a.readSuffix(suffix[1:])
	}
	for _, c := range open {
		a.asY = kconfig.And(c.taken, a.asY)
		a.asM = kconfig.And(c.taken, a.asM)
		a.vague = a.vague || c.vague
	}
	return a, true
}

// cutAtEquals passes over those within parentheses.
func cutAtEquals(line string) (variable, value string, found bool) {
	depth := 0
	for n := range len(line) {
		switch line[n] {
		case '(':
			depth++
		case ')':
			depth--
		case '=':
			if depth == 0 {
				return line[:n], line[n+1:], true
			}
		}
	}
	return "", "", false
}

func (a *assignment) readSuffix(suffix string) {
	symbol, plain := strings.CutPrefix(strings.TrimSuffix(suffix, ")"), "$(CONFIG_")
	switch {
	case suffix == "y" || suffix == "objs":
	case suffix == "m":
		a.asY, a.asM = kconfig.No, kconfig.Enabled("MODULES")
	case plain && !strings.ContainsAny(symbol, "$):"):
		a.asY, a.asM = kconfig.Is(symbol, kconfig.Y), kconfig.Is(symbol, kconfig.M)
	default:
		asY := expansions(suffix, func(expanded string) bool { return expanded == "y" })
		asM := expansions(suffix, func(expanded string) bool { return expanded == "m" })
		a.asY, a.asM, a.vague = asY.yes, asM.yes, asY == unknown
	}
}
