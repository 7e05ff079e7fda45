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
	// onlyGCC means that clang cannot build it.
	onlyGCC bool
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
}, {
	Name:         "mips",
	Dir:          "arch/mips",
	Machine:      elf.EM_MIPS,
	Package:      "gcc-mips-linux-gnu",
	aliases:      []string{"mipsel", "mips64"},
	makeName:     "mips",
	symbol:       "MIPS",
	prepareDirs:  []string{"tools", "configs", "kernel/syscalls"},
	triplets:     []string{"mips-linux-gnu", "mipsel-linux-gnu", "mips64-linux-gnuabi64", "mips64el-linux-gnuabi64"},
	toolchainDir: "mips-linux",
	linkerMade:   regexp.MustCompile(`^_gp_disp$|^__gnu_local_gp$|^_GLOBAL_OFFSET_TABLE_$`),
}, {
	Name:         "sparc64",
	Dir:          "arch/sparc",
	Machine:      elf.EM_SPARCV9,
	Package:      "gcc-sparc64-linux-gnu",
	aliases:      []string{"sparc"},
	makeName:     "sparc64",
	symbol:       "SPARC64",
	on:           []string{"64BIT"},
	prepareDirs:  []string{"configs", "kernel/syscalls"},
	triplets:     []string{"sparc64-linux-gnu"},
	toolchainDir: "sparc64-linux",
	onlyGCC:      true,
	linkerMade:   regexp.MustCompile(`^_GLOBAL_OFFSET_TABLE_$`),
}, {
	Name:         "alpha",
	Dir:          "arch/alpha",
	Machine:      elf.EM_ALPHA,
	Package:      "gcc-alpha-linux-gnu",
	makeName:     "alpha",
	symbol:       "ALPHA",
	prepareDirs:  []string{"configs", "kernel/syscalls"},
	triplets:     []string{"alpha-linux-gnu"},
	toolchainDir: "alpha-linux",
	onlyGCC:      true,
	// One source is assembled several times, under the names of the helpers for division.
	linkerMade: regexp.MustCompile(`^__(?:div|rem)[lq]u?$`),
}, {
	Name:         "m68k",
	Dir:          "arch/m68k",
	Machine:      elf.EM_68K,
	Package:      "gcc-m68k-linux-gnu",
	makeName:     "m68k",
	symbol:       "M68K",
	on:           []string{"MMU"},
	prepareDirs:  []string{"configs", "kernel/syscalls"},
	triplets:     []string{"m68k-linux-gnu"},
	toolchainDir: "m68k-linux",
	onlyGCC:      true,
}, {
	Name:         "parisc",
	Dir:          "arch/parisc",
	Machine:      elf.EM_PARISC,
	Package:      "gcc-hppa-linux-gnu",
	aliases:      []string{"hppa"},
	makeName:     "parisc",
	symbol:       "PARISC",
	off:          []string{"64BIT"},
	prepareDirs:  []string{"configs", "kernel/syscalls", "kernel/vdso32", "kernel/vdso64"},
	prepareGoals: afterOffsets,
	triplets:     []string{"hppa-linux-gnu"},
	toolchainDir: "hppa-linux",
	onlyGCC:      true,
	linkerMade:   regexp.MustCompile(`^\$|` + inLibgcc),
}, {
	Name:         "sh",
	Dir:          "arch/sh",
	Machine:      elf.EM_SH,
	Package:      "gcc-sh4-linux-gnu",
	aliases:      []string{"sh4", "superh"},
	makeName:     "sh",
	symbol:       "SUPERH",
	on:           []string{"CPU_SUBTYPE_SH7785", "MMU", "CPU_LITTLE_ENDIAN"}, // Debian's compiler is for the SH-4 alone
	prepareDirs:  []string{"tools", "configs", "kernel/syscalls"},
	triplets:     []string{"sh4-linux-gnu"},
	toolchainDir: "sh4-linux",
	onlyGCC:      true,
}, {
	Name:         "arc",
	Dir:          "arch/arc",
	Machine:      elf.EM_ARC_COMPACT2,
	Package:      "gcc-arc-linux-gnu",
	makeName:     "arc",
	symbol:       "ARC",
	on:           []string{"ISA_ARCV2"},
	off:          []string{"CPU_BIG_ENDIAN"},
	prepareDirs:  []string{"configs"},
	triplets:     []string{"arc-linux-gnu"},
	toolchainDir: "arc-linux",
	onlyGCC:      true,
	linkerMade:   regexp.MustCompile(inLibgcc),
}, {
	Name:         "openrisc",
	Dir:          "arch/openrisc",
	Machine:      elf.EM_OPENRISC,
	Package:      "gcc-or1k-elf",
	aliases:      []string{"or1k"},
	makeName:     "openrisc",
	symbol:       "OPENRISC",
	prepareDirs:  []string{"configs"},
	triplets:     []string{"or1k-elf"},
	toolchainDir: "or1k-linux",
	onlyGCC:      true,
	linkerMade:   regexp.MustCompile(inLibgcc),
}}

// inLibgcc matches the routines of the compiler's library, for the few architectures that link it.
const inLibgcc = `^__[a-z_]+[sdt][if]\d?$|^__(?:st|ld)_r\d+`

// EveryArch is for a search of all of arch/. Nothing is built for it.
var EveryArch = &Arch{Name: "every", Dir: "arch"}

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
		return second == "" || "arch/"+second == a.Dir || dir == a.borrowedDir || a == EveryArch
	case "tools": // the kernel includes a few files of tools/lib
		return second == "" || second == "lib"
	}
	return top != "Documentation" && top != "LICENSES"
}

// BuildsBelow reports whether it Builds the directory, or one within it.
func (a *Arch) BuildsBelow(dir string) bool {
	return a.Builds(dir) || strings.HasPrefix(a.borrowedDir, dir+"/")
}
