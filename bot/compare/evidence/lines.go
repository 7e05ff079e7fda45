package evidence

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/git/linediff"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/locate/rustsource"
)

// Prose reports whether the file is for people to read, so that there is nothing in it to check.
func Prose(file string) bool {
	base := path.Base(file)
	if inC(file) || isScript(file) || kbuild.IsRust(file) || kbuild.IsKconfig(file) || kbuild.IsMakefile(file) {
		return false
	}
	top, _, _ := strings.Cut(file, "/")
	return slices.Contains([]string{"Documentation", "LICENSES", "Next"}, top) ||
		slices.Contains([]string{".rst", ".md"}, path.Ext(file)) ||
		slices.Contains([]string{"MAINTAINERS", "CREDITS", "COPYING", "README", "TODO", "localversion-next"}, base) ||
		strings.HasPrefix(base, ".")
}

// MayCompile reports whether a change to the file can alter an object of the architecture.
func MayCompile(arch *kbuild.Arch, file string) bool {
	if Prose(file) {
		return false
	}
	return arch.Builds(path.Dir(file)) || kbuild.IsKconfig(file) && !strings.HasPrefix(file, "arch/")
}

// inC reports whether the file has the comments of C.
func inC(file string) bool {
	return kbuild.IsCode(file) || slices.Contains([]string{".dts", ".dtsi", ".dtso"}, path.Ext(file))
}

func isScript(file string) bool {
	return slices.Contains([]string{".pl", ".py", ".sh", ".awk"}, path.Ext(file))
}

// A sourceLine is one line of one version of a file.
type sourceLine struct {
	text string
	// code is false only for what is shown to be a comment, help text or an empty line.
	code bool
	// continued means that how it reads depends on the line above.
	continued bool
	// symbols are Kconfig symbols without which a line of a Makefile or of Kconfig does nothing.
	symbols []string
}

// keys makes a line differ from its former self if a change elsewhere has, say, put it into a comment.
func keys(lines []sourceLine) []string {
	all := make([]string, len(lines))
	for n, l := range lines {
		kind := "p"
		if l.code {
			kind = "c"
		}
		if l.continued {
			kind += "+"
		}
		all[n] = kind + " " + l.text
	}
	return all
}

// describe tells code from prose. In a language that it does not know, every line is code.
func describe(file string, text []byte) []sourceLine {
	if isBinary(text) && !inC(file) {
		return nil
	}
	texts := linediff.Split(text)
	lines := make([]sourceLine, len(texts))
	for n := range lines {
		lines[n] = sourceLine{text: texts[n], code: true}
	}
	switch {
	case inC(file):
		for n, l := range csource.Lines(text) {
			lines[n].code = l.Code
			lines[n].continued = l.Continued
		}
	case kbuild.IsRust(file):
		for n, l := range rustsource.Lines(text) {
			lines[n].code = l.Code
		}
	case kbuild.IsMakefile(file):
		describeMakefile(lines)
	case kbuild.IsKconfig(file):
		describeKconfig(lines)
	}
	return lines
}

// markHashComments marks the empty lines and the # comments, unless a backslash ties them to a neighbour.
func markHashComments(lines []sourceLine) {
	afterBackslash := false
	for n := range lines {
		l := &lines[n]
		text := strings.TrimSpace(l.text)
		backslash := strings.HasSuffix(text, `\`)
		l.continued = afterBackslash
		l.code = backslash || afterBackslash || text != "" && text[0] != '#'
		afterBackslash = backslash
	}
}

var (
	// As in obj-$(CONFIG_FOO) += foo.o
	conditionalList = regexp.MustCompile(`^\s*[\w.-]+-\$[({]CONFIG_(\w+)[)}]\s*[+:]?=`)
	makeIf          = regexp.MustCompile(`^\s*(?:else\b|endif\b|ifn?def\b|ifn?eq\b)`)
	makeIfSet       = regexp.MustCompile(`^\s*(?:ifdef\s+CONFIG_(\w+)|ifeq\s*\(\$\(CONFIG_(\w+)\),\s*[ym]\))`)
)

func describeMakefile(lines []sourceLine) {
	markHashComments(lines)
	var conditions []string // a symbol for each open conditional, or "" for one of another form
	inDefine := false
	for n := range lines {
		l := &lines[n]
		if l.continued {
			l.symbols = lines[n-1].symbols
			continue
		}
		// In a recipe or a define, make expands what looks like a comment.
		text := strings.TrimSpace(l.text)
		inDefine = strings.HasPrefix(text, "define ") || inDefine && text != "endef"
		l.code = l.code || inDefine || strings.HasPrefix(l.text, "\t") && strings.Contains(text, "$")
		conditions = followConditional(conditions, l.text)
		l.symbols = slices.DeleteFunc(slices.Clone(conditions), func(symbol string) bool { return symbol == "" })
		if m := conditionalList.FindStringSubmatch(l.text); m != nil {
			l.symbols = append(l.symbols, m[1])
		}
	}
}

func followConditional(open []string, text string) []string {
	word := strings.TrimSpace(makeIf.FindString(text))
	if word == "" {
		return open
	}
	if (word == "else" || word == "endif") && len(open) > 0 {
		open = open[:len(open)-1]
	}
	if word == "endif" {
		return open
	}
	symbol := ""
	if m := makeIfSet.FindStringSubmatch(text); m != nil {
		symbol = m[1] + m[2]
	}
	return append(open, symbol)
}

var (
	kconfigEntry = regexp.MustCompile(`^\s*(?:menu)?config\s+(\w+)`)
	kconfigOther = regexp.MustCompile(`^\s*(?:(?:end)?(?:menu|if|choice)|source|comment|mainmenu)\b`)
)

// describeKconfig knows that help text ends at the first line that is indented less than its own first.
func describeKconfig(lines []sourceLine) {
	markHashComments(lines)
	var symbols []string
	inHelp := false
	helpIndent := 0 // 0 until the text's first line
	for n := range lines {
		l := &lines[n]
		text := strings.TrimSpace(l.text)
		if inHelp && text != "" {
			indent := indentOf(l.text)
			if helpIndent == 0 {
				helpIndent = indent
			}
			inHelp = indent > 0 && indent >= helpIndent
		}
		if inHelp {
			l.code = false
			continue
		}
		if m := kconfigEntry.FindStringSubmatch(l.text); m != nil {
			symbols = m[1:2]
		} else if kconfigOther.MatchString(l.text) {
			symbols = nil
		}
		l.symbols = symbols
		inHelp = text == "help"
		helpIndent = 0
	}
}

// indentOf counts columns, with a tab stop at every eighth.
func indentOf(text string) int {
	column := 0
	for _, c := range text {
		switch c {
		case ' ':
			column++
		case '\t':
			column += 8 - column%8
		default:
			return column
		}
	}
	return column
}

// CodeChanges returns the files in which two trees differ, and that can alter an object of the architecture or
// what objtool says of one.
func CodeChanges(arch *kbuild.Arch, before, after git.Tree) []git.Change {
	return slices.DeleteFunc(before.Diff(after), func(c git.Change) bool { return !MayCompile(arch, c.Path) && !kbuild.IsObjtool(c.Path) })
}
