#include "daemon/native/guess.h"

#include <string.h>

#define WORD sizeof(raddr_t)
#define LONGEST_CALL_BYTES 7
#define PROLOGUE_BYTES 64
/* What a function may push for a call, or to align one, beyond what its prologue reserves. */
#define EXTRA_PUSHES 8

static bool holds_return_address(const struct unwinder *unwinder, raddr_t slot)
{
	uint8_t code[LONGEST_CALL_BYTES], *end = code + sizeof(code);
	raddr_t address;

	if (!unwinder_read_stack(unwinder, slot, &address) ||
	    !maps_find_code(unwinder->modules, address) ||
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

/* The size of the frame gives it away. */
raddr_t guess_fp(const struct unwinder *unwinder, const struct frame_rule *rule, raddr_t function)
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

/* A stub such as CPython makes for perf, or a chain of frame pointers. */
struct frame_rule guess_rule(const struct unwinder *unwinder, const struct module *module)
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
