FUNC returns
	LEAVE_
	ret				# want sls "missing int3 after ret"
	ret $8				# want sls "after ret"
	rep ret				# want sls "after ret"
	vzeroupper
	ret				# want sls "after ret"
	clac
	mov $0xc3c3c3c3, %eax
	NOTE retpoline_safe
	ret
	jmp *%rax			# want sls "missing int3 after indirect jump"
	notrack jmp *8(%r12)		# want sls "indirect jump"
	jmp *%rdi
	int3
	call *%rax
	lretq
	iretq
	.code32
	ljmp $0x10, $0xc3c3c3c3
	.code64
	ret				# want sls "after ret"
	jmp __x86_return_thunk
END returns
	.type constants, @object
constants:
	.byte 0xc3, 0xc3
END constants
	ret				# want sls "after ret"
# udb, the trap of one byte, is an instruction, so the code after it is checked.
	.text
FUNC after_udb
	.byte 0xd6
	ret				# want sls "missing int3 after ret"
	nop
END after_udb
