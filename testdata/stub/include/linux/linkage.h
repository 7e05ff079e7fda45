#ifndef LINKAGE_H
#define LINKAGE_H
#ifdef __ASSEMBLY__
#define ENDBR endbr64
#define RET ret; int3
#define SYM_CODE_START(name) .globl name; .type name, @function; name:
#define SYM_CODE_END(name) .size name, . - name
#else
#define ASM_ENDBR "endbr64\n"
#define ASM_RET "ret; int3\n"
#endif
#endif
