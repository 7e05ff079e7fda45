#ifndef COMMON_H
#define COMMON_H
#include <linux/linkage.h>

/* Every C source includes this, and each uses a part. */
#define LIMIT 4
#define EXIT_plain "nop; ret; int3\n"
#define EXIT_spare "ret\nnop\n"
#define HOOK entry

struct box {
	int size;
};

void entry(void);
void bare(void);

static inline int twice(int x)
{
	return 2 * x;
}
#endif
