#include <linux/private.h>
#include <linux/common.h>
handle_t handle;
asm(".text\ndriver_code:\n" DRIVER_LEAVE);
