package kbuild

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
)

// apart is the argument for plan.mk in a directory that Kbuild does not descend into, such as that of the boot code.
// A whole build comes to it after vmlinux, so its Makefile counts on all that has been made by then.
const apart = "kvet-is-apart=1"

// A goal is a file for make to build, as the Makefile of a directory spells it.
type goal struct{ dir, target string }

var (
	// addressMacro matches what boot code calls the address of a symbol in an image: VO__text for _text in
	// vmlinux, and ZO_startup_32 for startup_32 in the decompressor.
	addressMacro   = regexp.MustCompile(`\b[A-Z]O_(\w+)`)
	testsAnAddress = regexp.MustCompile(`(?:#\s*(?:el)?if|\.if|BUILD_BUG|[Ss]tatic_assert)[^;\n]*\b[A-Z]O_\w`)

	includeLine   = regexp.MustCompile(`(?m)^\s*#\s*include\s*[<"]([\w./-]+)[>"]`)
	generatorRule = regexp.MustCompile(`(?m)^((?:\$\(obj\)|include/generated)/[\w-]+\.[ch]):.*\n\t`)
	plainPath     = regexp.MustCompile(`^[\w/-]+$`)
)

// planApart finds out what the units of such a directory need of the rest of the build.
func (p *planReader) planApart() {
	d := p.dir
	// Whether such a source compiles depends on addresses that only a link has.
	d.Units = slices.DeleteFunc(d.Units, func(u *Unit) bool {
		return len(u.images) > 0 && p.kernel.TestsAddresses(u.Source)
	})
	if len(d.Units) == 0 {
		return
	}
	generated := p.generatedElsewhere()
	for _, u := range d.Units {
		for _, name := range p.absentIncludes(u.Sources) {
			if g, found := generated[path.Base(name)]; found && !slices.Contains(u.borrowed, g) {
				u.borrowed = append(u.borrowed, g)
				u.generated = true
			}
		}
	}
}

// generatedElsewhere returns, by base name, the C files that init and the architecture's other directories generate.
func (p *planReader) generatedElsewhere() map[string]goal {
	dirs := []string{"init"}
	for f := range p.kernel.Tree.Files(p.kernel.builder.Target.Arch.Dir, func(dir string) bool { return checkedOut(dir + "/") }) {
		dir := path.Dir(f.Path)
		if path.Base(f.Path) == "Makefile" && dir != p.dir.Path && plainPath.MatchString(dir) {
			dirs = append(dirs, dir)
		}
	}
	generated := map[string]goal{}
	for _, dir := range dirs {
		for _, m := range generatorRule.FindAllStringSubmatch(string(p.kernel.Tree.Read(dir+"/Makefile")), -1) {
			generated[path.Base(m[1])] = goal{dir, strings.Replace(m[1], "$(obj)", dir, 1)}
		}
	}
	return generated
}

// absentIncludes returns what the sources, and the files beside them that they include, look for somewhere else.
func (p *planReader) absentIncludes(sources []string) []string {
	var absent []string
	files := slices.DeleteFunc(slices.Clone(sources), func(name string) bool { return !IsCode(name) })
	for n := 0; n < len(files); n++ {
		for _, m := range includeLine.FindAllStringSubmatch(string(p.kernel.Tree.Read(files[n])), -1) {
			beside := path.Join(path.Dir(files[n]), m[1])
			switch {
			case !p.kernel.Tree.Lookup(beside).IsFile():
				absent = append(absent, m[1])
			case !slices.Contains(files, beside):
				files = append(files, beside)
			}
		}
	}
	return absent
}

// borrowScript goes before makeScript. It moves to a copy of the prepared output that can be written to.
func (u *Unit) borrowScript() string {
	if len(u.borrowed) == 0 {
		return ""
	}
	script := `cp -rs "$PWD" ../writable; cd ../writable`
	for _, g := range u.borrowed {
		script += fmt.Sprintf(`
(shift; make -rR -s -I "$src" -f "$src/scripts/Makefile.build" Q=@ quiet=silent_ "$@" obj=%s %s)`, g.dir, g.target)
	}
	return script
}

// withoutImages returns the arguments with which make builds a unit although its images are not linked. The
// Makefile's own rule writes the header of addresses, from an nm that lists each symbol which the source asks for.
// So a symbol that the rule does not pick is still missing, and only the values are made up.
func (u *Unit) withoutImages(t git.Tree) []string {
	if len(u.images) == 0 {
		return nil
	}
	var arguments []string
	for _, image := range u.images {
		arguments = append(arguments, "--assume-old="+image)
	}
	var symbols []string
	var listing strings.Builder
	for _, m := range addressMacro.FindAllStringSubmatch(string(t.Read(u.Source)), -1) {
		const spacing, mostSymbols = 0x100000, 100
		if !slices.Contains(symbols, m[1]) && len(symbols) < mostSymbols {
			symbols = append(symbols, m[1])
			fmt.Fprintf(&listing, `%016x T %.100s\n`, len(symbols)*spacing, m[1])
		}
	}
	// The shell takes the image's name, which follows, for its own. Other rules, such as 6.1's check-local-export,
	// need the real nm.
	return append(arguments, fmt.Sprintf(`--eval=%%.h: override NM = sh -c 'printf "%s"'`, listing.String()))
}
