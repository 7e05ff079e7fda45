package kbuild

import (
	"slices"
	"strings"
)

// W=1 costs no build of its own. The tree's Makefile of warnings is asked what it adds to the flags and what it
// leaves out, and each command is changed that way.

// warningsScript writes the script that asks, in the environment that make prepare ends with.
const warningsScript = `
cat >../warnings <<'END'
for name in Kbuild.include Makefile.compiler Makefile.warn Makefile.extrawarn; do
	[ ! -f "$srctree/scripts/$name" ] || set -- "$@" -f "$srctree/scripts/$name"
done
case $* in *warn) ;; *) exit 0 ;; esac
for level in '' 1; do
	MAKEFLAGS= make -s -I "$srctree" -f include/config/auto.conf "$@" SHELL=../ask KBUILD_EXTRA_WARN=$level \
		--eval='KBUILD_CPPFLAGS := $(KBUILD_CPPFLAGS)' --eval='KBUILD_CFLAGS := $(KBUILD_CFLAGS)' \
		--eval='kvet-ask: ; $(info $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS))' kvet-ask || :
done >../result/` + warningFlagsName + ` 2>/dev/null
END`

const warningFlagsName = "warning-flags"

// extraFlags are how W=1 changes a command.
type extraFlags struct {
	// known is false for a tree that has no W=1.
	known          bool
	added, dropped []string
}

func readExtraFlags(prepared string) (extraFlags, error) {
	text, err := readOptional(prepared, warningFlagsName)
	first, second, _ := strings.Cut(text, "\n")
	plain, extra := strings.Fields(first), strings.Fields(second)
	return extraFlags{known: len(extra) > 0, added: lacking(plain, extra), dropped: lacking(extra, plain)}, err
}

// HasExtraWarnings reports whether C is compiled with W=1 too. With the user's own W=, it is not.
func (k *Kernel) HasExtraWarnings() bool {
	b := k.builder
	return b.ExtraWarnings && b.extraWarnings() == "" && k.extraFlags.known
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
	for _, flag := range k.extraFlags.dropped {
		if n := slices.Index(words, flag); n >= 0 {
			words = slices.Delete(words, n, n+1)
			at = n
		}
	}
	return strings.Join(slices.Insert(words, at, k.extraFlags.added...), " ")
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
