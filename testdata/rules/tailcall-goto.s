# mitigations none
# An indirect jump to one of the function's own labels is no tail call. The code behind the label is still checked.
FUNC immediate
	push %rbx
	mov $1f, %rbx
	jmp *%rbx
1:	jz other			# want tailcall "modified"
	pop %rbx
	jmp other
END immediate
FUNC relative
	push %rbx
	lea 1f(%rip), %rbx
1:	call other
	jmp *%rbx
END relative
FUNC through_memory
	push %rbx
	movq $1f, 8(%rdi)
	jmp *8(%rdi)
1:	jmp other			# want tailcall "modified"
END through_memory
FUNC retpoline
	push %rbx
	mov $1f, %rax
	jz __x86_indirect_thunk_rax
	jmp __x86_indirect_thunk_rax
1:	jmp other			# want tailcall "modified"
END retpoline

# Tables: one that can be written and that only a caller names, and one in a section of its own.
FUNC writable_table
	push %rbx
	jmp *(%rsi,%rdi,8)
1:	jmp other			# want tailcall "modified"
END writable_table
	.pushsection .init.data, "aw"
	.quad 1b
	.popsection
FUNC own_section
	push %rbx
	mov 2f(,%rdi,8), %rax
	jmp __x86_indirect_thunk_rax
1:	jmp other			# want tailcall "modified"
END own_section
	.pushsection opcodes, "a"
2:	.quad 1b
	.popsection

# Tables of distances. Read the wrong way, each would lead past a pop.
FUNC from_start
	push %rbx
	lea 3f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rax
	add %rdx, %rax
	jmp *%rax
1:	jmp other			# want tailcall "modified"
2:	pop %rbx
	.nops 3
	jz other
	push %rbx
	jmp other			# want tailcall "modified"
END from_start
	.pushsection .rodata
3:	.long 1b - 3b, 2b - 3b
	.popsection
FUNC from_entry
	push %rbx
	lea 3f(%rip), %rdx
	jmp *%rax
1:	jmp other			# want tailcall "modified"
2:	jmp other			# want tailcall "modified"
END from_entry
	.pushsection .rodata
3:	.long 1b - ., 2b - .
	.popsection

# Either the label or the jump may be in the cold part.
FUNC label_in_cold
	push %rbx
	mov $label_in_cold.cold, %rax
	jmp *%rax
END label_in_cold
FUNC case_in_cold
	push %rbx
	jmp *1f(,%rdi,8)
END case_in_cold
	.pushsection .rodata
1:	.quad case_in_cold.cold
	.popsection
FUNC taken_in_cold
	push %rbx
	jz taken_in_cold.cold
.Ldispatch:
	jmp *%rax
.Lresume:
	jmp other			# want tailcall "modified"
END taken_in_cold
	.pushsection .text.unlikely, "ax"
FUNC label_in_cold.cold
	jmp other			# want tailcall "modified"
END label_in_cold.cold
FUNC case_in_cold.cold
	jmp other			# want tailcall "modified"
END case_in_cold.cold
FUNC taken_in_cold.cold
	mov $.Lresume, %rax
	jmp .Ldispatch
END taken_in_cold.cold
	.popsection

# The address for iret to return to says nothing of the stack at a tail call elsewhere.
FUNC serializes
	jz 2f
	push %rbx
	push $1f
	iretq
1:	pop %rbx
	jmp other
2:	jmp *%rax
END serializes

# None of these is a label of the function that jumps.
FUNC own_entry
	push %rbx
	mov $own_entry, %rax
	jmp *%rax			# want tailcall "modified"
END own_entry
FUNC foreign_label
	push %rbx
	mov $.Lresume, %rax
	jmp *%rax			# want tailcall "modified"
END foreign_label
FUNC reads_own_code
	push %rbx
	mov 1f(%rip), %rax
1:	jmp *%rax			# want tailcall "modified"
END reads_own_code
FUNC function_table
	push %rbx
	jmp *1f(,%rdi,8)		# want tailcall "modified"
END function_table
	.pushsection .rodata
1:	.quad immediate, function_table
	.popsection
# WARN() passes on its entry of __bug_table, which points back into the function and is no jump table.
FUNC warns
	push %rbx
	lea 2f(%rip), %rdi
1:	call other
	jmp *%rax			# want tailcall "modified"
END warns
	.pushsection __bug_table, "aw"
2:	.long 1b - .
	.popsection
