//go:build measure

package measure

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A definition is a run of lines that defines one symbol.
type definition struct {
	name       string
	first, end int // as indexes
	named      int // the line with the name
}

var (
	functionHead  = regexp.MustCompile(`^(?:[a-zA-Z_][\w \t*]*[ \t*])?([a-z_]\w*)\(`)
	variableHead  = regexp.MustCompile(`^[a-z_][\w \t*]*?[ \t*](\w+)(?:\[[^]]*\])*(?:[ \t]+__\w+)*[ \t]*(?:=|;)`)
	typeAlone     = regexp.MustCompile(`^[a-z_][\w \t*]*\n`)
	assemblyStart = regexp.MustCompile(`^SYM_(?:TYPED_)?(FUNC|CODE)_START\((\w+)\)`)
	exportLine    = regexp.MustCompile(`^EXPORT_\w*SYMBOL\w*\((\w+)[^()]*\).*\n`)
	noinstrWord   = regexp.MustCompile(`\bnoinstr\b *`)
)

// findLine returns the index of the first line that fits, from a given one on, or -1.
func findLine(lines []string, from int, fits func(line string) bool) int {
	n := slices.IndexFunc(lines[from:], fits)
	if n < 0 {
		return -1
	}
	return from + n
}

func startsWith(prefix string) func(string) bool {
	return func(line string) bool { return strings.HasPrefix(line, prefix) }
}

func hasSemicolon(line string) bool { return strings.Contains(line, ";") }

// definitionAt goes by the kernel's coding style: a definition starts in the first column, and so do a function's braces.
func definitionAt(lines []string, n int) (d definition, found bool) {
	d = definition{first: n, named: n}
	last := -1
	if match := assemblyStart.FindStringSubmatch(lines[n]); match != nil {
		d.name = match[2]
		last = findLine(lines, n, startsWith("SYM_"+match[1]+"_END("+d.name+")"))
	} else if match := functionHead.FindStringSubmatch(lines[n]); match != nil {
		d.name = match[1]
		body := findLine(lines, n, startsWith("{"))
		if body < 0 || slices.ContainsFunc(lines[n:body], hasSemicolon) || slices.Contains(lines[n:body], "\n") {
			return d, false
		}
		last = findLine(lines, body, startsWith("}"))
	} else if match := variableHead.FindStringSubmatch(lines[n]); match != nil && !strings.HasPrefix(lines[n], "extern") {
		d.name = match[1]
		last = findLine(lines, n, hasSemicolon)
	}
	for d.first > 0 && typeAlone.MatchString(lines[d.first-1]) {
		d.first--
	}
	d.end = last + 1
	return d, last >= 0
}

// definitions leaves out a name that is defined twice, as the source does not tell which one is compiled.
func definitions(lines []string) []definition {
	var all []definition
	times := map[string]int{}
	for n := range lines {
		if d, found := definitionAt(lines, n); found {
			all = append(all, d)
			times[d.name]++
		}
	}
	return slices.DeleteFunc(all, func(d definition) bool { return times[d.name] > 1 })
}

// symbolMutations returns the slips in the exports and definitions that the unit's object really has.
func (c *campaign) symbolMutations(u unit) []mutation {
	lines := c.lines(u.source)
	var all []mutation
	replace := func(k kind, first, end int, with string, aside bool) {
		all = append(all, mutation{kind: k, file: u.source, line: first + 1, count: end - first, with: with, aside: aside})
	}
	for n, line := range lines {
		if match := exportLine.FindStringSubmatch(line); match != nil && u.exports(match[1]) {
			replace(exportDropped, n, n+1, "", !c.usedByAnotherModule(u, match[1]))
		}
	}
	for _, d := range definitions(lines) {
		symbol, compiled := u.symbols.defined[d.name]
		if !compiled {
			continue
		}
		if symbol.global {
			replace(definitionDropped, d.first, afterExport(lines, d), "", len(c.referrers[d.name]) == 0)
		}
		if u.assembly() {
			local := assemblyStart.ReplaceAllString(lines[d.named], "SYM_${1}_START_LOCAL($2)")
			replace(staticAdded, d.named, d.named+1, local, true)
			continue
		}
		if symbol.global {
			replace(staticAdded, d.first, d.first+1, "static "+lines[d.first], false)
		}
		if symbol.function && strings.HasPrefix(symbol.section, ".text") {
			name := functionHead.FindStringSubmatchIndex(lines[d.named])
			if name != nil {
				replace(initAdded, d.named, d.named+1, lines[d.named][:name[2]]+"__init "+lines[d.named][name[2]:], false)
			}
		}
	}
	return append(all, noinstrMutations(u, lines)...)
}

func (u unit) exports(name string) bool {
	_, current := u.symbols.defined["__export_symbol_"+name]
	_, old := u.symbols.defined["__ksymtab_"+name]
	return current || old
}

func (c *campaign) usedByAnotherModule(u unit, name string) bool {
	return slices.ContainsFunc(c.referrers[name], func(object string) bool {
		return c.modules[object] != vmlinux && c.modules[object] != u.module
	})
}

// afterExport returns the end of the definition, or of its export if that comes next.
func afterExport(lines []string, d definition) int {
	next := findLine(lines, d.end, func(line string) bool { return line != "\n" })
	if next < 0 {
		return d.end
	}
	if match := exportLine.FindStringSubmatch(lines[next]); match != nil && match[1] == d.name {
		return next + 1
	}
	return d.end
}

// noinstrMutations sets those in modules aside, where the build does not check noinstr code.
func noinstrMutations(u unit, lines []string) []mutation {
	var all []mutation
	for _, d := range definitions(lines) {
		if u.symbols.defined[d.name].section != ".noinstr.text" {
			continue
		}
		if n := findLine(lines[:d.named+1], d.first, noinstrWord.MatchString); n >= 0 {
			with := noinstrWord.ReplaceAllString(lines[n], "")
			all = append(all, mutation{kind: noinstrDropped, file: u.source, line: n + 1, count: 1, with: with, aside: u.module != vmlinux})
		}
	}
	return all
}

var objectList = regexp.MustCompile(`^\s*[\w-]+-(y|m|objs|\$\(.*\))\s*[:+]?=`)

// makefileMutations takes the unit's object out of each list that has it, in the nearest Makefile that has one.
func (c *campaign) makefileMutations(u unit) []mutation {
	used := false
	for name, symbol := range u.symbols.defined {
		used = used || symbol.global && len(c.referrers[name]) > 0
	}
	var all []mutation
	for dir := filepath.Dir(u.object); dir != "." && all == nil; dir = filepath.Dir(dir) {
		file := dir + "/Kbuild"
		if !exists(filepath.Join(c.kernel, file)) {
			file = dir + "/Makefile"
		}
		if !exists(filepath.Join(c.kernel, file)) {
			continue
		}
		word := regexp.MustCompile(`(^|[\s=])` + regexp.QuoteMeta(strings.TrimPrefix(u.object, dir+"/")) + `([\s\\])`)
		inList := false
		for n, line := range c.lines(file) {
			inList = inList || objectList.MatchString(line)
			if inList && word.MatchString(line) {
				all = append(all, mutation{kind: objectDropped, file: file, line: n + 1, count: 1, with: word.ReplaceAllString(line, "$1$2"), aside: !used})
			}
			inList = inList && strings.HasSuffix(line, "\\\n")
		}
	}
	return all
}
