package kconfig

// A span is the least and the greatest value that something can have.
type span struct{ least, most Tristate }

var anyValue = span{N, Y}

// bounds tell what no settings can bring about, such as a symbol of another architecture. They take each
// prompt to be free, whatever the others are told, so they are quick and rule out only some of that.
type bounds struct {
	model     *Model
	fixed     Values
	known     map[*symbol]span
	evaluated int
}

func newBounds(c *Config) *bounds {
	return &bounds{model: c.model, fixed: c.start.Fixed, known: map[*symbol]span{}}
}

func (b *bounds) of(e *Expr) span {
	b.evaluated++
	if b.evaluated > mostEvaluated {
		return anyValue
	}
	switch e.op {
	case not:
		inner := b.of(e.left)
		return span{Y - inner.most, Y - inner.least}
	case and:
		left := b.of(e.left)
		if left.most == N {
			return left
		}
		return left.and(b.of(e.right))
	case or:
		left := b.of(e.left)
		if left.least == Y {
			return left
		}
		return left.or(b.of(e.right))
	case constant:
		value, _ := tristateOf(e.text)
		return span{value, value}
	case probe:
		return span{Y, Y}
	case comparison:
		return b.ofComparison(e)
	}
	s := b.model.typed(e.text)
	switch {
	case s == nil:
		return span{}
	case s.kind == textual:
		return anyValue
	}
	value := b.ofSymbol(s)
	if e.op == defined {
		return span{truth(value.least == Y), truth(value.most == Y)}
	}
	return value
}

func (s span) and(other span) span { return span{min(s.least, other.least), min(s.most, other.most)} }

func (s span) or(other span) span { return span{max(s.least, other.least), max(s.most, other.most)} }

func (b *bounds) ofComparison(e *Expr) span {
	if !b.model.isTristate(e.left) || !b.model.isTristate(e.right) {
		return anyValue
	}
	left, right := b.of(e.left), b.of(e.right)
	result := span{Y, N}
	for l := left.least; l <= left.most; l++ {
		for r := right.least; r <= right.most; r++ {
			holds := truth(compare(l.String(), e.text, r.String()))
			result = span{min(result.least, holds), max(result.most, holds)}
		}
	}
	return result
}

// isTristate reports whether an operand of a comparison is n, m or y.
func (m *Model) isTristate(e *Expr) bool {
	if e.op == named {
		s := m.typed(e.text)
		return s == nil || s.kind != textual
	}
	_, is := tristateOf(e.text)
	return is
}

func (b *bounds) ofSymbol(s *symbol) span {
	if text, isFixed := b.fixed[s.name]; isFixed {
		value, _ := tristateOf(text)
		return span{value, value}
	}
	value, known := b.known[s]
	if known {
		return value
	}
	b.known[s] = anyValue
	if b.of(s.visible).most != N {
		value = anyValue
	} else {
		value = b.ofDefaults(s)
	}
	for _, e := range s.selected {
		if value.least == Y {
			break
		}
		value = value.or(b.of(e))
	}
	if value.most == M { // which is y in a kernel without modules
		value.most = Y
	}
	b.known[s] = value
	return value
}

func (b *bounds) ofDefaults(s *symbol) span {
	value := span{Y, N}
	sure := false
	for n := 0; n < len(s.defaults) && !sure; n++ {
		when := b.of(s.defaults[n].when)
		if when.most != N {
			own := b.of(s.defaults[n].value).and(span{max(when.least, M), when.most})
			value = span{min(value.least, own.least), max(value.most, own.most)}
			sure = when.least != N
		}
	}
	if !sure {
		value.least = N
	}
	for _, e := range s.implied {
		value.most = max(value.most, b.of(e).most)
	}
	return value
}
