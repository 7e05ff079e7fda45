#include <linux/common.h>
asm(".text\noff_code: ret; nop\n");
