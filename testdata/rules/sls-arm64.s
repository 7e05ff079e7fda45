# arch arm64
CODE guarded
	eret
	BARRIER
	eret
	sb
	eretaa
	dsb sy
	isb
END guarded
CODE bare
	eret # warn sls "missing speculation barrier after eret"
	nop
	eretab # warn sls "after eret"
	isb
	eret # warn sls "after eret"
	dsb nsh
	nop
	eret # warn sls "after eret"
	ssbb
	isb
END bare
CODE patched_out
	eret # warn sls "after eret"
	ALT
	sb
	ELSE_
	nop
	DONE
END patched_out
// After the last instruction of a replacement comes what follows the code that it replaces.
CODE patched_in
	ALT
	nop
	ELSE_
	eret
	DONE
	sb
	ALT
	nop
	ELSE_
	eret # warn sls "after eret"
	DONE
	nop
	ALT
	nop
	ELSE_
	sb
	DONE
END patched_in
// The kernel guards neither of these on arm64.
FUNC others
	bti c
	br x1
	ret
	.word 0xd69f03e0 // data, though it reads as eret
END others
.section .idmap.text, "a"
CODE last
	eret # warn sls "after eret"
END last
