#include <linux/common.h>
#include "part.c"
