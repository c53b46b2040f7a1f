#include "cli/source/pickle.h"

/* Each opcode makes at most one value, so this bounds the memory. */
#define OPCODES_MAX ((size_t)1 << 27)
#define LISTS_MAX 65536
#define NEWEST_PROTOCOL 5

struct machine {
	struct pickle *pickle;
	struct cursor input;
	pickle_vec stack, memo;
	VEC(size_t) marks;
};

/* `operand` is the number that follows the opcode, or else the opcode's own. */
typedef bool action_fn(struct machine *machine, uint64_t operand);

static bool push(struct machine *machine, enum pickle_kind kind, int64_t number)
{
	vec_push(&machine->stack, (struct pickle_value){ kind, number });
	return true;
}

/* How many values lie above the latest mark. */
static size_t depth(const struct machine *machine)
{
	return machine->stack.len -
	       (machine->marks.len ? machine->marks.items[machine->marks.len - 1] : 0);
}

static struct pickle_value *top(struct machine *machine, size_t count)
{
	return machine->stack.items + machine->stack.len - count;
}

static bool ignore(struct machine *machine, uint64_t operand)
{
	(void)machine;
	(void)operand;
	return true;
}

static bool check_protocol(struct machine *machine, uint64_t protocol)
{
	(void)machine;
	return protocol <= NEWEST_PROTOCOL;
}

static bool push_none(struct machine *machine, uint64_t operand)
{
	return push(machine, PICKLE_NONE, (int64_t)operand);
}

static bool push_integer(struct machine *machine, uint64_t operand)
{
	return push(machine, PICKLE_INTEGER, (int32_t)operand);
}

static bool push_long(struct machine *machine, uint64_t bytes)
{
	uint64_t bits = 0;

	if (bytes > sizeof(bits) || !cursor_read(&machine->input, &bits, bytes))
		return false;
	if (bytes && bytes < sizeof(bits) && bits >> (8 * bytes - 1))
		bits |= UINT64_MAX << 8 * bytes;
	return push(machine, PICKLE_INTEGER, (int64_t)bits);
}

static bool push_text(struct machine *machine, uint64_t bytes)
{
	struct pickle *pickle = machine->pickle;
	const uint8_t *start = cursor_take(&machine->input, bytes);

	if (!start) {
		machine->input.left = 0;
		return false;
	}
	vec_push(&pickle->texts,
		 (struct pickle_slice){ (uint32_t)(start - pickle->data), (uint32_t)bytes });
	return push(machine, PICKLE_TEXT, (int64_t)pickle->texts.len - 1);
}

static bool gather(struct machine *machine, enum pickle_kind kind, size_t count)
{
	struct pickle *pickle = machine->pickle;

	if (depth(machine) < count)
		return false;
	vec_push(&pickle->tuples,
		 (struct pickle_slice){ (uint32_t)pickle->members.len, (uint32_t)count });
	for (size_t i = 0; i < count; i++)
		vec_push(&pickle->members, top(machine, count)[i]);
	machine->stack.len -= count;
	return push(machine, kind, (int64_t)pickle->tuples.len - 1);
}

static bool make_tuple(struct machine *machine, uint64_t count)
{
	return gather(machine, PICKLE_TUPLE, count);
}

static bool make_class(struct machine *machine, uint64_t count)
{
	return gather(machine, PICKLE_CLASS, count);
}

static bool read_class(struct machine *machine, uint64_t lines)
{
	for (size_t i = 0; i < lines; i++) {
		const uint8_t *end = memchr(machine->input.at, '\n', machine->input.left);

		if (!push_text(machine, end ? (size_t)(end - machine->input.at) : UINT64_MAX))
			return false;
		cursor_take(&machine->input, 1);
	}
	return make_class(machine, lines);
}

static bool push_empty(struct machine *machine, uint64_t kind)
{
	vec_push(&machine->pickle->lists, (pickle_vec){ 0 });
	return machine->pickle->lists.len <= LISTS_MAX &&
	       push(machine, (enum pickle_kind)kind, (int64_t)machine->pickle->lists.len - 1);
}

/* Moves the top values into the list, dict or object that lies below them. */
static bool append(struct machine *machine, uint64_t count)
{
	if (depth(machine) <= count || top(machine, count + 1)->kind < PICKLE_LIST)
		return false;
	pickle_vec *list = &machine->pickle->lists.items[top(machine, count + 1)->number];

	for (size_t i = 0; i < count; i++)
		vec_push(list, top(machine, count)[i]);
	machine->stack.len -= count;
	return true;
}

static bool make_object(struct machine *machine, uint64_t count)
{
	if (depth(machine) < count || !push_empty(machine, PICKLE_OBJECT))
		return false;
	struct pickle_value *first = top(machine, count + 1), object = first[count];

	memmove(first + 1, first, count * sizeof(*first));
	*first = object;
	return append(machine, count);
}

static bool set_mark(struct machine *machine, uint64_t operand)
{
	(void)operand;
	vec_push(&machine->marks, machine->stack.len);
	return true;
}

static bool close_mark(struct machine *machine, uint64_t into_tuple)
{
	size_t count = depth(machine);

	if (!machine->marks.len)
		return false;
	machine->marks.len--;
	return into_tuple ? make_tuple(machine, count) : append(machine, count);
}

static bool duplicate(struct machine *machine, uint64_t count)
{
	if (depth(machine) < count)
		return false;
	struct pickle_value value = *top(machine, count);

	vec_push(&machine->stack, value);
	return true;
}

/* Picklers number their memo in order, Python 2's from 1. */
static bool remember(struct machine *machine, uint64_t index)
{
	if (!depth(machine) || index > machine->memo.len + 1)
		return false;
	while (machine->memo.len <= index)
		vec_push(&machine->memo, (struct pickle_value){ 0 });
	machine->memo.items[index] = *top(machine, 1);
	return true;
}

static bool remember_next(struct machine *machine, uint64_t operand)
{
	return remember(machine, machine->memo.len + operand);
}

static bool recall(struct machine *machine, uint64_t index)
{
	if (index >= machine->memo.len)
		return false;
	vec_push(&machine->stack, machine->memo.items[index]);
	return true;
}

static const struct opcode {
	action_fn *action;
	uint8_t operand_bytes, operand;
} opcodes[256] = {
	[0x80] = { check_protocol, 1, 0 },	/* PROTO */
	[0x95] = { ignore, 8, 0 },		/* FRAME */
	['N'] = { push_none, 0, 0 },		/* NONE */
	[0x88] = { push_integer, 0, 1 },	/* NEWTRUE */
	[0x89] = { push_integer, 0, 0 },	/* NEWFALSE */
	['K'] = { push_integer, 1, 0 },		/* BININT1 */
	['M'] = { push_integer, 2, 0 },		/* BININT2 */
	['J'] = { push_integer, 4, 0 },		/* BININT */
	[0x8a] = { push_long, 1, 0 },		/* LONG1 */
	[0x8c] = { push_text, 1, 0 },		/* SHORT_BINUNICODE */
	['X'] = { push_text, 4, 0 },		/* BINUNICODE */
	['U'] = { push_text, 1, 0 },		/* SHORT_BINSTRING */
	['T'] = { push_text, 4, 0 },		/* BINSTRING */
	[')'] = { make_tuple, 0, 0 },		/* EMPTY_TUPLE */
	[0x85] = { make_tuple, 0, 1 },		/* TUPLE1 */
	[0x86] = { make_tuple, 0, 2 },		/* TUPLE2 */
	[0x87] = { make_tuple, 0, 3 },		/* TUPLE3 */
	['('] = { set_mark, 0, 0 },		/* MARK */
	['t'] = { close_mark, 0, true },	/* TUPLE */
	[']'] = { push_empty, 0, PICKLE_LIST }, /* EMPTY_LIST */
	['a'] = { append, 0, 1 },		/* APPEND */
	['e'] = { close_mark, 0, false },	/* APPENDS */
	['}'] = { push_empty, 0, PICKLE_DICT }, /* EMPTY_DICT */
	['s'] = { append, 0, 2 },		/* SETITEM */
	['u'] = { close_mark, 0, false },	/* SETITEMS */
	['c'] = { read_class, 0, 2 },		/* GLOBAL */
	[0x93] = { make_class, 0, 2 },		/* STACK_GLOBAL */
	['R'] = { make_object, 0, 2 },		/* REDUCE */
	[0x81] = { make_object, 0, 2 },		/* NEWOBJ */
	['b'] = { append, 0, 1 },		/* BUILD */
	['2'] = { duplicate, 0, 1 },		/* DUP */
	['q'] = { remember, 1, 0 },		/* BINPUT */
	['r'] = { remember, 4, 0 },		/* LONG_BINPUT */
	[0x94] = { remember_next, 0, 0 },	/* MEMOIZE */
	['h'] = { recall, 1, 0 },		/* BINGET */
	['j'] = { recall, 4, 0 },		/* LONG_BINGET */
};

static bool run(struct machine *machine, struct error *err)
{
	for (size_t count = 0; count < OPCODES_MAX; count++) {
		size_t offset = (size_t)(machine->input.at - machine->pickle->data);
		uint8_t code;

		if (!cursor_read(&machine->input, &code, 1))
			return fail(err, ERR_INVALID, "truncated: the pickle stops before its end");
		const struct opcode *opcode = &opcodes[code];
		uint64_t operand = opcode->operand;

		if (code == '.' && machine->stack.len == 1 && !machine->marks.len) {
			machine->pickle->root = machine->stack.items[0];
			return !machine->input.left ||
			       fail(err, ERR_INVALID, "there is more after the end of the pickle");
		}
		if (!cursor_read(&machine->input, &operand, opcode->operand_bytes))
			machine->input.left = 0;
		else if ((!opcode->action || !opcode->action(machine, operand)) &&
			 (machine->input.left || code == '.'))
			return fail(err, ERR_INVALID, "unexpected pickle opcode 0x%02x at byte %zu",
				    code, offset);
	}
	return fail(err, ERR_LIMIT, "the pickle has over %zu parts", OPCODES_MAX);
}

bool pickle_parse(struct pickle *pickle, const void *data, size_t bytes, struct error *err)
{
	struct machine machine = { .pickle = pickle, .input = cursor_over(data, bytes) };

	*pickle = (struct pickle){ .data = data };
	if (!bytes || bytes > PICKLE_MAX_BYTES)
		return fail(err, ERR_LIMIT, "a pickle of %zu bytes cannot be read", bytes);
	bool ok = run(&machine, err);

	vec_deinit(&machine.stack);
	vec_deinit(&machine.memo);
	vec_deinit(&machine.marks);
	return ok;
}

void pickle_deinit(struct pickle *pickle)
{
	VEC_EACH(list, &pickle->lists)
		vec_deinit(list);
	vec_deinit(&pickle->lists);
	vec_deinit(&pickle->texts);
	vec_deinit(&pickle->tuples);
	vec_deinit(&pickle->members);
}

struct pickle_items pickle_items(const struct pickle *pickle, struct pickle_value value)
{
	if (value.kind >= PICKLE_LIST)
		return (struct pickle_items){ pickle->lists.items[value.number].items,
					      pickle->lists.items[value.number].len };
	if (value.kind < PICKLE_TUPLE || !pickle->tuples.items[value.number].len)
		return (struct pickle_items){ 0 };
	struct pickle_slice slice = pickle->tuples.items[value.number];

	return (struct pickle_items){ pickle->members.items + slice.start, slice.len };
}

struct cursor pickle_text(const struct pickle *pickle, struct pickle_value value)
{
	if (value.kind != PICKLE_TEXT)
		return cursor_over("", 0);
	struct pickle_slice slice = pickle->texts.items[value.number];

	return cursor_over(pickle->data + slice.start, slice.len);
}

bool pickle_text_is(const struct pickle *pickle, struct pickle_value value, const char *text)
{
	struct cursor found = pickle_text(pickle, value);

	return found.left == strlen(text) && memcmp(found.at, text, found.left) == 0;
}
