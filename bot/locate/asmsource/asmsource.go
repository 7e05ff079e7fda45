// Package asmsource finds the source line of code from a file-scope asm(), for which compilers record none.
package asmsource

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"kvet/objcheck"
)

// A Place is an instruction, told in the terms that its source has too.
type Place struct {
	// labels are the names of the nearest address at or above it that has any.
	labels []string
	// mnemonic is empty for data. From those labels to the next, there are count instructions with
	// this mnemonic, and index of them come before this one.
	mnemonic     string
	index, count int
}

// PlaceOf describes the code or data at a.
func PlaceOf(a objcheck.Addr) Place {
	start := a
	for start.Offset > 0 && len(start.Labels()) == 0 {
		start = start.Add(-1)
	}
	var p Place
	for _, symbol := range start.Labels() {
		p.labels = append(p.labels, symbol.Name)
	}
	if !a.Section.Code || a.Kind() == 0 {
		return p
	}
	own, _ := a.Decode() // it has a kind
	p.mnemonic = mnemonicOf(own)
	for at := start; at == start || len(at.Labels()) == 0; {
		insn, ok := at.Decode()
		if !ok {
			break
		}
		if at == a {
			p.index = p.count
		}
		if mnemonicOf(insn) == p.mnemonic {
			p.count++
		}
		at = insn.End()
	}
	return p
}

func mnemonicOf(insn objcheck.Insn) string {
	words := wordsIn(insn.Text())
	if len(words) == 0 {
		return ""
	}
	return withoutSize(words[0])
}

// withoutSize makes "call" and "callq" equal, and "sub" and "subl".
func withoutSize(mnemonic string) string { return strings.TrimRight(strings.ToLower(mnemonic), "bwlq") }

// returnMacro is a ret, unless the kernel has return thunks.
const returnMacro = "ASM_RET"

// Line returns the line of a C file that has the instruction. Where macros hide which that is, it returns
// the line of the label above. It returns 0 if the code is not from this file.
func (p Place) Line(source string, enabled func(kconfigSymbol string) bool) int {
	isSpelled := func(label string) bool { return strings.Contains(source, label) }
	if len(p.labels) == 0 && fileScopeAsm.MatchString(source) {
		return p.lineAmong(unlabelled(statements(source, enabled)))
	}
	if !slices.ContainsFunc(p.labels, isSpelled) {
		return 0
	}
	all := statements(source, enabled)
	for n, s := range all {
		name, isLabel := strings.CutSuffix(s.word, ":")
		if isLabel && slices.Contains(p.labels, name) {
			return cmp.Or(p.lineAmong(upToNextSymbol(all[n+1:])), s.line)
		}
	}
	return p.lineOfMacro(source)
}

// lineAmong returns 0 unless the statements have the mnemonic just as often as the object does.
func (p Place) lineAmong(code []statement) int {
	var spelled, withMacros []int
	for _, s := range code {
		if withoutSize(s.word) == p.mnemonic {
			spelled = append(spelled, s.line)
			withMacros = append(withMacros, s.line)
		}
		if s.word == returnMacro && p.mnemonic == "ret" {
			withMacros = append(withMacros, s.line)
		}
	}
	for _, lines := range [][]int{spelled, withMacros} {
		if p.count > 0 && len(lines) == p.count {
			return lines[p.index]
		}
	}
	return 0
}

func upToNextSymbol(code []statement) []statement {
	for n, s := range code {
		if s.word == endOfAsm || isSymbol(s.word) {
			return code[:n]
		}
	}
	return code
}

// unlabelled returns what each asm() has before its first symbol.
func unlabelled(all []statement) []statement {
	var code []statement
	for n, s := range all {
		if s.word == startOfAsm {
			code = append(code, upToNextSymbol(all[n+1:])...)
		}
	}
	return code
}

// isSymbol reports whether the word is a label that the assembler keeps, unlike "1:" and ".Lnext:".
func isSymbol(word string) bool {
	return strings.HasSuffix(word, ":") && !strings.HasPrefix(word, ".L") && (word[0] < '0' || word[0] > '9')
}

// asmMacro matches the likes of DEFINE_ASM_FUNC(name, ...), which write the label themselves.
var asmMacro = regexp.MustCompile(`^[A-Z_]*ASM[A-Z_]*\(\s*(\w+)\s*[,)]`)

func (p Place) lineOfMacro(source string) int {
	for n, line := range strings.Split(source, "\n") {
		if m := asmMacro.FindStringSubmatch(line); m != nil && slices.Contains(p.labels, m[1]) {
			return n + 1
		}
	}
	return 0
}
