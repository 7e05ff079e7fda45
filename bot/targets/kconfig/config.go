package kconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Values are those of symbols, by their names without CONFIG_.
type Values map[string]string

// ReadValues reads a .config or a fragment. Of two values for one symbol, the later wins.
func ReadValues(text string) Values {
	values := Values{}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if assignment, ok := strings.CutPrefix(line, "CONFIG_"); ok {
			name, value, _ := strings.Cut(assignment, "=")
			values[name] = strings.Trim(value, `"`)
		} else if rest, ok := strings.CutPrefix(line, "# CONFIG_"); ok && strings.HasSuffix(rest, " is not set") {
			values[strings.TrimSuffix(rest, " is not set")] = "n"
		}
	}
	return values
}

// A Start says how a configuration comes about, before any setting is added to it.
type Start struct {
	// Goal is make's. With allmodconfig, allyesconfig and allnoconfig it answers the prompts that Answers does
	// not. With any other they get their defaults.
	Goal    string
	Answers Values
	// Fixed are the values that no setting can change, such as those that tell of the compiler.
	Fixed Values
}

// A Config is a configuration as the model predicts it.
type Config struct {
	model *Model
	start Start
	// settings go on top of the start. A symbol has at most one.
	settings []setting
	// required are the conditions that it has been made to meet.
	required []goal
	// known holds the values that have been worked out since the settings last changed, by the symbols' indexes.
	known    []knownValue
	revision int
	bounds   *bounds
	// evaluated counts the operators since the last question was put.
	evaluated int
	// gaveUp means that the last search has reached one of its limits.
	gaveUp bool
}

// mostEvaluated bounds the work for one question, as Kconfig files can come from a stranger's patch. A kernel's take
// a few hundred thousand for all of their symbols.
const mostEvaluated = 20 << 20

func (c *Config) exhausted() bool { return c.evaluated > mostEvaluated }

// begin forgets the values that were guessed for want of time.
func (c *Config) begin() {
	if c.exhausted() {
		c.revision++
	}
	c.evaluated = 0
}

type setting struct {
	symbol *symbol
	value  string
}

type knownValue struct {
	revision int
	value    Tristate
	text     string
}

// Configure returns the configuration with no settings.
func (m *Model) Configure(start Start) *Config {
	c := &Config{model: m, start: start, known: make([]knownValue, len(m.inOrder)), revision: 1}
	c.bounds = newBounds(c)
	return c
}

// Clone returns a configuration that can be changed apart from c.
func (c *Config) Clone() *Config {
	clone := *c
	clone.settings = slices.Clone(c.settings)
	clone.required = slices.Clone(c.required)
	clone.known = slices.Clone(c.known)
	return &clone
}

// Settings returns what has been added to the start, in the form CONFIG_NAME=value, and sorted.
func (c *Config) Settings() []string {
	var all []string
	for _, s := range c.settings {
		all = append(all, "CONFIG_"+s.symbol.name+"="+s.value)
	}
	slices.Sort(all)
	return all
}

// Holds reports whether the condition is y or m.
func (c *Config) Holds(e *Expr) bool {
	c.begin()
	return c.evaluate(e) != N && !c.exhausted()
}

// Lacks returns a condition for each symbol that another configuration turns up further. It holds while that symbol
// is no higher than here.
func (c *Config) Lacks(other *Config) []*Expr {
	var conditions []*Expr
	for _, s := range c.model.inOrder {
		symbol := Symbol(s.name)
		switch value := c.Value(symbol); {
		case s.kind == textual, other.Value(symbol) <= value:
		case value == N:
			conditions = append(conditions, IsN(symbol))
		default:
			conditions = append(conditions, Not(IsY(symbol)))
		}
	}
	return conditions
}

// Probed returns what the toolchain makes of the symbols that ask it, where the model would expect otherwise. It
// tells that from a .config that the kernel's Kconfig has written.
func (m *Model) Probed(dotConfig Values) Values {
	c := m.Configure(Start{Goal: "allmodconfig", Answers: dotConfig, Fixed: Values{}})
	// Every other symbol is taken as it is, so that one surprise does not lead to another.
	for _, s := range m.inOrder {
		if !s.probes {
			c.start.Fixed[s.name] = cmp.Or(dotConfig[s.name], s.unset())
		}
	}
	probed := Values{}
	for _, s := range m.inOrder {
		actual := cmp.Or(dotConfig[s.name], s.unset())
		if s.probes && c.valueOf(s).text != actual {
			probed[s.name] = actual
			c.start.Fixed[s.name] = actual
			c.revision++
		}
	}
	return probed
}

// With returns v with the values of other on top.
func (v Values) With(other Values) Values {
	both := Values{}
	maps.Copy(both, v)
	maps.Copy(both, other)
	return both
}

func (s *symbol) unset() string {
	if s.kind == textual {
		return ""
	}
	return "n"
}

func (c *Config) evaluate(e *Expr) Tristate {
	c.evaluated++
	if c.exhausted() {
		return N
	}
	switch e.op {
	case not:
		return Y - c.evaluate(e.left)
	case and:
		if left := c.evaluate(e.left); left != N {
			return min(left, c.evaluate(e.right))
		}
		return N
	case or:
		if left := c.evaluate(e.left); left != Y {
			return max(left, c.evaluate(e.right))
		}
		return Y
	case comparison:
		return truth(compare(c.text(e.left), e.text, c.text(e.right)))
	case probe: // most compilers can do most things
		return Y
	case constant:
		value, _ := tristateOf(e.text)
		return value
	}
	s := c.model.typed(e.text)
	if s == nil {
		return N
	}
	known := c.valueOf(s)
	if e.op == defined {
		return truth(known.value == Y || s.kind == textual && known.text != "")
	}
	return known.value
}

func truth(holds bool) Tristate {
	if holds {
		return Y
	}
	return N
}

// text returns the value of an operand of a comparison, or of the default of a number or string.
func (c *Config) text(e *Expr) string {
	switch e.op {
	case constant, probe:
		return c.model.macros.Replace(e.text)
	case named:
		if s := c.model.typed(e.text); s != nil {
			return c.valueOf(s).text
		}
	}
	return c.evaluate(e).String()
}

func compare(left, operator, right string) bool {
	order := strings.Compare(left, right)
	a, leftIsNumber := number(cmp.Or(left, "0"))
	b, rightIsNumber := number(cmp.Or(right, "0"))
	if leftIsNumber && rightIsNumber {
		order = cmp.Compare(a, b)
	}
	l, leftIsTristate := tristateOf(left)
	r, rightIsTristate := tristateOf(right)
	if leftIsTristate && rightIsTristate {
		order = cmp.Compare(l, r)
	}
	switch operator {
	case "=":
		return order == 0
	case "!=":
		return order != 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	}
	return order >= 0
}

func (c *Config) valueOf(s *symbol) knownValue {
	known := &c.known[s.index]
	if known.revision == c.revision {
		return *known
	}
	// A symbol that depends on itself sees this.
	*known = knownValue{revision: c.revision, text: s.unset()}
	text, isFixed := c.start.Fixed[s.name]
	switch {
	case isFixed:
	case s.kind == textual:
		text = c.textOf(s)
	case s.choice != nil:
		text = truth(c.evaluate(s.visible) != N && c.chosen(s.choice) == s).String()
	default:
		text = c.tristateOf(s).String()
	}
	known.text = text
	if s.kind != textual {
		known.value, _ = tristateOf(text)
	}
	return *known
}

// answer returns what a prompt for the symbol is told.
func (c *Config) answer(s *symbol) (string, bool) {
	for _, set := range c.settings {
		if set.symbol == s {
			return set.value, true
		}
	}
	if value, given := c.start.Answers[s.name]; given || s.kind == textual || s.choice != nil {
		return value, given
	}
	switch c.start.Goal {
	case "allmodconfig":
		return "m", true
	case "allyesconfig":
		return "y", true
	case "allnoconfig":
		return "n", true
	}
	return "", false
}

func (c *Config) tristateOf(s *symbol) Tristate {
	value := N
	visible := c.evaluate(s.visible)
	if answer, given := c.answer(s); given && visible != N {
		value, _ = tristateOf(answer)
		value = min(value, visible)
	} else {
		if d, when := c.firstActive(s.defaults); when != N {
			value = min(c.evaluate(d.value), when)
		}
		if implied := c.greatest(s.implied); implied != N {
			value = min(max(value, implied), c.evaluate(s.depends))
		}
	}
	if c.rounded(s, value) == Y {
		return Y
	}
	return c.rounded(s, max(value, c.greatest(s.selected)))
}

// rounded turns m into y for a symbol that cannot be a module.
func (c *Config) rounded(s *symbol, value Tristate) Tristate {
	if value == M && !c.canBeModule(s) {
		return Y
	}
	return value
}

var hasModules = Symbol(modules)

func (c *Config) canBeModule(s *symbol) bool {
	return s.kind == tristate && c.evaluate(hasModules) != N
}

func (c *Config) greatest(all []*Expr) Tristate {
	value := N
	for n := 0; n < len(all) && value != Y; n++ {
		value = max(value, c.evaluate(all[n]))
	}
	return value
}

func (c *Config) firstActive(all []property) (property, Tristate) {
	for _, p := range all {
		if when := c.evaluate(p.when); when != N {
			return p, when
		}
	}
	return property{}, N
}

func (c *Config) textOf(s *symbol) string {
	r, ranged := c.firstActive(s.ranges)
	nearest := func(text string) string {
		switch {
		case ranged == N:
		case compare(text, "<", c.text(r.value)):
			return c.text(r.value)
		case compare(text, ">", c.text(r.upTo)):
			return c.text(r.upTo)
		}
		return text
	}
	if answer, given := c.answer(s); given && c.evaluate(s.visible) != N && nearest(answer) == answer {
		return answer
	}
	if d, when := c.firstActive(s.defaults); when != N {
		return nearest(c.text(d.value))
	}
	return ""
}

// chosen returns the member that is y, or nil if none is visible.
func (c *Config) chosen(ch *choice) *symbol {
	isVisible := func(s *symbol) bool { return s != nil && c.evaluate(s.visible) != N }
	for _, set := range c.settings {
		if set.symbol.choice == ch && set.value == "y" && isVisible(set.symbol) {
			return set.symbol
		}
	}
	for _, s := range ch.members {
		if c.start.Answers[s.name] == "y" && isVisible(s) {
			return s
		}
	}
	for _, d := range ch.defaults {
		if s := c.model.typed(d.value.text); c.evaluate(d.when) != N && isVisible(s) {
			return s
		}
	}
	if n := slices.IndexFunc(ch.members, isVisible); n >= 0 {
		return ch.members[n]
	}
	return nil
}
