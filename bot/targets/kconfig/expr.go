// Package kconfig reads a tree's Kconfig files, predicts the configuration that some settings lead to, and looks
// for settings under which a condition holds.
//
// It runs none of the commands with which Kconfig tests a compiler, and its search gives up early. So its answers
// are proposals, for the kernel's own Kconfig to settle.
package kconfig

import (
	"slices"
	"strings"
)

// A Tristate is n, m or y.
type Tristate uint8

// The values, in Kconfig's order.
const (
	N Tristate = iota
	M
	Y
)

func (t Tristate) String() string { return "nmy"[t : t+1] }

func tristateOf(text string) (Tristate, bool) {
	at := slices.Index([]string{"n", "m", "y"}, text)
	return Tristate(max(at, 0)), at >= 0
}

type operator uint8

const (
	constant operator = iota // y, a number or a string
	named                    // a symbol
	probe                    // a macro, such as $(cc-option,-m32)
	defined                  // as the preprocessor means it
	not
	and
	or
	comparison
)

// An Expr is an expression of Kconfig. It never changes, so many others may share it.
type Expr struct {
	op operator
	// text is the constant, the symbol's name without CONFIG_, the macro, or the comparison's operator.
	text        string
	left, right *Expr
	// size counts the operators that it takes to evaluate it.
	size int
}

// Yes and No always and never hold.
var (
	Yes = Constant("y")
	No  = Constant("n")
)

// Constant returns y, m, n, a number or a string.
func Constant(text string) *Expr { return &Expr{op: constant, text: text} }

// Symbol returns the value of a symbol, which is named without CONFIG_.
func Symbol(name string) *Expr { return &Expr{op: named, text: name} }

// Defined holds if autoconf.h defines CONFIG_name.
func Defined(name string) *Expr { return &Expr{op: defined, text: name} }

// Is holds if the symbol has that value.
func Is(name string, value Tristate) *Expr {
	return Compare(Symbol(name), "=", Constant(value.String()))
}

// Enabled holds if the symbol is y or m.
func Enabled(name string) *Expr { return Not(Is(name, N)) }

// Compare takes one of =, !=, <, <=, > and >=.
func Compare(left *Expr, operator string, right *Expr) *Expr {
	return &Expr{op: comparison, text: operator, left: left, right: right, size: 1}
}

// Always reports whether e is y in any configuration, by its form alone.
func (e *Expr) Always() bool { return e.op == constant && e.text == "y" }

// Never reports whether it is n.
func (e *Expr) Never() bool { return e.op == constant && e.text == "n" }

// TooLarge reports whether e is beyond anything that a kernel has, and would be slow to evaluate.
func (e *Expr) TooLarge() bool { return e.size >= largest }

const largest = 10000

// Not turns y into n, and leaves m.
func Not(e *Expr) *Expr {
	switch {
	case e.Always():
		return No
	case e.Never():
		return Yes
	case e.op == not:
		return e.left
	}
	return &Expr{op: not, left: e, size: min(e.size+1, largest)}
}

// And returns the least of its operands.
func And(operands ...*Expr) *Expr {
	if slices.ContainsFunc(operands, (*Expr).Never) {
		return No
	}
	return join(and, Yes, operands)
}

// Or returns the greatest.
func Or(operands ...*Expr) *Expr {
	if slices.ContainsFunc(operands, (*Expr).Always) {
		return Yes
	}
	return join(or, No, operands)
}

func join(op operator, neutral *Expr, operands []*Expr) *Expr {
	all := neutral
	for _, e := range operands {
		switch {
		case e.op == constant && e.text == neutral.text:
		case all == neutral:
			all = e
		default:
			all = &Expr{op: op, left: all, right: e, size: min(all.size+e.size+1, largest)}
		}
	}
	return all
}

// String returns e as a Kconfig file would have it.
func (e *Expr) String() string {
	switch e.op {
	case constant:
		if _, isTristate := tristateOf(e.text); isTristate || isNumber(e.text) {
			return e.text
		}
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(e.text) + `"`
	case not:
		return "!" + e.left.within(not)
	case and:
		return e.left.within(and) + " && " + e.right.within(and)
	case or:
		return e.left.String() + " || " + e.right.String()
	case comparison:
		return e.left.String() + e.text + e.right.String()
	}
	return e.text
}

func (e *Expr) within(outer operator) string {
	if e.op == or || outer == not && e.op > not {
		return "(" + e.String() + ")"
	}
	return e.String()
}

// has reports whether a part of e is of that kind.
func (e *Expr) has(op operator) bool {
	return e != nil && (e.op == op || e.left.has(op) || e.right.has(op))
}

// Symbols returns those that e names, from left to right and each once. Of one that is too large it returns none.
func (e *Expr) Symbols() []string {
	switch {
	case e == nil || e.TooLarge():
		return nil
	case e.op == named || e.op == defined:
		return []string{e.text}
	}
	names := e.left.Symbols()
	for _, name := range e.right.Symbols() {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Equal reports whether both are written alike. Two that are too large count as equal.
func (e *Expr) Equal(other *Expr) bool {
	switch {
	case e == other:
		return true
	case e == nil || other == nil || e.op != other.op || e.text != other.text || e.size != other.size:
		return false
	}
	return e.TooLarge() || e.left.Equal(other.left) && e.right.Equal(other.right)
}

// Terms returns the parts of e that && joins.
func (e *Expr) Terms() []*Expr {
	switch {
	case e.Always():
		return nil
	case e.op != and || e.TooLarge():
		return []*Expr{e}
	}
	return append(e.left.Terms(), e.right.Terms()...)
}

// IsN holds if e is n. Not would hold for m too.
func IsN(e *Expr) *Expr { return IsY(Not(e)) }

// IsM holds if e is m.
func IsM(e *Expr) *Expr {
	switch {
	case e.TooLarge():
	case e.op == named:
		return Is(e.text, M)
	case e.op == not:
		return IsM(e.left)
	case e.op == and:
		return Or(And(IsM(e.left), Not(IsN(e.right))), And(IsM(e.right), Not(IsN(e.left))))
	case e.op == or:
		return Or(And(IsM(e.left), Not(IsY(e.right))), And(IsM(e.right), Not(IsY(e.left))))
	case e.op == constant && e.text == "m":
		return Yes
	}
	return No
}

// IsY holds if e is y.
func IsY(e *Expr) *Expr { return e.is(Y) }

// is takes n or y.
func (e *Expr) is(value Tristate) *Expr {
	switch {
	case e.TooLarge():
		return No
	case e.op == named:
		return Is(e.text, value)
	case e.op == not:
		return e.left.is(Y - value)
	case e.op == and && value == Y, e.op == or && value == N:
		return And(e.left.is(value), e.right.is(value))
	case e.op == and, e.op == or:
		return Or(e.left.is(value), e.right.is(value))
	case e.op == constant && e.text == "m":
		return No
	case value == N:
		return Not(e)
	}
	return e
}
