# Shorthands for the fixtures. A line that must give a finding ends in: # want RULE "pattern"
# For a warning, that is: # warn RULE "pattern"
# A file with a line "# object NAME" is several objects. "# mitigations LIST" replaces "ibt,sls".
.macro FUNC name
	.globl \name
	.type \name, @function
\name:
.endm
.macro END name
	.size \name, . - \name
.endm
.macro LABEL name
	.globl \name
\name:
.endm
.macro LEAVE_
	ret
	int3
.endm
# An annotation in a section of its own, and one in the typed table.
.macro NOTE section
.Lnote\@:
	.pushsection .discard.\section
	.quad .Lnote\@
	.popsection
.endm
.macro TYPED type
.Ltyped\@:
	.pushsection .discard.annotate_insn
	.long .Ltyped\@ - ., \type
	.popsection
.endm
.macro HINT type, reg=0, offset=0
.Lhint\@:
	.pushsection .discard.unwind_hints
	.long .Lhint\@ - .
	.short \offset
	.byte \reg, \type, 0, 0, 0, 0
	.popsection
.endm
# The table entry of an alternative: 12 bytes in all with a gap of 2, and 14 with 4.
.macro ALT old, old_end, new, new_end, gap=4
	.pushsection .altinstructions, "a"
	.long \old - ., \new - .
	.skip \gap
	.byte \old_end - \old, \new_end - \new
	.popsection
.endm
.macro PUSH_REGS
	sub $24, %rsp
	.irp r, di, si, dx, cx, ax, 8, 9, 10, 11, bx, bp, 12, 13, 14, 15
	push %r\r
	.endr
.endm
