//go:build measure

package measure

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"kvet/bot/lab"
	"kvet/rules"
)

// kvet also builds for i386, and for configurations that compile a line which the campaign's own leaves out.
// An error that it finds there is put to a real build of that variant.

// variantConfirms builds only the objects that the error is about, with the slip and without.
func (t *trial) variantConfirms(f rules.Finding) bool {
	arch, _, _ := strings.Cut(f.Variant, "+")
	if arch != "i386" && arch != "x86-64" {
		return false
	}
	if f.Rule == "link" && f.Target != "" && !finalCheck.MatchString(f.Message) {
		return t.needsIn(f.Variant)[f.Object][f.Target] && (t.takesAway(f.Target) || t.lostIn(f.Variant)[f.Target])
	}
	m := t.mutation
	var before, after bool
	t.alone(func() {
		k := t.variantBuild(f.Variant)
		before = t.variantShows(k, f)
		lab.Write(t.t, filepath.Join(t.source, m.file), m.apply(t.lines(m.file)))
		after = t.variantShows(k, f)
		t.restoreSource(m.file)
	})
	return after && !before
}

// needsIn returns the undefined symbols of each object in which kvet finds a link error for the variant.
// A lost export can have a hundred, so one make builds them all, with the slip.
func (t *trial) needsIn(variant string) map[string]map[string]bool {
	if t.needs[variant] != nil {
		return t.needs[variant]
	}
	var objects, goals []string
	for _, f := range t.findings {
		if f.Rule == "link" && f.Variant == variant && !slices.Contains(objects, f.Object) {
			objects = append(objects, f.Object)
			goals = append(goals, t.goalFor(f))
		}
	}
	needs := map[string]map[string]bool{}
	t.alone(func() {
		k, m := t.variantBuild(variant), t.mutation
		for _, object := range objects {
			lab.Must(t.t, os.RemoveAll(filepath.Join(k.out, object)))
		}
		lab.Write(t.t, filepath.Join(t.source, m.file), m.apply(t.lines(m.file)))
		if lab.Finish(t.t, lab.Command(t.source, k.command(append(goals, "-k")...)...)).Status != 0 {
			lab.Finish(t.t, lab.Command(t.source, k.command(append(goals, "-k", "-j1")...)...)) // see variantShows
		}
		t.restoreSource(m.file)
		for _, object := range objects {
			if file := filepath.Join(k.out, object); exists(file) {
				needs[object] = readSymbols(t.t, file).undefined
			}
		}
	})
	t.needs[variant] = needs
	return needs
}

// goalFor spells an object as Kbuild knows it. A module can have parts outside its directory, as amdgpu has.
func (t *trial) goalFor(f rules.Finding) string {
	module, _, inModule := strings.Cut(f.Message, ".ko: ")
	relative, err := filepath.Rel(path.Dir(module), f.Object)
	if !inModule || err != nil {
		return f.Object
	}
	return path.Dir(module) + "/" + relative
}

// variantBuild takes a name such as i386 or x86-64+CONFIG_EFI_STUB=y.
func (t *trial) variantBuild(variant string) kernelBuild {
	parts := strings.Split(variant, "+")
	k := kernelBuild{source: t.source, out: filepath.Join(t.dir, "variants", hash(variant)), variables: []string{"LANG=C"}}
	if parts[0] == "i386" {
		k.variables = append(k.variables, "ARCH=i386")
	}
	// No slip is in a Kconfig file, so one configuration does for all.
	configured := filepath.Join(k.out, "configured-"+filepath.Base(t.answers))
	if exists(configured) {
		return k
	}
	if parts[0] == "i386" {
		k.allmodconfig(t.t)
	} else {
		lab.Write(t.t, k.out+"/.config", lab.Read(t.t, t.clean+"/.config"))
	}
	settings := strings.Join(parts[1:], "\n")
	lab.Write(t.t, k.out+"/.config", lab.Read(t.t, k.out+"/.config")+settings+"\n")
	k.make(t.t, "olddefconfig")
	lab.Write(t.t, configured, "")
	return k
}

// variantShows asks the compiler, ld, modpost or objtool, whichever knows of such a fault.
func (t *trial) variantShows(k kernelBuild, f rules.Finding) bool {
	if orphan := finalCheck.FindString(f.Message); orphan != "" {
		const script = "arch/x86/kernel/vmlinux.lds"
		lab.Must(t.t, os.RemoveAll(filepath.Join(k.out, f.Object)))
		k.make(t.t, f.Object, script)
		link := lab.Command(k.out, "ld", "-m", "elf_i386", "--orphan-handling=error", "-T", script, "-o", "/dev/null", f.Object)
		return strings.Contains(lab.Finish(t.t, link).Stderr, orphan)
	}
	if f.Rule == "link" { // of a device table, whose entries have another size there
		module, _, _ := strings.Cut(f.Message, ": ")
		lab.Must(t.t, os.RemoveAll(filepath.Join(k.out, f.Object)))
		return strings.Contains(lab.Finish(t.t, lab.Command(t.source, k.command("KBUILD_MODPOST_WARN=1", module+".ko")...)).Stderr, f.Message)
	}
	objects := []string{f.Object}
	target := strings.TrimSuffix(f.TargetFile, path.Ext(f.TargetFile)) + ".o"
	if f.Rule == "endbr" && f.TargetFile != "" && target != f.Object {
		objects = append(objects, target)
	}
	for _, object := range objects {
		lab.Must(t.t, os.RemoveAll(filepath.Join(k.out, object)))
	}
	// Kbuild gets to arch/x86/lib in two ways, and with several jobs makes a single object there twice at once.
	made := lab.Finish(t.t, lab.Command(t.source, k.command(append(objects, "-j1")...)...))
	if f.Rule == "build" || f.Rule == "compiler" || made.Status != 0 {
		return strings.Contains(plainQuotes(made.Stderr), f.Message)
	}
	lab.Run(t.t, k.out, append([]string{"ld", "-r", "-o", "pair.o"}, objects...)...)
	return t.objtoolShows(filepath.Join(k.out, "pair.o"), f)
}

// takesAway reports whether a symbol or its export has gone from the campaign's own build.
func (t *trial) takesAway(symbol string) bool {
	return slices.ContainsFunc(t.units, func(u unit) bool {
		if !u.symbols.defined[symbol].global {
			return false
		}
		now := unit{symbols: readSymbols(t.t, t.object(t.answer, u.module+".o"))}
		return !now.symbols.defined[symbol].global || u.exports(symbol) && !now.exports(symbol)
	})
}

// lostIn returns the symbols that the slip's own object has in a variant, and that the slip takes away. The
// campaign's own configuration may not have them at all.
func (t *trial) lostIn(variant string) map[string]bool {
	if t.lost[variant] != nil {
		return t.lost[variant]
	}
	m := t.mutation
	object := strings.TrimSuffix(m.file, path.Ext(m.file)) + ".o"
	if m.kind == objectDropped {
		kept := strings.Fields(m.with)
		words := slices.DeleteFunc(strings.Fields(t.lines(m.file)[m.line-1]), func(word string) bool { return slices.Contains(kept, word) })
		object = path.Join(path.Dir(m.file), strings.Join(words, ""))
	}
	lost := map[string]bool{}
	t.alone(func() {
		k := t.variantBuild(variant)
		// Kbuild makes any object that it is asked for by name, so for a dropped one the Makefile decides.
		globals := func(built bool) (names []string) {
			lab.Must(t.t, os.RemoveAll(filepath.Join(k.out, object)))
			if !built || lab.Finish(t.t, lab.Command(t.source, k.command(object, "-j1")...)).Status != 0 {
				return nil
			}
			for name, symbol := range readSymbols(t.t, filepath.Join(k.out, object)).defined {
				if symbol.global {
					names = append(names, name)
				}
			}
			return names
		}
		before := globals(true)
		slipped := m.apply(t.lines(m.file))
		lab.Write(t.t, filepath.Join(t.source, m.file), slipped)
		after := globals(m.kind != objectDropped || slices.Contains(strings.Fields(slipped), path.Base(object)))
		t.restoreSource(m.file)
		for _, name := range before {
			lost[name] = !slices.Contains(after, name)
		}
	})
	t.lost[variant] = lost
	return lost
}

// objtoolShows wants the finding's function and its words. The place that a relocation leads to can have several names.
func (t *trial) objtoolShows(file string, f rules.Finding) bool {
	objtool := t.clean + "/tools/objtool/objtool"
	log := lab.Finish(t.t, lab.Command("", objtool, "--ibt", "--sls", "--retpoline", "--rethunk", "--orc", "--link", "--dry-run", file)).Stderr
	log += t.objtoolWithoutHints(file, "vmlinux.o")
	linked := readLinked(t.t, file)
	words, _, _ := strings.Cut(f.Message, ":")
	for line := range strings.Lines(log) {
		match := objtoolLine.FindStringSubmatch(line)
		if match != nil && strings.Contains(line, words) &&
			objtoolComplaint(vmlinux, match[2], linked).subject == linked.fault(f.Symbol, f.Offset, f.Message) {
			return true
		}
	}
	return false
}
