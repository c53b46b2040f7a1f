#include "daemon/native/rule.h"

#include "common/base/alloc.h"
#include "daemon/arch/machine.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define LINKER_STUB_OPS 9
#define LINKER_STUB_BYTES 16

static struct rule_address register_plus_offset(const Dwarf_Op *op)
{
	bool numbered = op->atom == DW_OP_bregx;
	int32_t offset = (int32_t)(numbered ? op->number2 : op->number);

	switch (numbered ? op->number : (uint64_t)op->atom - DW_OP_breg0) {
	case MACHINE_DWARF_SP:
		return (struct rule_address){ BASE_SP, offset };
	case MACHINE_DWARF_FP:
		return (struct rule_address){ BASE_FP, offset };
	case MACHINE_DWARF_SPARE:
		return (struct rule_address){ BASE_SPARE, offset };
	default:
		return (struct rule_address){ BASE_NONE, 0 };
	}
}

/* Compilers and linkers write only these few shapes of expression. */
static void take_cfa(struct frame_rule *rule, const Dwarf_Op *ops, size_t count, uint64_t address)
{
	struct rule_address start = register_plus_offset(ops);

	if (count == 1) {
		rule->cfa = start;
	} else if (count <= 3 && ops[1].atom == DW_OP_deref &&
		   (count == 2 || ops[2].atom == DW_OP_plus_uconst)) {
		// A frame that realigns the stack, or a signal's.
		rule->cfa = start;
		rule->cfa_is_stored = true;
		rule->cfa_addend = count == 3 ? (int32_t)ops[2].number : 0;
	} else if (count == LINKER_STUB_OPS && ops[1].atom == DW_OP_breg0 + MACHINE_DWARF_PC) {
		// An entry of x86-64's PLT pushes one word, part of the way through.
		rule->cfa = start;
		if (address % LINKER_STUB_BYTES >= (uint64_t)ops[4].atom - DW_OP_lit0)
			rule->cfa.offset = (int32_t)((uint32_t)start.offset + sizeof(uint64_t));
	}
}

static struct rule_address saved_at(Dwarf_Frame *frame, int number)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &ops, &count) != 0 || !count || count > 2 ||
	    (count == 2 && ops[0].atom != DW_OP_call_frame_cfa))
		return (struct rule_address){ BASE_NONE, 0 };
	if (count == 2 && ops[1].atom == DW_OP_plus_uconst)
		return (struct rule_address){ BASE_CFA, (int32_t)ops[1].number };
	return register_plus_offset(&ops[count - 1]);
}

static bool has_no_caller(Dwarf_Frame *frame)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	return dwarf_frame_register(frame, MACHINE_DWARF_PC, room, &ops, &count) == 0 && !count &&
	       ops;
}

static void note_push(struct frame_rule *rule, struct rule_address slot)
{
	if (slot.base == BASE_CFA && slot.offset < 0)
		rule->pushed_bytes = MAX(rule->pushed_bytes, -(uint32_t)slot.offset);
}

struct frame_rule rule_at(Dwarf_CFI *frames, uint64_t address)
{
	AUTO(mem_release) Dwarf_Frame *frame = NULL;
	struct frame_rule rule = { 0 };
	Dwarf_Op *ops;
	size_t count;

	if (!frames || dwarf_cfi_addrframe(frames, address, &frame) != 0 ||
	    dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
		return rule;
	take_cfa(&rule, ops, count, address);
	dwarf_frame_info(frame, NULL, NULL, &rule.is_signal);
	rule.is_outermost = has_no_caller(frame);
	rule.pc = saved_at(frame, MACHINE_DWARF_PC);
	rule.fp = saved_at(frame, MACHINE_DWARF_FP);
	rule.spare = saved_at(frame, MACHINE_DWARF_SPARE);
	note_push(&rule, rule.fp);
	note_push(&rule, rule.spare);
	for (int number = MACHINE_DWARF_FIRST_PUSHED; number <= MACHINE_DWARF_LAST_PUSHED; number++)
		note_push(&rule, saved_at(frame, number));
	return rule;
}
