package evidence

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

// judgeBuildLine returns the outcome for a line of a Makefile or of Kconfig. No compiler reads those, so
// the line counts through the objects that were built differently because of its file.
func (f *fileCheck) judgeBuildLine(v *version, at int, objects []string) *outcome {
	source := v.lineAt(at)
	if f.isOff(source) {
		return f.uncheckedBuildLine(v, symbolsOff)
	}
	var named []string
	if kbuild.IsMakefile(f.file) {
		named = objectsNamedIn(source.text)
	}
	if !f.changed {
		objects = append(slices.Clip(objects), f.newlyBuilt(named)...)
	}
	var all, own []string
	namesBuiltObject := false
	for _, object := range objects {
		out := cmp.Or(f.After.Output(object), f.Before.Output(object))
		if out == nil || out.Failed() {
			continue
		}
		all = append(all, object)
		if isNamed(out.Unit, named) {
			own = append(own, object)
		}
		// As when the last of a list gets a backslash.
		namesBuiltObject = namesBuiltObject || slices.ContainsFunc(out.Unit.Dir.Units, func(u *kbuild.Unit) bool { return isNamed(u, named) })
	}
	switch {
	case len(own) > 0:
		return f.compiled(own, len(own))
	case len(all) > 0 && (len(named) == 0 || namesBuiltObject):
		return f.compiled(all, len(all))
	case kbuild.IsKconfig(f.file) && f.ConfiguredFor(f.file):
		return f.compiled([]string{".config"}, 1)
	case kbuild.IsMakefile(f.file) && (f.isAboutOffObject(v, source) || f.inOffDirectory(v)):
		return f.uncheckedBuildLine(v, symbolsOff)
	}
	return f.uncheckedBuildLine(v, changesNothing)
}

// The reasons, which end in the target's name.
const (
	symbolsOff     = "has lines for Kconfig symbols that are off in "
	changesNothing = "has lines that change no object of "
)

// uncheckedBuildLine is final for a removed line. A later tree has only its neighbour to judge it by.
func (f *fileCheck) uncheckedBuildLine(v *version, reason string) *outcome {
	reason += f.After.Kernel.Describe()
	if v == f.before {
		return f.share("removed, "+reason, outcome{state: IsUnchecked, reason: reason, unbuilt: true, final: true})
	}
	return f.unbuilt(reason)
}

// newlyBuilt returns the objects with those stems that only the later kernel has in the Makefile's directory.
func (f *fileCheck) newlyBuilt(stems []string) []string {
	var objects []string
	for _, stem := range stems {
		object := path.Join(path.Dir(f.file), stem+".o")
		if f.After.Compiled(object) && f.Before.Output(object) == nil {
			objects = append(objects, object)
		}
	}
	return objects
}

// turnedOn reports whether a patch that leaves the Makefile alone builds what the line names.
func (f *fileCheck) turnedOn(at int) bool {
	return kbuild.IsMakefile(f.file) && len(f.newlyBuilt(objectsNamedIn(f.after.lineAt(at).text))) > 0
}

func (f *fileCheck) isOff(line sourceLine) bool {
	return slices.ContainsFunc(line.symbols, func(symbol string) bool {
		return !f.Before.Kernel.Selects(symbol) && !f.After.Kernel.Selects(symbol)
	})
}

// aboutObject matches "CFLAGS_foo.o += ..." and "foo-y += ...", which do nothing unless foo.o is built.
var aboutObject = regexp.MustCompile(`^\s*(?:[A-Z_]+_([a-z0-9][\w-]*)\.o|([\w-]+)-(?:y|objs|\$\(\w+\)))\s*[+:]?=`)

func (f *fileCheck) isAboutOffObject(v *version, line sourceLine) bool {
	m := aboutObject.FindStringSubmatch(line.text)
	return m != nil && f.listedOnlyWhereOff(v.lines, m[1]+m[2]+".o")
}

// inOffDirectory reports whether a Makefile further up enters the way to this one only for a symbol that is off.
func (f *fileCheck) inOffDirectory(v *version) bool {
	for dir := path.Dir(f.file); dir != "."; dir = path.Dir(dir) {
		for _, name := range []string{"Kbuild", "Makefile"} {
			parent := path.Join(path.Dir(dir), name)
			if f.listedOnlyWhereOff(describe(parent, v.results.Kernel.Tree.Read(parent)), path.Base(dir)+"/") {
				return true
			}
		}
	}
	return false
}

func (f *fileCheck) listedOnlyWhereOff(makefile []sourceLine, word string) bool {
	listed := false
	for _, line := range makefile {
		if !line.code || !slices.Contains(strings.Fields(line.text), word) {
			continue
		}
		if !f.isOff(line) {
			return false
		}
		listed = true
	}
	return listed
}

var objectName = regexp.MustCompile(`(?:^|[\s/=])([\w+-]+)\.o\b`)

// objectsNamedIn returns the stems of the objects that a line of a Makefile spells out.
func objectsNamedIn(text string) []string {
	var stems []string
	for _, m := range objectName.FindAllStringSubmatch(text, -1) {
		stems = append(stems, m[1])
	}
	return stems
}

// isNamed reports whether one of the stems means the unit, or what it is part of. A stem may have a
// variable's name before it, as in CFLAGS_foo.
func isNamed(u *kbuild.Unit, stems []string) bool {
	own := strings.TrimSuffix(path.Base(u.Object), ".o")
	names := append(strings.Split(u.PartOf, ":"), own)
	return slices.ContainsFunc(stems, func(stem string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return stem == name || strings.HasSuffix(stem, "_"+name) })
	})
}
