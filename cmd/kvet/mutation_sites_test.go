//go:build measure

package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/lab"
)

// A mutator makes one kind of slip on a line that matches. The patterns leave the end of the line
// alone, as in a macro it has a backslash.
type mutator struct {
	kind    string
	pattern *regexp.Regexp
	with    string
}

var mutators = []mutator{
	{"ENDBR removed", regexp.MustCompile(`^(\s*)(ASM_)?ENDBR\b`), "$1"},
	{"function no longer typed", regexp.MustCompile(`^(\s*)SYM_TYPED_FUNC_START\(`), "${1}SYM_FUNC_START("},
	{"annotation removed", regexp.MustCompile(`^(\s*)ANNOTATE_(NOENDBR|RETPOLINE_SAFE|UNRET_SAFE)\b`), "$1"},
	{"annotation removed", regexp.MustCompile(`^ANNOTATE_NOENDBR_SYM\(\w+\);`), ""},
	{"int3 removed", regexp.MustCompile(`^(\s*)RET(;?\s*\\?\n)`), "${1}ret$2"},
	{"int3 removed", regexp.MustCompile(`^(\s*)ASM_RET\b`), `$1"ret\n\t"`},
	{"int3 removed", regexp.MustCompile(`^(\s*)int3(;?\s*\\?\n)`), "$1$2"},
	{"tail call unbalanced", regexp.MustCompile(`^(\s*)(jmp\s+[a-z_]\w*;?\s*\\?\n)`), "${1}pushq %rbx; $2"},
	{"tail call unbalanced", regexp.MustCompile(`^(\s*)RET(;?\s*\\?\n)`), "${1}subq $$8, %rsp; jmp strlen$2"},
}

// A mutation is a mutator at a line of the kernel.
type mutation struct {
	mutator
	file string
	line int // from 1
}

func (m mutation) site() string   { return fmt.Sprintf("%s:%d", m.file, m.line) }
func (m mutation) inHeader() bool { return strings.HasSuffix(m.file, ".h") }

// row names the line of the table that counts the mutation.
func (m mutation) row() string {
	if m.inHeader() {
		return "any of these in a header"
	}
	return m.kind
}

// A unit is an object of vmlinux.o, as Kbuild recorded it.
type unit struct {
	object, source string
	compiler       string // the command up to its output
	headers        []string
}

var (
	recordedCommand = regexp.MustCompile(`^\w*cmd_\S+ := (.*?) -c -o `)
	recordedSource  = regexp.MustCompile(`(?m)^source_\S+ := (\S+)`)
	recordedHeader  = regexp.MustCompile(`(?m)^  (\S+\.h) \\$`)
	dependencyFlag  = regexp.MustCompile(` -Wp,-MM?D,\S+`)
)

// readUnits leaves out what is generated, as no patch can change it.
func (c *campaign) readUnits() []unit {
	inTree := func(name string) (string, bool) { return strings.CutPrefix(filepath.Clean(name), c.source+"/") }
	var units []unit
	for _, object := range strings.Fields(lab.Run(c.t, c.out, "ar", "t", "vmlinux.a")) {
		record := lab.Read(c.t, filepath.Join(c.out, filepath.Dir(object), "."+filepath.Base(object)+".cmd"))
		command := recordedCommand.FindStringSubmatch(record)
		source := recordedSource.FindStringSubmatch(record)
		if command == nil || source == nil {
			continue
		}
		name, ok := inTree(source[1])
		if !ok {
			continue
		}
		u := unit{object: object, source: name, compiler: dependencyFlag.ReplaceAllString(command[1], "")}
		for _, header := range recordedHeader.FindAllStringSubmatch(record, -1) {
			if name, ok := inTree(header[1]); ok {
				u.headers = append(u.headers, name)
			}
		}
		units = append(units, u)
	}
	return units
}

func (c *campaign) lines(file string) []string {
	return slices.Collect(strings.Lines(lab.Read(c.t, filepath.Join(c.source, file))))
}

// allMutations returns those possible in the sources and headers of the units.
func (c *campaign) allMutations(units []unit) []mutation {
	files := map[string]bool{}
	for _, u := range units {
		files[u.source] = true
		for _, header := range u.headers {
			files[header] = true
		}
	}
	var all []mutation
	for _, file := range slices.Sorted(maps.Keys(files)) {
		for n, line := range c.lines(file) {
			for _, m := range mutators {
				if m.pattern.MatchString(line) {
					all = append(all, mutation{m, file, n + 1})
				}
			}
		}
	}
	return all
}

// takeTurns shuffles the mutations so that the rows of the table alternate.
func takeTurns(all []mutation, random *rand.Rand) []mutation {
	random.Shuffle(len(all), func(a, b int) { all[a], all[b] = all[b], all[a] })
	var rounds [][]mutation
	taken := map[string]int{}
	for _, m := range all {
		round := taken[m.row()]
		taken[m.row()]++
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], m)
	}
	return slices.Concat(rounds...)
}
