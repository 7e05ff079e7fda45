package csource

import (
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

const defaultNamespace = "DEFAULT_SYMBOL_NAMESPACE"

// InNamespace returns a test for the sources that may export into a namespace or import it, be it through a
// header or a Makefile's flags.
func (s *Search) InNamespace(namespace string) func(source string) bool {
	var words []string
	wordsIn([]byte(namespace), func(w []byte) { words = append(words, string(w)) })
	if len(words) == 0 {
		return func(string) bool { return true }
	}
	marks := []string{defaultNamespace, "MODULE_IMPORT_NS", "EXPORT_SYMBOL_NS", "EXPORT_SYMBOL_NS_GPL"}
	var makefiles []string
	var headers []Reach
	for _, file := range s.with(mentioned, words[0]) {
		switch {
		case kbuild.IsMakefile(file):
			makefiles = append(makefiles, file)
		case kbuild.IsHeader(file) && s.hasAny(file, marks):
			headers = append(headers, s.Includes.ReachOf(file))
		}
	}
	return func(source string) bool {
		includes := func(r Reach) bool { return r.Partial || r.distance[source] > 0 }
		above := func(makefile string) bool { return isAbove(makefile, source) }
		return s.Has(source, words[0]) || slices.ContainsFunc(headers, includes) || slices.ContainsFunc(makefiles, above)
	}
}

// isAbove reports whether a file's directory is that of the source, or one on the way to it.
func isAbove(file, source string) bool {
	return nearness(file, source) >= max(1, strings.Count(file, "/"))
}
