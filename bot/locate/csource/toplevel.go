package csource

import "bytes"

// A scopeTracker follows a file's tokens, and picks the words with which it may define or export a symbol:
// those outside every function body, initialiser and parameter list.
type scopeTracker struct {
	braces, parens int
	// inStatement counts the tokens of the statement so far, and inDirective means that its line began with #.
	inStatement int
	inDirective bool
	lineStarted bool
	// inMacroUse means that the open parenthesis follows a statement's first or second word.
	inMacroUse bool
	// isStatic means that the statement began with "static", so it offers nothing.
	isStatic   bool
	afterParen bool
}

// step takes the next token, and calls use with each such word in it.
func (s *scopeTracker) step(src []byte, t token, use func([]byte)) {
	this := src[t.start:t.end]
	if t.kind == newline {
		s.lineStarted = false
		s.inDirective = false
		return
	}
	firstColumn := t.start == 0 || src[t.start-1] == '\n'
	if !s.lineStarted && this[0] == '#' {
		s.inDirective = true
	}
	s.lineStarted = true
	if s.inDirective {
		return
	}
	if firstColumn && s.parens == 0 {
		s.inStatement = 0
	}
	outside := s.braces == 0 && (s.parens == 0 || s.inMacroUse)
	switch t.kind {
	case word:
		if s.inStatement == 0 {
			s.isStatic = string(this) == "static"
		}
		if outside && !s.isStatic {
			use(this)
		}
	case text:
		if outside || bytes.Contains(this, []byte(".glob")) || bytes.Contains(this, []byte(".weak")) {
			wordsIn(this, use)
		}
	case punctuation:
		s.punctuation(this[0], firstColumn)
	}
	s.inStatement++
	s.afterParen = this[0] == '('
}

func (s *scopeTracker) punctuation(c byte, firstColumn bool) {
	switch c {
	case '(':
		if s.parens == 0 {
			s.inMacroUse = s.inStatement <= 2 && !s.isStatic
		}
		s.parens++
	case ')':
		s.parens = max(0, s.parens-1)
	case '*': // a pointer to a function has its name in parentheses
		s.inMacroUse = s.inMacroUse || s.parens == 1 && !s.isStatic && s.afterParen
	case '{':
		s.braces++
	case '}':
		s.braces = max(0, s.braces-1)
		// The branches of an #if may each open a brace. Kernel style closes the last in column one.
		if firstColumn {
			s.braces = 0
			s.parens = 0
		}
	}
}
