/*
 * The least that a ptrace sampler can cost: stop the main thread on its own CPU clock, fetch the
 * registers, copy 4 KiB of stack and resume it. Runs until it is killed. usage: floor PID HZ
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#endif
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static void start_clock(pid_t pid, unsigned long rate_hz)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = 1000000000 / rate_hz,
		.exclude_kernel = 1,
	};
	struct f_owner_ex owner = { F_OWNER_TID, pid };
	int fd = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, 0);

	if (fd < 0 || fcntl(fd, F_SETOWN_EX, &owner) || fcntl(fd, F_SETSIG, SIGURG) ||
	    fcntl(fd, F_SETFL, O_ASYNC))
		err(1, "starting the clock");
}

static void copy_stack(pid_t pid)
{
	struct user_regs_struct registers = { 0 };
	char stack[4096];

#ifdef __x86_64__
	ptrace(PTRACE_GETREGS, pid, 0, &registers);
	void *sp = (void *)registers.rsp;
#else
	ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS,
	       &(struct iovec){ &registers, sizeof(registers) });
	void *sp = (void *)registers.sp;
#endif
	process_vm_readv(pid, &(struct iovec){ stack, sizeof(stack) }, 1,
			 &(struct iovec){ sp, sizeof(stack) }, 1, 0);
}

int main(int argc, char **argv)
{
	pid_t pid = argc == 3 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	unsigned long rate_hz = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	int status;

	if (pid <= 0 || !rate_hz)
		errx(2, "usage: floor PID HZ");
	if (ptrace(PTRACE_SEIZE, pid, 0, 0))
		err(1, "seizing %d", pid);
	start_clock(pid, rate_hz);
	while (waitpid(pid, &status, __WALL) > 0 && WIFSTOPPED(status)) {
		copy_stack(pid);
		ptrace(PTRACE_CONT, pid, 0, WSTOPSIG(status) == SIGURG ? 0 : WSTOPSIG(status));
	}
	return 0;
}
