// Takes memory that a process's resident size does not show, in the way that argv[1] names.
// If the kernel refuses, it says why and fails. No way takes more than about 256 MiB.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/ptrace.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define MIB (1L << 20)
#define RW (PROT_READ | PROT_WRITE)
#define WAY(name) if (!strcmp(argv[1], name))

static long must(long result)
{
	if (result == -1) {
		puts(strerror(errno));
		exit(1);
	}
	return result;
}

static void *hold(void *unused)
{
	sleep(600);
	return NULL;
}

static void *fill(void *first)
{
	pthread_join(*(pthread_t *)first, NULL);
	must((long)mmap(NULL, 256 * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
	return hold(NULL);
}

int main(int argc, char **argv)
{
	static char buffer[4096];
	static pthread_t first, second;
	int pair[2];

	WAY("memfd") must(memfd_create("m", 0));
	WAY("secret memfd") must(syscall(SYS_memfd_secret, 0));
	WAY("SysV memory") must(shmget(IPC_PRIVATE, MIB, 0600));
	WAY("SysV messages") must(msgget(IPC_PRIVATE, 0600));
	WAY("SysV semaphores") must(semget(IPC_PRIVATE, 1, 0600));
	WAY("POSIX memory") must(shm_open("/m", O_RDWR | O_CREAT, 0600));
	WAY("POSIX messages") must(mq_open("/m", O_RDWR | O_CREAT, 0600, NULL));
	WAY("shared mapping") must((long)mmap(NULL, MIB, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	WAY("mapped /dev/zero") must((long)mmap(NULL, MIB, RW, MAP_SHARED, open("/dev/zero", O_RDWR), 0));
	WAY("mapped file") must((long)mmap(NULL, MIB, RW, MAP_SHARED, open("f", O_RDWR | O_CREAT, 0600), 0));
	WAY("unshare") must(unshare(CLONE_NEWUSER));
	WAY("clone") must(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
	WAY("clone3") must(syscall(SYS_clone3, NULL, 0));
	WAY("io_uring") must(syscall(SYS_io_uring_setup, 1, buffer));
	WAY("ptrace") must(ptrace(PTRACE_SEIZE, 1, 0, 0));
	WAY("network") must(socket(AF_INET, SOCK_STREAM, 0));
	WAY("pinned pages") {
		must(pipe(pair));
		must(vmsplice(pair[1], &(struct iovec){buffer, 1}, 1, 0));
	}
	WAY("socket buffer") {
		must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
		must(setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){MIB}, sizeof(int)));
	}
#ifdef __x86_64__
	WAY("i386") asm volatile("int $0x80" : : "a"(20)); // getpid
	WAY("x32") syscall(0x40000000 | SYS_getpid);
#endif

	WAY("thread") {
		first = pthread_self();
		pthread_create(&second, NULL, fill, &first);
		pthread_exit(NULL);
	}
	WAY("page tables") {
		long size = 32768 * MIB;
		volatile char *p = (char *)must((long)mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		madvise((char *)p, size, MADV_NOHUGEPAGE);
		for (long at = 0; at < size; at += 2 * MIB)
			p[at];
		hold(NULL);
	}
	WAY("empty files") {
		for (int n = 0; n < 40000; n++) {
			sprintf(buffer, "%d", n);
			close(must(creat(buffer, 0600)));
		}
		hold(NULL);
	}
	WAY("sockets") {
		for (int n = 0; n < 200; n++) {
			must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
			while (write(pair[0], buffer, sizeof(buffer)) > 0)
				;
		}
		hold(NULL);
	}
	WAY("pipes") {
		fork();
		fork();
		for (int n = 0; n < 400; n++) {
			must(pipe2(pair, O_NONBLOCK));
			while (write(pair[1], buffer, sizeof(buffer)) > 0)
				;
		}
		hold(NULL);
	}
	return 0;
}
