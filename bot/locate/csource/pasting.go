package csource

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

// followPastes finds the users of a changed name that never spell it out, as with EXIT_##kind.
func (in *inquiry) followPastes(name string) {
	// A name that no other file spells out is reached by pasting, if at all.
	spelled := slices.ContainsFunc(in.with(mentioned, name), func(file string) bool { return file != in.Header })
	for _, file := range in.pastingFiles(name) {
		if in.stopped() {
			return
		}
		_, sees := in.reach.distance[file]
		// The argument may itself come from a macro. It is only worth following every use of the pasting
		// macro where that is next to the changed name.
		everyUse := !spelled && (file == in.Header || sees && !in.reach.Partial)
		for _, it := range in.items(file) {
			arguments, pastes := it.pastes(name)
			if !pastes {
				continue
			}
			if everyUse {
				arguments = nil
			}
			if kbuild.IsHeader(file) {
				in.add(lead{kind: nameLead, name: it.Names[0], distance: 1, arguments: arguments})
			} else if sees && !in.reach.Partial || in.hasAny(file, arguments) {
				in.found(file, 1)
			}
		}
	}
}

// followSiblings follows the names that a macro pastes from the same argument as a symbol. Code that uses
// __tracepoint_NAME is written as trace_NAME().
func (in *inquiry) followSiblings(l lead) {
	const mostHeaders = 8
	splits(l.name, func(mark byte, affix, stem string) {
		headers := filter(in.with(mark, affix), kbuild.IsHeader)
		if len(headers) > mostHeaders || !strings.HasPrefix(affix, "__") {
			return
		}
		for _, header := range headers {
			for _, it := range in.items(header) {
				if it.Kind != Macro || !it.Mentions(affix) {
					continue
				}
				for _, pattern := range it.pastePatterns() {
					if sibling := strings.Replace(pattern, anyArgument, stem, 1); sibling != l.name {
						in.add(lead{kind: nameLead, name: sibling, distance: l.distance})
					}
				}
			}
		}
	})
}

// pastingFiles returns the files that paste a start or an end of the name onto something.
func (in *inquiry) pastingFiles(name string) []string {
	const shortest = 2 // letters or digits
	telling := func(part string) bool { return len(strings.ReplaceAll(part, "_", "")) >= shortest }
	var files []string
	for at := 1; at < len(name); at++ {
		if telling(name[:at]) {
			files = append(files, in.with(prefix, name[:at])...)
		}
		if telling(name[at:]) {
			files = append(files, in.with(suffix, name[at:])...)
		}
	}
	slices.Sort(files)
	return filter(slices.Compact(files), func(file string) bool { return !kbuild.IsHeader(file) || in.relevant(file) })
}

// pastes reports whether a macro can put the name together. Its user would have to write one of the
// arguments. With none, that is a number, which the index does not hold.
func (it *Item) pastes(name string) (arguments []string, ok bool) {
	if it.Kind != Macro {
		return nil, false
	}
	for _, pattern := range it.pastePatterns() {
		parts := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(name)
		if len(parts) < 2 {
			continue
		}
		if parts[1][0] <= '9' {
			return nil, true
		}
		ok = true
		if len(parts) == 2 {
			arguments = append(arguments, parts[1])
		} else { // where the first of several ends is not known
			arguments = append(arguments, leadingWords(parts[1])...)
		}
	}
	return arguments, ok
}

const anyArgument = `(\w+)`

// pastePatterns returns a regular expression for each name that a macro pastes, with a group for each argument.
func (it *Item) pastePatterns() []string {
	body := it.Body()
	if body[0] == "macro" {
		return assemblyPastes(body)
	}
	var parameters []string
	if end := slices.Index(body, ")"); len(body) > 2 && body[2] == "(" && end > 2 {
		parameters = body[3:end]
	}
	part := func(token string) string {
		if slices.Contains(parameters, token) || token == "__VA_ARGS__" {
			return anyArgument
		}
		return regexp.QuoteMeta(strings.ToValidUTF8(token, "?"))
	}
	var patterns []string
	for n := 1; n < len(body)-1; n++ {
		if body[n] != "##" {
			continue
		}
		pattern := part(body[n-1])
		for ; n < len(body)-1 && body[n] == "##"; n += 2 {
			pattern += part(body[n+1])
		}
		n--
		patterns = append(patterns, pattern)
	}
	// A name that is all arguments could be any.
	return slices.DeleteFunc(patterns, func(pattern string) bool {
		return strings.Trim(strings.ReplaceAll(pattern, anyArgument, ""), "_") == ""
	})
}

// assemblyPastes reads "start_\name" and "\name\()_end". It leaves open what lies beyond the argument.
func assemblyPastes(body []string) []string {
	var patterns []string
	for n := 1; n < len(body)-1; n++ {
		switch {
		case body[n] != `\`:
		case body[n+1] == "(" && n+3 < len(body) && isName(body[n+3]):
			patterns = append(patterns, anyArgument+body[n+3])
		case isName(body[n-1]):
			patterns = append(patterns, body[n-1]+anyArgument)
		}
	}
	return patterns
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

// hasAny reports whether the file has one of the words. Having none of none is true.
func (s *Search) hasAny(file string, words []string) bool {
	return len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return s.Has(file, word) })
}

// followPieces finds the code that puts a symbol together from two words, where no macro has a part of its own
// to be found by: as in CONCAT(a, b) or CALL(a, b), in a source's own a##b, or in the assembler's .irp.
func (in *inquiry) followPieces(l lead) {
	const shortest = 2
	for at := shortest; at <= len(l.name)-shortest; at++ {
		head := l.name[:at]
		for _, tail := range slices.Compact([]string{l.name[at:], strings.TrimPrefix(l.name[at:], "_")}) {
			for _, file := range in.with(mentioned, head) {
				if kbuild.IsMakefile(file) || !in.Has(file, tail) || !joins(in.tree.Read(file), head, tail) {
					continue
				}
				if !kbuild.IsHeader(file) {
					in.found(file, l.distance+1)
					continue
				}
				for _, it := range in.items(file) {
					if it.Mentions(head) && it.Mentions(tail) && joins([]byte(strings.Join(it.Body(), "")), head, tail) {
						in.passOn(file, it, l)
					}
				}
			}
		}
	}
}

// joins reports whether the text has two words side by side in a list or a paste, or the first before an
// argument of the assembler's.
func joins(text []byte, head, tail string) bool {
	for rest := text; ; {
		var found bool
		_, rest, found = bytes.Cut(rest, []byte(head))
		if !found {
			return false
		}
		start := len(text) - len(rest) - len(head)
		if start > 0 && wordByte[text[start-1]] {
			continue
		}
		next := bytes.TrimLeft(rest, ", \t#")
		after, isTail := bytes.CutPrefix(next, []byte(tail))
		if isTail && len(next) < len(rest) && (len(after) == 0 || !wordByte[after[0]]) {
			return true
		}
		if bytes.HasPrefix(rest, []byte(`\`)) && bytes.Contains(text, []byte(".irp")) {
			return true
		}
	}
}
