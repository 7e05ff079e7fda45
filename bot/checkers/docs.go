package checkers

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// Sphinx builds each page alone, with the tree's own conf.py and extensions. That takes seconds, where a folder
// takes minutes. What it then says of references to other pages is checked against those.

const (
	documentation = "Documentation"
	sphinxConf    = documentation + "/conf.py"
)

func docs() *kbuild.Checker {
	m := &manual{pages: map[git.Content]*page{}}
	return &kbuild.Checker{
		Name:     "docs",
		Title:    "Sphinx",
		Programs: []kbuild.Tool{{Name: "sphinx-build", Package: "python3-sphinx python3-yaml"}},
		Reads:    isPage,
		Subjects: m.affectedBy,
		Run:      m.run,
	}
}

func isPage(t git.Tree, file string) bool {
	isText := isABI(file) || isBelow(file, documentation) && path.Ext(file) == ".rst"
	return isText && t.Lookup(file).IsFile() && t.Lookup(sphinxConf).IsFile()
}

// The page of its own stands for the rest of the manual. It lists the subject if any page of the tree does. One
// extension reads MAINTAINERS as it starts, so a page that has no use for that gets an empty one.
const manualScript = pythonTuning + `
cp -a ../files/. ../tree; cd ../tree; export srctree=$PWD; : >>MAINTAINERS; mkdir -p ` + abi + `
printf 'Manual\n======\n\n.. toctree::\n\n   %s\n' "$2" >Documentation/kvet-index.rst`

// The theme's templates only put a frame around the text, and are slow to load, so empty ones take their place.
const sphinxScript = `
mkdir ../templates; touch ../templates/page.html ../templates/genindex.html ../templates/search.html
KERNELDOC=$PWD/$3 sphinx-build -q -N -b html -c Documentation -d ../doctrees -D templates_path=../../templates,sphinx/templates \
	-D master_doc=kvet-index -D kerneldoc_srctree="$PWD" $4 -D version=0 -D release=0 Documentation ../html || exit 1`

func (m *manual) run(_ context.Context, k *kbuild.Kernel, file string) (*kbuild.Run, error) {
	t := k.Tree
	if !isPage(t, file) {
		return nil, nil //nolint:nilnil // as a checker may
	}
	script, listed := manualScript, ""
	switch {
	case isABI(file):
		script, listed = manualScript+abiScript, docName(abiPage)
	case m.isListed(t, file):
		listed = docName(file)
	}
	program, option := kernelDocIn(t), ""
	if !strings.HasPrefix(program, "tools/") { // whose extension has to be told where it is
		option = "-Dkerneldoc_bin=" + program
	}
	files := slices.Concat([]string{"Makefile", sphinxConf, documentation + "/docutils.conf"}, kernelDocFiles, m.filesOf(t, file))
	for _, dir := range []string{"sphinx", "sphinx-static", "sphinx-includes"} {
		files = append(files, documentation+"/"+dir)
	}
	files = append(files, documentation+"/images/logo.svg", "tools/net/ynl/pyynl/lib", abiOldScript, "scripts/get_abi.py", "scripts/get_feat.pl")
	judge := func(log string, ok bool) (kbuild.Verdict, []string) { return m.readLog(t, file, withoutTree(log), ok) }
	return &kbuild.Run{Script: script + sphinxScript, Args: []string{file, listed, program, option}, Files: files, Judge: judge}, nil
}

var (
	// An extension may put the place in a source after that in the page.
	sphinxWarning = regexp.MustCompile(`^(?:[^\s:]+:\d+: )?(?:\./)?([^\s:]+):(?:(\d+):?)?(?::)? (?:WARNING|ERROR|CRITICAL|SEVERE|[wW]arning|error): (.*)$`)
	ofKernelDoc   = regexp.MustCompile(`^(?:WARNING: )?(?:Warning:|Error:|WARNING:|ERROR:) (?:\./)?([^\s:]+):(\d+):? (.*)$`)
	// Other messages with no place are about the machine, such as its lack of Graphviz, or about all of the ABI.
	unplaced = regexp.MustCompile(`^(?:WARNING|ERROR|CRITICAL): (.*(?:kernel-doc|Cannot (?:find|open) file|Documentation/\S+ not found).*)$`)

	unknownDocument = regexp.MustCompile(`(?:reference to (?:nonexisting|excluded) document|unknown document:) '?([^'\s]+)'?|doesn't match any documents`)
	undefinedLabel  = regexp.MustCompile(`undefined label: '?([^']+?)'?(?: \[[\w.]+\]| \(if the link.*)?$`)
)

func (m *manual) readLog(t git.Tree, file, log string, ok bool) (v kbuild.Verdict, inputs []string) {
	if !ok {
		return stopped("Sphinx", log), nil
	}
	v.Read = []string{file}
	if isABI(file) {
		log = inTermsOfABI(log, file)
	}
	for text := range strings.SplitSeq(log, "\n") {
		where, line, message := file, "", ""
		if m := ofKernelDoc.FindStringSubmatch(text); m != nil {
			where, line, message = m[1], m[2], m[3]
		} else if m := sphinxWarning.FindStringSubmatch(text); m != nil {
			where, line, message = path.Clean(m[1]), m[2], m[3]
		} else if m := unplaced.FindStringSubmatch(text); m != nil {
			message = m[1]
		}
		if !t.Lookup(where).IsFile() && t.Lookup(where+".rst").IsFile() {
			where += ".rst"
		}
		// Another page that it includes is read as a part of it, and once more by itself.
		isOfOther := path.Ext(where) == ".rst" && where != file && strings.Contains(message, "any toctree")
		isOfOther = isOfOther || where != file && isBelow(where, abi)
		if message == "" || isOfOther || strings.HasSuffix(where, "kvet-index.rst") {
			continue
		}
		if unknownDocument.MatchString(message) || undefinedLabel.MatchString(message) {
			inputs = []string{documentation}
			if m.isSound(t, file, message) {
				continue
			}
		}
		number, _ := strconv.Atoi(line) // which may be absent
		v.Log += warning(where, number, message)
	}
	return v, inputs
}

// isSound reports whether the whole manual has what a page that is built alone misses.
func (m *manual) isSound(t git.Tree, file, message string) bool {
	if label := undefinedLabel.FindStringSubmatch(message); label != nil {
		return m.hasLabel(t, strings.ToLower(label[1]))
	}
	name := unknownDocument.FindStringSubmatch(message)[1]
	if name == "" { // as for a pattern
		return true
	}
	for _, dir := range []string{documentation, path.Dir(file)} {
		if firstFile(t, path.Join(dir, name+".rst"), path.Join(dir, name+".yaml")) != "" {
			return true
		}
	}
	return false
}
