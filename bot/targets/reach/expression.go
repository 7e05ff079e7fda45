package reach

import (
	"slices"
	"strconv"
	"strings"

	"kvet/bot/targets/kconfig"
)

// A value is what an expression of the preprocessor comes to, in each configuration. The zero value is unknown.
type value struct {
	cases []valueCase
	// symbol is set instead for the number that a Kconfig symbol holds.
	symbol string
}

type valueCase struct {
	when   *kconfig.Expr
	number int64
}

func numberValue(n int64) value { return value{cases: []valueCase{{kconfig.Yes, n}}} }

// A test has the conditions for something to be true, and to be false. Where that is unknown, it may be both.
type test struct{ yes, no *kconfig.Expr }

var unknown = test{kconfig.Yes, kconfig.Yes}

func testOf(e *kconfig.Expr) test { return test{e, kconfig.Not(e)} }

func (t test) not() test { return test{t.no, t.yes} }

func (t test) and(other test) test {
	return test{kconfig.And(t.yes, other.yes), kconfig.Or(t.no, other.no)}
}

func (t test) or(other test) test { return t.not().and(other.not()).not() }

func (t test) value() value {
	cases := []valueCase{{t.yes, 1}, {t.no, 0}}
	return value{cases: slices.DeleteFunc(cases, func(c valueCase) bool { return c.when.Never() })}
}

func (v value) test() test {
	if v.symbol != "" {
		// A number that is not defined is 0, and so is what is not y.
		symbol := kconfig.Symbol(v.symbol)
		return testOf(kconfig.And(kconfig.Defined(v.symbol), kconfig.Compare(symbol, "!=", kconfig.Constant("0"))))
	}
	if v.cases == nil {
		return unknown
	}
	t := test{kconfig.No, kconfig.No}
	for _, c := range v.cases {
		if c.number != 0 {
			t.yes = kconfig.Or(t.yes, c.when)
		} else {
			t.no = kconfig.Or(t.no, c.when)
		}
	}
	if t.yes.TooLarge() || t.no.TooLarge() {
		return unknown
	}
	return t
}

// macros tell an expression what its names mean.
type macros interface {
	defined(name string) test
	expand(name string) value
}

// mostTokens bounds an expression, and so how deeply it nests.
const mostTokens = 300

// evaluate takes the tokens of an #if as the lexer gives them, with one for each character of an operator.
func evaluate(tokens []string, m macros) value {
	if len(tokens) > mostTokens {
		return value{}
	}
	e := expression{rest: joinOperators(tokens), macros: m}
	v := e.binary(0)
	if e.failed || len(e.rest) > 0 {
		return value{}
	}
	return v
}

func joinOperators(tokens []string) []string {
	var joined []string
	for _, t := range tokens {
		last := len(joined) - 1
		if last >= 0 && slices.Contains([]string{"&&", "||", "==", "!=", "<=", ">=", "<<", ">>"}, joined[last]+t) {
			joined[last] += t
		} else {
			joined = append(joined, t)
		}
	}
	return joined
}

type expression struct {
	rest   []string
	macros macros
	failed bool
}

// precedence lists the binary operators, the loosest first.
var precedence = [][]string{
	{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", "<=", ">", ">="}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"},
}

func (e *expression) next() string {
	if len(e.rest) == 0 {
		e.failed = true
		return ""
	}
	t := e.rest[0]
	e.rest = e.rest[1:]
	return t
}

func (e *expression) take(token string) bool {
	found := len(e.rest) > 0 && e.rest[0] == token
	if found {
		e.next()
	}
	return found
}

func (e *expression) binary(level int) value {
	if level == len(precedence) {
		return e.operand()
	}
	left := e.binary(level + 1)
	for len(e.rest) > 0 && slices.Contains(precedence[level], e.rest[0]) {
		operator := e.next()
		left = apply(left, operator, e.binary(level+1))
	}
	return left
}

func (e *expression) operand() value {
	t := e.next()
	switch {
	case t == "!":
		return e.operand().test().not().value()
	case t == "-":
		return apply(numberValue(0), "-", e.operand())
	case t == "(":
		inner := e.binary(0)
		e.failed = !e.take(")") || e.failed
		return inner
	case t == "defined" && e.take("("):
		return e.macros.defined(strings.Join(e.arguments(), "")).value()
	case t == "defined":
		return e.macros.defined(e.next()).value()
	case t == "":
		return value{}
	case '0' <= t[0] && t[0] <= '9':
		n, err := strconv.ParseInt(strings.TrimRight(t, "uUlL"), 0, 64)
		if err != nil {
			return value{}
		}
		return numberValue(n)
	case e.take("("):
		return e.call(t, e.arguments())
	}
	return e.macros.expand(t)
}

// arguments returns the tokens up to the parenthesis that closes a call.
func (e *expression) arguments() []string {
	var tokens []string
	for depth := 1; !e.failed; {
		t := e.next()
		switch t {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 {
			break
		}
		tokens = append(tokens, t)
	}
	return tokens
}

// call knows the macros of linux/kconfig.h.
func (e *expression) call(macro string, arguments []string) value {
	if len(arguments) != 1 {
		return value{}
	}
	builtIn := e.macros.defined(arguments[0])
	module := e.macros.defined(arguments[0] + "_MODULE")
	switch macro {
	case "IS_BUILTIN", "__is_defined":
		return builtIn.value()
	case "IS_MODULE":
		return module.value()
	case "IS_REACHABLE":
		return builtIn.or(module.and(e.macros.defined("MODULE"))).value()
	case "IS_ENABLED":
		if symbol, ok := strings.CutPrefix(arguments[0], "CONFIG_"); ok {
			return testOf(kconfig.Enabled(symbol)).value()
		}
		return builtIn.value()
	}
	return value{}
}

func apply(left value, operator string, right value) value {
	switch {
	case operator == "&&":
		return left.test().and(right.test()).value()
	case operator == "||":
		return left.test().or(right.test()).value()
	case left.symbol != "":
		return compareSymbol(left.symbol, operator, right)
	case right.symbol != "":
		return compareSymbol(right.symbol, strings.NewReplacer("<", ">", ">", "<").Replace(operator), left)
	}
	const mostCases = 16
	if len(left.cases)*len(right.cases) > mostCases {
		return value{}
	}
	var result value
	for _, l := range left.cases {
		for _, r := range right.cases {
			if n, ok := calculate(l.number, operator, r.number); ok {
				result.cases = append(result.cases, valueCase{kconfig.And(l.when, r.when), n})
			}
		}
	}
	return result
}

func compareSymbol(symbol, operator string, other value) value {
	if !slices.Contains([]string{"==", "!=", "<", "<=", ">", ">="}, operator) {
		return value{}
	}
	var result value
	for _, c := range other.cases {
		limit := kconfig.Constant(strconv.FormatInt(c.number, 10))
		holds := kconfig.Compare(kconfig.Symbol(symbol), strings.Replace(operator, "==", "=", 1), limit)
		result.cases = append(result.cases, valueCase{kconfig.And(c.when, holds), 1}, valueCase{kconfig.And(c.when, kconfig.Not(holds)), 0})
	}
	return result
}

func calculate(a int64, operator string, b int64) (int64, bool) {
	holds := false
	switch operator {
	case "|":
		return a | b, true
	case "^":
		return a ^ b, true
	case "&":
		return a & b, true
	case "+":
		return a + b, true
	case "-":
		return a - b, true
	case "*":
		return a * b, true
	case "<<":
		return a << uint64(b), true
	case ">>":
		return a >> uint64(b), true
	case "/", "%":
		return divide(a, operator, b)
	case "==":
		holds = a == b
	case "!=":
		holds = a != b
	case "<":
		holds = a < b
	case "<=":
		holds = a <= b
	case ">":
		holds = a > b
	case ">=":
		holds = a >= b
	}
	if holds {
		return 1, true
	}
	return 0, true
}

func divide(a int64, operator string, b int64) (int64, bool) {
	switch {
	case b == 0:
		return 0, false
	case operator == "%":
		return a % b, true
	}
	return a / b, true
}
