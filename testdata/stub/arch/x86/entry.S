#include <linux/linkage.h>
SYM_CODE_START(entry)
	ENDBR
	nop
	RET
SYM_CODE_END(entry)

/* Nothing takes the address of this one. */
SYM_CODE_START(bare)
	nop
	RET
SYM_CODE_END(bare)
#ifdef ODD
	ret
	nop
#endif
