package rules

import (
	"debug/elf"

	"kvet/objcheck"
)

var _ = register(&Rule{
	Name:    "sls",
	Summary: "nothing stops speculation past a return or an indirect jump",
	Doc: `Finds a ret, in any encoding, or an indirect jmp that is not followed by int3,
unless it is annotated retpoline-safe. On arm64 it finds an eret that is not
followed by sb, or by dsb and isb, with every alternative. That is a warning, as
boot code and the hypervisor's stubs have always done without.

Why: some CPUs speculate straight on past these instructions. Kernels built with
CONFIG_MITIGATION_SLS stop that with a trap, which the compiler adds to C but
not to assembly.

Fix: write RET in assembly files and ASM_RET in inline assembly. Use JMP_NOSPEC
for an indirect jump, or put int3 after it. On arm64, put sb after the eret.

Cannot see: a missing int3 inside RET or JMP_NOSPEC when the configuration turns
them into jumps to thunks.`,
	Needs:           Needs{Machines: x86AndARM64, Mitigations: Mitigations{SLS: true}},
	MailedByDefault: true,
	check:           perObject(checkSLS),
	fault:           sameInstruction,
	rank:            3,
})

// The two architectures guard other instructions, and in other ways.
var slsChecks = map[elf.Machine]perObject{elf.EM_X86_64: missingTraps, elf.EM_AARCH64: missingBarriers}

func checkSLS(o Object) []Finding {
	if check := slsChecks[o.Machine]; check != nil {
		return check(o)
	}
	return nil
}

func missingBarriers(o Object) []Finding {
	var found []Finding
	for i := range o.Insns(objcheck.ExceptionReturn) {
		if i.StopsSpeculation() {
			continue
		}
		f := errorAt(i.Addr, "missing speculation barrier after eret",
			"The CPU may speculate past an eret, with registers that a lower exception level has chosen. Put sb after it.")
		f.Severity = Warning
		f.Repair = AddBarrier
		found = append(found, f)
	}
	return found
}

func missingTraps(o Object) []Finding {
	var found []Finding
	for i := range o.Insns(objcheck.Return, objcheck.IndirectJump) {
		if i.End().Kind() == objcheck.Int3 || i.Has(objcheck.RetpolineSafe) {
			continue
		}
		var f Finding
		if i.Kind == objcheck.Return {
			f = errorAt(i.Addr, "missing int3 after ret", "The CPU may speculate past a bare ret. Write RET in assembly, or ASM_RET in C.")
			f.Repair = UseRET
		} else {
			f = errorAt(i.Addr, "missing int3 after indirect jump", "The CPU may speculate past an indirect jump. Use JMP_NOSPEC, or put int3 after it.")
			f.Repair = AddInt3
		}
		found = append(found, f.unlessAnnotated(o.Object))
	}
	return found
}
