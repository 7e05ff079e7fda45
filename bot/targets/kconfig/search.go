package kconfig

import (
	"iter"
	"slices"
	"strconv"
)

// A goal is that an expression has at least some value. To ask for at most one, it is negated.
type goal struct {
	expr    *Expr
	negated bool
	least   Tristate
}

func atLeast(e *Expr, value Tristate) goal { return goal{e, false, value} }

func atMost(e *Expr, value Tristate) goal { return goal{e, true, Y - value} }

// A way to meet a goal is to meet some others, and then perhaps to answer a prompt.
type way struct {
	goals []goal
	then  *setting
}

// A search adds settings to a configuration. It takes the first way that works for each goal, and does not come
// back to it for the sake of a later one. So it may miss settings that exist, but it ends soon.
type search struct {
	*Config
	// kept are the goals that have been met, and must stay so. open are those that are being worked on.
	kept, open   []goal
	stepsLeft    int
	mostSettings int
}

// mostSteps bounds one search. Few take a tenth of it.
const mostSteps = 3000

// Require adds at most that many settings, so that the condition holds along with those required before. If it finds
// none, it reports false and changes nothing.
func (c *Config) Require(e *Expr, mostSettings int) bool {
	if c.gaveUp = e.TooLarge(); c.gaveUp {
		return false
	}
	c.begin()
	s := search{Config: c, kept: slices.Clone(c.required), stepsLeft: mostSteps, mostSettings: len(c.settings) + mostSettings}
	wanted := atLeast(e, M)
	if !s.try(way{goals: []goal{wanted}}, wanted) {
		c.gaveUp = c.gaveUp || s.stepsLeft < 0 || c.exhausted()
		return false
	}
	c.required = wanted.appendParts(c.required)
	return true
}

// GaveUp reports, after Require has failed, whether that was for its limits. The condition may then be possible.
func (c *Config) GaveUp() bool { return c.gaveUp }

// appendParts appends the goals that are all met if g is, and only then.
func (g goal) appendParts(parts []goal) []goal {
	switch e := g.expr; {
	case g.least == N:
		return parts
	case e.op == not:
		return goal{e.left, !g.negated, g.least}.appendParts(parts)
	case e.op == and && !g.negated, e.op == or && g.negated:
		parts = goal{e.left, g.negated, g.least}.appendParts(parts)
		return goal{e.right, g.negated, g.least}.appendParts(parts)
	}
	return append(parts, g)
}

func (s *search) holds(g goal) bool {
	if g.negated {
		return Y-s.evaluate(g.expr) >= g.least
	}
	return s.evaluate(g.expr) >= g.least
}

func (s *search) possible(g goal) bool {
	value := s.bounds.of(g.expr)
	if g.negated {
		return Y-value.least >= g.least
	}
	return value.most >= g.least
}

// allows returns the symbol that a goal is about, if it is about one, and a bit for each value that meets it.
func (g goal) allows() (name string, values uint8) {
	e := g.expr
	for value := N; value <= Y; value++ {
		var result Tristate
		switch {
		case e.op == named:
			name, result = e.text, value
		case e.op == defined:
			name, result = e.text, truth(value == Y)
		case e.op == comparison && e.left.op == named && e.right.op == constant && !isNumber(e.right.text):
			name, result = e.left.text, truth(compare(value.String(), e.text, e.right.text))
		}
		if g.negated {
			result = Y - result
		}
		if result >= g.least {
			values |= 1 << value
		}
	}
	return name, values
}

// contradicts reports whether another goal wants the same symbol to be something else.
func (s *search) contradicts(g goal) bool {
	name, values := g.allows()
	if name == "" || !s.model.isTristate(Symbol(name)) {
		return false
	}
	for _, others := range [][]goal{s.kept, s.open} {
		for _, other := range others {
			if other.expr.text == name || other.expr.op == comparison && other.expr.left.text == name {
				if same, allowed := other.allows(); same == name {
					values &= allowed
				}
			}
		}
	}
	return values == 0
}

// meet takes a goal that has no parts.
func (s *search) meet(g goal) bool {
	if s.holds(g) {
		return true
	}
	s.stepsLeft--
	if s.stepsLeft < 0 || s.isOpen(g) || s.contradicts(g) {
		return false
	}
	s.open = append(s.open, g)
	defer func() { s.open = s.open[:len(s.open)-1] }()
	for w := range s.ways(g) {
		if s.try(w, g) {
			return true
		}
		if s.stepsLeft < 0 || s.exhausted() {
			break
		}
	}
	return false
}

func (s *search) isOpen(g goal) bool {
	return slices.ContainsFunc(s.open, func(other goal) bool {
		same := other.expr == g.expr || g.expr.op == named && other.expr.op == named && g.expr.text == other.expr.text
		return same && other.negated == g.negated && other.least == g.least
	})
}

// try follows a way, and takes its settings back unless the goal is then met.
func (s *search) try(w way, g goal) bool {
	settings, kept := len(s.settings), len(s.kept)
	met := s.follow(w) && s.holds(g) && !s.exhausted()
	s.kept = s.kept[:kept]
	if !met && len(s.settings) > settings {
		s.settings = s.settings[:settings]
		s.revision++
	}
	return met
}

func (s *search) follow(w way) bool {
	var parts, unmet []goal
	for _, g := range w.goals {
		parts = g.appendParts(parts)
	}
	for _, g := range parts {
		switch {
		case s.holds(g):
			s.kept = append(s.kept, g)
		case s.possible(g):
			unmet = append(unmet, g)
		default:
			return false
		}
	}
	for _, g := range unmet {
		if !s.meet(g) {
			return false
		}
		s.kept = append(s.kept, g)
	}
	return w.then == nil || s.set(*w.then)
}

// set answers a prompt, and then mends the goals that this has broken. One that is being mended may take more answers.
func (s *search) set(answer setting) bool {
	for _, earlier := range s.settings {
		if earlier == answer {
			return true
		}
		if earlier.excludes(answer) {
			return false
		}
	}
	if given, ok := s.answer(answer.symbol); ok && answer.symbol.choice == nil && s.sameAnswer(answer, given) {
		return true
	}
	if len(s.settings) >= s.mostSettings {
		s.gaveUp = true
		return false
	}
	s.settings = append(s.settings, answer)
	s.revision++
	for n := range len(s.kept) {
		if g := s.kept[n]; !s.holds(g) && !s.isOpen(g) && !s.meet(g) {
			return false
		}
	}
	return true
}

func (s *search) sameAnswer(answer setting, given string) bool {
	return given == answer.value || given == "m" && answer.value == "y" && answer.symbol.kind == boolean
}

// ways yields those to meet a goal, the plainest first.
func (s *search) ways(g goal) iter.Seq[way] {
	e := g.expr
	switch e.op {
	case and, or:
		return slices.Values([]way{{goals: []goal{{e.left, g.negated, g.least}}}, {goals: []goal{{e.right, g.negated, g.least}}}})
	case comparison:
		return slices.Values(s.waysToCompare(e, !g.negated))
	}
	sym := s.model.typed(e.text)
	switch {
	case sym == nil || e.op != named && e.op != defined:
		return slices.Values([]way(nil))
	case e.op == defined && sym.kind == textual:
		return slices.Values([]way{{goals: []goal{{sym.depends, g.negated, Y}}}})
	case e.op == defined && g.negated:
		return s.waysDown(sym, M)
	case e.op == defined:
		return s.waysUp(sym, Y)
	case g.negated:
		return s.waysDown(sym, Y-g.least)
	}
	return s.waysUp(sym, g.least)
}

// waysUp yields the ways for a symbol to have at least that value.
func (s *search) waysUp(sym *symbol, value Tristate) iter.Seq[way] {
	answer := value
	if !s.canBeModule(sym) {
		answer = Y
	}
	if sym.kind != tristate { // m is then as good as y
		value = M
	}
	return func(yield func(way) bool) {
		if !yield(way{[]goal{atLeast(sym.visible, value)}, &setting{sym, answer.String()}}) || sym.choice != nil {
			return
		}
		for n, d := range sym.defaults {
			least := value
			if !s.canBeModule(sym) && d.value.op == constant { // "default m" then gives y
				least = M
			}
			if !yield(way{goals: append(defaultApplies(sym, n), atLeast(d.when, value), atLeast(d.value, least))}) {
				return
			}
		}
		// A select works whatever the symbol depends on, but Kconfig warns of that and the code may not compile.
		for _, e := range s.nearestFirst(slices.Concat(sym.selected, sym.implied)) {
			if !yield(way{goals: []goal{atLeast(sym.depends, value), atLeast(e, value)}}) {
				return
			}
		}
	}
}

// nearestFirst sorts the selects of a symbol, so that a whole driver is not turned on for the sake of a library.
func (s *search) nearestFirst(selects []*Expr) []*Expr {
	distance := map[*Expr]int{}
	for _, e := range selects {
		distance[e] = s.lacks(e, map[*symbol]bool{})
	}
	slices.SortStableFunc(selects, func(a, b *Expr) int { return distance[a] - distance[b] })
	return selects
}

// lacks counts roughly the settings that a condition takes.
func (s *search) lacks(e *Expr, counted map[*symbol]bool) (count int) {
	const withoutPrompt, farEnough = 3, 30
	for _, term := range e.Terms() {
		sym := s.model.typed(term.text)
		switch {
		case counted[sym] || len(counted) > farEnough || s.evaluate(term) != N:
		case term.op != named || sym == nil:
			count++
		case sym.visible.Never():
			counted[sym] = true
			count += withoutPrompt + s.lacks(sym.depends, counted)
		default:
			counted[sym] = true
			count += 1 + s.lacks(sym.visible, counted)
		}
	}
	return count
}

// defaultApplies returns the goals for the default with that index to be the first whose condition holds.
func defaultApplies(sym *symbol, index int) []goal {
	var goals []goal
	for _, earlier := range sym.defaults[:index] {
		goals = append(goals, atMost(earlier.when, N))
	}
	return append(goals, atLeast(sym.defaults[index].when, M))
}

// waysDown yields the ways for a symbol to have at most that value, which is n or m.
func (s *search) waysDown(sym *symbol, value Tristate) iter.Seq[way] {
	return func(yield func(way) bool) {
		if value == M && sym.kind == tristate && !s.waysBelow(sym, M, []goal{atLeast(hasModules, M)}, yield) {
			return
		}
		s.waysBelow(sym, N, nil, yield)
	}
}

// waysBelow adds the goals to each way. It reports whether the caller wants more.
func (s *search) waysBelow(sym *symbol, value Tristate, goals []goal, yield func(way) bool) bool {
	with := func(more ...goal) []goal { return slices.Concat(goals, more) }
	if sym.choice != nil {
		for _, other := range sym.choice.members {
			if other != sym && !yield(way{with(atLeast(other.visible, M)), &setting{other, "y"}}) {
				return false
			}
		}
		return yield(way{goals: with(atMost(sym.visible, N))})
	}
	for _, e := range sym.selected {
		goals = append(goals, atMost(e, value))
	}
	if !yield(way{with(atLeast(sym.visible, M)), &setting{sym, value.String()}}) {
		return false
	}
	var noDefault []goal
	for _, e := range sym.implied {
		noDefault = append(noDefault, atMost(e, value))
	}
	for n, d := range sym.defaults {
		if !yield(way{goals: slices.Concat(goals, noDefault[:len(sym.implied)], defaultApplies(sym, n), []goal{atMost(d.value, value)})}) {
			return false
		}
		noDefault = append(noDefault, atMost(d.when, value))
	}
	return yield(way{goals: with(noDefault...)}) && yield(way{goals: with(atMost(sym.depends, value))})
}

// waysToCompare returns the ways for a comparison to come out true, or false.
func (s *search) waysToCompare(e *Expr, wanted bool) []way {
	if !s.model.isTristate(e.left) || !s.model.isTristate(e.right) {
		return s.waysToNumber(e, wanted)
	}
	var ways []way
	// A module asks less of what it depends on than built-in code does.
	for _, left := range []Tristate{M, Y, N} {
		for _, right := range []Tristate{M, Y, N} {
			if compare(left.String(), e.text, right.String()) == wanted {
				ways = append(ways, way{goals: slices.Concat(s.exactly(e.left, left), s.exactly(e.right, right))})
			}
		}
	}
	if e.right.op == constant && e.right.text == "n" && compare("y", e.text, "n") == wanted && compare("m", e.text, "n") == wanted {
		return []way{{goals: []goal{atLeast(e.left, M)}}}
	}
	return ways
}

func (s *search) exactly(e *Expr, value Tristate) []goal {
	if sym := s.model.typed(e.text); value == M && e.op == named {
		if sym == nil || sym.kind != tristate {
			return []goal{atLeast(No, M)}
		}
		return []goal{atLeast(hasModules, M), atLeast(e, M), atMost(e, M)}
	}
	return []goal{atLeast(e, value), atMost(e, value)}
}

// waysToNumber changes the symbol on the left of a comparison.
func (s *search) waysToNumber(e *Expr, wanted bool) []way {
	sym := s.model.typed(e.left.text)
	if e.left.op != named || sym == nil || sym.kind != textual {
		return nil
	}
	var ways []way
	right := s.text(e.right)
	if n, ok := number(right); ok {
		for _, near := range []int64{n, n + 1, n - 1} {
			text := strconv.FormatInt(near, 10)
			if compare(text, e.text, right) == wanted {
				ways = append(ways, way{[]goal{atLeast(sym.visible, M)}, &setting{sym, text}})
			}
		}
	}
	for n, d := range sym.defaults {
		if compare(s.text(d.value), e.text, right) == wanted {
			ways = append(ways, way{goals: defaultApplies(sym, n)})
		}
	}
	return ways
}
