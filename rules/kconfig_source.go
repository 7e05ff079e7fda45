package rules

import (
	"regexp"
	"slices"
	"strings"
)

// A KconfigLine is one statement of a Kconfig file.
type KconfigLine struct {
	Position
	// Entry is the symbol whose entry it starts or is part of, or "".
	Entry   string
	Keyword string
	// Symbols are those that it names, in their order.
	Symbols []string
}

// Defines reports whether the line starts the entry of a symbol.
func (l KconfigLine) Defines() bool { return l.Keyword == "config" || l.Keyword == "menuconfig" }

// Selects reports whether the line selects the first of its symbols.
func (l KconfigLine) Selects() bool { return l.Keyword == "select" }

var (
	// Strings, macros and comments name no symbol.
	kconfigText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|#.*`)
	kconfigWord = regexp.MustCompile(`\S*\$\(.*\)\S*|\w+`)
	// These end an entry.
	kconfigBlocks = []string{"choice", "endchoice", "menu", "endmenu", "if", "endif", "comment", "source", "mainmenu"}
)

func symbolsIn(text string) []string {
	return slices.DeleteFunc(kconfigWord.FindAllString(text, -1), func(word string) bool { return word == "if" || word == "on" })
}

// ReadKconfig returns the statements of a Kconfig file that name a symbol.
func ReadKconfig(file, text string) []KconfigLine {
	var all []KconfigLine
	entry := ""
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for n := 0; n < len(lines); n++ {
		l := KconfigLine{Position: Position{file, n + 1}}
		parts := []string{lines[n]}
		for strings.HasSuffix(lines[n], `\`) && n+1 < len(lines) {
			n++
			parts = append(parts, lines[n])
		}
		words := symbolsAfterKeyword(strings.Join(parts, " "))
		if len(words) == 0 {
			continue
		}
		l.Keyword = words[0]
		l.Symbols = words[1:]
		switch {
		case l.Keyword == "help":
			n += helpLength(lines[n+1:])
		case l.Defines() && len(l.Symbols) > 0:
			entry = l.Symbols[0]
		case slices.Contains(kconfigBlocks, l.Keyword):
			entry = ""
		}
		l.Entry = entry
		if len(l.Symbols) > 0 {
			all = append(all, l)
		}
	}
	return all
}

// symbolsAfterKeyword returns a statement's keyword, and then the symbols that it names.
func symbolsAfterKeyword(statement string) []string {
	words := strings.Fields(kconfigText.ReplaceAllString(statement, " "))
	if len(words) == 0 {
		return nil
	}
	return append([]string{strings.Trim(words[0], "-")}, symbolsIn(strings.Join(words[1:], " "))...)
}

// helpLength counts the lines of a help text. It ends at the first that is indented less than its first.
func helpLength(lines []string) int {
	first := 0
	for n, line := range lines {
		if strings.TrimSpace(line) == "" {
			continue
		}
		depth := indentation(line)
		if first == 0 {
			first = depth
		}
		if depth == 0 || depth < first {
			return n
		}
	}
	return len(lines)
}

func indentation(line string) int {
	const tab = 8
	depth := 0
	for _, c := range line {
		switch c {
		case '\t':
			depth += tab - depth%tab
		case ' ':
			depth++
		default:
			return depth
		}
	}
	return depth
}

// UndefinedSelects returns the lines that select a symbol which none of them defines.
func UndefinedSelects(all []KconfigLine) []KconfigLine {
	defined := map[string]bool{}
	for _, l := range all {
		if l.Defines() {
			defined[l.Entry] = true
		}
	}
	var undefined []KconfigLine
	for _, l := range all {
		if l.Selects() && !defined[l.Symbols[0]] && !strings.Contains(l.Symbols[0], "$") {
			undefined = append(undefined, l)
		}
	}
	return undefined
}
