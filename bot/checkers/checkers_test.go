package checkers

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"kvet/bot/git"
	"kvet/bot/lab"
	"kvet/bot/lab/stub"
)

const (
	binding = bindings + "/hwmon/a,sensor.yaml"
	board   = "arch/arm64/boot/dts/a/board.dts"
)

func treeWithBinding(t testing.TB) git.Tree {
	return stub.Commit(t, stub.New(t).Base, "binding",
		lab.Create(binding, "properties:\n  label: true\n  regs: true\nexamples:\n  - |\n    sensor@48 {\n      lable = \"x\";\n    };\n"),
		lab.Create(board, "/ {\n\tother {\n\t\tlable;\n\t};\n\tsensor@48 {\n\t\tlable;\n\t};\n};\n")).Tree
}

func TestReadDtschema(t *testing.T) {
	tree := treeWithBinding(t)
	example := strings.TrimSuffix(binding, ".yaml") + ".example"
	for _, c := range []struct {
		subject, log string
		ok           bool
		want         string
	}{
		{binding, "warning: python package 'yamllint' not installed, skipping", true, ""},
		{binding, binding + ": properties: 'regs' is odd\n\thint: more", true, ":3: warning: properties: 'regs' is odd\n"},
		{binding, binding + ":2:5: [warning] wrong indentation", true, ":2: warning: wrong indentation\n"},
		{binding, bindings + "/other.yaml: an old fault", true, ""},
		{binding, example + ".dtb: sensor@48 (a,sensor): 'lable' is odd", true, ":7: warning: in the example, sensor@48 (a,sensor): 'lable' is odd\n"},
		{binding, "Error: " + example + ".dts:27.3-4 syntax error", false, ":0: error: in the example, syntax error\n"},
		{board, "board.dtb: sensor@48 (a,sensor): 'lable' is odd", true, ":6: warning: sensor@48 (a,sensor): 'lable' is odd\n"},
		{board, "board.dtb: included@1: 'lable' is odd", true, ":0: warning: included@1: 'lable' is odd\n"},
	} {
		v := readDtschema(tree, c.subject, c.log, c.ok)
		lab.Equal(t, c.log, strings.TrimPrefix(v.Log, c.subject), c.want)
		lab.Equal(t, "it fails the build", v.Failed, !c.ok)
	}
	crashed := readDtschema(tree, binding, "Traceback:\nKeyError: 'x'\nmake: *** Error 1", false)
	lab.Equal(t, "after a crash", fmt.Sprint(crashed.Trouble, crashed.Read), "dtschema did not get to the end: KeyError: 'x'[]")
}

// The parts of a page are found in any order, with any line ends, and among any prose.
func TestReadPage(t *testing.T) {
	parts := []string{
		"* - .. _`A Label`:\n",
		".. toctree::\n   :maxdepth: 1\n\n   ../first\n   Title <sub/second.rst>\n",
		".. kernel-doc:: lib/a.c\n   :export: lib/b.c\n",
		"See :ref:`this <Other\nlabel>` and :doc:`/index`.\n",
		"Prose::\n\n   third\n",
	}
	random := rand.New(rand.NewPCG(1, 0))
	for range 100 {
		random.Shuffle(len(parts), func(a, b int) { parts[a], parts[b] = parts[b], parts[a] })
		text := strings.ReplaceAll(strings.Join(parts, "\n"), "\n", []string{"\n", "\r\n", " \n"}[random.IntN(3)])
		lab.Equal(t, text, fmt.Sprintf("%q", *readPage([]byte(text))), `{["a label"] ["other label"] ["../first" "sub/second"] ["/index"] ["lib/a.c" "lib/b.c"]}`)
	}
}

func FuzzPagesAndLogs(f *testing.F) {
	f.Add(".. toctree::\n   :glob:\n\n   a\n")
	f.Add(binding + ":2:5: 'label' is odd\nmain.c:1:2: fatal error: a.h: No such file\na.rst:1: WARNING: undefined label: 'a'")
	f.Add("WARNING: /sys/a is defined 2 times: " + abiFolder + "/a:2; b:1\n" + abiPage + ":4: ERROR: Unexpected indentation.")
	tree := treeWithBinding(f)
	f.Fuzz(func(t *testing.T, text string) {
		readPage([]byte(text))
		readToolLog(tree, "tools/a", text, false)
		ofSphinx, _ := (&manual{pages: map[git.Content]*page{}}).readLog(tree, "Documentation/a.rst", text, true)
		ofABI, _ := (&manual{pages: map[git.Content]*page{}}).readLog(tree, abi+"/testing/\xff", text, true)
		for line := range strings.Lines(ofSphinx.Log + ofABI.Log + readDtschema(tree, binding, text, true).Log) {
			lab.Contains(t, line, ": warning: ")
		}
	})
}
