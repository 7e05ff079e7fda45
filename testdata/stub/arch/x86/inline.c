#include <linux/common.h>
asm(".text\n"
    "inline_code: nop\n"
    ASM_RET);
