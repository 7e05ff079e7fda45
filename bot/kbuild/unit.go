package kbuild

import "path"

// A Unit is one object, and the way to compile it.
type Unit struct {
	Object string
	Dir    *Dir
	// Linked means that it becomes part of vmlinux, or of the module Module. Boot code, purgatory, the
	// vDSO's objects and the EFI stub's do not.
	Linked bool
	Module string
	// ModuleFile is the path of that module, without its suffix.
	ModuleFile string
	// Prelinked means that "ld -r" joins it with others, and that only the result is Linked. The objects of
	// arm64's hypervisor are built that way.
	Prelinked bool
	// Image is the linked object that holds it or a copy of it, as one does the vDSO and one the purgatory.
	Image string
	// LinkedApart means that it goes into a link that kvet does not run, such as that of the boot code.
	LinkedApart bool
	// PartOf is what it is linked into first, even if that is built in. Kbuild calls that its modname.
	PartOf string
	// Source is the file that it is compiled from. For generated code that is the generator.
	Source string
	// Sources are all files of the tree that its rules name, through any number of generators.
	Sources []string
	// Original is the one compiled object that it is a copy of, if any, as when objcopy renames the symbols.
	Original string
	// Check names the Checker that it is a run of, if it is one. Source is then its subject.
	Check string

	run       *Run
	target    string // as make spells it
	command   command
	werror    werrorFlags
	generated bool
	// images are the linked kernels whose addresses it needs, as boot code does.
	images []string
	// borrowed are the generated files of other directories that it includes.
	borrowed []goal
	// deviceTreeFiles are set for a device tree: its source, and those of others that it may include.
	deviceTreeFiles []string
	// exportedHeader is set for the test of a UAPI header: its name in usr/include.
	exportedHeader string
	// kbuildWarning is what W=1 has Kbuild itself say of it, in the form of a compiler's warning.
	kbuildWarning string
	// checkDoc is the command that checks the source's kernel-doc comments, as with W=1.
	checkDoc     string
	objtoolFlags string
	// symversions is the command that gives the CRCs of an assembly file's exports.
	symversions string
	// validatedLinked means that Kbuild delays objtool until it has linked vmlinux or the module.
	validatedLinked bool
}

const scriptName = "vmlinux.lds"

// IsScript reports whether it is the linker script of vmlinux, which the preprocessor makes as if it were an object.
func (u *Unit) IsScript() bool { return path.Base(u.Object) == scriptName }

// IsHeaderTest reports whether it only tests a header, and makes nothing.
func (u *Unit) IsHeaderTest() bool { return path.Ext(u.Object) == headerTestSuffix }

const headerTestSuffix = ".hdrtest"

// Generated reports whether the unit needs something that only make can build.
func (u *Unit) Generated() bool { return u.generated }
