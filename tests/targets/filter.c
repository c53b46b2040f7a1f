/* Installs a seccomp filter that kills the process for any call that filters.py does not make. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define ALLOW(name)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

long by_libc(void);
long by_bare_call(void);
long by_bare_call_for_all_threads(void);
long but_for_the_agent(void);

#define LOAD_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define KILL_ALL_BUT_OWN_CALLS                                                            \
	ALLOW(read), ALLOW(write), ALLOW(brk), ALLOW(mmap), ALLOW(munmap), ALLOW(mremap), \
		ALLOW(exit_group), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static struct sock_filter steps[] = { LOAD_CALL, KILL_ALL_BUT_OWN_CALLS };
static const struct sock_fprog program = { sizeof(steps) / sizeof(*steps), steps };

/* These are the further calls that profd-safety(7) lists. */
static struct sock_filter wider_steps[] = {
	LOAD_CALL,
	ALLOW(mprotect),
	ALLOW(madvise),
	ALLOW(futex),
	ALLOW(rt_sigprocmask),
	ALLOW(gettid),
#ifdef __aarch64__
	ALLOW(sigaltstack),
	ALLOW(rt_sigreturn),
#endif
	KILL_ALL_BUT_OWN_CALLS,
};

static long bare_seccomp(long flags)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
#ifdef __x86_64__
	long result = SYS_seccomp;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"((long)SECCOMP_SET_MODE_FILTER), "S"(flags), "d"(&program)
			 : "rcx", "r11", "memory");
#else
	register long number __asm__("x8") = SYS_seccomp, second __asm__("x1") = flags;
	register long result __asm__("x0") = SECCOMP_SET_MODE_FILTER;
	register const void *third __asm__("x2") = &program;

	__asm__ volatile("svc 0" : "+r"(result) : "r"(number), "r"(second), "r"(third) : "memory");
#endif
	return result;
}

long by_libc(void)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0);
}

long by_bare_call(void)
{
	return bare_seccomp(0);
}

long by_bare_call_for_all_threads(void)
{
	return bare_seccomp(SECCOMP_FILTER_FLAG_TSYNC);
}

long but_for_the_agent(void)
{
	struct sock_fprog wider = { sizeof(wider_steps) / sizeof(*wider_steps), wider_steps };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &wider, 0, 0);
}
