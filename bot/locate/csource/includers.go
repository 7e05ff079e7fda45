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

// An IncludeGraph tells which files of a tree may #include which.
type IncludeGraph struct {
	search     *Search
	includedBy map[string][]includer
}

// An includer is a file that seems to #include another.
type includer struct {
	file string
	// byFlag means that it gives a bare name, and finds that file only with a -I for its directory.
	byFlag bool
}

// includers returns those of a file. The caller must not change the list. It is kept, as the ways from many
// headers to their sources lead through the same few hundred others.
func (g *IncludeGraph) includers(name string) []includer {
	found, known := g.includedBy[name]
	if known {
		return found
	}
	base := path.Base(name)
	spelledOut := g.search.with(included, includeKey(name))
	// Kbuild generates a wrapper for each generic header that the architecture has no version of.
	if strings.Contains(name, "asm-generic/") && !g.search.tree.Lookup(g.search.index.arch.Dir+"/include/asm/"+base).Exists() {
		spelledOut = append(spelledOut, g.search.with(included, "asm/"+base)...)
	}
	for _, file := range spelledOut {
		found = append(found, includer{file: file})
	}
	for _, file := range g.search.with(included, base) {
		beside := path.Join(path.Dir(file), base)
		switch {
		case beside == name:
			found = append(found, includer{file: file})
		case beside == file || !g.search.tree.Lookup(beside).Exists():
			found = append(found, includer{file: file, byFlag: true})
		}
	}
	// "../x.h" means a file further up. Only if the parent directory has none may a -I find another.
	// The index has "../../x.h" under the same key.
	for _, file := range g.search.with(included, "../"+base) {
		parentHasOne := g.search.tree.Lookup(path.Join(path.Dir(file), "..", base)).Exists()
		switch {
		case isAbove(name, file):
			found = append(found, includer{file: file})
		case !parentHasOne || bytes.Contains(g.search.tree.Read(file), []byte("../../"+base)):
			found = append(found, includer{file: file, byFlag: true})
		}
	}
	found = slices.DeleteFunc(found, func(i includer) bool { return i.file == name || kbuild.IsMakefile(i.file) })
	g.includedBy[name] = found
	return found
}

// IsIncluded reports whether another source may #include this one.
func (g *IncludeGraph) IsIncluded(source string) bool { return len(g.includers(source)) > 0 }

// DirectIncluders returns the files that probably have an #include of the named one, the most telling first.
// It takes a -I for granted where they are few, or near.
func (g *IncludeGraph) DirectIncluders(file string) []string {
	const few = 8
	all := g.includers(file)
	found := map[string]int{}
	for _, i := range all {
		if !i.byFlag || !g.global(file) && (len(all) <= few || nearness(i.file, file) >= min(3, strings.Count(file, "/"))) {
			found[i.file] = 1
		}
	}
	return g.search.rank(found, file)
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
func (g *IncludeGraph) ReachOf(file string) Reach {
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
		r.Partial = r.Partial || kbuild.IsHeader(at.file) && g.forced(at.file)
		includers := g.includers(at.file)
		if at.file == file || !kbuild.IsHeader(at.file) {
			includers = g.confirmed(includers, path.Base(at.file))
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
func (g *IncludeGraph) confirmed(all []includer, text string) []includer {
	const few = 16
	if len(all) > few {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(i includer) bool { return !bytes.Contains(g.search.tree.Read(i.file), []byte(text)) })
}

// forced reports whether a Makefile may put the header before whole directories of sources, with -include.
func (g *IncludeGraph) forced(header string) bool {
	return slices.ContainsFunc(g.search.with(forced, path.Base(header)), func(makefile string) bool {
		return g.global(header) || nearness(makefile, header) >= min(2, strings.Count(header, "/"))
	})
}

// global reports whether any source can include the header.
func (g *IncludeGraph) global(header string) bool {
	return strings.HasPrefix(header, "include/") || strings.HasPrefix(header, g.search.index.arch.Dir+"/include/")
}

// Includers returns the sources that include the file, directly or not, the most telling first.
func (g *IncludeGraph) Includers(file string) Answer {
	r := g.ReachOf(file)
	sources := map[string]int{}
	for name, distance := range r.distance {
		if name != file && !kbuild.IsHeader(name) {
			sources[name] = distance
		}
	}
	return Answer{Sources: g.search.rank(sources, file), Partial: r.Partial}
}

// Sees reports whether a file may be compiled together with that of the reach, be it as a part of another.
func (g *IncludeGraph) Sees(file string, r Reach) bool {
	if _, includes := r.distance[file]; includes || r.Partial {
		return true
	}
	other := g.ReachOf(file)
	for name := range other.distance {
		if _, includes := r.distance[name]; includes {
			return true
		}
	}
	return other.Partial
}

// MayRedefine reports whether a header that only some sources can include may come before the file of the reach.
func (g *IncludeGraph) MayRedefine(header string, r Reach) bool {
	return !g.global(header) && !strings.HasPrefix(header, "scripts/") && !strings.HasPrefix(header, "tools/") && g.Sees(header, r)
}
