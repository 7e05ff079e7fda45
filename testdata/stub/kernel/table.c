#include <linux/common.h>
void (*hook)(void) = HOOK;
