package csource

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/kbuild"
)

// nearness counts the leading directories that two paths share.
func nearness(a, b string) int {
	x := strings.Split(path.Dir(a), "/")
	y := strings.Split(path.Dir(b), "/")
	n := 0
	for n < len(x) && n < len(y) && x[n] == y[n] {
		n++
	}
	return n
}

// includers returns the files that probably #include the named one. The caller must not change the list.
// It is kept, as the ways from many headers to their sources lead through the same few hundred others.
func (s *Search) includers(name string) []string {
	found, known := s.includedBy[name]
	if !known {
		found = s.findIncluders(name)
		s.includedBy[name] = found
	}
	return found
}

func (s *Search) findIncluders(name string) []string {
	base := path.Base(name)
	found := s.with(included, includeKey(name))
	// Kbuild generates a wrapper for each generic header that the architecture has no version of.
	if strings.Contains(name, "asm-generic/") && !s.tree.Lookup(s.index.arch.Dir+"/include/asm/"+base).Exists() {
		found = append(found, s.with(included, "asm/"+base)...)
	}
	// A bare name means the file beside the includer if there is one, and else one nearby.
	bare := s.with(included, base)
	const few = 8
	found = append(found, filter(bare, func(f string) bool {
		own := path.Join(path.Dir(f), base)
		if own != f && s.tree.Lookup(own).Exists() {
			return own == name
		}
		if s.global(name) && !s.global(f) {
			return s.onSearchPath(path.Dir(name), f)
		}
		return len(bare) <= few || nearness(f, name) >= min(3, strings.Count(name, "/"))
	})...)
	return filter(found, func(f string) bool { return f != name && !kbuild.IsMakefile(f) })
}

// onSearchPath reports whether a Makefile above the source may add a global directory with -I.
func (s *Search) onSearchPath(dir, source string) bool {
	if path.Base(dir) == "include" || path.Base(dir) == "uapi" {
		return true
	}
	flag := regexp.MustCompile(`-I\s*\S*` + regexp.QuoteMeta(strings.ToValidUTF8(dir, "?")) + `/?(?:\s|$)`)
	for above := path.Dir(source); above != "."; above = path.Dir(above) {
		for _, makefile := range []string{"Makefile", "Kbuild"} {
			if flag.Match(s.tree.Read(above + "/" + makefile)) {
				return true
			}
		}
	}
	return false
}

// A reach is the files that include one file, directly or not.
type reach struct {
	// distance counts the #includes between each of them and that file, which is itself at 0.
	distance map[string]int
	// partial means that there are more, which were too many to list or cannot be found from the text.
	partial bool
}

// mostIncluded bounds the included files followed from one file. What needs more is read by most of a kernel.
const mostIncluded = 400

func (s *Search) reachOf(file string) reach {
	r := reach{distance: map[string]int{file: 0}}
	followed := 0
	for todo := []string{file}; len(todo) > 0; todo = todo[1:] {
		includers := s.includers(todo[0])
		if todo[0] == file || !kbuild.IsHeader(todo[0]) {
			includers = s.confirmed(includers, path.Base(todo[0]))
		}
		if len(includers) > 0 {
			followed++
		}
		if followed > mostIncluded {
			r.partial = true
			break
		}
		if kbuild.IsHeader(todo[0]) && s.forced(todo[0]) {
			r.partial = true
		}
		for _, name := range includers {
			if _, seen := r.distance[name]; !seen {
				r.distance[name] = r.distance[todo[0]] + 1
				todo = append(todo, name)
			}
		}
	}
	return r
}

// confirmed reads a few files to see that they have the text. The index knows words only by a hash, and
// one header that is taken for an includer by mistake brings all of its own.
func (s *Search) confirmed(files []string, text string) []string {
	const few = 16
	if len(files) > few {
		return files
	}
	return filter(files, func(file string) bool { return bytes.Contains(s.tree.Read(file), []byte(text)) })
}

// forced reports whether a Makefile may put the header before whole directories of sources, with -include.
func (s *Search) forced(header string) bool {
	return slices.ContainsFunc(s.with(forced, path.Base(header)), func(makefile string) bool {
		return s.global(header) || nearness(makefile, header) >= min(2, strings.Count(header, "/"))
	})
}

// global reports whether any source can include the header.
func (s *Search) global(header string) bool {
	return strings.HasPrefix(header, "include/") || strings.HasPrefix(header, s.index.arch.Dir+"/include/")
}

// Includers returns the sources that include the file, directly or not, the most telling first.
func (s *Search) Includers(file string) Answer {
	r := s.reachOf(file)
	sources := map[string]int{}
	for name, distance := range r.distance {
		if name != file && !kbuild.IsHeader(name) {
			sources[name] = distance
		}
	}
	return Answer{Sources: s.rank(sources, file), Partial: r.partial}
}
