#include "daemon/native/unwind.h"

#include "daemon/arch/machine.h"
#include "daemon/native/guess.h"

#define WORD sizeof(raddr_t)

/* 0 if its base is not known. */
static raddr_t address_of(struct rule_address address, const raddr_t bases[BASE_COUNT])
{
	return bases[address.base] ? bases[address.base] + (uint64_t)(int64_t)address.offset : 0;
}

static void restore(const struct unwinder *unwinder, struct rule_address saved,
		    const raddr_t bases[BASE_COUNT], uint64_t *value)
{
	raddr_t slot = address_of(saved, bases);

	// In an epilogue the slot is below the stack pointer, and the register is restored already.
	if (slot >= bases[BASE_SP] && !unwinder_read_stack(unwinder, slot, value))
		*value = 0;
}

/* Until a function saves its link register, that is the only place of its return address. */
static bool returns_by_register(const struct unwinder *unwinder, const struct frame_rule *rule)
{
	return !MACHINE_CALL_PUSHES_BYTES && rule->cfa.base != BASE_NONE &&
	       rule->pc.base == BASE_NONE && (!unwinder->depth || unwinder->interrupted);
}

/* The frame pointer points to where the caller's is saved, and the rule says where that is. */
static void correct_sp(struct unwinder *unwinder, const struct frame_rule *rule)
{
	struct captured_registers *registers = &unwinder->registers;
	raddr_t sp = registers->fp - (uint64_t)((int64_t)rule->fp.offset + rule->cfa.offset);

	if (rule->cfa.base == BASE_SP)
		registers->sp = rule->fp.base == BASE_CFA && sp >= registers->sp ? sp : 0;
}

static bool apply(struct unwinder *unwinder, const struct frame_rule *rule, raddr_t *out_top)
{
	struct captured_registers *registers = &unwinder->registers;
	raddr_t bases[BASE_COUNT] = { [BASE_SP] = registers->sp,
				      [BASE_FP] = registers->fp,
				      [BASE_SPARE] = registers->spare };
	raddr_t top = address_of(rule->cfa, bases);
	bool by_register = returns_by_register(unwinder, rule);

	if (rule->cfa_is_stored && !unwinder_read_stack(unwinder, top, &top))
		return false;
	top += (uint64_t)(int64_t)rule->cfa_addend;
	if (top < registers->sp || (top == registers->sp && !by_register))
		return false;
	*out_top = bases[BASE_CFA] = top;
	if (by_register)
		registers->pc = registers->spare;
	else if (!unwinder_read_stack(unwinder, address_of(rule->pc, bases), &registers->pc))
		return false;
	registers->pc &= MACHINE_CODE_MASK;
	restore(unwinder, rule->fp, bases, &registers->fp);
	restore(unwinder, rule->spare, bases, &registers->spare);
	registers->sp = top;
	unwinder->sp_is_too_low = rule->cfa_is_too_low;
	unwinder->interrupted = rule->is_signal;
	unwinder->depth++;
	return registers->pc != 0;
}

bool unwind_step(struct unwinder *unwinder, const struct module *module, struct binary *binary,
		 struct native_frame *out)
{
	uint64_t bias = binary ? module->first.start - binary_base(binary) : 0;
	struct frame_rule rule = { 0 };

	if (binary)
		rule = binary_frame_rule(binary, unwinder_address(unwinder) - bias);
	*out = (struct native_frame){ .function = rule.function ? rule.function + bias : 0 };
	unwinder->reached_root = rule.is_outermost;
	if (unwinder->sp_is_too_low)
		correct_sp(unwinder, &rule);
	if (!unwinder->registers.sp || rule.is_outermost)
		return false;
	if (rule.cfa.base == BASE_NONE)
		rule = guess_rule(unwinder, module);
	else if (rule.cfa.base == BASE_FP && !rule.cfa_is_stored && !unwinder->registers.fp)
		unwinder->registers.fp = guess_fp(unwinder, &rule, out->function);
	return apply(unwinder, &rule, &out->top);
}
