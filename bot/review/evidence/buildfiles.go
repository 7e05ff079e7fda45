package evidence

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/review/kbuild"
)

// judgeBuildLine returns the outcome for a line of a Makefile or of Kconfig. No compiler reads those, so
// the line counts through the objects that were built differently because of its file.
func (f *fileCheck) judgeBuildLine(v *version, at int, objects []string) *outcome {
	source := v.lineAt(at)
	for _, symbol := range source.symbols {
		if !f.Before.Kernel.Selects(symbol) && !f.After.Kernel.Selects(symbol) {
			return f.unchecked("has lines for Kconfig symbols that are off in " + f.After.Kernel.Describe())
		}
	}
	var named []string
	if kbuild.IsMakefile(f.file) {
		named = objectsNamedIn(source.text)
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
	}
	return f.unchecked("has lines that change no object of " + f.After.Kernel.Describe())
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
