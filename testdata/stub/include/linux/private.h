/* Only the driver includes this. */
typedef int handle_t;
#define DRIVER_LEAVE ASM_RET
