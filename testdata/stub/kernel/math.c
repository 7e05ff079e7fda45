#include <linux/common.h>
int doubled(int x)
{
	return twice(x);
}
