//go:build measure

package measure

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
)

// plainTools runs the robots' checks as a developer does, with make.
type plainTools struct {
	t    *testing.T
	tree *workTree
	// release is the later one, and builds has the directories that are configured, by their make variables.
	release string
	builds  map[string]kernelBuild
}

func newPlainTools(t *testing.T, repository, release string) *plainTools {
	return &plainTools{t: t, tree: newWorkTree(t, repository), release: release, builds: map[string]kernelBuild{}}
}

func (p *plainTools) build(variables ...string) kernelBuild {
	name := strings.Join(variables, " ")
	if _, configured := p.builds[name]; !configured {
		p.builds[name] = kernelBuild{source: p.tree.dir, out: p.t.TempDir(), variables: variables}
		p.builds[name].allmodconfig(p.t)
	}
	return p.builds[name]
}

var (
	forARM64  = []string{"ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"}
	withClang = append(slices.Clone(forARM64), "CC=clang")
)

// A plainLog is what the tools have said for one file.
type plainLog struct {
	Text        string
	Ran, Failed bool
}

// plainLogs are by the changed file.
type plainLogs map[string]plainLog

func (l plainLogs) of(c *realChange) plainLog { return l[c.file] }

func (l plainLogs) add(file, text string, failed bool) {
	l[file] = plainLog{l[file].Text + text, true, l[file].Failed || failed}
}

// answer is run, but keeps what the tools say for the next time.
func (p *plainTools) answer(group []*realChange, side int) plainLogs {
	question := fmt.Sprint(p.release, side, lab.Run(p.t, "", "gcc", "--version"))
	for _, c := range group {
		question += c.file
	}
	file := filepath.Join(lab.Dir(p.t, "changes"), fmt.Sprintf("%x", sha256.Sum256([]byte(question))))
	return kept(p.t, file, func() plainLogs { return p.run(group, side) })
}

// run checks one side of a group.
func (p *plainTools) run(group []*realChange, side int) plainLogs {
	p.tree.checkOut(p.release)
	logs := plainLogs{}
	objects := map[string]string{}
	for _, c := range group {
		if side == backward {
			lab.Run(p.t, p.tree.dir, "git", "checkout", c.back, "--", c.file)
		}
		dir, ext := path.Dir(c.file), path.Ext(c.file)
		tool := func(argv ...string) {
			o := lab.Finish(p.t, lab.Command(p.tree.dir, argv...))
			logs.add(c.file, o.Stderr, o.Status != 0 && ext != ".h")
		}
		switch {
		case strings.HasPrefix(c.file, "tools/"):
			p.runTool(c.file, logs)
		case ext == ".c":
			objects[strings.TrimSuffix(c.file, ext)+".o"] = c.file
		case ext == ".rst":
			// Sphinx repeats no warning of a page that it has built before.
			lab.Run(p.t, p.build().out, "rm", "-rf", "Documentation/output")
			tool(p.build().command("SPHINXDIRS="+strings.TrimPrefix(dir, "Documentation/"), "htmldocs")...)
		case ext == ".yaml" && strings.Contains(dir, "devicetree/bindings"):
			tool(p.build(forARM64...).command("DT_SCHEMA_FILES="+c.file, "dt_binding_check")...)
		case ext == ".h":
			tool("tools/docs/kernel-doc", "-none", c.file)
			fallthrough
		default:
			for _, object := range c.someObjects() {
				objects[object] = c.file
			}
		}
	}
	p.compile(objects, logs)
	for file, log := range logs {
		log.Text = strings.NewReplacer(p.tree.dir+"/", "", " ./", " ").Replace(log.Text)
		logs[file] = log
	}
	return logs
}

// someObjects returns a few that kvet says have the lines, and those of its findings. Others could take hours.
func (c *realChange) someObjects() []string {
	const few = 3
	var objects []string
	for _, record := range c.reports[backward].Evidence {
		objects = append(objects, record.Objects...)
	}
	objects = slices.DeleteFunc(objects, func(object string) bool { return path.Ext(object) != ".o" && path.Ext(object) != ".dtb" })
	objects = objects[:min(len(objects), few)]
	for _, f := range slices.Concat(c.reports[backward].Findings, c.reports[forward].Findings) {
		if f.Variant == "" && f.Object != "" && len(objects) < 3*few {
			objects = append(objects, f.Object)
		}
	}
	return objects
}

var (
	stepOfMake = regexp.MustCompile(`(?m)^  (?:CC|AS|DTC)(?: \[(\w)\])? +(\S+)\n`)
	ofBoards   = regexp.MustCompile(`^arch/(\w+)/boot/dts/(.*)`)
)

// compile has gcc, sparse and kernel-doc look at each object, and then clang, for x86-64 if arm64 lacks it. It has dtschema look at each board.
func (p *plainTools) compile(objects map[string]string, logs plainLogs) {
	var code []string
	for _, object := range slices.Sorted(maps.Keys(objects)) {
		if m := ofBoards.FindStringSubmatch(object); m != nil && m[1] == "arm64" {
			p.make(p.build(forARM64...), objects, logs, "CHECK_DTBS=y", m[2])
		} else if m == nil {
			code = append(code, object)
		}
	}
	if len(code) > 0 {
		p.make(p.build(), objects, logs, append([]string{"W=1", "C=1"}, code...)...)
		code = p.make(p.build(withClang...), objects, logs, append([]string{"W=1"}, code...)...)
	}
	if code = slices.DeleteFunc(code, func(object string) bool { return !logs[objects[object]].Ran }); len(code) > 0 {
		p.make(p.build("CC=clang"), objects, logs, append([]string{"W=1"}, code...)...)
	}
}

// make files what is printed for each object under the changed file. It returns those that the configuration lacks.
func (p *plainTools) make(k kernelBuild, objects map[string]string, logs plainLogs, args ...string) (lacking []string) {
	for object := range objects {
		lab.Run(p.t, k.out, "rm", "-f", object)
	}
	argv := slices.Concat([]string{"sh", "-c", `make -k -O "$@" 2>&1`, "sh", jobs, "O=" + k.out, tags}, k.variables, args)
	text := lab.Finish(p.t, lab.Command(k.source, argv...)).Stdout
	steps := stepOfMake.FindAllStringSubmatchIndex(text+"  CC end\n", -1)
	for n, step := range steps[:len(steps)-1] {
		object := text[step[4]:step[5]]
		switch file, wanted := objects[object]; {
		case wanted && step[2] >= 0 && text[step[2]] == 'N':
			lacking = append(lacking, object)
		case wanted:
			logs.add(file, text[step[1]:steps[n+1][0]], !exists(k.out+"/"+object))
		}
	}
	return lacking
}

// runTool counts a tool that the machine cannot build as broken on both sides.
func (p *plainTools) runTool(file string, logs plainLogs) {
	dir := path.Dir(file)
	for !exists(p.tree.dir + "/" + dir + "/Makefile") {
		dir = path.Dir(dir)
	}
	if !slices.Contains([]string{".c", ".h", ".S"}, path.Ext(file)) || dir == "tools" {
		return
	}
	headers := p.build()
	headers.make(p.t, "headers")
	o := lab.Finish(p.t, lab.Command(p.tree.dir+"/"+dir, "make", "-k", "-O", jobs, "KHDR_INCLUDES=-isystem "+headers.out+"/usr/include"))
	lab.Run(p.t, p.tree.dir, "git", "clean", "-qfdx", "tools")
	logs.add(file, o.Stderr, o.Status != 0)
}

var (
	plainWarning  = regexp.MustCompile(`(?m)^(?:[^\s:]+:(\d+):(?:\d+:)? (?:warning|error|WARNING|ERROR):|(?:Warning|Error): [^\s:]+:(\d+)|\S+\.(?:dtb|yaml):) (.*)$`)
	beyondMessage = regexp.MustCompile(` \[-W.*|; .*|^in the example, `)
)

// wordsOf leaves out what kvet adds to a message, and the option that turns it on.
func wordsOf(message string) string {
	message = strings.NewReplacer("‘", "'", "’", "'").Replace(beyondMessage.ReplaceAllString(message, ""))
	return strings.Join(strings.Fields(message), " ")
}

// warnings returns the lines of each, by its words.
func (l plainLog) warnings() map[string][]string {
	lines := map[string][]string{}
	for _, m := range plainWarning.FindAllStringSubmatch(l.Text, -1) {
		if words := wordsOf(m[3]); !slices.Contains(lines[words], m[1]+m[2]) {
			lines[words] = append(lines[words], m[1]+m[2])
		}
	}
	return lines
}

// isOfCompiler tells a warning of gcc or clang from one of another tool, which names no -W option.
func (l plainLog) isOfCompiler(words string) bool {
	return slices.ContainsFunc(plainWarning.FindAllStringSubmatch(l.Text, -1), func(m []string) bool {
		return wordsOf(m[3]) == words && warningOption.MatchString(m[3])
	})
}
