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

// deviceTreeIncludes returns the files of device trees that one includes. They are not all if a macro names any.
func (k *Kernel) deviceTreeIncludes(file, rootDir string) (included []string, all bool) {
	all = true
	for _, name := range k.builder.namesIncludedBy(k.Tree, file) {
		all = all && name != ""
		for _, dir := range []string{path.Dir(file), rootDir, includePrefixes} {
			found := withoutPrefixes(path.Join(dir, name))
			if inDeviceTrees.MatchString(found) && k.Tree.Lookup(found).IsFile() {
				included = append(included, found)
			}
		}
	}
	return included, all
}

func (b *Builder) namesIncludedBy(t git.Tree, file string) []string {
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

// deviceTreeUnit returns the blob that a Makefile has dtc make from the source, or nil.
func (k *Kernel) deviceTreeUnit(source string) *Unit {
	dir, ext := path.Dir(source), path.Ext(source)
	if blobOf[ext] == "" || !k.Tree.Lookup(source).IsFile() {
		return nil
	}
	blob := strings.TrimSuffix(source, ext) + blobOf[ext]
	if !slices.Contains(mentionedPath.FindAllString(string(k.Tree.Read(dir+"/Makefile")), -1), path.Base(blob)) {
		return nil
	}
	u := &Unit{Object: blob, Dir: &Dir{Path: dir}, Source: source, Sources: []string{source}, command: newCommand("dtc " + source), target: blob}
	u.deviceTreeFiles = []string{source}
	for n := 0; n < len(u.deviceTreeFiles); n++ {
		included, all := k.deviceTreeIncludes(u.deviceTreeFiles[n], dir)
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

func (k *Kernel) deviceTreeFor(blob string) *Unit {
	for ext, blobExt := range blobOf {
		if stem, ok := strings.CutSuffix(blob, blobExt); ok {
			return k.deviceTreeUnit(stem + ext)
		}
	}
	return nil
}

// DeviceTreesWith returns those of the kernel's architecture that are made from the file or include it, the most
// direct first.
func (k *Kernel) DeviceTreesWith(file string) []*Unit {
	if _, err := os.Stat(filepath.Join(k.output(), dtcProgram)); err != nil {
		return nil
	}
	includers := map[string][]string{}
	for f := range k.Tree.Files(k.builder.Target.Arch.Dir+"/boot/dts", nil) {
		if !IsDeviceTree(f.Path) {
			continue
		}
		included, _ := k.deviceTreeIncludes(f.Path, path.Dir(f.Path))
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
		if u := k.deviceTreeUnit(todo[0]); u != nil {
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

// deviceTreeJob writes the unit's files into dir, where they are in the tree.
func (k *Kernel) deviceTreeJob(u *Unit, dir string) (sandbox.Job, error) {
	job := sandbox.Job{Script: deviceTreeScript, Args: []string{u.Source}, Inputs: append(k.mounts(), sandbox.Input{Name: "trees", Host: dir})}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return job, err
	}
	defer root.Close()
	errs := []error{root.MkdirAll(includePrefixes, 0o755)}
	linked := map[string]bool{}
	for _, file := range u.deviceTreeFiles {
		errs = append(errs, root.MkdirAll(path.Dir(file), 0o755), root.WriteFile(file, k.Tree.Read(file), 0o644))
		arch := strings.Split(file, "/")[1]
		if !linked[arch] {
			linked[arch] = true
			errs = append(errs, root.Symlink("../../../arch/"+arch+"/boot/dts", includePrefixes+"/"+arch))
		}
	}
	return job, errors.Join(errs...)
}

// deviceTreeFrom is compiledFrom for a device tree.
func (k *Kernel) deviceTreeFrom(u *Unit, result string) ([]string, error) {
	deps, err := os.ReadFile(filepath.Join(result, "deps"))
	if err != nil {
		return nil, err
	}
	var read []string
	for word := range strings.FieldsSeq(withoutPrefixes(k.builder.tidy(string(deps)))) {
		if name := path.Clean(word); k.Tree.Lookup(name).Mode.IsFile() {
			read = append(read, name)
		}
	}
	inputs := slices.Concat(read, []string{"/" + dtcProgram})
	for _, file := range u.deviceTreeFiles {
		inputs = append(inputs, file, path.Dir(file)+"/")
	}
	for _, file := range read {
		if content := k.Tree.Lookup(file); content.IsLink() {
			inputs = append(inputs, path.Join(path.Dir(file), string(k.Tree.Repo.Blob(content))))
		}
	}
	return inputs, os.WriteFile(filepath.Join(result, "read"), []byte(strings.Join(read, "\n")), 0o644)
}

// Board returns the unit of a device tree's blob, or nil if the source is not that of one.
func (k *Kernel) Board(source string) *Unit { return k.deviceTreeUnit(source) }
