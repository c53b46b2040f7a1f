#include "daemon/heap/filter_code.h"

#include "common/base/alloc.h"

#include <stdbool.h>
#include <string.h>

#define WORD_BITS 32

struct value {
	uint32_t bits;
	bool is_known;
};

/* The filter's registers and scratch words, as they are on every path to one instruction. */
struct state {
	bool is_reached;
	struct value a, x, memory[BPF_MEMWORDS];
};

/* A filter jumps only forwards, so one pass in order follows all of its paths at once. */
struct pass {
	const struct filter_call *call;
	struct state *states; /* one for each instruction */
	size_t count;
	enum filter_verdict worst;
};

static const struct value unknown;

static struct value known(uint32_t bits)
{
	return (struct value){ bits, true };
}

static struct value common(struct value one, struct value other)
{
	return other.is_known && one.bits == other.bits ? one : unknown;
}

static void go_to(struct pass *pass, uint64_t index, const struct state *state)
{
	if (index >= pass->count) {
		pass->worst = FILTER_MAY_KILL;
		return;
	}
	struct state *there = &pass->states[index];

	if (!there->is_reached) {
		*there = *state;
		return;
	}
	there->a = common(there->a, state->a);
	there->x = common(there->x, state->x);
	for (size_t i = 0; i < BPF_MEMWORDS; i++)
		there->memory[i] = common(there->memory[i], state->memory[i]);
}

static enum filter_verdict verdict_of(struct value result)
{
	uint32_t action = result.bits & SECCOMP_RET_ACTION_FULL;

	if (!result.is_known)
		return FILTER_MAY_KILL;
	if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
		return FILTER_ALLOWS;
	return action == SECCOMP_RET_ERRNO ? FILTER_FAILS : FILTER_MAY_KILL;
}

static bool load_word(const struct filter_call *call, uint32_t offset, struct value *out)
{
	if (offset >= sizeof(call->data) || offset % sizeof(uint32_t))
		return false;
	memcpy(&out->bits, (const char *)&call->data + offset, sizeof(out->bits));
	out->is_known = !(call->unknown_words >> offset / sizeof(uint32_t) & 1);
	return true;
}

/* Loads, stores and copies. Returns false for an instruction that is none of those. */
static bool move(const struct filter_call *call, struct sock_filter step, struct state *state)
{
	struct value *loaded = BPF_CLASS(step.code) == BPF_LD ? &state->a : &state->x;

	switch (step.code) {
	case BPF_LD | BPF_ABS:
		return load_word(call, step.k, loaded);
	case BPF_LD | BPF_LEN:
	case BPF_LDX | BPF_LEN:
		*loaded = known(sizeof(call->data));
		return true;
	case BPF_LD: // with BPF_IMM, which is 0
	case BPF_LDX:
		*loaded = known(step.k);
		return true;
	case BPF_LD | BPF_MEM:
	case BPF_LDX | BPF_MEM:
		*loaded = state->memory[step.k % BPF_MEMWORDS];
		return step.k < BPF_MEMWORDS;
	case BPF_ST:
	case BPF_STX:
		state->memory[step.k % BPF_MEMWORDS] = step.code == BPF_ST ? state->a : state->x;
		return step.k < BPF_MEMWORDS;
	case BPF_MISC | BPF_TAX:
		state->x = state->a;
		return true;
	case BPF_MISC | BPF_TXA:
		state->a = state->x;
		return true;
	default:
		return false;
	}
}

/* Returns false for no such operation, and for a division that may be by zero, which kills. */
static bool calculate(uint16_t operation, struct value *a, struct value b)
{
	a->is_known &= b.is_known || operation == BPF_NEG;
	switch (operation) {
	case BPF_ADD:
		a->bits += b.bits;
		return true;
	case BPF_SUB:
		a->bits -= b.bits;
		return true;
	case BPF_MUL:
		a->bits *= b.bits;
		return true;
	case BPF_DIV:
		a->bits /= b.bits ?: 1;
		return b.is_known && b.bits;
	case BPF_AND:
		a->bits &= b.bits;
		// libseccomp masks away the upper half of an argument in this way.
		a->is_known |= b.is_known && !b.bits;
		return true;
	case BPF_OR:
		a->bits |= b.bits;
		return true;
	case BPF_XOR:
		a->bits ^= b.bits;
		return true;
	case BPF_LSH:
		a->bits <<= b.bits % WORD_BITS;
		return true;
	case BPF_RSH:
		a->bits >>= b.bits % WORD_BITS;
		return true;
	case BPF_NEG:
		a->bits = -a->bits;
		return true;
	default:
		return false;
	}
}

static bool compare(uint16_t test, uint32_t a, uint32_t b)
{
	if (test == BPF_JSET)
		return a & b;
	return test == BPF_JEQ ? a == b : test == BPF_JGT ? a > b : a >= b;
}

static bool jump(struct pass *pass, uint64_t next, struct sock_filter step,
		 const struct state *state, struct value operand)
{
	bool is_known = state->a.is_known && operand.is_known;
	bool holds = compare(BPF_OP(step.code), state->a.bits, operand.bits);

	if (BPF_OP(step.code) == BPF_JA) {
		go_to(pass, next + step.k, state);
		return true;
	}
	if (holds || !is_known)
		go_to(pass, next + step.jt, state);
	if (!holds || !is_known)
		go_to(pass, next + step.jf, state);
	return BPF_OP(step.code) <= BPF_JSET;
}

/* Returns false if the instruction may kill, or is not understood. */
static bool follow(struct pass *pass, size_t index, struct sock_filter step)
{
	struct state *state = &pass->states[index];
	struct value operand = BPF_SRC(step.code) == BPF_X ? state->x : known(step.k);

	if (step.code > UINT8_MAX)
		return false;
	if (step.code == (BPF_RET | BPF_K) || step.code == (BPF_RET | BPF_A)) {
		enum filter_verdict verdict =
			verdict_of(BPF_RVAL(step.code) == BPF_A ? state->a : operand);

		pass->worst = MAX(pass->worst, verdict);
		return true;
	}
	if (BPF_CLASS(step.code) == BPF_JMP)
		return jump(pass, index + 1, step, state, operand);
	bool is_safe = BPF_CLASS(step.code) == BPF_ALU
			       ? calculate(BPF_OP(step.code), &state->a, operand)
			       : move(pass->call, step, state);

	go_to(pass, index + 1, state);
	return is_safe;
}

enum filter_verdict filter_code_judge(const struct sock_filter *code, size_t count,
				      const struct filter_call *call)
{
	AUTO(mem_release) struct state *states = xcalloc(count + 1, sizeof(*states));
	struct pass pass = { call, states, count, FILTER_ALLOWS };

	go_to(&pass, 0, &(struct state){ true, .a = known(0), .x = known(0) });
	for (size_t index = 0; index < count; index++)
		if (states[index].is_reached && !follow(&pass, index, code[index]))
			return FILTER_MAY_KILL;
	return pass.worst;
}
