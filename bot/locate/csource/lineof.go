package csource

import (
	"bytes"
	"path"
	"slices"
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
		// Of all that mention one word, its definition is meant.
		if n := slices.IndexFunc(items, func(it Item) bool { return len(attempt) == 1 && it.defines(attempt[0]) }); n >= 0 {
			items = items[n:]
		}
		if offset := offsetOf(src, items, attempt); offset >= 0 {
			return 1 + bytes.Count(src[:offset], []byte("\n"))
		}
	}
	return 0
}

// offsetOf returns where the last word stands, in the first statement that has all of them.
func offsetOf(src []byte, items []Item, words []string) int {
	for _, it := range items {
		l := lexer{src: src[:it.end], at: it.start}
		rest := words
		previous := ""
		for t := l.next(); t.kind != 0; t = l.next() {
			isTag := previous == "struct" || previous == "union" || previous == "enum"
			previous = string(src[t.start:t.end])
			// A symbol may be named like its type.
			if matched, _ := path.Match(rest[0], previous); !matched || isTag {
				continue
			}
			rest = rest[1:]
			if len(rest) == 0 {
				return t.start
			}
		}
	}
	return -1
}

// defines reports whether the item is the function or variable of that name, and no mere declaration of it.
func (it *Item) defines(name string) bool {
	body := slices.DeleteFunc(slices.Clone(it.Body()), func(t string) bool { return t == "static" })
	switch it.Kind {
	case Macro:
		return false
	case Expansion:
		return definesByMacro(body, it.callee(), name)
	}
	return len(body) > 0 && definesGlobal(body, name)
}
