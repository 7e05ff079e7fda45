# arch arm64
# object callers
FUNC installs
	bti c
	ADDRESS x1, stored
	str x1, [x0, #16]
	ADDRESS x0, passed_on
	bl register
	ADDRESS x19, compared_first
	cmp x19, x20
	b.eq 1f
	mov x2, x19
	bl register
1:	ADDRESS x3, chosen
	csel x3, x3, x4, eq
	stp xzr, x3, [x0]
	ADDRESS x3, for_plt
	str x3, [x0]
	ADDRESS x0, given_back
	ret
END installs
FUNC branches
	bti c
	ldr x8, =never_returns
	blr x8
	ADDRESS x8, only_for_jumps
	blr x8
	ADDRESS x8, padded
	blr x8
	ADDRESS x8, signs
	blr x8
	ADDRESS x0, physical_and_called
	bl __phys_addr_symbol
	blr x0
	ADDRESS x8, in_identity_map
	blr x8
	cbz x0, 1f
	ADDRESS x16, padded
	br x16
1:	ADDRESS x5, only_for_calls
	add x5, x5, x6
	br x5
	.ltorg
END branches
FUNC harmless
	bti c
	bl called_directly
	ADDRESS x1, compared
	cmp x0, x1
	bl something
	ADDRESS x1, physical
	sub x0, x1, x2
	bl firmware
	ADDRESS x0, physical
	bl __phys_addr_symbol
	bl firmware
	ADDRESS x1, restores_regs
	str x1, [x0, #240]
	ADDRESS x1, trampoline
	str x1, [x0]
	ADDRESS x1, typed_trampoline
	str x1, [x0]
	ADDRESS x0, vectors
	bl install
	ADDRESS x0, patch_site
	bl patch
	ADDRESS x0, range_start
	bl copy
	adrp x0, called_directly
	ldr w0, [x0, :lo12:called_directly]
	adr x0, .
	b called_directly
END harmless
// Unrolled code is entered at a distance from its end.
FUNC unrolled
	bti c
	adr x16, 1f
	sub x16, x16, x0, lsl #3
	br x16
	bti c
	nop
	nop # warn bti "no BTI landing pad at unrolled\+0x18"
	nop
	bti c
	nop
1:	ret
END unrolled
FUNC switch
	bti c
	adr x9, 1f
	add x9, x9, x10
	br x9
1:	ret
END switch
FUNC local_jump
	bti c
	adr x9, 1f
	br x9
1:	ret # warn bti "local_jump\+0xc"
END local_jump
.section .idmap.text, "a"
FUNC turns_mmu_on
	bl called_directly
	ldr x8, =padded
	br x8
END turns_mmu_on
.data
table:	.quad in_table, declared_noreturn, padded, trampoline, more_vectors
.section _kprobe_blacklist, "aw"
	.quad called_directly
.section .export_symbol, "a"
__export_symbol_exported:
	.quad exported

# object definers
BARE stored # warn bti "no BTI landing pad at stored\+0x0"
BARE_CODE passed_on # warn bti "passed_on"
BARE_CODE compared_first # warn bti "compared_first"
BARE_CODE chosen # warn bti "chosen"
BARE_CODE physical_and_called # warn bti "physical_and_called"
CODE exported # warn bti "exported"
	b elsewhere
END exported
// It keeps its return address in memory, and returns through another register.
CODE given_back # warn bti "given_back"
	stp x29, x30, [sp, #-16]!
	bl something
	ldp x29, x9, [sp], #16
	ret x9
END given_back
CODE in_table # warn bti "in_table"
	bti
	mov x10, x30
	mov x30, x9
	ret x10
END in_table
CODE never_returns # warn bti "never_returns"
	b .
END never_returns
FUNC declared_noreturn # warn bti "declared_noreturn"
	b .
END declared_noreturn
FUNC only_for_jumps # warn bti "wrong kind of BTI landing pad at only_for_jumps"
	bti j
	ret
END only_for_jumps
FUNC only_for_calls # warn bti "wrong kind"
	bti c
	ret
END only_for_calls
FUNC for_plt
	bti j
	ret
END for_plt
FUNC padded
	bti c
CODE patch_site
	ret
END padded
FUNC signs
	paciasp
	retaa
END signs
BARE called_directly
BARE compared
BARE physical
CODE range_start
BARE_CODE first_in_range
CODE trampoline
	str x30, [sp, #240]
	bl handler
	mov x30, x0
	ldp x0, x1, [sp]
	ret
END trampoline
FUNC typed_trampoline
	bl handler
	mov x30, x0
	ret
END typed_trampoline
CODE restores_regs
	str x30, [sp, #240]
	bl handler
	ldr x30, [sp, #240]
	ret
END restores_regs
CODE vectors
	str x30, [sp]
	bl panic
END vectors
CODE next_to_vectors
	ldr x30, [sp]
	ret
END next_to_vectors
CODE more_vectors
	str x30, [sp]
	b 1f
END more_vectors
CODE after_vectors
	nop
1:	ldr x30, [sp]
	ret
END after_vectors
.section .idmap.text, "a"
BARE in_identity_map
