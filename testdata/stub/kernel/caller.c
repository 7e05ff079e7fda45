#include <linux/common.h>
int call_both(void)
{
	entry();
	bare();
	return 0;
}
