/* A stopped thread's registers. Each processor has its own registers_ARCH.c. */
#pragma once

#include "daemon/arch/machine.h"
#include "daemon/ipc/capture.h"

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

struct registers {
	struct user_regs_struct raw;
	/* With MACHINE_FORGETS_CALLS: what `raw` does not say. */
	bool beside_call;
	long call;
	uint64_t first_argument;
};

/* Where a thread that is in the kernel will return to. */
struct kernel_entry {
	uint64_t address; /* 0 if unknown */
	bool is_call;	  /* known to be, as against a fault or an interrupt */
	struct captured_registers registers;
};

/* What the MACHINE_PERF_REGISTERS of a perf sample say. */
struct kernel_entry kernel_entry_of(const uint64_t *registers);

bool registers_get(pid_t tid, struct registers *out);
bool registers_put(pid_t tid, const struct registers *regs);

struct captured_registers registers_for_unwinding(const struct registers *regs);
void registers_set_pc(struct registers *regs, uint64_t pc);
/* The thread's pthread_t, or 0 where only the C library knows how to get at it. */
uint64_t registers_pthread(const struct registers *regs);
/* An address in or near the thread's descriptor. */
uint64_t registers_thread_pointer(pid_t tid, const struct registers *regs);

/* The system call that the thread is returning from. May be -1 unless that was cut short. */
long registers_call(const struct registers *regs);
long registers_result(const struct registers *regs);
void registers_set_result(struct registers *regs, long value);
/* That call's first four arguments, counting from 0. */
uint64_t registers_argument(const struct registers *regs, size_t index);
void registers_set_argument(struct registers *regs, size_t index, uint64_t value);
/* Has the call made again, with the arguments as they are now. */
void registers_repeat_call(struct registers *regs);
/* Whether a system call may yet be started again from these registers. */
bool registers_hold_call(const struct registers *regs);

/* What has to lie on the stack of a thread that is sent to the agent's boot code. */
struct diversion {
	uint64_t address;
	size_t bytes;
	uint64_t words[640];
};

/* The other half is MACHINE_BOOT_CODE. False if the thread could not be brought back whole. */
MUST_CHECK bool registers_divert(pid_t tid, struct registers *regs, uint64_t code,
				 uint64_t argument, struct diversion *out);
