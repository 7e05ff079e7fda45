// Shorthands for the fixtures that start with "# arch arm64". See macros.inc.
.arch armv8.5-a
.macro FUNC name
	.globl \name
	.type \name, %function
\name:
.endm
.macro CODE name
	.globl \name
\name:
.endm
.macro END name
	.size \name, . - \name
.endm
// A function with no pad, and code that returns like one.
.macro BARE name
FUNC \name
	ret
END \name
.endm
.macro BARE_CODE name
CODE \name
	ret
END \name
.endm
.macro ADDRESS reg, symbol
	adrp \reg, \symbol
	add \reg, \reg, :lo12:\symbol
.endm
// An alternative: ALT, the code, ELSE, what replaces it, DONE.
.macro ALT
	.pushsection .altinstructions, "a"
	.long 661f - ., 663f - .
	.short 0
	.byte 662f - 661f, 664f - 663f
	.popsection
661:
.endm
.macro ELSE_
662:	.subsection 1
663:
.endm
.macro DONE
664:	.previous
.endm
.macro BARRIER
	ALT
	dsb nsh
	isb
	ELSE_
	sb
	nop
	DONE
.endm
