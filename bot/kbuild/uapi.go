package kbuild

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kvet/bot/kbuild/sandbox"
)

// "make headers" takes many seconds for a thousand files. The test of one header installs only what that includes,
// with the tree's own Makefiles.

const (
	exportedHeaders = "usr/include"
	installMakefile = "scripts/Makefile.headersinst"
)

// UAPI is the headers that one kernel exports.
type UAPI struct{ kernel *Kernel }

// UAPIOf returns them.
func UAPIOf(k *Kernel) UAPI { return UAPI{k} }

// dirs are where exported headers come from.
func (h UAPI) dirs() []string {
	return []string{h.kernel.builder.Target.Arch.Dir + "/include/uapi", "include/uapi"}
}

// ExportedAs returns the name that a file has in usr/include, or "" if it is no UAPI header of this architecture.
func (h UAPI) ExportedAs(file string) string {
	for _, dir := range h.dirs() {
		if name, ok := strings.CutPrefix(file, dir+"/"); ok && IsHeader(name) {
			return name
		}
	}
	return ""
}

// source is the inverse of ExportedAs, for a file that the tree has.
func (h UAPI) source(name string) string {
	for _, dir := range h.dirs() {
		if file := path.Join(dir, name); within(file, dir) && h.kernel.Tree.Lookup(file).IsFile() {
			return file
		}
	}
	return ""
}

// test returns the unit that installs and tests a header, or nil if the build does neither.
func (h UAPI) test(ctx context.Context, name string) (*Unit, error) {
	source := h.source(name)
	root, err := h.kernel.Makefiles.Root(ctx)
	if err != nil || source == "" || !h.kernel.Enabled("HEADERS_INSTALL") || !plainPath.MatchString(strings.ReplaceAll(name, ".", "")) {
		return nil, err
	}
	object := path.Join(exportedHeaders, strings.TrimSuffix(name, ".h")+headerTestSuffix)
	u := &Unit{Object: object, Dir: &Dir{Path: exportedHeaders, env: root.env}, Source: source, Sources: []string{source}}
	u.target = object
	u.exportedHeader = name
	return u, nil
}

// includedBy returns the header's name, and those that it may include.
func (h UAPI) includedBy(header string) []string {
	names := []string{header}
	generated := []string{h.kernel.builder.Target.Arch.Dir + "/include/generated/uapi/", "include/generated/uapi/"}
	for n := 0; n < len(names); n++ {
		text := slices.Concat(h.kernel.Generated(generated[0]+names[n]), h.kernel.Generated(generated[1]+names[n]))
		if source := h.source(names[n]); source != "" {
			text = h.kernel.Tree.Read(source)
		}
		for _, m := range includeLine.FindAllStringSubmatch(string(text), -1) {
			for _, name := range []string{path.Clean(m[1]), path.Join(path.Dir(names[n]), m[1])} {
				if !slices.Contains(names, name) && filepath.IsLocal(name) {
					names = append(names, name)
				}
			}
		}
	}
	return names
}

// A header that its Kbuild file keeps back is not installed, and so not tested.
const exportScript = `
target=$1 header=$2 dirs=$3 tested=$4; shift 4
echo 'kvet-some: $(filter $(addprefix ` + exportedHeaders + `/,$(kvet_headers)),$(all-headers))' >../some.mk
for dir in $dirs; do
	make -rR -s -I "$src" -f "$src/` + installMakefile + `" -f ../some.mk Q=@ quiet=silent_ "$@" obj=$dir kvet-some
done
[ -z "$tested" ] || [ ! -f "` + exportedHeaders + `/$header" ] ||
	make -rR -s -I "$src" -f "$src/scripts/Makefile.build" Q=@ quiet=silent_ "$@" obj=` + exportedHeaders + ` "$target"
: >../result/object`

func (h UAPI) job(u *Unit) sandbox.Job {
	arguments := []string{u.target, u.exportedHeader, strings.Join(h.dirs(), " "), h.kernel.symbols["UAPI_HEADER_TEST"]}
	return sandbox.Job{
		Script: exportScript,
		Args:   append(arguments, h.kernel.builder.variables()...),
		Env:    append(slices.Clone(u.Dir.env), "kvet_headers="+strings.Join(h.includedBy(u.exportedHeader), " ")),
		Inputs: h.kernel.mounts(),
	}
}

// inputs is compiledFrom for such a test.
func (h UAPI) inputs(u *Unit) []string {
	inputs := []string{"/.config", "Makefile", "scripts", "usr"}
	for _, dir := range h.dirs() {
		inputs = append(inputs, dir+"/Kbuild")
		for _, name := range h.includedBy(u.exportedHeader) {
			generated := strings.Replace(dir, "include/", "include/generated/", 1)
			inputs = append(inputs, path.Join(dir, name), "/"+path.Join(generated, name))
		}
	}
	return inputs
}

var (
	inInstalledHeader = regexp.MustCompile(`^(?:\./)?` + exportedHeaders + `/([^\s:]+):(\d+):(\d+:)? *(.*)$`)
	installError      = regexp.MustCompile(`^error: (\S+\.h): (.*)$`)
	hasSeverity       = regexp.MustCompile(`^(?:fatal error|error|warning|note): `)
	leakedSymbol      = regexp.MustCompile(`CONFIG_\w+`)
)

// inTermsOfSources gives each complaint in the log of a failed test the form of a compiler's error, in the file of the tree.
func (h UAPI) inTermsOfSources(log string) string {
	lines := strings.Split(log, "\n")
	for n, line := range lines {
		if m := installError.FindStringSubmatch(line); m != nil {
			lines[n] = fmt.Sprintf("%s:%d: error: %s", m[1], h.lineWith(m[1], leakedSymbol.FindString(m[2]), 1), m[2])
		}
		m := inInstalledHeader.FindStringSubmatch(line)
		if m == nil || h.source(m[1]) == "" {
			continue
		}
		source, message := h.source(m[1]), m[4]
		number, _ := strconv.Atoi(m[2]) // on overflow there is no such line anyway
		// Installing deletes the kernel's own lines, so the compiler's line is the same or an earlier one.
		if _, echo, echoed := strings.Cut(strings.Join(lines[n+1:min(n+2, len(lines))], ""), " | "); echoed {
			number = h.lineWith(source, echo, number)
		}
		if !hasSeverity.MatchString(message) { // headers_check.pl gives none
			message = "error: " + message
		}
		lines[n] = fmt.Sprintf("%s:%d:%s %s", source, number, m[3], message)
	}
	return strings.Join(lines, "\n")
}

// lineWith returns the first line that has the words, from the given one on. If none has, it returns the given one.
func (h UAPI) lineWith(file, words string, from int) int {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	number := 0
	for line := range strings.Lines(string(h.kernel.Tree.Read(file))) {
		number++
		if number >= from && strings.Contains(squeeze(line), squeeze(words)) {
			return number
		}
	}
	return from
}
