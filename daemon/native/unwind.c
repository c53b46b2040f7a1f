#include "daemon/native/unwind.h"

raddr_t unwind_address(const struct unwinder *unwinder)
{
	return unwinder->registers.pc - (unwinder->depth > 0);
}

bool unwind_step(struct unwinder *unwinder, const struct module *module, struct binary *binary,
		 struct native_frame *out)
{
	struct remote_copies stack = remote_copies(&unwinder->stack, 1, NULL);
	struct captured_registers *registers = &unwinder->registers;

	*out = (struct native_frame){ 0 };
	if (!binary || !registers->sp)
		return false;
	uint64_t bias = module->first.start - binary_base(binary);
	struct frame_rule rule = binary_frame_rule(binary, unwind_address(unwinder) - bias);
	raddr_t top = (rule.base == CFA_FROM_SP ? registers->sp : registers->fp) +
		      (uint64_t)(int64_t)rule.cfa_offset;

	out->function = rule.function ? rule.function + bias : 0;
	if (rule.base == CFA_UNKNOWN || top <= registers->sp)
		return false;
	out->top = top;
	// In an epilogue the slot is below the stack pointer, and the register is restored already.
	raddr_t saved_fp = top + (uint64_t)(int64_t)rule.fp_offset;

	if (rule.fp_offset && saved_fp >= registers->sp)
		registers->fp = remote_word(&stack.remote, saved_fp);
	registers->pc = remote_word(&stack.remote, top - sizeof(raddr_t));
	registers->sp = top;
	unwinder->depth++;
	return registers->pc != 0;
}
