package checkers

import (
	"bytes"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// A manual knows how the pages of some trees refer to each other. That only chooses what Sphinx is given, and
// tells which of its complaints are due to that choice.
type manual struct {
	mu    sync.Mutex
	pages map[git.Content]*page
}

// A page is what one says of others.
type page struct {
	// labels are those that it defines, and refs those that it uses, in lower case.
	labels, refs []string
	// listed are the entries of its toctrees, and linked the targets of its :doc: roles, as it spells them.
	listed, linked []string
	// named are the arguments of the directives that read a file.
	named []string
}

var (
	labelLine     = regexp.MustCompile("^\\s*(?:\\.\\. +_`?([^`]+?)`?:\\s*$|:name: +(\\S.*?)\\s*$)")
	directiveLine = regexp.MustCompile(`^\s*\.\. +(?:\|[^|]+\| +)?([\w-]+)::\s*(.*?)\s*$`)
	role          = regexp.MustCompile(":(ref|doc):`(?:[^`<]*<)?([^`<>]+)>?`")
	inBrackets    = regexp.MustCompile(`<(.*)>$`)
)

func readPage(text []byte) *page {
	p := &page{}
	directive, depth := "", 0
	for line := range bytes.Lines(text) {
		trimmed := bytes.TrimSpace(line)
		indent := len(line) - len(bytes.TrimLeft(line, " \t"))
		if len(trimmed) > 0 && indent <= depth {
			directive = ""
		}
		// A label or a directive may be an item of a list, or a cell of a table.
		item := bytes.TrimLeft(trimmed, "*+- \t")
		switch {
		case bytes.HasPrefix(item, []byte(".. ")) || bytes.HasPrefix(item, []byte(":name:")):
			if m := labelLine.FindSubmatch(item); m != nil {
				p.labels = append(p.labels, strings.ToLower(string(m[1])+string(m[2])))
			} else if m := directiveLine.FindSubmatch(item); m != nil {
				directive, depth = string(m[1]), indent
				p.named = append(p.named, strings.Fields(string(m[2]))...)
				p.named = append(p.named, filesOfDirective[directive]...)
			}
		case len(trimmed) == 0 || directive == "":
		case trimmed[0] == ':': // an option, such as the files of kernel-doc's :export:
			p.named = append(p.named, strings.Fields(string(trimmed))[1:]...)
		case directive == "toctree":
			if m := inBrackets.FindSubmatch(trimmed); m != nil {
				trimmed = m[1]
			}
			p.listed = append(p.listed, strings.TrimSuffix(string(trimmed), ".rst"))
		}
	}
	p.named = slices.DeleteFunc(p.named, func(word string) bool { return !strings.ContainsAny(word, "./") && word != "MAINTAINERS" })
	if bytes.Contains(text, []byte(":`")) {
		for _, m := range role.FindAllSubmatch(text, -1) {
			if target := strings.Join(strings.Fields(string(m[2])), " "); string(m[1]) == "ref" {
				p.refs = append(p.refs, strings.ToLower(target))
			} else {
				p.linked = append(p.linked, target)
			}
		}
	}
	return p
}

// filesOfDirective has what the kernel's own directives read without naming it.
var filesOfDirective = map[string][]string{
	"kernel-abi":          {abi},
	"kernel-feat":         {documentation + "/features"},
	"maintainers-include": {"MAINTAINERS"},
}

func (m *manual) page(t git.Tree, file string) *page {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := t.Lookup(file)
	if m.pages[c] == nil {
		m.pages[c] = readPage(t.Repo.Blob(c))
	}
	return m.pages[c]
}

// all yields every page of a tree.
func (m *manual) all(t git.Tree) iter.Seq2[string, *page] {
	return func(yield func(string, *page) bool) {
		for f := range t.Files(documentation, func(dir string) bool { return dir != bindings }) {
			if path.Ext(f.Path) == ".rst" && !yield(f.Path, m.page(t, f.Path)) {
				return
			}
		}
	}
}

func docName(file string) string {
	return strings.TrimSuffix(strings.TrimPrefix(file, documentation+"/"), ".rst")
}

// resolve returns the file that a page means by a name.
func resolve(from, name string) string {
	if strings.HasPrefix(name, "/") {
		return path.Join(documentation, name)
	}
	return path.Join(path.Dir(from), name)
}

// leadsTo reports whether any of the names, which may be patterns, is that of a page.
func leadsTo(from string, names []string, file string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		matches, _ := path.Match(strings.TrimSuffix(resolve(from, name), ".rst")+".rst", file) // a bad pattern matches nothing
		return matches
	})
}

// isListed reports whether a toctree has the page, or another page includes it. That is nearly always an index above it.
func (m *manual) isListed(t git.Tree, file string) bool {
	for _, dir := range above(file, documentation) {
		if index := dir + "/index.rst"; leadsTo(index, m.page(t, index).listed, file) {
			return true
		}
	}
	for other, p := range m.all(t) {
		if leadsTo(other, p.listed, file) || leadsTo(other, p.named, file) {
			return true
		}
	}
	return file == documentation+"/index.rst" || isBelow(file, documentation+"/sphinx-includes")
}

// hasLabel takes the title of a section for one, as in "core-api/xarray:overview".
func (m *manual) hasLabel(t git.Tree, label string) bool {
	if name, title, isSection := strings.Cut(label, ":"); isSection {
		for file := range m.all(t) {
			if strings.EqualFold(docName(file), name) {
				return strings.Contains(strings.ToLower(string(t.Read(file))), title)
			}
		}
	}
	for _, p := range m.all(t) {
		if slices.Contains(p.labels, label) {
			return true
		}
	}
	isOfExtension := strings.HasPrefix(label, "abi_") || strings.HasPrefix(label, "netlink-")
	return isOfExtension || m.maySpell(t, label)
}

// maySpell looks for a label in any form, also in the comments and files that pages include.
func (m *manual) maySpell(t git.Tree, label string) bool {
	definition := regexp.MustCompile("(?i)\\s_`?" + regexp.QuoteMeta(label) + "[`:]")
	seen := map[string]bool{}
	for file, p := range m.all(t) {
		for _, name := range append([]string{file}, p.named...) {
			source := firstFile(t, path.Clean(name), resolve(file, name))
			if source != "" && !seen[source] && bytes.Contains(t.Read(source), []byte(".. ")) && definition.Match(t.Read(source)) {
				return true
			}
			seen[source] = true
		}
	}
	return false
}

// filesOf returns a page, and the files that its directives name.
func (m *manual) filesOf(t git.Tree, file string) []string {
	const most = 2000
	if isABI(file) {
		return []string{abi}
	}
	files := []string{file}
	for n := 0; n < min(len(files), most); n++ {
		// The name of such a file becomes a link, wherever it stands.
		if !slices.Contains(files, abi) && bytes.Contains(t.Read(files[n]), []byte(abi+"/")) {
			files = append(files, abi)
		}
		if ext := path.Ext(files[n]); n > 0 && ext != ".rst" && ext != ".txt" {
			continue
		}
		for _, name := range m.page(t, files[n]).named {
			name = strings.TrimPrefix(strings.Trim(name, "<>"), "$srctree/")
			for _, pattern := range []string{path.Clean(name), resolve(file, name), resolve(files[n], name)} {
				files = append(files, slices.DeleteFunc(matching(t, pattern), func(found string) bool { return slices.Contains(files, found) })...)
			}
		}
	}
	return files
}

// matching returns the files that a pattern names, or a directory that a directive reads.
func matching(t git.Tree, pattern string) []string {
	var found []string
	for _, e := range t.List(path.Dir(pattern)) {
		name := path.Join(path.Dir(pattern), e.Name)
		matches, _ := path.Match(pattern, name) // a bad pattern matches nothing
		if matches && (e.IsFile() || name == abi || name == documentation+"/features") {
			found = append(found, name)
		}
	}
	return found
}

var kernelDocComment = regexp.MustCompile(`(?s)/\*\*\s.*?\*/[^{;]*|EXPORT_SYMBOL\w*\(\w+`)

// affectedBy returns the pages that a changed file can bring a warning to.
func (m *manual) affectedBy(c kbuild.Change) []string {
	if !c.After.Lookup(sphinxConf).IsFile() {
		return nil
	}
	if isABI(c.File) {
		return affectedByABI(c.After, c.File)
	}
	if kbuild.IsCode(c.File) {
		old, now := kernelDocComment.FindAll(c.Before.Read(c.File), -1), kernelDocComment.FindAll(c.After.Read(c.File), -1)
		if !hasComments(c.Before, c.File) && !hasComments(c.After, c.File) || slices.EqualFunc(old, now, bytes.Equal) {
			return nil
		}
		return m.pagesWhere(c.After, func(_ string, p *page) bool { return slices.Contains(p.named, c.File) })
	}
	if !isBelow(c.File, documentation) || path.Ext(c.File) != ".rst" {
		return nil
	}
	old, now := m.page(c.Before, c.File), m.page(c.After, c.File)
	lost := func(had, has []string) []string {
		return slices.DeleteFunc(slices.Clone(had), func(name string) bool { return slices.Contains(has, name) })
	}
	labels, entries, isGone := lost(old.labels, now.labels), lost(old.listed, now.listed), !c.After.Lookup(c.File).IsFile()
	if len(labels)+len(entries) == 0 && !isGone {
		return []string{c.File}
	}
	return append(m.pagesWhere(c.After, func(file string, p *page) bool {
		usesLabel := slices.ContainsFunc(p.refs, func(label string) bool { return slices.Contains(labels, label) })
		return usesLabel || leadsTo(c.File, entries, file) || isGone && leadsTo(file, slices.Concat(p.listed, p.linked, p.named), c.File)
	}), c.File)
}

func (m *manual) pagesWhere(t git.Tree, wanted func(file string, p *page) bool) []string {
	var files []string
	for file, p := range m.all(t) {
		if wanted(file, p) {
			files = append(files, file)
		}
	}
	return files
}
