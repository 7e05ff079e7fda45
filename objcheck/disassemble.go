package objcheck

import (
	"fmt"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// operands decodes the instruction in full. x86asm gets exactly its bytes, and must use them all.
func (i *Insn) operands() (x86asm.Inst, bool) {
	if i.vector {
		return x86asm.Inst{}, false
	}
	x, err := x86asm.Decode(i.bytes(), 64)
	return x, err == nil && x.Op != 0 && x.Len == i.Len()
}

// Common in kernel code, and unknown to x86asm.
var mnemonics = map[string]string{
	"\xf3\x0f\x1e\xfa": "endbr64", "\x0f\x01\xca": "clac", "\x0f\x01\xcb": "stac", "\xcc": "int3", "\xd6": "udb",
	"\xc5\xf8\x77": "vzeroupper", "\xc5\xfc\x77": "vzeroall", "\x0f\x01\xe8": "serialize", "\xc3": "ret",
}

// Text is the instruction as GNU as would take it, with symbols in place of relocated fields.
func (i *Insn) Text() string { return i.Section.isa.text(*i) }

func (x86) text(i Insn) string {
	if name, ok := mnemonics[string(i.bytes())]; ok {
		return name
	}
	if i.Kind == Nop {
		return "nop"
	}
	x, ok := i.operands()
	if !ok {
		return ".byte " + strings.ReplaceAll(fmt.Sprintf("% #x", i.bytes()), " ", ",")
	}
	text := x86asm.GNUSyntax(x, 0, nil)
	if i.Kind == Call || i.Kind == Jump || i.Kind == CondJump {
		mnemonic := text[:max(0, strings.LastIndexByte(text, ' '))]
		return strings.TrimSuffix(mnemonic, "q") + " " + i.Destination().String()
	}
	if t, ok := i.Immediate(); ok {
		text = strings.Replace(text, "$0x0", "$"+t.String(), 1)
	}
	if t, ok := i.operand(i.dispAt); ok && i.dispLen > 0 {
		text += "  # " + t.String()
	} else if i.ripRelative() {
		text += "  # " + i.End().Add(int(i.disp())).String()
	}
	return text
}

func (t Target) String() string {
	name, offset := t.Place()
	if offset == 0 {
		return name
	}
	return fmt.Sprintf("%s%+#x", name, offset)
}

// Listing disassembles the instruction at a with up to before and after neighbours from the same
// symbol. The line for a is marked with ">".
func (a Addr) Listing(before, after int) []string {
	name, offset := a.Place()
	start := a
	for ; before > 0; before-- {
		previous, ok := start.Previous()
		if !ok || a.Offset-previous.Offset > offset {
			break
		}
		start = previous.Addr
	}
	var lines []string
	for at := start; after >= 0; {
		i, ok := at.Decode()
		here, _ := at.Place()
		if !ok || here != name && at != a.nextInsn() {
			break
		}
		mark := ' '
		if at == a {
			mark = '>'
		}
		if at.Offset >= a.Offset {
			after--
		}
		lines = append(lines, fmt.Sprintf("%c %4x:  %s", mark, offset+at.Offset-a.Offset, i.Text()))
		at = i.End()
	}
	return lines
}

func (a Addr) nextInsn() Addr {
	i, _ := a.Decode()
	return i.End()
}
