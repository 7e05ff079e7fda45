package checkers

import (
	"context"
	_ "embed"
	"errors"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild"
)

// Processing all bindings into one schema takes minutes. That is done once for a base, and the bindings that differ
// from it are laid over that.

const bindings = documentation + "/devicetree/bindings"

func dtschema() *kbuild.Checker {
	return &kbuild.Checker{
		Name:     "dtschema",
		Title:    "dtschema",
		Programs: []kbuild.Tool{{Name: "dt-validate", Package: "dt-schema"}, {Name: "dt-mk-schema", Package: "dt-schema"}},
		Reads:    isBinding,
		Subjects: bindingOrBoards,
		Probe:    probeDtschema,
		Run:      runDtschema,
	}
}

func isBinding(t git.Tree, file string) bool {
	return isBelow(file, bindings) && path.Ext(file) == ".yaml" && t.Lookup(file).IsFile()
}

func bindingOrBoards(c kbuild.Change) []string {
	switch {
	case isBinding(c.After, c.File), isBinding(c.Before, c.File):
		return []string{c.File}
	case kbuild.IsDeviceTree(c.File) && c.After.Lookup(bindings+"/Makefile").IsFile():
		return slices.DeleteFunc(slices.Clone(c.Compiled), func(source string) bool { return path.Ext(source) != ".dts" })
	}
	return nil
}

func probeDtschema(k *kbuild.Kernel) (*kbuild.Run, string) {
	const script = `cd ../files; make -s -f ` + bindings + `/Makefile src=` + bindings + ` check_dtschema_version`
	return &kbuild.Run{Script: script, Files: []string{bindings + "/Makefile"}, Tree: k.Base()}, newerDtschema
}

const newerDtschema = "it is too old for the kernel (pipx install dtschema)"

// dtschemaIsOld is for a caller with no tree at hand. Its releases are named for their years.
func dtschemaIsOld(ctx context.Context) error {
	const currentKernelsNeed = "2024"
	version, err := exec.CommandContext(ctx, "dt-validate", "--version").Output()
	if err != nil || string(version) < currentKernelsNeed {
		return errors.New(newerDtschema)
	}
	return nil
}

//go:embed dtschema_overlay.py
var overlayProgram string

// schemaOfBase goes by no file but the bindings, which are the trusted tree's.
func schemaOfBase(k *kbuild.Kernel) *kbuild.Run {
	const script = `cd ../files; find "$PWD" -name '*.yaml' | sort >../list; dt-mk-schema -j @../list >../result/schema.json 2>/dev/null`
	return &kbuild.Run{Script: script, Files: []string{bindings}, Tree: k.Base()}
}

// Both scripts start with the source of the overlay's program, and the bindings that are gone.
const (
	overlayScript = pythonTuning + joinTree + `
printf %s "$1" >../overlay.py; export kvet_gone="$2" kvet_schema=$(cd ../needed; pwd)/schema.json; shift 2
mk_schema="python3 $(cd ..; pwd)/overlay.py"
`
	// The tree's own Makefile sees only the bindings that are at hand.
	bindingScript = overlayScript + `
binding=$1; shift
export srctree=$tree srcroot=$tree VPATH=$tree
build() { make -rR -s -k -I "$tree" -f "$tree/scripts/Makefile.build" Q=@ quiet=silent_ "$@" obj=` + bindings + ` \
	DT_MK_SCHEMA="$mk_schema" DT_SCHEMA_FILES="$binding" CHECK_DTBS=y; }
mkdir -p ` + bindings + `
build "$@" && build "$@" dt_binding_check || exit 1`
	boardScript = overlayScript + `
[ -f ../object ] || exit 0
find "$tree/` + bindings + `" -name '*.yaml' >../list 2>/dev/null || :
schema=$kvet_schema
[ ! -s ../list ] && [ -z "$kvet_gone" ] || { schema=../schema.json; $mk_schema -j @../list >$schema 2>/dev/null; }
cp ../object board.dtb
dt-validate -m -p "$schema" board.dtb || exit 1`
)

func runDtschema(ctx context.Context, k *kbuild.Kernel, subject string) (*kbuild.Run, error) {
	var changed, gone []string
	for _, c := range k.Base().Diff(k.Tree) {
		if isBinding(k.Tree, c.Path) {
			changed = append(changed, c.Path)
		} else if isBinding(k.Base(), c.Path) {
			gone = append(gone, strings.TrimPrefix(c.Path, bindings+"/"))
		}
	}
	run := &kbuild.Run{Args: []string{overlayProgram, strings.Join(gone, "\n")}, Needs: schemaOfBase(k)}
	run.Judge = func(log string, ok bool) (kbuild.Verdict, []string) {
		return readDtschema(k.Tree, subject, withoutTree(log), ok), nil
	}
	if !isBinding(k.Tree, subject) {
		run.Script, run.Files, run.Like = boardScript, withReferences(k.Tree, changed), kbuild.DeviceTreesOf(k).Board(subject)
		if run.Like == nil {
			return nil, nil //nolint:nilnil // as a checker may
		}
		return run, nil
	}
	root, err := k.Makefiles.Root(ctx)
	if err != nil {
		return nil, err
	}
	run.Script = bindingScript
	run.Args = slices.Concat(run.Args, []string{subject}, k.MakeVariables())
	run.Env = root.Env()
	run.Files = append(withReferences(k.Tree, append(changed, subject)), bindings+"/Makefile", bindings+"/.yamllint")
	run.Inputs = []string{"scripts", "include/dt-bindings", "/scripts/dtc/dtc"}
	return run, nil
}

var reference = regexp.MustCompile(`\$ref: *["']?([^\s"'#]+\.yaml)`)

// withReferences adds the bindings that some refer to.
func withReferences(t git.Tree, files []string) []string {
	for n := 0; n < len(files); n++ {
		for _, m := range reference.FindAllSubmatch(t.Read(files[n]), -1) {
			file := path.Join(path.Dir(files[n]), string(m[1]))
			if _, name, isAbsolute := strings.Cut(string(m[1]), "/schemas/"); isAbsolute {
				file = path.Join(bindings, name)
			}
			if isBinding(t, file) && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

var (
	// The tools name the binding, its example as source or as a blob, or the board's blob.
	dtschemaLine = regexp.MustCompile(`^(Error: |Lexical error: )?(?:\./)?([^\s:]+?)(\.yaml|\.example\.dt[sb]|\.dtb):(?:(\d+)[\d.:-]*:?)? ?(.*)$`)
	quotedWord   = regexp.MustCompile(`'([^' ]+)'`)
	nodeName     = regexp.MustCompile(`^/?(?:[^\s:]*/)?([^\s:/]+)`)
)

func readDtschema(t git.Tree, subject, log string, ok bool) kbuild.Verdict {
	v := kbuild.Verdict{Read: []string{subject}}
	for text := range strings.SplitSeq(log, "\n") {
		m := dtschemaLine.FindStringSubmatch(text)
		if m == nil || m[3] != ".dtb" && m[2]+".yaml" != subject {
			continue
		}
		message := strings.TrimPrefix(m[5], "[warning] ")
		line, _ := strconv.Atoi(m[4]) // which may be absent
		if m[3] != ".yaml" || line == 0 {
			line = lineAbout(string(t.Read(subject)), message, m[3] != ".yaml")
		}
		if strings.HasPrefix(m[3], ".example") {
			message = "in the example, " + message
		}
		v.Log += warning(subject, line, message)
	}
	switch {
	case ok:
	case v.Log != "" && isBinding(t, subject):
		v.Failed = true
		v.Log = strings.ReplaceAll(v.Log, ": warning: ", ": error: ")
	default:
		return stopped("dtschema", log)
	}
	return v
}

// lineAbout finds in a source the property that a message quotes, or else the node that it starts with. The tools
// work on blobs, which have no lines. It returns 0 if that is in another file.
func lineAbout(source, message string, inNodes bool) int {
	from := 0
	if inNodes {
		from = max(0, strings.Index(source, "\nexamples:"))
		node := nodeName.FindStringSubmatch(message)
		if node == nil || !strings.Contains(source[from:], node[1]+" {") {
			return 0
		}
		from += strings.Index(source[from:], node[1]+" {")
	}
	if word := quotedWord.FindStringSubmatch(message); word != nil && strings.Contains(source[from:], word[1]) {
		from += strings.Index(source[from:], word[1])
	} else if !inNodes {
		return 0
	}
	return strings.Count(source[:from], "\n") + 1
}
