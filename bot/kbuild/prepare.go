package kbuild

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"kvet/bot/kbuild/sandbox"
)

// The target prepare0 is "prepare" without objtool and the other host tools that only a link needs.
// A pattern rule captures the environment, as any other would become the default goal of every sub-make.
// modpost, sorttable and the architecture's tools see a few objects at most, so they are built with -O0.
// Kbuild writes elfconfig.h again for each configuration, which would rebuild modpost. So that header gets its old
// time back if it comes out the same. Kbuild itself does as much for devicetable-offsets.h.
// fixdep ties a host program to each CONFIG_ that it mentions. Those ties are cut unless it includes the configuration.
// Kconfig is built with kconfig.h.in. Without that header, the answers that it has kept are dropped.
// The empty files in include/config only mark symbols as changed, and make needs none from the past. Kconfig writes a
// missing auto.conf along with the .config, which spares its second run. It then marks every symbol, even if none has changed.
// make's -O keeps apart the messages of two compilers that fail at once.
//
// A newer compiler may warn about any tree, so WERROR must not keep one from being prepared. The environment is
// that of the real configuration all the same, as it tells which warnings are errors. Host programs never get
// -Werror, so WERROR makes no difference to their commands, and another configuration can reuse them.
const prepareScript = `
target=$1 jobs=$2 lenient=$3 fresh=$4 header=$5; shift 5
if [ -d ../seed ]; then
	cp -a ../seed/. .; find . -type f -exec touch -d "$fresh" {} +
fi
if [ -d ../programs ]; then
	cp -a ../programs/. .; rm -f scripts/mod/empty.o scripts/mod/*.s
	grep -rl --include='.*.cmd' 'wildcard include.config' . |
		xargs -r grep -L -e linux/kconfig.h -e generated/autoconf.h |
		xargs -r sed -i '/wildcard include.config/d'
	find . -type f -exec touch -r .. {} +
fi
printf %s "$header" >../kconfig.h; touch -d @1 ../kconfig.h
[ -n "$header" ] || rm -rf answers
mkdir -p answers` + askScript + warningsScript + `
set -- 'SHELL=$(if $@,/bin/sh,'"$top"'/ask)' "$@" --eval='%.s: export ` + mallocTuning + `'
set -- "$@" HOSTCFLAGS_expr.o='-include ../kconfig.h' HOSTCFLAGS_preprocess.o='-include ../kconfig.h'
[ ! -f scripts/mod/elfconfig.h ] || cp -p scripts/mod/elfconfig.h ..
for flags in KBUILD_HOSTCFLAGS KBUILD_HOSTLDFLAGS; do
	set -- "$@" --eval="scripts/% arch/%: $flags := \$(filter-out -Werror %--fatal-warnings,\$($flags))"
done
set -- "$@" --eval='scripts/mod/% scripts/sort% arch/%: KBUILD_HOSTCFLAGS += -O0'
keep='%/elfconfig.h: cmd_elfconfig += && if cmp -s $@ ../elfconfig.h; then touch -r ../elfconfig.h $@; fi'
[ -z "$target" ] || rm -f include/config/auto.conf
case $target in
'') ;;
all*) make -s -j$jobs -f "$src/Makefile" "$@" KCONFIG_ALLCONFIG=../settings $target ;;
*) rm -f .config; [ $target = olddefconfig ] || make -s -j$jobs -f "$src/Makefile" "$@" $target
   rm -f include/config/auto.conf; cat ../settings >>.config; make -s -j$jobs -f "$src/Makefile" "$@" olddefconfig ;;
esac
[ ! -d include/config ] || ! cmp -s .config ../seed/.config || find include/config -type f -size 0 -delete
capture='@env -0 >../result/env && sh ../warnings'
unifdef='$(if $(CONFIG_HEADERS_INSTALL),$(MAKE) $(build)=scripts HOSTCFLAGS_unifdef.o=-O0 scripts/unifdef,:)'
prepare() { make -j$jobs -O -f "$src/Makefile" "$@" V=1 --eval="$keep" --eval='kvet-%: prepare0; '"$capture && $unifdef" kvet-env >>../result/log; }
status=0; prepare "$@" 2>../errors || status=$?
if [ $status = 0 ] || ! grep -q -e -Werror -e 'warnings as errors' ../errors; then
	cat ../errors >&2; [ $status = 0 ] || exit $status
else
	prepare "$@" $lenient
	make -s -f "$src/Makefile" "$@" --eval="kvet-%: ; $capture" kvet-env
fi
find include/config -type f -size 0 -delete
cd ..; mv obj result/`

// askScript writes the shell for make's $(shell). That keeps the answers to Kbuild's try-run, such as those to
// cc-option, beside Kconfig's. A question that may read a file is asked each time.
const askScript = `
cat >../ask <<'END'
#!/bin/sh
case $2 in
*include*|*scripts/*) ;;
*'if ('*') >/dev/null 2>&1;'*)
	answer=${0%/*}/obj/answers/$(printf %s "$2" | md5sum)
	[ -f "$answer" ] || { /bin/sh "$@" >"$answer.$$" && mv "$answer.$$" "$answer"; }
	while IFS= read -r line; do printf '%s\n' "$line"; done <"$answer"
	exit
esac
exec /bin/sh "$@"
END
chmod +x ../ask`

// prepareScript adds the architecture's own goals. A configuration may lack one, so a pattern rule stands in.
func (a *Arch) prepareScript() string {
	if len(a.prepareGoals) == 0 {
		return prepareScript
	}
	goals := "--eval='%_prepare: ; @:' --eval='kvet-%: prepare0 " + strings.Join(a.prepareGoals, " ")
	return strings.Replace(prepareScript, "--eval='kvet-%: prepare0", goals, 1)
}

// prepareScript adds the crates that all Rust needs.
func (b *Builder) prepareScript() string {
	script := b.Target.Arch.prepareScript()
	if b.kconfig.rust {
		script = strings.Replace(script, "\ncase $target", rustCheckScript+"\ncase $target", 1)
		script = strings.Replace(script, "\nfind include/config", rustCratesScript+"\nfind include/config", 1)
	}
	return script
}

// variables returns what goes on make's command line. -g1 gives line tables and little else.
func (b *Builder) variables() []string {
	return append([]string{"ARCH=" + b.Target.Arch.makeName, "KCFLAGS=-g1", "KAFLAGS=-g"}, b.Target.Make...)
}

// prepare tries the base again from clean if it fails with another target's host programs. Their recipes may have
// written files that did not come with them, and that is no fault of the base.
func (p preparation) prepare(ctx context.Context, keyDir string) error {
	from, err := p.seedFromBase(ctx)
	if err != nil {
		return err
	}
	err = p.prepareFrom(ctx, from, keyDir)
	var broken *BrokenError
	isBase := p.kernel.Tree.Hash == p.kernel.builder.base.Hash
	if isBase && len(from.mounts) > 0 && errors.As(err, &broken) {
		from.mounts = nil
		return p.prepareFrom(ctx, from, keyDir)
	}
	return err
}

func (p preparation) prepareFrom(ctx context.Context, from seed, keyDir string) error {
	k := p.kernel
	b := k.builder
	scratch, err := b.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// A whole .config is too long for an argument.
	settings := scratch + ".settings"
	defer os.Remove(settings)
	if err := os.WriteFile(settings, []byte(b.kconfig.settings), 0o644); err != nil {
		return err
	}
	target := b.kconfig.target
	if from.configured {
		target = ""
	}
	name, _, _ := strings.Cut(k.Describe(), " + ") // a day's settings would fill the screen
	b.Progress("preparing "+name, 0, 0)
	result, err := b.run(ctx, k.Tree, sandbox.Job{
		Script: b.prepareScript(),
		Args:   append([]string{target, strconv.Itoa(b.Jobs), strings.Join(b.lenientVariables(), " "), from.fresh.Format(time.RFC3339Nano), from.kconfigHeader}, b.variables()...),
		Inputs: append(from.mounts, sandbox.Input{Name: "settings", Host: settings}),
		Output: "result",
		Into:   scratch,
	}, "")
	if err != nil {
		return fmt.Errorf("make prepare: %w", err)
	}
	if !result.OK() {
		return &BrokenError{Tree: k.Tree, Stage: "make prepare", Log: result.Log}
	}
	read, err := p.preparedFrom(scratch)
	if err != nil {
		return err
	}
	kconfigLog := result.Log
	if from.configured {
		kconfigLog = from.kconfigLog
	}
	if err := errors.Join(writeLog(scratch, kconfigName, kconfigLog), writeLog(scratch, warningsName, result.Log)); err != nil {
		return err
	}
	k.prepared, err = k.cache.keep(keyDir, scratch, append(from.inputs, read...))
	return err
}

var mentionedPath = regexp.MustCompile(`[\w./+-]+`)

// preparedFrom lists the inputs of make prepare: the build system, and every file of the tree that
// its commands or dependency lists mention.
func (p preparation) preparedFrom(result string) ([]string, error) {
	k := p.kernel
	arch := k.builder.Target.Arch
	inputs := []string{"Makefile", "Kbuild", "./", "include/asm-generic/Kbuild", "include/uapi/asm-generic/Kbuild"}
	for _, name := range []string{"Makefile", "Kbuild", "include/asm/", "include/uapi/asm/", "include/asm/Kbuild", "include/uapi/asm/Kbuild"} {
		inputs = append(inputs, arch.Dir+"/"+name)
	}
	wholeDirs := []string{"scripts", "kernel/configs"}
	if k.HasRust() {
		wholeDirs = append(wholeDirs, RustDir)
	}
	for _, dir := range arch.prepareDirs {
		wholeDirs = append(wholeDirs, arch.Dir+"/"+dir)
	}
	for _, dir := range wholeDirs {
		for f := range k.Tree.Files(dir, nil) {
			inputs = append(inputs, f.Path)
		}
	}
	words := map[string]bool{}
	err := filepath.WalkDir(result, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".cmd" && filepath.Base(name) != "log" {
			return err
		}
		text, err := os.ReadFile(name)
		for _, word := range mentionedPath.FindAllString(k.builder.tidy(string(text)), -1) {
			words[path.Clean(word)] = true
		}
		return err
	})
	for word := range words {
		if k.Tree.Lookup(word).Mode.IsFile() {
			inputs = append(inputs, word)
		}
	}
	return inputs, err
}

// PreparedFrom reports whether configuring and preparing the kernel read that file of the tree.
func (k *Kernel) PreparedFrom(name string) bool {
	_, read := k.prepared.inputs[name]
	return read
}

// PreparedInto returns what make prepare made from that file of the tree, by Kbuild's own records.
func (k *Kernel) PreparedInto(name string) ([]string, error) {
	if !k.PreparedFrom(name) {
		return nil, nil
	}
	var made []string
	err := fs.WalkDir(os.DirFS(k.output()), ".", func(record string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(record) != ".cmd" || !strings.HasPrefix(path.Base(record), ".") {
			return err
		}
		words := strings.Fields(string(k.Generated(record)))
		if slices.Contains(words, k.builder.source()+"/"+name) {
			// The record of a/b.s is a/.b.s.cmd.
			target := strings.TrimSuffix(path.Base(record)[1:], ".cmd")
			made = append(made, path.Join(path.Dir(record), target))
		}
		return nil
	})
	return made, err
}

// KconfigLog returns what was printed while the kernel was configured.
func (k *Kernel) KconfigLog() (string, error) { return readOptional(k.prepared.dir, kconfigName) }

// PrepareLog returns what was printed while it was prepared. Of a patched tree, that is about what had to
// be compiled again.
func (k *Kernel) PrepareLog() (string, error) { return readOptional(k.prepared.dir, warningsName) }
