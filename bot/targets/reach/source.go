package reach

import (
	"iter"
	"path"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
	"kvet/bot/locate/csource"
	"kvet/bot/targets/kconfig"
)

// A source is one tree as one architecture's directory sees it. Its files are read when first needed.
type source struct {
	*files
	tree    git.Tree
	archDir string
	search  *csource.Search

	presences map[string]presence     // by file or directory
	inDir     map[string][]assignment // of all Makefiles in a directory
	routesTo  map[string][]route
	mentioned map[[2]string][]csource.Mention // by file and name
	reachOf   map[string]csource.Reach
	// listsLeft bounds the uses of variables that are followed, which a Makefile could make endless.
	listsLeft int
}

// files holds those that have been read, of any tree.
type files struct {
	inC     map[git.Content]*cFile
	forMake map[git.Content][]assignment
	entries map[git.Content][]kconfig.Entry
}

func newFiles() *files {
	return &files{inC: map[git.Content]*cFile{}, forMake: map[git.Content][]assignment{}, entries: map[git.Content][]kconfig.Entry{}}
}

func (f *files) source(t git.Tree, archDir string, search *csource.Search) *source {
	const mostLists = 1 << 20
	return &source{
		files:     f,
		tree:      t,
		archDir:   archDir,
		search:    search,
		presences: map[string]presence{},
		inDir:     map[string][]assignment{},
		routesTo:  map[string][]route{},
		mentioned: map[[2]string][]csource.Mention{},
		reachOf:   map[string]csource.Reach{},
		listsLeft: mostLists,
	}
}

func (s *source) spend() bool {
	s.listsLeft--
	return s.listsLeft > 0
}

func (s *source) cFile(name string) *cFile {
	content := s.tree.Lookup(name)
	if s.inC[content] == nil {
		s.inC[content] = readCFile(s.tree.Repo.Blob(content))
	}
	return s.inC[content]
}

// words returns the lines of each identifier of a file in C. Larger files than any source are maps of registers.
func (s *source) words(name string) map[string][]int {
	const largest = 1 << 20
	f := s.cFile(name)
	if f.words == nil && len(f.starts) > 0 && f.starts[len(f.starts)-1] < largest {
		f.words = csource.Offsets(s.tree.Read(name))
		for _, offsets := range f.words {
			for n, offset := range offsets {
				offsets[n] = f.lineAt(offset)
			}
		}
	}
	return f.words
}

func (s *source) mentions(file, name string) []csource.Mention {
	key := [2]string{file, name}
	all, known := s.mentioned[key]
	if !known {
		all = s.search.Mentions(file, name)
		s.mentioned[key] = all
	}
	return all
}

func (s *source) makefile(name string) []assignment {
	content := s.tree.Lookup(name)
	all, known := s.forMake[content]
	if !known {
		all = readMakefile(string(s.tree.Repo.Blob(content)))
		s.forMake[content] = all
	}
	return all
}

// entryAt returns the entry of a Kconfig file that has the line.
func (s *source) entryAt(at place) kconfig.Entry {
	content := s.tree.Lookup(at.file)
	if s.entries[content] == nil {
		s.entries[content] = kconfig.Entries(s.tree.Repo.Blob(content))
	}
	for _, e := range slices.Backward(s.entries[content]) {
		if e.Line <= at.line {
			return e
		}
	}
	return kconfig.Entry{}
}

// makefiles takes all in a directory for one, as the others are mostly there to be included by it.
func (s *source) makefiles(dir string) []assignment {
	all, known := s.inDir[dir]
	if !known {
		for _, e := range s.tree.List(dir) {
			if e.IsFile() && kbuild.IsMakefile(e.Name) {
				all = append(all, s.makefile(path.Join(dir, e.Name))...)
			}
		}
		s.inDir[dir] = all
	}
	return all
}

// builds reports whether the file is one that the architecture may build.
func (s *source) builds(file string) bool {
	top, _, _ := strings.Cut(file, "/")
	return top != "tools" && top != "scripts" && (top != "arch" || strings.HasPrefix(file, s.archDir+"/"))
}

// sees reports whether a file may be compiled together with a header.
func (s *source) sees(file, header string) bool {
	reach, known := s.reachOf[header]
	if !known {
		reach = s.search.Includes.ReachOf(header)
		s.reachOf[header] = reach
	}
	return s.search.Includes.Sees(file, reach)
}

func (s *source) hasMakefile(dir string) bool { return len(s.makefiles(dir)) > 0 }

// A route leads the compiler to a file: from the source that is compiled, through some #includes.
type route struct {
	main     string
	includes []place
}

// routes returns a few to the file, the shortest first.
func (s *source) routes(file string) []route {
	all, known := s.routesTo[file]
	if known {
		return all
	}
	const mostRoutes = 40
	for r := range s.findRoutes(file) {
		all = append(all, r)
		if len(all) == mostRoutes {
			break
		}
	}
	// A source that nothing seems to build or include may still be built in a way that is not understood.
	if len(all) == 0 && isCompiled(file) {
		all = []route{{main: file}}
	}
	s.routesTo[file] = all
	return all
}

func isCompiled(file string) bool {
	return path.Ext(file) == ".c" || path.Ext(file) == ".S" && !kbuild.IsLinkerScript(file)
}

func (s *source) findRoutes(file string) iter.Seq[route] {
	const mostFiles = 200
	return func(yield func(route) bool) {
		seen := map[string]bool{file: true}
		for todo := []route{{main: file}}; len(todo) > 0; todo = todo[1:] {
			r := todo[0]
			if isCompiled(r.main) && !s.presence(r.main).unnamed && !yield(r) {
				return
			}
			for _, includer := range s.includers(r.main) {
				if seen[includer] || len(seen) >= mostFiles {
					continue
				}
				seen[includer] = true
				for _, line := range s.includeLines(includer, r.main) {
					todo = append(todo, route{includer, append([]place{{includer, line}}, r.includes...)})
				}
			}
		}
	}
}

// includeLines returns the first few lines of a file that include another.
func (s *source) includeLines(includer, file string) []int {
	const most = 3
	lines := s.cFile(includer).includes[path.Base(file)]
	return lines[:min(len(lines), most)]
}

// includers returns a few sources, and a few headers, that include the file. Of a popular header's, half are
// taken from the core of the kernel, which every configuration builds.
func (s *source) includers(file string) []string {
	const few = 8
	var sources, core, headers []string
	for _, name := range s.search.Includes.DirectIncluders(file) {
		switch {
		case strings.HasPrefix(name, "arch/") && !strings.HasPrefix(name, s.archDir+"/"), kbuild.IsLinkerScript(name):
		case kbuild.IsHeader(name):
			headers = append(headers, name)
		case isCore(name):
			core = append(core, name)
		default:
			sources = append(sources, name)
		}
	}
	return slices.Concat(sources[:min(len(sources), few)], core[:min(len(core), few)], headers[:min(len(headers), few)])
}

// isCore reports whether the file is outside the drivers, the file systems and the protocols. Only there is code
// apt to depend on what an architecture's headers define.
func isCore(file string) bool {
	top, _, _ := strings.Cut(file, "/")
	return !slices.Contains([]string{"drivers", "sound", "fs", "net", "samples", "security", "crypto", "tools"}, top)
}
