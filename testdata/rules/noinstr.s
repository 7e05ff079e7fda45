# mitigations none
.macro BEGIN_
	TYPED 3
	nop
.endm
.macro END_
	TYPED 4
	nop
.endm

# object entry.o
.section .noinstr.text, "ax"
FUNC bare_calls
	call quiet
	call traced	# warn noinstr "call to traced\(\) leaves .noinstr.text section"
	call not_at_hand
	call __SCT__static_call
	call __ubsan_handle_overflow
	call *%rax	# warn noinstr "call to \{dynamic\}\(\) leaves"
	call __x86_indirect_thunk_rax	# warn noinstr "dynamic"
	jmp traced	# warn noinstr "call to traced"
END bare_calls

FUNC marked_calls
	BEGIN_
	BEGIN_
	call traced
	END_
	call traced
	END_
	call traced	# warn noinstr "call to traced"
	jmp __x86_return_thunk
END marked_calls

# The markers are on the path, and not around the address.
FUNC unlikely_branch
	BEGIN_
	jz 2f
1:	END_
	ret
2:	call traced
	jmp 1b
END unlikely_branch

# After a call that does not return comes code of a path with instrumentation on.
FUNC never_returns
	jz 2f
	BEGIN_
	call traced
	jz 3f
1:	END_
	ret
2:	call quiet
3:	call traced
	jmp 1b
END never_returns

FUNC left_on
	BEGIN_
	ret	# warn noinstr "return with instrumentation enabled"
END left_on

FUNC static_branch
1:	.nops 5
	ret
2:	call traced	# warn noinstr "call to traced"
	ret
END static_branch
.pushsection __jump_table, "a"
	.long 1b - ., 2b - .
	.quad 0
.popsection

FUNC paravirt
	call *pv_ops(%rip)
	call *pv_ops+8(%rip)	# warn noinstr "call to pv_ops\[1\]\(\) leaves"
	call *pv_ops+16(%rip)	# warn noinstr "pv_ops\[2\]"
	ret
END paravirt

.section .entry.text, "ax"
LABEL entry_code
	call quiet
	call traced	# warn noinstr "call to traced"

# object other.o
FUNC traced
	call traced
	movq $quiet, pv_ops(%rip)
	movq $traced, pv_ops+16(%rip)
	ret
END traced
FUNC __SCT__static_call
	ret
END __SCT__static_call

.section .cpuidle.text, "ax"
FUNC quiet
	ret
END quiet

# object table.o
.data
LABEL pv_ops
	.quad quiet, traced, quiet
END pv_ops
