#include "daemon/native/unwind.h"

#include <string.h>

#define WORD sizeof(raddr_t)
#define LONGEST_CALL_BYTES 7
#define PROLOGUE_BYTES 64
/* What a function may push for a call, or to align one, beyond what its prologue reserves. */
#define EXTRA_PUSHES 8

raddr_t unwind_address(const struct unwinder *unwinder)
{
	return unwinder->registers.pc - (unwinder->depth > 0 && !unwinder->interrupted);
}

static bool read_stack(const struct unwinder *unwinder, raddr_t address, uint64_t *out)
{
	uint64_t at = address - unwinder->stack.address;

	if (at >= unwinder->stack.bytes || unwinder->stack.bytes - at < WORD)
		return false;
	memcpy(out, (const char *)unwinder->stack.data + at, WORD);
	return true;
}

static bool holds_return_address(const struct unwinder *unwinder, raddr_t slot)
{
	uint8_t code[LONGEST_CALL_BYTES], *end = code + sizeof(code);
	raddr_t address;

	if (!read_stack(unwinder, slot, &address) || !maps_find_code(unwinder->modules, address) ||
	    !remote_read(unwinder->mem, address - sizeof(code), code, sizeof(code)))
		return false;
	// A direct call, or an indirect one: 0xff, then 2 in the middle bits, then its operand.
	bool follows_call = end[-5] == 0xe8;

	for (const uint8_t *at = code; at < end - 1; at++)
		follows_call |= at[0] == 0xff && (at[1] & 0x38) == 0x10;
	return follows_call;
}

/* What `sub $N, %rsp` reserves, in a prologue that sets a frame pointer up. */
static bool read_reserved_bytes(const struct unwinder *unwinder, raddr_t function, uint32_t *out)
{
	uint8_t code[PROLOGUE_BYTES + sizeof(uint32_t) + 3];

	if (!remote_read(unwinder->mem, function, code, sizeof(code)))
		return false;
	const uint8_t *at = memmem(code, PROLOGUE_BYTES, "\x48\x89\xe5", 3);

	for (*out = 0; at && at < code + PROLOGUE_BYTES && !*out; at++) {
		if (memcmp(at, "\x48\x83\xec", 3) == 0 || memcmp(at, "\x48\x83\xc4\x80", 4) == 0)
			*out = at[3];
		else if (memcmp(at, "\x48\x81\xec", 3) == 0)
			memcpy(out, at + 3, sizeof(*out));
	}
	return at != NULL;
}

/* The kernel does not show a sleeper's frame pointer, but the size of the frame gives it away. */
static raddr_t recover_fp(const struct unwinder *unwinder, const struct frame_rule *rule,
			  raddr_t function)
{
	uint32_t reserved_bytes;

	if (!unwinder->mem || !function ||
	    !read_reserved_bytes(unwinder, function, &reserved_bytes))
		return 0;
	raddr_t top = unwinder->registers.sp + reserved_bytes + rule->pushed_bytes;

	for (size_t extra = 0; extra <= EXTRA_PUSHES; extra++, top += WORD)
		if (holds_return_address(unwinder, top - WORD))
			return top - 2 * WORD;
	return 0;
}

/* For code without tables: a stub such as CPython makes for perf, or a chain of frame pointers. */
static struct frame_rule guess_rule(const struct unwinder *unwinder, const struct module *module)
{
	const struct captured_registers *registers = &unwinder->registers;
	struct frame_rule rule = { .pc = { BASE_CFA, -(int32_t)WORD } };

	if (!unwinder->mem)
		return rule;
	if (registers->fp != registers->sp && !module->inode && unwinder->depth &&
	    holds_return_address(unwinder, registers->sp + WORD)) {
		rule.cfa = (struct rule_address){ BASE_SP, 2 * WORD };
	} else if (registers->fp >= registers->sp &&
		   holds_return_address(unwinder, registers->fp + WORD)) {
		rule.cfa = (struct rule_address){ BASE_FP, 2 * WORD };
		rule.fp = (struct rule_address){ BASE_CFA, -2 * (int32_t)WORD };
	}
	return rule;
}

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
	if (slot >= bases[BASE_SP] && !read_stack(unwinder, slot, value))
		*value = 0;
}

static bool apply(struct unwinder *unwinder, const struct frame_rule *rule, raddr_t *out_top)
{
	struct captured_registers *registers = &unwinder->registers;
	raddr_t bases[BASE_COUNT] = {
		[BASE_SP] = registers->sp, [BASE_FP] = registers->fp, [BASE_BX] = registers->bx
	};
	raddr_t top = address_of(rule->cfa, bases);

	if (rule->cfa_is_stored && !read_stack(unwinder, top, &top))
		return false;
	top += (uint64_t)(int64_t)rule->cfa_addend;
	if (top <= registers->sp)
		return false;
	*out_top = bases[BASE_CFA] = top;
	if (!read_stack(unwinder, address_of(rule->pc, bases), &registers->pc))
		return false;
	restore(unwinder, rule->fp, bases, &registers->fp);
	restore(unwinder, rule->bx, bases, &registers->bx);
	registers->sp = top;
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
		rule = binary_frame_rule(binary, unwind_address(unwinder) - bias);
	*out = (struct native_frame){ .function = rule.function ? rule.function + bias : 0 };
	unwinder->reached_root = rule.is_outermost;
	if (!unwinder->registers.sp || rule.is_outermost)
		return false;
	if (rule.cfa.base == BASE_NONE)
		rule = guess_rule(unwinder, module);
	else if (rule.cfa.base == BASE_FP && !rule.cfa_is_stored && !unwinder->registers.fp)
		unwinder->registers.fp = recover_fp(unwinder, &rule, out->function);
	return apply(unwinder, &rule, &out->top);
}
