package asmsource

import (
	"regexp"
	"slices"
	"strings"

	"kvet/bot/locate/csource"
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
	lines := csource.Lines([]byte(source))
	line, counted := 1, 0
	for _, at := range token.FindAllStringIndex(source, -1) {
		line += strings.Count(source[counted:at[0]], "\n")
		counted = at[0]
		text := strings.TrimSpace(source[at[0]:at[1]])
		switch {
		case isLeftOut(lines[line-1].Branch, lines, enabled):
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

var onSymbol = regexp.MustCompile(`^#if(def|ndef| defined| ! defined)[ (]+CONFIG_(\w+)[ )]*$`)

// isLeftOut reports whether the configuration is known to switch off a branch, or one that it is in.
func isLeftOut(b *csource.Branch, lines []csource.Line, enabled func(symbol string) bool) bool {
	for ; b != nil; b = b.Parent {
		tested, isElse := b, !strings.HasPrefix(b.Directive, "#if")
		if isElse {
			tested = lines[b.Line-2].Branch // which has the line before the directive
		}
		if m := onSymbol.FindStringSubmatch(tested.Directive); m != nil {
			negated := m[1] == "ndef" || strings.Contains(m[1], "!")
			if taken := enabled(m[2]) != negated; taken == isElse {
				return true
			}
		}
	}
	return false
}
