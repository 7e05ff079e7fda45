#include <linux/common.h>
#ifdef CONFIG_OFF
void (*idle_hook)(void) = bare;
#endif
