/*
 * The least that a ptrace sampler can cost: stop the main thread on its own CPU clock, fetch the
 * registers, copy 4 KiB of stack and resume it. Runs until it is killed.
 *
 * usage: floor PID HZ [ADDRESS...]
 * A few words at each address are copied in the same call, as scattered frames would need.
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

#define MOST_BLOCKS 64
#define FRAME_BYTES 96

static char stack[4096], frames[MOST_BLOCKS][FRAME_BYTES];
static struct iovec here[MOST_BLOCKS] = { { stack, sizeof(stack) } }, there[MOST_BLOCKS];
static size_t blocks = 1;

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

#ifdef __x86_64__
	ptrace(PTRACE_GETREGS, pid, 0, &registers);
	void *sp = (void *)registers.rsp;
#else
	ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS,
	       &(struct iovec){ &registers, sizeof(registers) });
	void *sp = (void *)registers.sp;
#endif
	there[0] = (struct iovec){ sp, sizeof(stack) };
	process_vm_readv(pid, here, blocks, there, blocks, 0);
}

int main(int argc, char **argv)
{
	pid_t pid = argc >= 3 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	unsigned long rate_hz = argc >= 3 ? strtoul(argv[2], NULL, 10) : 0;
	int status;

	if (pid <= 0 || !rate_hz || argc - 2 > MOST_BLOCKS)
		errx(2, "usage: floor PID HZ [ADDRESS...]");
	for (int i = 3; i < argc; i++, blocks++) {
		here[blocks] = (struct iovec){ frames[blocks], FRAME_BYTES };
		there[blocks] = (struct iovec){ (void *)strtoul(argv[i], NULL, 0), FRAME_BYTES };
	}
	if (ptrace(PTRACE_SEIZE, pid, 0, 0))
		err(1, "seizing %d", pid);
	start_clock(pid, rate_hz);
	while (waitpid(pid, &status, __WALL) > 0 && WIFSTOPPED(status)) {
		copy_stack(pid);
		ptrace(PTRACE_CONT, pid, 0, WSTOPSIG(status) == SIGURG ? 0 : WSTOPSIG(status));
	}
	return 0;
}
