package csource

import (
	"bytes"
	"path"
)

// LineOf finds the words in turn in one statement, outside comments, and returns the line of the last. A word
// may be a pattern such as EXPORT_*. Where a macro hides some of them, one will do. It returns 0 for none.
func LineOf(src []byte, words []string) int {
	items := Items(src)
	attempts := [][]string{words}
	for n := range words {
		attempts = append(attempts, words[n:n+1])
	}
	for _, attempt := range attempts {
		if offset := offsetOf(src, items, attempt); offset >= 0 {
			return 1 + bytes.Count(src[:offset], []byte("\n"))
		}
	}
	return 0
}

// offsetOf returns where the last word stands, in the first statement that has all of them. For one word
// it prefers a statement that is more than a declaration.
func offsetOf(src []byte, items []Item, words []string) int {
	fallback := -1
	for _, it := range items {
		l := lexer{src: src[:it.end], at: it.start}
		rest := words
		for t := l.next(); t.kind != 0; t = l.next() {
			if matched, _ := path.Match(rest[0], string(src[t.start:t.end])); !matched {
				continue
			}
			rest = rest[1:]
			if len(rest) > 0 {
				continue
			}
			if len(words) > 1 || it.Kind != Declaration {
				return t.start
			}
			fallback = t.start
			break
		}
	}
	return fallback
}
