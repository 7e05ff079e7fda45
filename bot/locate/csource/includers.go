package csource

import (
	"bytes"
	"path"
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

// An includer is a file that seems to #include another.
type includer struct {
	file string
	// byFlag means that it gives a bare name, and finds that file only with a -I for its directory.
	byFlag bool
}

// includers returns those of a file. The caller must not change the list. It is kept, as the ways from many
// headers to their sources lead through the same few hundred others.
func (s *Search) includers(name string) []includer {
	found, known := s.includedBy[name]
	if known {
		return found
	}
	base := path.Base(name)
	spelledOut := s.with(included, includeKey(name))
	// Kbuild generates a wrapper for each generic header that the architecture has no version of.
	if strings.Contains(name, "asm-generic/") && !s.tree.Lookup(s.index.arch.Dir+"/include/asm/"+base).Exists() {
		spelledOut = append(spelledOut, s.with(included, "asm/"+base)...)
	}
	for _, file := range spelledOut {
		found = append(found, includer{file: file})
	}
	for _, file := range s.with(included, base) {
		beside := path.Join(path.Dir(file), base)
		switch {
		case beside == name:
			found = append(found, includer{file: file})
		case beside == file || !s.tree.Lookup(beside).Exists():
			found = append(found, includer{file: file, byFlag: true})
		}
	}
	// "../x.h" means a file further up. Only if the parent directory has none may a -I find another.
	for _, file := range s.with(included, "../"+base) {
		switch {
		case isAbove(name, file):
			found = append(found, includer{file: file})
		case !s.tree.Lookup(path.Join(path.Dir(file), "..", base)).Exists():
			found = append(found, includer{file: file, byFlag: true})
		}
	}
	found = slices.DeleteFunc(found, func(i includer) bool { return i.file == name || kbuild.IsMakefile(i.file) })
	s.includedBy[name] = found
	return found
}

// DirectIncluders returns the files that probably have an #include of the named one, the most telling first.
// It takes a -I for granted where they are few, or near.
func (s *Search) DirectIncluders(file string) []string {
	const few = 8
	all := s.includers(file)
	found := map[string]int{}
	for _, i := range all {
		if !i.byFlag || !s.global(file) && (len(all) <= few || nearness(i.file, file) >= min(3, strings.Count(file, "/"))) {
			found[i.file] = 1
		}
	}
	return s.rank(found, file)
}

// A Reach is the files that may include one file, directly or not.
type Reach struct {
	// distance counts the #includes between each of them and that file, which is itself at 0.
	distance map[string]int
	// flagDirs are the directories for which those from byFlagFrom on need a -I.
	flagDirs []string
	// Partial means that there are more, which were too many to list or cannot be found from the text.
	Partial bool
}

// byFlagFrom is added to the distance of what includes a file only with the help of a -I.
const byFlagFrom = 100

// mostIncluded bounds the included files followed from one file. What needs more is read by most of a kernel.
const mostIncluded = 400

// ReachOf follows the ways that need no flag first.
func (s *Search) ReachOf(file string) Reach {
	r := Reach{distance: map[string]int{}}
	type step struct {
		file     string
		distance int
	}
	sure, byFlag := []step{{file, 0}}, []step(nil)
	for followed := 0; len(sure)+len(byFlag) > 0; {
		if len(sure) == 0 {
			sure, byFlag = byFlag, nil
		}
		at := sure[0]
		sure = sure[1:]
		if _, seen := r.distance[at.file]; seen {
			continue
		}
		r.distance[at.file] = at.distance
		r.Partial = r.Partial || kbuild.IsHeader(at.file) && s.forced(at.file)
		includers := s.includers(at.file)
		if at.file == file || !kbuild.IsHeader(at.file) {
			includers = s.confirmed(includers, path.Base(at.file))
		}
		if len(includers) > 0 {
			followed++
		}
		if followed > mostIncluded {
			r.Partial = true
			break
		}
		for _, i := range includers {
			if !i.byFlag {
				sure = append(sure, step{i.file, at.distance + 1})
				continue
			}
			byFlag = append(byFlag, step{i.file, at.distance + byFlagFrom})
			if dir := path.Dir(at.file); !slices.Contains(r.flagDirs, dir) {
				r.flagDirs = append(r.flagDirs, dir)
			}
		}
	}
	return r
}

// NeedsFlag reports whether the source can include the file only with the help of a -I.
func (r Reach) NeedsFlag(source string) bool { return !r.Partial && r.distance[source] >= byFlagFrom }

// Admits reports whether the source may include the file when it is compiled with -I for those directories.
func (r Reach) Admits(source string, includeDirs []string) bool {
	return !r.NeedsFlag(source) || slices.ContainsFunc(r.flagDirs, func(dir string) bool { return slices.Contains(includeDirs, dir) })
}

// confirmed reads a few files to see that they have the text. The index knows words only by a hash, and
// one header that is taken for an includer by mistake brings all of its own.
func (s *Search) confirmed(all []includer, text string) []includer {
	const few = 16
	if len(all) > few {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(i includer) bool { return !bytes.Contains(s.tree.Read(i.file), []byte(text)) })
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
	r := s.ReachOf(file)
	sources := map[string]int{}
	for name, distance := range r.distance {
		if name != file && !kbuild.IsHeader(name) {
			sources[name] = distance
		}
	}
	return Answer{Sources: s.rank(sources, file), Partial: r.Partial}
}

// Sees reports whether a file may be compiled together with that of the reach, be it as a part of another.
func (s *Search) Sees(file string, r Reach) bool {
	if _, includes := r.distance[file]; includes || r.Partial {
		return true
	}
	other := s.ReachOf(file)
	for name := range other.distance {
		if _, includes := r.distance[name]; includes {
			return true
		}
	}
	return other.Partial
}

// MayRedefine reports whether a header that only some sources can include may come before the file of the reach.
func (s *Search) MayRedefine(header string, r Reach) bool {
	return !s.global(header) && !strings.HasPrefix(header, "scripts/") && !strings.HasPrefix(header, "tools/") && s.Sees(header, r)
}

// Near puts sources in order, the most telling for a change to the file first.
func (s *Search) Near(sources []string, file string) []string {
	distances := map[string]int{}
	for _, source := range sources {
		distances[source] = 0
	}
	return s.rank(distances, file)
}
