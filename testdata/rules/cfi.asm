# For TestCFI, which knows the functions that must get a warning.
# mitigations none
# What clang states for a function that C declares and takes the address of.
.macro DECLARED names:vararg
	.irp name, \names
	.weak __kcfi_typeid_\name
	.set __kcfi_typeid_\name, 0x1234
	.endr
.endm
.macro PLAIN names:vararg
	.irp name, \names
FUNC \name
	ret
END \name
	.endr
.endm

# object assembly
.file "inline.c"
FUNC in_table
	ret
END in_table
FUNC passed_on
	ret
END passed_on
LABEL untyped_label
	ret
__cfi_someone_else:
	mov $1, %eax
FUNC after_foreign_preamble
	ret
END after_foreign_preamble

__cfi_typed:
	mov $1, %eax
LABEL alias
PLAIN typed
FUNC annotated
	NOTE noendbr
	ret
END annotated
FUNC opted_out
	TYPED 9
	ret
END opted_out
LABEL entry_point
	iretq
FUNC return_trampoline
	push %rax
	ret
END return_trampoline
PLAIN compared, exported, kept_only, called_directly, seen_as_data, static_default, static_update, paravirt, paravirt_later
PLAIN inlined, alternative, by_nocfi, by_annotated_caller

# object special
LABEL sym_code
	ret

# object compiled
DECLARED sym_code
DECLARED in_table, passed_on, untyped_label, after_foreign_preamble, typed, alias, annotated, opted_out, entry_point
DECLARED return_trampoline, compared, exported, kept_only, inlined, alternative, static_default, static_update, paravirt
DECLARED paravirt_later, by_nocfi, by_annotated_caller
FUNC user
	mov $passed_on, %rdi
	call register_it
	call called_directly
	call inlined
	call kept_only
2:	call alternative
3:	ALT 2b, 3b, 4f, 5f
	.pushsection .altinstr_replacement, "ax"
4:	nop
5:	.popsection
	cmp $compared, %rax
	mov $static_update, %rdx
	jmp 1f
	ud2
1:	call __static_call_update
	movq $paravirt, pv_ops+8(%rip)
	lea paravirt_later(%rip), %rax
	mov %rax, pv_ops+16(%rip)
	ret
END user
FUNC unchecked
	mov $by_nocfi, %r11
	call __x86_indirect_thunk_r11
	ret
END unchecked
FUNC admits_it
	TYPED 9
	mov $by_annotated_caller, %rdi
	call helper
	ret
END admits_it
.data
table:	.quad in_table, in_table, untyped_label, after_foreign_preamble, typed, alias, annotated, opted_out, entry_point
	.quad sym_code, return_trampoline, seen_as_data
__SCK__example:
	.quad static_default
.section .export_symbol, "a"
	.quad exported
.section .discard.addressable, "a"
	.quad kept_only
