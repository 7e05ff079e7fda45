package asmsource

import (
	"regexp"
	"slices"
	"strings"
)

// A statement is a label, an instruction or a directive in a C string, or a macro that stands between strings.
type statement struct {
	line int
	// word is a label with its colon, a mnemonic, or the macro's name. The two ends of an asm() count too.
	word string
}

const (
	startOfAsm = "asm("
	endOfAsm   = ");"
)

var (
	// fileScopeAsm tells one from those in functions as the kernel's style does: it is not indented.
	fileScopeAsm = regexp.MustCompile(`(?m)^_*asm_*\b`)
	token        = regexp.MustCompile(strings.Join([]string{
		`/\*(?s:.*?)\*/|//.*`,
		`"(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\.)+'`,
		`(?m:^[ \t]*#[ \t]*(?:if|el|endif).*)`,
		`\b` + returnMacro + `\b`,
		`\)\s*;`,
		fileScopeAsm.String(),
	}, "|"))
	separator   = regexp.MustCompile(`\\n|;`)
	labelOrWord = regexp.MustCompile(`^\s*([\w.$]+:?)`)
)

// statements returns those of a C file, without the branches that the configuration is known to leave out.
func statements(source string, enabled func(symbol string) bool) []statement {
	var all []statement
	var open branches
	line, counted := 1, 0
	for _, at := range token.FindAllStringIndex(source, -1) {
		line += strings.Count(source[counted:at[0]], "\n")
		counted = at[0]
		text := strings.TrimSpace(source[at[0]:at[1]])
		switch {
		case text[0] == '#':
			open = open.follow(text, enabled)
		case slices.Contains(open, skipped):
		case text[0] == '"':
			for _, word := range wordsIn(text[1 : len(text)-1]) {
				all = append(all, statement{line, word})
			}
		case text[0] == ')':
			all = append(all, statement{line, endOfAsm})
		case text == returnMacro:
			all = append(all, statement{line, text})
		case strings.Trim(text, "_") == "asm":
			all = append(all, statement{line, startOfAsm})
		}
	}
	return all
}

// wordsIn returns the labels in a C string, and the first word of each statement that is no prefix.
func wordsIn(text string) []string {
	var words []string
	for _, rest := range separator.Split(strings.ReplaceAll(text, `\t`, " "), -1) {
		for {
			m := labelOrWord.FindStringSubmatch(rest)
			if m == nil {
				break
			}
			word := m[1]
			rest = rest[len(m[0]):]
			if slices.Contains(prefixes, word) {
				continue
			}
			words = append(words, word)
			if !strings.HasSuffix(word, ":") {
				break
			}
		}
	}
	return words
}

var prefixes = []string{"rep", "repz", "repe", "repnz", "repne", "lock", "notrack", "cs", "ds"}

// A branch is one arm of an #if.
type branch int

const (
	unknown branch = iota
	taken
	skipped
)

// branches are those that are open, from the outermost.
type branches []branch

var onSymbol = regexp.MustCompile(`^#\s*if(def|ndef|\s+defined|\s+!\s*defined)[\s(]+CONFIG_(\w+)[\s)]*(?:$|/[*/])`)

func (open branches) follow(directive string, enabled func(symbol string) bool) branches {
	word := strings.TrimLeft(directive, "# \t")
	if strings.HasPrefix(word, "if") {
		return append(open, firstBranch(directive, enabled))
	}
	last := len(open) - 1
	switch {
	case last < 0:
	case strings.HasPrefix(word, "endif"):
		return open[:last]
	case open[last] == taken:
		open[last] = skipped
	default:
		open[last] = unknown
	}
	return open
}

func firstBranch(directive string, enabled func(symbol string) bool) branch {
	m := onSymbol.FindStringSubmatch(directive)
	if m == nil {
		return unknown
	}
	negated := m[1] == "ndef" || strings.Contains(m[1], "!")
	if enabled(m[2]) == negated {
		return skipped
	}
	return taken
}
