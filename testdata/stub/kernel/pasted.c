#include <linux/common.h>
#include <linux/leave.h>
asm(".text\npasted_code:\n" LEAVE(plain));
