package compare

import (
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/targets/kconfig"
	"kvet/rules"
)

// kconfigFiles reads the Kconfig files of a base, and of trees that derive from it, for what Kconfig
// does not say: which lines a complaint is about, and which symbols are never defined.
type kconfigFiles struct {
	base git.Tree
	// inBase is nil until it is needed, as listing them reads every directory.
	inBase []git.File
	parsed map[git.File][]rules.KconfigLine
}

func newKconfigFiles(base git.Tree) *kconfigFiles {
	return &kconfigFiles{base: base, parsed: map[git.File][]rules.KconfigLine{}}
}

// configuresKernel leaves out the Kconfig files of tests, examples and other programs.
func configuresKernel(name string) bool {
	elsewhere := []string{"Documentation/", "tools/", "scripts/kconfig/"}
	return kbuild.IsKconfig(name) && !slices.ContainsFunc(elsewhere, func(dir string) bool { return strings.HasPrefix(name, dir) })
}

func (k *kconfigFiles) read(name string, c git.Content) []rules.KconfigLine {
	file := git.File{Path: name, Content: c}
	lines, known := k.parsed[file]
	if !known && c.IsFile() {
		lines = kconfig.Lines(name, string(k.base.Repo.Blob(c)))
		k.parsed[file] = lines
	}
	return lines
}

func (k *kconfigFiles) changes(t git.Tree) []git.Change {
	return slices.DeleteFunc(k.base.Diff(t), func(c git.Change) bool { return !configuresKernel(c.Path) })
}

// all returns the lines of every Kconfig file of the tree, those of other architectures too.
func (k *kconfigFiles) all(t git.Tree) []rules.KconfigLine {
	if k.inBase == nil {
		for f := range k.base.Files(".", nil) {
			if configuresKernel(f.Path) {
				k.inBase = append(k.inBase, f)
			}
		}
	}
	var lines []rules.KconfigLine
	changed := map[string]bool{}
	for _, c := range k.changes(t) {
		changed[c.Path] = true
		lines = append(lines, k.read(c.Path, c.New)...)
	}
	for _, f := range k.inBase {
		if !changed[f.Path] {
			lines = append(lines, k.read(f.Path, f.Content)...)
		}
	}
	return lines
}

// configuration returns what the rules need to know of a kernel's Kconfig files.
func (k *kconfigFiles) configuration(kernel *kbuild.Kernel) (rules.Configuration, error) {
	log, err := kernel.KconfigLog()
	c := rules.Configuration{Log: log}
	if err != nil || !k.mayHaveUndefined(kernel) {
		return c, err
	}
	// Those of the base are left out, so that a tree which adds none need not be read.
	old := rules.UndefinedSelects(k.all(k.base))
	c.Undefined = slices.DeleteFunc(rules.UndefinedSelects(k.all(kernel.Tree)), func(l rules.KconfigLine) bool {
		return slices.ContainsFunc(old, func(o rules.KconfigLine) bool { return o.Entry == l.Entry && o.Symbols[0] == l.Symbols[0] })
	})
	return c, nil
}

// mayHaveUndefined reports whether the tree adds a select or drops the definition of a symbol that is
// not plainly defined.
func (k *kconfigFiles) mayHaveUndefined(kernel *kbuild.Kernel) bool {
	doubts := map[string]int{}
	for _, c := range k.changes(kernel.Tree) {
		for _, l := range k.read(c.Path, c.Old) {
			addDoubt(doubts, l, -1)
		}
		for _, l := range k.read(c.Path, c.New) {
			addDoubt(doubts, l, 1)
		}
	}
	for statement, count := range doubts {
		symbol, _, _ := strings.Cut(statement, " ")
		if count > 0 && !kernel.Selects(symbol) {
			return true
		}
	}
	return false
}

// addDoubt counts a line that is added or removed. Selects raise a doubt, and definitions lower it.
func addDoubt(doubts map[string]int, l rules.KconfigLine, sign int) {
	switch {
	case l.Selects():
		doubts[l.Symbols[0]+" is selected by "+l.Entry] += sign
	case l.Defines():
		doubts[l.Entry+" is defined"] -= sign
	}
}

// locate gives a finding of Kconfig its line: of those that may be its cause, one that the earlier tree lacks.
func (k *kconfigFiles) locate(f *rules.Finding, before, after git.Tree) {
	if f.Scope() != rules.KconfigScope {
		return
	}
	if f.File != "" {
		k.nameEntry(f, after)
		return
	}
	places := rules.KconfigPlaces(*f, k.all(after))
	if len(places) == 0 {
		f.File = "Kconfig"
		return
	}
	old := rules.KconfigPlaces(*f, k.all(before))
	isNew := func(l rules.KconfigLine) bool {
		return !slices.ContainsFunc(old, func(o rules.KconfigLine) bool {
			return o.Entry == l.Entry && o.Keyword == l.Keyword && slices.Equal(o.Symbols, l.Symbols)
		})
	}
	chosen := places[max(0, slices.IndexFunc(places, isNew))]
	f.File = chosen.File
	f.Line = chosen.Line
	f.Source = SourceLine(after, f.File, f.Line)
}

// nameEntry adds to a message the symbol that it is about, where Kconfig gave only a line.
func (k *kconfigFiles) nameEntry(f *rules.Finding, t git.Tree) {
	entry := ""
	for _, l := range k.read(f.File, t.Lookup(f.File)) {
		if l.Line <= f.Line {
			entry = l.Entry
		}
	}
	if f.Target == "" && !strings.Contains(f.Message, entry) {
		f.Message = entry + ": " + f.Message
	}
}
