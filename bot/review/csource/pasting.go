package csource

import (
	"slices"
	"strings"

	"kvet/bot/review/kbuild"
)

// A paste is one way in which ## could have put a name together: from a fixed part, and an argument.
type paste struct {
	mark  byte // prefix or suffix
	fixed string
	// arguments are the words that the macro's user would have to write. With none it is a number,
	// which the index does not hold.
	arguments []string
}

// pastesOf returns every way to cut the name in two. An argument may also be followed by a second fixed
// part, as in A_##x##_B, so it can end at any underscore.
func pastesOf(name string) []paste {
	const shortest = 2 // letters or digits in the fixed part
	telling := func(part string) bool { return len(strings.ReplaceAll(part, "_", "")) >= shortest }
	var all []paste
	for at := 1; at < len(name); at++ {
		head, tail := name[:at], name[at:]
		if telling(head) {
			p := paste{mark: prefix, fixed: head}
			if tail[0] > '9' {
				p.arguments = leadingWords(tail)
			}
			all = append(all, p)
		}
		if telling(tail) {
			all = append(all, paste{mark: suffix, fixed: tail, arguments: []string{head}})
		}
	}
	return all
}

// leadingWords turns "a_b_c" into a, a_b and a_b_c.
func leadingWords(name string) []string {
	var words []string
	for at := 1; at < len(name); at++ {
		if name[at] == '_' {
			words = append(words, name[:at])
		}
	}
	return append(words, name)
}

// pastedBy reports whether the item pastes the fixed part onto something.
func (p paste) pastedBy(it Item) bool {
	for n := 1; n < len(it.Tokens)-1; n++ {
		if it.Tokens[n] != "##" {
			continue
		}
		if p.mark == prefix && it.Tokens[n-1] == p.fixed || p.mark == suffix && it.Tokens[n+1] == p.fixed {
			return true
		}
	}
	// Assembly has other ways to paste.
	return it.Kind == Macro && it.Body()[0] == "macro" && it.Mentions(p.fixed)
}

// followPastes finds the users of a changed name that never spell it out, as with EXIT_##kind.
func (in *inquiry) followPastes(name string) {
	for _, p := range pastesOf(name) {
		for _, file := range in.with(p.mark, p.fixed) {
			if in.stopped() {
				return
			}
			// Short parts are pasted all over the kernel. Only where that is next to the changed name is
			// it worth following without the argument, which may come from another macro.
			_, sees := in.reach.distance[file]
			certain := sees && !in.reach.partial
			if !kbuild.IsHeader(file) {
				if certain || in.hasAny(file, p.arguments) {
					in.found(file, 1)
				}
				continue
			}
			if certain || file == in.Header {
				in.followPaster(file, p, nil)
			} else if in.relevant(file) && in.anywhere(p.arguments) {
				in.followPaster(file, p, p.arguments)
			}
		}
	}
}

func (in *inquiry) followPaster(header string, p paste, arguments []string) {
	for _, it := range in.items(header) {
		if it.Kind == Macro && p.pastedBy(it) {
			in.add(lead{kind: nameLead, name: it.Names[0], distance: 1, arguments: arguments})
		}
	}
}

// hasAny reports whether the file has one of the words. Having none of none is true.
func (s *Search) hasAny(file string, words []string) bool {
	return len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return s.has(file, word) })
}

func (s *Search) anywhere(words []string) bool {
	return len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return len(s.with(mentioned, word)) > 0 })
}
