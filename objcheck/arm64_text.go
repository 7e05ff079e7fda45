package objcheck

import (
	"debug/elf"
	"fmt"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

// Common in kernel code. arm64asm takes them for plain hints, for system registers or for nothing.
var a64Mnemonics = map[a64]string{
	a64SB: "sb", btiNone: "bti", btiC: "bti c", btiJ: "bti j", btiJC: "bti jc", paciasp: "paciasp", pacibsp: "pacibsp",
	0xd50323bf: "autiasp", 0xd50323ff: "autibsp", 0xd50320ff: "xpaclri", 0xd503221f: "esb", 0xd503229f: "csdb",
	0xd65f0bff: "retaa", 0xd65f0fff: "retab", 0xd69f0bff: "eretaa", 0xd69f0fff: "eretab",
	0xd503309f: "ssbb", 0xd503349f: "pssbb",
}

func (isa arm64) text(i Insn) string {
	w := a64At(i.Addr)
	if name, ok := a64Mnemonics[w]; ok {
		return name
	}
	x, err := arm64asm.Decode(i.bytes())
	if err != nil {
		return fmt.Sprintf(".inst %#08x", uint32(w))
	}
	text := strings.TrimSpace(arm64asm.GNUSyntax(x))
	relocs := i.relocsIn(1)
	// The last operand is a distance, such as .+0x10.
	if _, relative := w.distance(); relative || w.is(0x9f000000, 0x90000000) && len(relocs) > 0 {
		return text[:strings.LastIndexByte(text, ' ')+1] + isa.destination(i).String()
	}
	if len(relocs) == 0 {
		return text
	}
	to := newTarget(relocs[0], 0).String()
	if elf.R_AARCH64(relocs[0].kind) == elf.R_AARCH64_ADD_ABS_LO12_NC {
		return strings.Replace(text, "#0x0", ":lo12:"+to, 1)
	}
	return text + "  // " + to
}
