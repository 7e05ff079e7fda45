package kbuild

import (
	"debug/elf"
	"regexp"
	"slices"
	"strings"

	"kvet/bot/git"
)

// An Arch holds all that the review knows of an architecture. No other code names one.
type Arch struct {
	// Name is for people to read.
	Name string
	// Dir is its directory in the tree.
	Dir     string
	Machine elf.Machine
	// Package is Debian's for its gcc.
	Package string

	aliases  []string
	makeName string // the value of ARCH
	symbol   string // the Kconfig symbol that every configuration for it has
	// The Kconfig symbols that a make target such as allmodconfig gets on and off, under old and new names.
	on, off []string
	// thunks are those that the configuration "nothunks" turns off.
	thunks []string
	// borrowedDir is one of another architecture, whose sources it builds too.
	borrowedDir string
	// prepareDirs are the directories below Dir that make prepare reads without saying so.
	prepareDirs []string
	// prepareGoals are the steps that its Makefile adds between prepare0 and prepare.
	prepareGoals []string
	// triplets come before "-gcc" in the names of its cross compilers. Debian's is the first.
	triplets []string
	// toolchainDir is where a kernel.org toolchain keeps its assembler, beside bin. It is its triplet too.
	toolchainDir string
	// objtool means that the tree's objtool validates its code.
	objtool bool
	// linkerMade matches the symbols that no source spells out, as ld or objcopy makes them.
	linkerMade *regexp.Regexp
}

// DefaultArch is x86-64, for which the rules were first written.
var DefaultArch = &Arch{
	Name:     "x86-64",
	Dir:      "arch/x86",
	Machine:  elf.EM_X86_64,
	Package:  "gcc",
	aliases:  []string{"x86_64", "x86", "amd64"},
	makeName: "x86",
	symbol:   "X86_64",
	on:       []string{"64BIT", "X86_KERNEL_IBT", "CPU_MITIGATIONS", "SPECULATION_MITIGATIONS", "SLS", "MITIGATION_SLS"},
	// With this, the code would depend on the processor that compiles it.
	off: []string{"X86_NATIVE_CPU"},
	// Return thunks hide a missing int3 inside RET and JMP_NOSPEC.
	thunks:       []string{"RETPOLINE", "MITIGATION_RETPOLINE", "RETHUNK", "MITIGATION_RETHUNK"},
	prepareDirs:  []string{"tools", "configs", "entry/syscalls"},
	toolchainDir: "x86_64-linux",
	objtool:      true,
}

// I386 stands for all 32-bit machines, as the default compiler builds for it.
var I386 = &Arch{
	Name:    "i386",
	Dir:     "arch/x86",
	Machine: elf.EM_386,
	Package: "gcc",
	aliases: []string{"x86-32", "x86_32", "i686"},
	// With ARCH=x86, allmodconfig would turn 64BIT on.
	makeName:     "i386",
	symbol:       "X86_32",
	off:          []string{"64BIT", "X86_NATIVE_CPU"},
	prepareDirs:  DefaultArch.prepareDirs,
	toolchainDir: DefaultArch.toolchainDir,
	linkerMade:   regexp.MustCompile(`^_GLOBAL_OFFSET_TABLE_$`),
}

// These add the stack protector's flags, and generate the offsets into the vDSO.
var afterOffsets = []string{"stack_protector_prepare", "vdso_prepare"}

// ARM64 is the other architecture whose machine code the rules know.
var ARM64 = &Arch{
	Name:         "arm64",
	Dir:          "arch/arm64",
	Machine:      elf.EM_AARCH64,
	Package:      "gcc-aarch64-linux-gnu",
	aliases:      []string{"aarch64"},
	makeName:     "arm64",
	symbol:       "ARM64",
	on:           []string{"CPU_LITTLE_ENDIAN"},
	off:          []string{"CPU_BIG_ENDIAN"},
	borrowedDir:  "arch/arm/xen",
	prepareDirs:  []string{"tools", "configs", "kernel/vdso", "kernel/vdso32"},
	prepareGoals: afterOffsets,
	triplets:     []string{"aarch64-linux-gnu", "aarch64-none-linux-gnu"},
	toolchainDir: "aarch64-linux",
	linkerMade:   regexp.MustCompile(`^__(?:kvm_nvhe|pi|efistub)_`),
}

// Arches lists all that kvet can build for.
var Arches = []*Arch{DefaultArch, I386, ARM64, {
	Name:         "arm",
	Dir:          "arch/arm",
	Machine:      elf.EM_ARM,
	Package:      "gcc-arm-linux-gnueabi",
	aliases:      []string{"arm32"},
	makeName:     "arm",
	symbol:       "ARM",
	on:           []string{"MMU", "CPU_LITTLE_ENDIAN"},
	off:          []string{"CPU_BIG_ENDIAN"},
	prepareDirs:  []string{"tools", "configs"},
	prepareGoals: afterOffsets,
	triplets:     []string{"arm-linux-gnueabi", "arm-linux-gnueabihf", "arm-none-linux-gnueabihf"},
	toolchainDir: "arm-linux-gnueabi",
	linkerMade:   regexp.MustCompile(`^_GLOBAL_OFFSET_TABLE_$`),
}, {
	Name:         "riscv",
	Dir:          "arch/riscv",
	Machine:      elf.EM_RISCV,
	Package:      "gcc-riscv64-linux-gnu",
	aliases:      []string{"riscv64"},
	makeName:     "riscv",
	symbol:       "RISCV",
	on:           []string{"MMU", "ARCH_RV64I"},
	prepareDirs:  []string{"configs", "kernel/vdso", "kernel/vdso_cfi", "kernel/compat_vdso"},
	prepareGoals: afterOffsets,
	triplets:     []string{"riscv64-linux-gnu", "riscv64-unknown-linux-gnu"},
	toolchainDir: "riscv64-linux",
	linkerMade:   regexp.MustCompile(`^__(?:pi|efistub)_|^__global_pointer\$$|^_GLOBAL_OFFSET_TABLE_$`),
}, {
	Name:         "powerpc",
	Dir:          "arch/powerpc",
	Machine:      elf.EM_PPC64,
	Package:      "gcc-powerpc64le-linux-gnu",
	aliases:      []string{"ppc64le", "ppc64", "ppc"},
	makeName:     "powerpc",
	symbol:       "PPC",
	on:           []string{"PPC64", "CPU_LITTLE_ENDIAN"},
	off:          []string{"CPU_BIG_ENDIAN"},
	prepareDirs:  []string{"tools", "configs", "kernel/syscalls", "kernel/vdso"},
	prepareGoals: afterOffsets,
	triplets:     []string{"powerpc64le-linux-gnu", "powerpc64-linux-gnu"},
	toolchainDir: "powerpc64-linux",
	linkerMade:   regexp.MustCompile(`^\.TOC\.$|^_(?:save|rest)(?:gpr|fpr|vr)|^_GLOBAL_OFFSET_TABLE_$`),
}, {
	Name:         "s390",
	Dir:          "arch/s390",
	Machine:      elf.EM_S390,
	Package:      "gcc-s390x-linux-gnu",
	aliases:      []string{"s390x"},
	makeName:     "s390",
	symbol:       "S390",
	prepareDirs:  []string{"tools", "configs", "kernel/syscalls", "kernel/vdso", "kernel/vdso32", "kernel/vdso64"},
	prepareGoals: afterOffsets,
	triplets:     []string{"s390x-linux-gnu"},
	toolchainDir: "s390-linux",
	linkerMade:   regexp.MustCompile(`^__s390_indirect_jump_|^_GLOBAL_OFFSET_TABLE_$`),
}, {
	Name:         "loongarch",
	Dir:          "arch/loongarch",
	Machine:      elf.EM_LOONGARCH,
	Package:      "gcc-loongarch64-linux-gnu",
	aliases:      []string{"loongarch64", "loong64"},
	makeName:     "loongarch",
	symbol:       "LOONGARCH",
	on:           []string{"64BIT"},
	prepareDirs:  []string{"configs", "vdso"},
	prepareGoals: afterOffsets,
	triplets:     []string{"loongarch64-linux-gnu", "loongarch64-unknown-linux-gnu"},
	toolchainDir: "loongarch64-linux",
	linkerMade:   regexp.MustCompile(`^__efistub_|^_GLOBAL_OFFSET_TABLE_$`),
}}

// ArchOwning returns the first architecture whose directory has the file, or nil.
func ArchOwning(file string) *Arch {
	n := slices.IndexFunc(Arches, func(a *Arch) bool { return a.Owns(file) })
	if n < 0 {
		return nil
	}
	return Arches[n]
}

// MakeName is the value of ARCH.
func (a *Arch) MakeName() string { return a.makeName }

// LinkerMakes reports whether ld or objcopy may make a symbol of that name.
func (a *Arch) LinkerMakes(symbol string) bool {
	return a.linkerMade != nil && a.linkerMade.MatchString(symbol)
}

// IsIn reports whether the tree has been ported to the architecture.
func (a *Arch) IsIn(t git.Tree) bool { return t.Lookup(a.Dir + "/Makefile").IsFile() }

// Owns reports whether the file is in the architecture's directory.
func (a *Arch) Owns(file string) bool { return strings.HasPrefix(file, a.Dir+"/") }

// Builds reports whether code in that directory can be part of a kernel for the architecture.
func (a *Arch) Builds(dir string) bool {
	top, rest, _ := strings.Cut(dir, "/")
	second, _, _ := strings.Cut(rest, "/")
	switch top {
	case "arch":
		return second == "" || "arch/"+second == a.Dir || dir == a.borrowedDir
	case "tools": // the kernel includes a few files of tools/lib
		return second == "" || second == "lib"
	}
	return top != "Documentation" && top != "LICENSES"
}

// BuildsBelow reports whether it Builds the directory, or one within it.
func (a *Arch) BuildsBelow(dir string) bool {
	return a.Builds(dir) || strings.HasPrefix(a.borrowedDir, dir+"/")
}
