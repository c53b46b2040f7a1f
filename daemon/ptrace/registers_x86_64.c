#include "daemon/ptrace/registers.h"

/* The kernel's own codes for a call that it is about to start again. */
#define FIRST_RESTART_ERROR 512
#define LAST_RESTART_ERROR 516
/* The one for "unless a handler runs", in which case it is EINTR. */
#define ERESTARTNOHAND 514
#define RED_ZONE_BYTES 128

struct kernel_entry kernel_entry_of(const uint64_t *registers)
{
	uint64_t bx = registers[0], cx = registers[1], fp = registers[2], sp = registers[3],
		 pc = registers[4];

	// The syscall instruction leaves its return address in CX.
	return (struct kernel_entry){ pc, cx == pc, { pc, sp, fp, bx } };
}

bool registers_get(pid_t tid, struct registers *out)
{
	return ptrace(PTRACE_GETREGS, tid, 0, &out->raw) == 0;
}

bool registers_put(pid_t tid, const struct registers *regs)
{
	return ptrace(PTRACE_SETREGS, tid, 0, &regs->raw) == 0;
}

struct captured_registers registers_for_unwinding(const struct registers *regs)
{
	return (struct captured_registers){ regs->raw.rip, regs->raw.rsp, regs->raw.rbp,
					    regs->raw.rbx };
}

void registers_set_pc(struct registers *regs, uint64_t pc)
{
	regs->raw.rip = pc;
}

uint64_t registers_pthread(const struct registers *regs)
{
	return regs->raw.fs_base;
}

uint64_t registers_thread_pointer(pid_t tid, const struct registers *regs)
{
	(void)tid;
	return regs->raw.fs_base;
}

long registers_call(const struct registers *regs)
{
	return (long)regs->raw.orig_rax;
}

long registers_result(const struct registers *regs)
{
	return (long)regs->raw.rax;
}

void registers_set_result(struct registers *regs, long value)
{
	regs->raw.rax = (unsigned long)value;
}

uint64_t registers_argument(const struct registers *regs, size_t index)
{
	const uint64_t arguments[] = { regs->raw.rdi, regs->raw.rsi, regs->raw.rdx, regs->raw.r10 };

	return arguments[index];
}

void registers_set_argument(struct registers *regs, size_t index, uint64_t value)
{
	unsigned long long *arguments[] = { &regs->raw.rdi, &regs->raw.rsi, &regs->raw.rdx,
					    &regs->raw.r10 };

	*arguments[index] = value;
}

void registers_repeat_call(struct registers *regs)
{
	registers_set_result(regs, -ERESTARTNOHAND);
}

bool registers_hold_call(const struct registers *regs)
{
	return registers_call(regs) >= 0 && registers_result(regs) <= -FIRST_RESTART_ERROR &&
	       registers_result(regs) >= -LAST_RESTART_ERROR;
}

bool registers_divert(pid_t tid, struct registers *regs, uint64_t code, uint64_t argument,
		      struct diversion *out)
{
	(void)tid;
	*out = (struct diversion){ .bytes = 2 * sizeof(uint64_t),
				   .words = { regs->raw.rip, argument } };
	out->address = regs->raw.rsp -= RED_ZONE_BYTES + out->bytes;
	regs->raw.rip = code;
	return true;
}
