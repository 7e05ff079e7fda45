/* Each goto_ function jumps to its own labels and makes no tail call. Each tail_ function makes one. */
int work(int);
void report(unsigned long, int);
__attribute__((cold)) int complain(int);

#define HIDE(x) asm("" : "+r"(x))

int goto_register(int n, int slow)
{
	void *resume = slow ? &&first : &&second;

	HIDE(resume);
first:
	work(0);
second:
	if (work(n))
		goto *resume;
	return n;
}

int goto_without_frame(int n, int slow)
{
	void *resume = slow ? &&first : &&second;

	HIDE(resume);
first:
	n ^= 5;
second:
	if (--n & 8)
		goto *resume;
	return n;
}

int goto_member(void **state, int n)
{
	if (work(n))
		goto **state;
	*state = &&later;
	return 0;
later:
	return work(n) + n;
}

#define INTERPRETER(name, qualifier, entry, destination, rarely)			\
int name(const unsigned char *op, int n)						\
{											\
	static qualifier table[] = { entry(add), entry(rare), entry(done) };		\
add:											\
	n += work(n);									\
	goto *(destination);								\
rare:											\
	n -= rarely(n);									\
	goto *(destination);								\
done:											\
	return n;									\
}
#define ADDRESS(label) &&label
#define DISTANCE(label) &&label - &&add

INTERPRETER(goto_constant_table, void *const, ADDRESS, table[*op++], complain)
INTERPRETER(goto_writable_table, void *volatile, ADDRESS, table[*op++], complain)
/* A distance cannot reach into the cold part. */
INTERPRETER(goto_distances, const int, DISTANCE, &&add + table[*op++], work)

int goto_switch(int n)
{
	switch (work(n)) {
	case 0: return work(3) + n;
	case 1: return work(n) * n;
	case 2: return complain(n) - n;
	case 3: return work(7) ^ n;
	case 4: return work(9) | n;
	case 5: return n;
	}
	return 0;
}

int tail_pointer(int (*next)(int), int n)
{
	return next(work(n));
}

int tail_after_this_ip(int (*next)(int), int n)
{
	unsigned long here;

	asm volatile("lea 0(%%rip), %0; nop" : "=r"(here));
	report(here, n + 1);
	return next(n);
}
