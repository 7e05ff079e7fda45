package kbuild

import (
	"bytes"
	"slices"
	"strings"

	"kvet/bot/git"
)

// W=1 costs no build of its own. The tree's Makefile of warnings is asked what it adds to the flags and what it
// leaves out, and each command is changed that way.

// HasExtraWarnings reports whether C is compiled with W=1 too. With the user's own W=, it is not.
func (k *Kernel) HasExtraWarnings() bool {
	b := k.builder
	return b.ExtraWarnings && b.extraWarnings() == "" && k.Makefiles.root != nil && len(k.Makefiles.root.extraFlags) > 0
}

// extraCommand returns the unit's command with W=1, or "" if it gets none.
func (c compilation) extraCommand() string {
	k := c.kernel
	u := c.unit
	if !k.HasExtraWarnings() || !u.Linked || !u.hasCommand() || !strings.HasSuffix(u.Source, ".c") {
		return ""
	}
	words := strings.Split(u.Command(), " ")
	// A directory's own flags come later, and must have the last word.
	at := slices.Index(words, "-nostdinc") + 1
	if at == 0 {
		return ""
	}
	for _, flag := range lacking(k.Makefiles.root.extraFlags, k.Makefiles.root.plainFlags) {
		if n := slices.Index(words, flag); n >= 0 {
			words = slices.Delete(words, n, n+1)
			at = n
		}
	}
	return strings.Join(slices.Insert(words, at, lacking(k.Makefiles.root.plainFlags, k.Makefiles.root.extraFlags)...), " ")
}

// extraAddsNoError reports whether a source that fails with W=1 fails without it too. A patch can test the macro that W=1 sets.
func (k *Kernel) extraAddsNoError() bool {
	if !k.HasExtraWarnings() {
		return false
	}
	added := lacking(k.Makefiles.root.plainFlags, k.Makefiles.root.extraFlags)
	if strings.Contains(strings.Join(added, " "), compilerWerror) {
		return false
	}
	return !k.testsExtraWarnings()
}

// changesSpell reports whether a source or header in which the tree differs from the base has the word.
func changesSpell(t git.Tree, changes []git.Change, word string) bool {
	return slices.ContainsFunc(changes, func(c git.Change) bool { return IsCode(c.Path) && bytes.Contains(t.Read(c.Path), []byte(word)) })
}

// lacking returns the flags that one list has less often than another.
func lacking(flags, others []string) []string {
	missing := slices.Clone(others)
	for _, flag := range flags {
		if n := slices.Index(missing, flag); n >= 0 {
			missing = slices.Delete(missing, n, n+1)
		}
	}
	return missing
}
