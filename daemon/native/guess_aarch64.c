/* A frame pointer leads to a record of the caller's frame pointer and the return address. */
#include "daemon/native/guess.h"

#include "daemon/arch/machine.h"

#include <signal.h>

#define INTERRUPTED(name)                                                           \
	{                                                                           \
		BASE_SP, sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.name) \
	}
#define RECORD_BYTES 16
/* How far above the stack pointer a record is looked for. */
#define SEARCH_BYTES 4096

static bool read_instruction(const struct unwinder *unwinder, raddr_t address, uint32_t *out)
{
	return address % sizeof(*out) == 0 && maps_find_code(unwinder->modules, address) &&
	       remote_read(unwinder->mem, address, out, sizeof(*out));
}

static bool is_return_address(const struct unwinder *unwinder, raddr_t address)
{
	uint32_t call;

	// BL or BLR.
	return read_instruction(unwinder, (address & MACHINE_CODE_MASK) - sizeof(call), &call) &&
	       ((call & 0xfc000000) == 0x94000000 || (call & 0xfffffc1f) == 0xd63f0000);
}

static bool is_record(const struct unwinder *unwinder, raddr_t record)
{
	raddr_t address;

	return unwinder_read_stack(unwinder, record + sizeof(raddr_t), &address) &&
	       is_return_address(unwinder, address);
}

/* An entry of the PLT is four instructions that end in BR X17, and has no frame. */
static bool is_in_linker_stub(const struct unwinder *unwinder)
{
	uint32_t code = 0;

	for (size_t i = 0; i < 4 && code != 0xd61f0220; i++)
		if (!read_instruction(unwinder, unwinder->registers.pc + i * sizeof(code), &code))
			return false;
	return code == 0xd61f0220;
}

/* A handler returns to MOV X8, 139 and SVC 0, with the interrupted registers on the stack. */
static bool is_signal_return(const struct unwinder *unwinder)
{
	uint64_t code = remote_word(unwinder->mem, unwinder->registers.pc);

	return code == UINT64_C(0xd4000001d2801168);
}

struct frame_rule guess_rule(const struct unwinder *unwinder, const struct module *module)
{
	(void)module;
	if (!unwinder->mem)
		return (struct frame_rule){ 0 };
	if (is_signal_return(unwinder))
		return (struct frame_rule){ .cfa = INTERRUPTED(sp),
					    .cfa_is_stored = true,
					    .pc = INTERRUPTED(pc),
					    .fp = INTERRUPTED(regs[MACHINE_DWARF_FP]),
					    .spare = INTERRUPTED(regs[MACHINE_DWARF_SPARE]),
					    .is_signal = true };
	if (!unwinder->depth && is_in_linker_stub(unwinder))
		return (struct frame_rule){ .cfa = { BASE_SP, 0 } };
	if (!is_record(unwinder, unwinder->registers.fp))
		return (struct frame_rule){ 0 };
	// A record may lie anywhere in its frame.
	return (struct frame_rule){ .cfa = { BASE_FP, RECORD_BYTES },
				    .cfa_is_too_low = true,
				    .pc = { BASE_CFA, -RECORD_BYTES / 2 },
				    .fp = { BASE_CFA, -RECORD_BYTES } };
}

/* The first record that points on to another, beyond the end of its own frame. */
raddr_t guess_fp(const struct unwinder *unwinder, const struct frame_rule *rule, raddr_t function)
{
	raddr_t sp = unwinder->registers.sp, next;

	(void)function;
	for (raddr_t at = sp; unwinder->mem && at < sp + SEARCH_BYTES; at += RECORD_BYTES)
		if (unwinder_read_stack(unwinder, at, &next) &&
		    next >= at + (uint32_t)rule->cfa.offset && is_record(unwinder, next) &&
		    is_record(unwinder, at))
			return at;
	return 0;
}
