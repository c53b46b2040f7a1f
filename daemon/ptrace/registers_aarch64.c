#include "daemon/ptrace/registers.h"

#include "common/base/io.h"
#include "daemon/sys/procfs.h"

#include <asm/ptrace.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#define INSTRUCTION_BYTES 4
#define SVC UINT32_C(0xd4000001)
#define NUMBER_REGISTER 8
#define FRAME_POINTER 29
#define LINK_REGISTER 30
#define CALL_NUMBERS 1024
#define STACK_ALIGNMENT 16

/* Register sets that older headers lack. */
#define SET_STREAMING_SVE 0x40b
#define SET_PERMISSION_OVERLAY 0x40f
#define SET_SHADOW_STACK 0x410

/* What rt_sigreturn finds at the stack pointer. */
struct signal_frame {
	siginfo_t info;
	ucontext_t context;
};

_Static_assert(offsetof(struct signal_frame, context.uc_stack) == 144, "as MACHINE_BOOT_CODE says");
_Static_assert(sizeof(struct signal_frame) <= sizeof((struct diversion){ 0 }.words), "it must fit");

struct kernel_entry kernel_entry_of(const uint64_t *registers)
{
	uint64_t fp = registers[0], link = registers[1], sp = registers[2], pc = registers[3];

	return (struct kernel_entry){ pc, false, { pc, sp, fp, link } };
}

static bool get_set(pid_t tid, long set, void *out, size_t bytes)
{
	return ptrace(PTRACE_GETREGSET, tid, set, &(struct iovec){ out, bytes }) == 0;
}

static bool put_set(pid_t tid, long set, const void *data, size_t bytes)
{
	return ptrace(PTRACE_SETREGSET, tid, set, &(struct iovec){ (void *)data, bytes }) == 0;
}

/*
 * The result has taken the first argument's place. The kernel keeps a copy, which /proc shows only
 * for a thread that has a call number. A number left there by a killed tracer does nothing.
 */
static void recall_first_argument(pid_t tid, struct registers *regs)
{
	int forgotten, number = (int)regs->raw.regs[NUMBER_REGISTER];
	struct proc_syscall entry;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	AUTO(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (!get_set(tid, NT_ARM_SYSTEM_CALL, &forgotten, sizeof(forgotten)) || forgotten >= 0 ||
	    !put_set(tid, NT_ARM_SYSTEM_CALL, &number, sizeof(number)))
		return;
	if (procfs_reread_syscall(fd, &entry) && entry.call == number) {
		regs->call = number;
		regs->first_argument = entry.arguments[0];
	}
	put_set(tid, NT_ARM_SYSTEM_CALL, &forgotten, sizeof(forgotten));
}

/* Only the code tells of a call: the thread is after it, or back on it if it is to start again. */
bool registers_get(pid_t tid, struct registers *out)
{
	*out = (struct registers){ .call = -1 };
	if (!get_set(tid, NT_PRSTATUS, &out->raw, sizeof(out->raw)))
		return false;
	if ((uint32_t)out->raw.regs[NUMBER_REGISTER] >= CALL_NUMBERS)
		return true;
	uint64_t code = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, out->raw.pc - INSTRUCTION_BYTES, 0);
	long result = registers_result(out);

	out->beside_call = (uint32_t)code == SVC || code >> 32 == SVC;
	if ((uint32_t)code == SVC && result == -EINTR)
		recall_first_argument(tid, out);
	return true;
}

bool registers_put(pid_t tid, const struct registers *regs)
{
	return put_set(tid, NT_PRSTATUS, &regs->raw, sizeof(regs->raw));
}

struct captured_registers registers_for_unwinding(const struct registers *regs)
{
	return (struct captured_registers){ regs->raw.pc, regs->raw.sp,
					    regs->raw.regs[FRAME_POINTER],
					    regs->raw.regs[LINK_REGISTER] };
}

void registers_set_pc(struct registers *regs, uint64_t pc)
{
	regs->raw.pc = pc;
}

/* The descriptor ends at the thread pointer, and its size goes by the C library's version. */
uint64_t registers_pthread(const struct registers *regs)
{
	(void)regs;
	return 0;
}

uint64_t registers_thread_pointer(pid_t tid, const struct registers *regs)
{
	uint64_t pointer;

	(void)regs;
	return get_set(tid, NT_ARM_TLS, &pointer, sizeof(pointer)) ? pointer : 0;
}

long registers_call(const struct registers *regs)
{
	return regs->call;
}

long registers_result(const struct registers *regs)
{
	return (long)regs->raw.regs[0];
}

void registers_set_result(struct registers *regs, long value)
{
	regs->raw.regs[0] = (uint64_t)value;
}

uint64_t registers_argument(const struct registers *regs, size_t index)
{
	return index ? regs->raw.regs[index] : regs->first_argument;
}

void registers_set_argument(struct registers *regs, size_t index, uint64_t value)
{
	if (index)
		regs->raw.regs[index] = value;
	else
		regs->first_argument = value;
}

void registers_repeat_call(struct registers *regs)
{
	regs->raw.regs[0] = regs->first_argument;
	regs->raw.pc -= INSTRUCTION_BYTES;
}

bool registers_hold_call(const struct registers *regs)
{
	return regs->beside_call;
}

/* State that rt_sigreturn would want in the frame too. */
static bool has_rare_state(pid_t tid)
{
	struct user_sve_header streaming = { 0 };
	uint64_t shadow_stack_features = 0, overlay;

	get_set(tid, SET_STREAMING_SVE, &streaming, sizeof(streaming));
	get_set(tid, SET_SHADOW_STACK, &shadow_stack_features, sizeof(shadow_stack_features));
	return streaming.flags & SVE_PT_REGS_SVE || shadow_stack_features ||
	       get_set(tid, SET_PERMISSION_OVERLAY, &overlay, sizeof(overlay));
}

static bool save_floating_point(pid_t tid, struct fpsimd_context *out)
{
	struct user_fpsimd_state state;

	if (!get_set(tid, NT_PRFPREG, &state, sizeof(state)))
		return false;
	*out = (struct fpsimd_context){ { FPSIMD_MAGIC, sizeof(*out) },
					.fpsr = state.fpsr,
					.fpcr = state.fpcr };
	memcpy(out->vregs, state.vregs, sizeof(out->vregs));
	return true;
}

/* Writes nothing unless the SVE registers are in use. ptrace lays them out as a frame does. */
static bool save_vectors(pid_t tid, struct sve_context *out, size_t room_bytes)
{
	struct user_sve_header header;

	if (!get_set(tid, NT_ARM_SVE, &header, sizeof(header)))
		return errno == EINVAL;
	if (!(header.flags & SVE_PT_REGS_SVE))
		return true;
	size_t bytes = SVE_SIG_CONTEXT_SIZE((size_t)sve_vq_from_vl(header.vl));

	bytes += -bytes % SVE_VQ_BYTES;
	if (bytes > room_bytes || !get_set(tid, NT_ARM_SVE, out, bytes))
		return false;
	*out = (struct sve_context){ { SVE_MAGIC, (uint32_t)bytes }, .vl = header.vl };
	return true;
}

bool registers_divert(pid_t tid, struct registers *regs, uint64_t code, uint64_t argument,
		      struct diversion *out)
{
	struct signal_frame frame = { 0 };
	mcontext_t *saved = &frame.context.uc_mcontext;
	// A row of records, which an empty one ends.
	struct fpsimd_context *first = (void *)saved->__reserved;
	size_t room_bytes = sizeof(saved->__reserved) - sizeof(*first) - SVE_VQ_BYTES;

	if (has_rare_state(tid) || !save_floating_point(tid, first) ||
	    !save_vectors(tid, (void *)(first + 1), room_bytes) ||
	    ptrace(PTRACE_GETSIGMASK, tid, sizeof(uint64_t), &frame.context.uc_sigmask) < 0)
		return false;
	memcpy(saved->regs, regs->raw.regs, sizeof(saved->regs));
	saved->sp = regs->raw.sp;
	saved->pc = regs->raw.pc;
	saved->pstate = regs->raw.pstate;

	out->bytes = sizeof(frame);
	memcpy(out->words, &frame, sizeof(frame));
	out->address = regs->raw.sp = (regs->raw.sp - sizeof(frame)) & -(uint64_t)STACK_ALIGNMENT;
	regs->raw.regs[0] = argument;
	regs->raw.pc = code;
	// Just after an indirect branch, guarded code would have to begin with a landing pad.
	regs->raw.pstate &= ~(uint64_t)PSR_BTYPE_MASK;
	return true;
}
