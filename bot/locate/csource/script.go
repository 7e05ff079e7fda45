package csource

import "slices"

// Assigned returns the symbols that a preprocessed linker script gives a value.
func Assigned(script []byte) []string {
	var tokens, names []string
	for l := (lexer{src: script}); l.at < len(script); {
		tokens = append(tokens, l.line()...)
	}
	for n := 0; n+2 < len(tokens); n++ {
		// In "} :text = 0xcc", the name is a segment's and the value fills the section.
		isSegment := n > 0 && tokens[n-1] == ":"
		if isName(tokens[n]) && !isSegment && tokens[n+1] == "=" && tokens[n+2] != "=" {
			names = append(names, tokens[n])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
