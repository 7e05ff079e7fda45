#ifndef LEAVE_H
#define LEAVE_H
#define LEAVE(kind) EXIT_##kind

static inline int quadruple(int x)
{
	return twice(twice(x));
}
#endif
