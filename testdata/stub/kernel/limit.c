#include <linux/common.h>
int slots[LIMIT];
