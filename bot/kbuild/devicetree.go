package kbuild

import (
	"bytes"
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
	"kvet/bot/kbuild/sandbox"
)

// Device trees are a large part of the source and few patches need them, so they are not in the checkout. A job
// is given the files of one, and runs the preprocessor and the tree's own dtc on them.

const (
	dtcProgram = "scripts/dtc/dtc"
	// includePrefixes has a link for each architecture's device trees, and one for include/dt-bindings.
	includePrefixes = "scripts/dtc/include-prefixes"
)

var (
	inDeviceTrees = regexp.MustCompile(`^arch/[^/]+/boot/dts/`)
	// deviceTreeInclude has no name for an #include of a macro.
	deviceTreeInclude = regexp.MustCompile(`(?m)(?:^[ \t]*#[ \t]*include\b|/include/|/incbin/)[ \t(]*(?:["<]([^">\n]+))?`)
	throughPrefix     = regexp.MustCompile(includePrefixes + `/([\w-]+)/`)
)

// IsDeviceTree reports whether the file is a device tree's source, or is there to be included by one.
func IsDeviceTree(name string) bool {
	return inDeviceTrees.MatchString(name) && slices.Contains([]string{".dts", ".dtsi", ".dtso", ".h"}, path.Ext(name))
}

// withoutPrefixes follows the links of includePrefixes in the paths of a text.
func withoutPrefixes(text string) string {
	text = strings.ReplaceAll(text, includePrefixes+"/dt-bindings/", "include/dt-bindings/")
	return throughPrefix.ReplaceAllString(text, "arch/$1/boot/dts/")
}

// DeviceTrees are those of one kernel.
type DeviceTrees struct{ kernel *Kernel }

// DeviceTreesOf returns them.
func DeviceTreesOf(k *Kernel) DeviceTrees { return DeviceTrees{k} }

// includes returns the files of device trees that one includes. They are not all if a macro names any.
func (d DeviceTrees) includes(file, rootDir string) (included []string, all bool) {
	all = true
	for _, name := range d.namesIncludedBy(file) {
		all = all && name != ""
		for _, dir := range []string{path.Dir(file), rootDir, includePrefixes} {
			found := withoutPrefixes(path.Join(dir, name))
			if inDeviceTrees.MatchString(found) && d.kernel.Tree.Lookup(found).IsFile() {
				included = append(included, found)
			}
		}
	}
	return included, all
}

func (d DeviceTrees) namesIncludedBy(file string) []string {
	b, t := d.kernel.builder, d.kernel.Tree
	content := t.Lookup(file)
	names, known := b.includedNames[content]
	if known {
		return names
	}
	for line := range bytes.Lines(t.Repo.Blob(content)) {
		if !bytes.Contains(line, []byte("inc")) { // which is many times quicker than the pattern
			continue
		}
		for _, m := range deviceTreeInclude.FindAllSubmatch(line, -1) {
			names = append(names, string(m[1]))
		}
	}
	if b.includedNames == nil {
		b.includedNames = map[git.Content][]string{}
	}
	b.includedNames[content] = names
	return names
}

var blobOf = map[string]string{".dts": ".dtb", ".dtso": ".dtbo"}

// Board returns the blob that a Makefile has dtc make from the source, or nil.
func (d DeviceTrees) Board(source string) *Unit {
	dir, ext := path.Dir(source), path.Ext(source)
	if blobOf[ext] == "" || !d.kernel.Tree.Lookup(source).IsFile() {
		return nil
	}
	blob := strings.TrimSuffix(source, ext) + blobOf[ext]
	if !slices.Contains(mentionedPath.FindAllString(string(d.kernel.Tree.Read(dir+"/Makefile")), -1), path.Base(blob)) {
		return nil
	}
	u := &Unit{Object: blob, Dir: &Dir{Path: dir}, Source: source, Sources: []string{source}, command: newCommand("dtc " + source), target: blob}
	u.deviceTreeFiles = []string{source}
	for n := 0; n < len(u.deviceTreeFiles); n++ {
		included, all := d.includes(u.deviceTreeFiles[n], dir)
		if !all {
			return nil
		}
		for _, file := range included {
			if !slices.Contains(u.deviceTreeFiles, file) {
				u.deviceTreeFiles = append(u.deviceTreeFiles, file)
			}
		}
	}
	return u
}

func (d DeviceTrees) boardOf(blob string) *Unit {
	for ext, blobExt := range blobOf {
		if stem, ok := strings.CutSuffix(blob, blobExt); ok {
			return d.Board(stem + ext)
		}
	}
	return nil
}

// With returns those of the kernel's architecture that are made from the file or include it, the most
// direct first.
func (d DeviceTrees) With(file string) []*Unit {
	if _, err := os.Stat(filepath.Join(d.kernel.output(), dtcProgram)); err != nil {
		return nil
	}
	includers := map[string][]string{}
	for f := range d.kernel.Tree.Files(d.kernel.builder.Target.Arch.Dir+"/boot/dts", nil) {
		if !IsDeviceTree(f.Path) {
			continue
		}
		included, _ := d.includes(f.Path, path.Dir(f.Path))
		for _, name := range included {
			includers[name] = append(includers[name], f.Path)
		}
	}
	var units []*Unit
	seen := map[string]bool{}
	for todo := []string{file}; len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		if u := d.Board(todo[0]); u != nil {
			units = append(units, u)
		}
		todo = append(todo, includers[todo[0]]...)
	}
	return units
}

// Which warnings dtc is to give differs with the release and the Makefile, so it gives errors alone.
const deviceTreeScript = `
source=./$1 out=$PWD prefixes=` + includePrefixes + `
cd ../trees
gcc -E -nostdinc -undef -D__DTS__ -x assembler-with-cpp -I $prefixes -I "$src/$prefixes" -MMD -MF "$out/cpp.d" -o "$out/dts" "$source"
"$out/` + dtcProgram + `" -q -b 0 -i "${source%/*}" -i $prefixes -d "$out/dtc.d" -O dtb -o "$out/../result/object" "$out/dts"
cat "$out/cpp.d" "$out/dtc.d" >"$out/../result/deps"`

// job writes the unit's files into dir, where they are in the tree.
func (d DeviceTrees) job(u *Unit, dir string) (sandbox.Job, error) {
	job := sandbox.Job{Script: deviceTreeScript, Args: []string{u.Source}, Inputs: append(d.kernel.mounts(), sandbox.Input{Name: "trees", Host: dir})}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return job, err
	}
	defer root.Close()
	errs := []error{root.MkdirAll(includePrefixes, 0o755)}
	linked := map[string]bool{}
	for _, file := range u.deviceTreeFiles {
		errs = append(errs, root.MkdirAll(path.Dir(file), 0o755), root.WriteFile(file, d.kernel.Tree.Read(file), 0o644))
		arch := strings.Split(file, "/")[1]
		if !linked[arch] {
			linked[arch] = true
			errs = append(errs, root.Symlink("../../../arch/"+arch+"/boot/dts", includePrefixes+"/"+arch))
		}
	}
	return job, errors.Join(errs...)
}

// inputs is compiledFrom for a device tree.
func (d DeviceTrees) inputs(u *Unit, result string) ([]string, error) {
	deps, err := os.ReadFile(filepath.Join(result, "deps"))
	if err != nil {
		return nil, err
	}
	var read []string
	for word := range strings.FieldsSeq(withoutPrefixes(d.kernel.builder.tidy(string(deps)))) {
		if name := path.Clean(word); d.kernel.Tree.Lookup(name).Mode.IsFile() {
			read = append(read, name)
		}
	}
	inputs := slices.Concat(read, []string{"/" + dtcProgram})
	for _, file := range u.deviceTreeFiles {
		inputs = append(inputs, file, path.Dir(file)+"/")
	}
	for _, file := range read {
		if content := d.kernel.Tree.Lookup(file); content.IsLink() {
			inputs = append(inputs, path.Join(path.Dir(file), string(d.kernel.Tree.Repo.Blob(content))))
		}
	}
	return inputs, os.WriteFile(filepath.Join(result, "read"), []byte(strings.Join(read, "\n")), 0o644)
}
