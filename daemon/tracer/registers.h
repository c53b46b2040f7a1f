/* What the tracer needs of a stopped thread's registers. This is its only x86-64 code. */
#pragma once

#include "daemon/ipc/capture.h"

#include <asm/perf_regs.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

#ifndef __x86_64__
#error "profd runs on x86-64"
#endif

struct registers {
	struct user_regs_struct raw;
};

/* Where a thread that is in the kernel will return to. */
struct kernel_entry {
	uint64_t address; /* 0 if unknown */
	bool is_call;	  /* as against a fault or an interrupt */
	struct captured_registers registers;
};

#define KERNEL_ENTRY_REGISTERS                                                   \
	(1U << PERF_REG_X86_BX | 1U << PERF_REG_X86_CX | 1U << PERF_REG_X86_BP | \
	 1U << PERF_REG_X86_SP | 1U << PERF_REG_X86_IP)

/* From those registers of a perf sample. The syscall instruction leaves its return address in CX.
 */
static inline struct kernel_entry kernel_entry_of(const uint64_t *registers)
{
	uint64_t bx = registers[0], cx = registers[1], fp = registers[2], sp = registers[3],
		 pc = registers[4];

	return (struct kernel_entry){ pc, cx == pc, { pc, sp, fp, bx } };
}

static inline bool registers_get(pid_t tid, struct registers *out)
{
	return ptrace(PTRACE_GETREGS, tid, 0, &out->raw) == 0;
}

static inline struct captured_registers registers_for_unwinding(const struct registers *regs)
{
	return (struct captured_registers){ regs->raw.rip, regs->raw.rsp, regs->raw.rbp,
					    regs->raw.rbx };
}

/* The thread's pthread_t. */
static inline uint64_t registers_pthread(const struct registers *regs)
{
	return regs->raw.fs_base;
}

/* The system call that the thread is returning from, or -1. */
static inline long registers_call(const struct registers *regs)
{
	return (long)regs->raw.orig_rax;
}

static inline long registers_result(const struct registers *regs)
{
	return (long)regs->raw.rax;
}

static inline void registers_set_result(struct registers *regs, long value)
{
	regs->raw.rax = (unsigned long)value;
}

/* A system call's first four arguments, counting from 0. */
static inline uint64_t registers_argument(const struct registers *regs, size_t index)
{
	const uint64_t arguments[] = { regs->raw.rdi, regs->raw.rsi, regs->raw.rdx, regs->raw.r10 };

	return arguments[index];
}

static inline void registers_set_argument(struct registers *regs, size_t index, uint64_t value)
{
	unsigned long long *arguments[] = { &regs->raw.rdi, &regs->raw.rsi, &regs->raw.rdx,
					    &regs->raw.r10 };

	*arguments[index] = value;
}

static inline void registers_set_pc(struct registers *regs, uint64_t pc)
{
	regs->raw.rip = pc;
}

/* What has to lie on the stack of a thread that is sent to the agent's boot code. */
struct diversion {
	uint64_t address;
	uint64_t words[2];
};

/* The other half is MACHINE_BOOT_CODE. */
static inline struct diversion registers_divert(struct registers *regs, uint64_t code,
						uint64_t argument)
{
	const uint64_t red_zone_bytes = 128;
	struct diversion pushed = { .words = { regs->raw.rip, argument } };

	pushed.address = regs->raw.rsp -= red_zone_bytes + sizeof(pushed.words);
	regs->raw.rip = code;
	return pushed;
}

static inline bool registers_put(pid_t tid, const struct registers *regs)
{
	return ptrace(PTRACE_SETREGS, tid, 0, &regs->raw) == 0;
}
