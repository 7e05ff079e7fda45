#include <linux/common.h>
int size_of(struct box *b)
{
	return b->size;
}
