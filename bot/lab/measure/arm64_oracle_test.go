//go:build measure

package measure

import (
	"debug/elf"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kvet/bot/lab"
	"kvet/rules"
)

// An arm64Oracle tells a mutation's faults from Kbuild's own commands and objects. It uses none of kvet's code.
type arm64Oracle struct {
	t *testing.T
	kernelBuild
	// readers has for each assembly file the objects that are made from it.
	readers  map[string][]string
	commands map[string]string // by object
	// taken are the symbols that are exported, or that a relocation other than a branch points at.
	taken map[string]bool
}

// An arm64Fault is one rule's reason to warn of some code, which has these names.
type arm64Fault struct {
	rule   string
	names  []string
	source string // of the object that it is in
}

const hypPrefix = "__kvm_nvhe_"

func (fault arm64Fault) is(f rules.Finding) bool {
	return f.Rule == fault.rule && slices.Contains(fault.names, strings.TrimPrefix(f.Symbol, hypPrefix))
}

func (fault arm64Fault) cause() cause {
	c := cause{files: []string{fault.source}}
	for _, name := range fault.names {
		c.symbols = append(c.symbols, name, hypPrefix+name)
	}
	return c
}

var assemblyFile = regexp.MustCompile(`(?m)/\S+\.S\b`)

func newARM64Oracle(t *testing.T, k kernelBuild) *arm64Oracle {
	o := &arm64Oracle{t: t, kernelBuild: k, readers: map[string][]string{}, commands: map[string]string{}, taken: map[string]bool{}}
	lab.Must(t, fs.WalkDir(os.DirFS(k.out), ".", func(name string, _ fs.DirEntry, err error) error {
		base, isRecord := strings.CutSuffix(filepath.Base(name), ".o.cmd")
		if err != nil || !isRecord || strings.Contains(name, "vdso") {
			return err
		}
		object := filepath.Join(filepath.Dir(name), base[1:]+".o")
		record := lab.Read(t, filepath.Join(k.out, name))
		line, _, _ := strings.Cut(record, "\n")
		if _, o.commands[object], _ = strings.Cut(line, " := "); !strings.Contains(line, " -D__KERNEL__") {
			return nil
		}
		o.noteTaken(object)
		for _, path := range assemblyFile.FindAllString(record, -1) {
			file, inTree := strings.CutPrefix(filepath.Clean(path), k.source+"/")
			if inTree && !slices.Contains(o.readers[file], object) {
				o.readers[file] = append(o.readers[file], object)
			}
		}
		return nil
	}))
	return o
}

func (o *arm64Oracle) open(object string) (*elf.File, []elf.Symbol) {
	f, err := elf.NewFile(strings.NewReader(lab.Read(o.t, object)))
	lab.Must(o.t, err)
	symbols, _ := f.Symbols() // an empty object has none
	return f, symbols
}

var describesCode = regexp.MustCompile(`^\.rela(\.debug|\.discard|\.eh_frame|\.altinstructions|__bug_table|__ex_table|__jump_table|__patchable|_kprobe_blacklist)`)

func (o *arm64Oracle) noteTaken(object string) {
	f, symbols := o.open(filepath.Join(o.out, object))
	for _, s := range f.Sections {
		if s.Type != elf.SHT_RELA || describesCode.MatchString(s.Name) {
			continue
		}
		relocs := make([]elf.Rela64, s.Size/s.Entsize)
		lab.Must(o.t, binary.Read(s.Open(), f.ByteOrder, relocs))
		for _, r := range relocs {
			kind, index := elf.R_AARCH64(elf.R_TYPE64(r.Info)), elf.R_SYM64(r.Info)
			branch := slices.Contains([]elf.R_AARCH64{elf.R_AARCH64_CALL26, elf.R_AARCH64_JUMP26, elf.R_AARCH64_CONDBR19, elf.R_AARCH64_TSTBR14}, kind)
			if branch || index == 0 {
				continue
			}
			to := symbols[index-1]
			if elf.ST_TYPE(to.Info) != elf.STT_SECTION {
				o.taken[strings.TrimPrefix(to.Name, hypPrefix)] = true
				continue
			}
			if !strings.Contains(o.commands[object], " -D__ASSEMBLY__") { // a static function may have the name of one in assembly
				continue
			}
			for _, name := range namesAt(symbols, to.Section, uint64(r.Addend)) {
				o.taken[name] = true
			}
		}
	}
}

func namesAt(symbols []elf.Symbol, section elf.SectionIndex, offset uint64) []string {
	var names []string
	for _, s := range symbols {
		if s.Section == section && s.Value == offset && s.Name != "" && s.Name[0] != '$' && s.Name[0] != '.' {
			names = append(names, s.Name)
		}
	}
	return names
}

// A routine is a symbol with a size, as objdump shows it.
type routine struct {
	names     []string
	section   string
	mnemonics []string
}

func (r routine) count(mnemonic string) int {
	return strings.Count(" "+strings.Join(r.mnemonics, "  ")+" ", " "+mnemonic+" ")
}

// routines also has, under a section's name and those of its labels, all of its code that lies in no symbol.
func (o *arm64Oracle) routines(object string) map[string]routine {
	f, symbols := o.open(object)
	all := map[string]routine{}
	for index, s := range f.Sections {
		if !strings.Contains(s.Name, "text") || s.Type != elf.SHT_PROGBITS || s.Size == 0 {
			continue
		}
		data, err := s.Data()
		lab.Must(o.t, err)
		var mnemonics []string
		lab.ObjdumpARM64(o.t, data, func(_ int, text string) { mnemonics = append(mnemonics, strings.Fields(text)[0]) })
		loose := routine{names: []string{s.Name}, section: s.Name, mnemonics: slices.Clone(mnemonics)}
		for _, symbol := range symbols {
			if int(symbol.Section) == index && symbol.Size == 0 {
				loose.names = append(loose.names, symbol.Name)
			}
			if int(symbol.Section) == index && symbol.Size > 0 {
				from, to := symbol.Value/4, (symbol.Value+symbol.Size)/4
				names := namesAt(symbols, symbol.Section, symbol.Value)
				all[slices.Min(names)] = routine{names, s.Name, mnemonics[from:to]}
				clear(loose.mnemonics[from:to])
			}
		}
		all[s.Name] = loose
	}
	return all
}

// sourceOf returns the absolute path of the file that Kbuild's command compiles.
func (o *arm64Oracle) sourceOf(object string) string {
	words := strings.Fields(o.commands[object])
	return filepath.Clean(words[slices.Index(words, "-o")+2])
}

// assemble runs Kbuild's command on a copy of the source's directory, in which the file has the new text.
func (o *arm64Oracle) assemble(object, file, text string) string {
	dir := o.t.TempDir()
	source := o.sourceOf(object)
	from := filepath.Dir(source)
	lab.Run(o.t, "", "cp", "-r", from+"/.", dir)
	lab.Write(o.t, filepath.Join(dir, filepath.Base(file)), text)
	flags, _, _ := strings.Cut(o.commands[object], " -c -o ")
	flags = regexp.MustCompile(`-Wp,-MMD,\S+`).ReplaceAllString(flags, "")
	lab.Run(o.t, o.out, "sh", "-c", flags+` -c -o "$0/mutated.o" "$0/$1"`, dir, filepath.Base(source))
	return dir + "/mutated.o"
}

// BTI is not enforced in the identity map, nor in code that runs from a copy in such a mapping.
var unguarded = []string{".idmap.text", ".kexec_relocate.text", ".hibernate_exit.text"}

// faults returns those that the file has with the new text, and has not as it is.
func (o *arm64Oracle) faults(file, text string) []arm64Fault {
	var all []arm64Fault
	add := func(fault arm64Fault) {
		if !slices.ContainsFunc(all, func(known arm64Fault) bool { return known.names[0] == fault.names[0] }) {
			all = append(all, fault)
		}
	}
	for _, object := range o.readers[file] {
		source := strings.TrimPrefix(o.sourceOf(object), o.source+"/")
		after := o.routines(o.assemble(object, file, text))
		for name, was := range o.routines(filepath.Join(o.out, object)) {
			now := after[name]
			if countBareErets(now.mnemonics) > countBareErets(was.mnemonics) {
				add(arm64Fault{rule: "sls", names: was.names, source: source})
			}
			if now.count("bti") >= was.count("bti") || slices.Contains(unguarded, was.section) {
				continue
			}
			atStart := was.mnemonics[0] == "bti" && now.mnemonics[0] != "bti"
			if !atStart || slices.ContainsFunc(was.names, func(name string) bool { return o.taken[name] }) {
				add(arm64Fault{rule: "bti", names: was.names, source: source})
			}
		}
	}
	return all
}
