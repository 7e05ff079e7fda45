package rules

import (
	"slices"

	"kvet/objcheck"
)

var _ = register(&Rule{
	Name:    "thunk",
	Summary: "a return or indirect branch bypasses its thunk",
	Doc: `Finds a bare ret in a kernel with return thunks, and an indirect call or jump
that does not go through a thunk in a kernel with retpolines. Exempt are
instructions annotated retpoline-safe, and the code that runs only during boot:
vmlinux's .init.text. A module's .init.text runs later, and is checked.

Why: the mitigations for Spectre v2, Retbleed and SRSO patch the thunks. One
branch that bypasses them is open to those attacks.

Fix: write RET, CALL_NOSPEC or JMP_NOSPEC. Where the branch is safe, say why and
put ANNOTATE_RETPOLINE_SAFE (ANNOTATE_UNRET_SAFE for a ret) before it.

Cannot see: code that is generated at run time, or kept in data.`,
	// A kernel without thunks is the one in which a missing int3 shows, so kvet builds such kernels itself.
	Needs:           Needs{Machines: onlyX86, Mitigations: Mitigations{Rethunk: true, Retpoline: true}, Optional: true},
	MailedByDefault: true,
	check:           perObject(checkThunk),
	fault:           sameInstruction,
	rank:            4,
})

func checkThunk(o Object) []Finding {
	var kinds []objcheck.Kind
	if o.Mitigations.Rethunk {
		kinds = append(kinds, objcheck.Return)
	}
	if o.Mitigations.Retpoline {
		kinds = append(kinds, objcheck.IndirectCall, objcheck.IndirectJump)
	}
	// The kernel turns these calls into direct ones as it starts.
	paravirt := o.Pointers(".parainstructions")
	var found []Finding
	for i := range o.Insns(kinds...) {
		boot := i.Section.Name == ".init.text" && o.Module == ""
		if boot || i.Has(objcheck.RetpolineSafe) || slices.Contains(paravirt, i.Addr) {
			continue
		}
		var f Finding
		switch i.Kind {
		case objcheck.IndirectCall:
			f = errorAt(i.Addr, "indirect call found in MITIGATION_RETPOLINE build", "This call bypasses the retpoline. Use CALL_NOSPEC.")
		case objcheck.IndirectJump:
			f = errorAt(i.Addr, "indirect jump found in MITIGATION_RETPOLINE build", "This jump bypasses the retpoline. Use JMP_NOSPEC.")
		default:
			f = errorAt(i.Addr, "'naked' return found in MITIGATION_RETHUNK build", "This return bypasses the return thunk. Write RET in assembly, or ASM_RET in C.")
			f.Repair = UseRET
		}
		found = append(found, f.unlessAnnotated(o.Object))
	}
	return found
}
