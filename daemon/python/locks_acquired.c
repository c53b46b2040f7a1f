/* Reads bytecode for statements such as `self.lock.acquire()`, to tell which locks a frame has. */
#include "daemon/python/locks.h"

#include "common/base/text.h"
#include "daemon/python/instance.h"

#define NAMES_MAX 4096
#define UNITS_MAX 16384
#define CHAIN_MAX 6

enum root {
	ROOT_NONE,
	ROOT_SLOT,
	ROOT_GLOBAL,
};

/* A variable, and the attributes that have been taken of it. */
struct chain {
	enum root root;
	uint32_t index, length;
	uint32_t attributes[CHAIN_MAX];
};

struct reading {
	const struct objects *objects;
	const struct captured_frame *frame;
	address_vec names;
	variable_vec variables;
	struct chain chain;
	raddr_t being_acquired;
	address_vec held;
};

static bool read_names(const struct objects *objects, raddr_t code, address_vec *out)
{
	raddr_t names =
		remote_word(objects->mem, code + objects->python->offsets.code_global_names);

	return container_items(objects, names, NAMES_MAX, out);
}

bool locks_are_mentioned(const struct objects *objects, const struct code *code)
{
	address_vec names = { 0 };
	bool found = false;

	if (read_names(objects, code->address, &names))
		VEC_EACH(name, &names)
			found = found || object_is_string(objects, *name, "acquire");
	vec_deinit(&names);
	return found;
}

static bool name_is(const struct reading *reading, uint32_t index, const char *text)
{
	return index < reading->names.len &&
	       object_is_string(reading->objects, reading->names.items[index], text);
}

static raddr_t look_up(const struct reading *reading, raddr_t in, uint32_t index,
		       raddr_t (*find)(const struct objects *, raddr_t, const char *))
{
	AUTO(buffer_deinit) struct buffer name = { 0 };

	if (!in || index >= reading->names.len ||
	    !object_read_string(reading->objects, reading->names.items[index], &name))
		return 0;
	return find(reading->objects, in, name.data);
}

static raddr_t attribute_or_class_attribute(const struct objects *objects, raddr_t object,
					    const char *name)
{
	raddr_t own = instance_attribute(objects, object, name);

	return own ? own : instance_attribute(objects, object_type(objects, object), name);
}

static raddr_t resolve(const struct reading *reading)
{
	const struct objects *objects = reading->objects;
	const struct chain *chain = &reading->chain;
	raddr_t globals = reading->frame->address + objects->python->offsets.frame_globals;
	raddr_t value = 0;

	if (chain->root == ROOT_SLOT && chain->index < reading->variables.len)
		value = reading->variables.items[chain->index].value;
	if (chain->root == ROOT_GLOBAL)
		value = look_up(reading, remote_word(objects->mem, globals), chain->index,
				dict_find);
	for (size_t i = 0; i < chain->length; i++)
		value = look_up(reading, value, chain->attributes[i], attribute_or_class_attribute);
	return lock_behind(objects, value);
}

static void on_attribute(struct reading *reading, uint32_t name)
{
	struct chain *chain = &reading->chain;

	if (name_is(reading, name, "acquire")) {
		reading->being_acquired = resolve(reading);
	} else if (name_is(reading, name, "release")) {
		raddr_t lock = resolve(reading);

		for (size_t i = reading->held.len; i-- > 0;)
			if (reading->held.items[i] == lock)
				vec_swap_remove(&reading->held, i);
	} else if (chain->length < CHAIN_MAX) {
		chain->attributes[chain->length++] = name;
		return;
	}
	*chain = (struct chain){ 0 };
}

/* Before 3.11, cells are numbered apart from the variables that come before them. */
static uint32_t first_cell(const struct reading *reading)
{
	const struct objects *objects = reading->objects;
	const struct python_offsets *at = &objects->python->offsets;
	raddr_t names = remote_word(objects->mem, reading->frame->code + at->code_local_names);

	return at->code_cell_names ? (uint32_t)remote_word(objects->mem, names + at->object_length)
				   : 0;
}

static struct chain chain_begun_by(const struct reading *reading, const char *opcode, uint32_t arg)
{
	unsigned minor = reading->objects->python->layout->minor;

	// Of two instructions in one, the second has the low four bits.
	if (strstr(opcode, "_LOAD_FAST"))
		return (struct chain){ .root = ROOT_SLOT, .index = arg & 15 };
	if (text_starts_with(opcode, "LOAD_FAST"))
		return (struct chain){ .root = ROOT_SLOT, .index = arg };
	if (text_equal(opcode, "LOAD_DEREF"))
		return (struct chain){ .root = ROOT_SLOT, .index = arg + first_cell(reading) };
	if (text_equal(opcode, "LOAD_GLOBAL"))
		return (struct chain){ .root = ROOT_GLOBAL, .index = arg >> (minor >= 11) };
	if (text_equal(opcode, "LOAD_NAME"))
		return (struct chain){ .root = ROOT_GLOBAL, .index = arg };
	return (struct chain){ 0 };
}

/* Only a call without arguments, whose result is thrown away, is sure to have got the lock. */
static void on_instruction(struct reading *reading, const char *opcode, uint32_t arg)
{
	bool shifted = reading->objects->python->layout->minor >= 12;

	if (text_starts_with(opcode, "CALL") || text_equal(opcode, "PRECALL") ||
	    text_equal(opcode, "PUSH_NULL")) {
		reading->chain = (struct chain){ 0 };
		return;
	}
	if (reading->being_acquired && text_equal(opcode, "POP_TOP"))
		vec_push(&reading->held, reading->being_acquired);
	reading->being_acquired = 0;
	if (text_equal(opcode, "LOAD_ATTR") || text_equal(opcode, "LOAD_METHOD"))
		on_attribute(reading, arg >> shifted);
	else
		reading->chain = chain_begun_by(reading, opcode, arg);
}

void locks_acquired(const struct objects *objects, const struct captured_frame *frame,
		    const struct code *code, size_t unit, address_vec *out)
{
	const struct interpreter *python = objects->python;
	struct reading reading = { .objects = objects, .frame = frame };
	raddr_t start = code->address + python->offsets.code_bytecode;
	uint8_t bytecode[UNITS_MAX][2];
	uint32_t arg = 0;

	if (!layout_has_inline_frames(python->layout))
		start = remote_word(objects->mem, start) + python->offsets.bytes_data;
	bool ok = unit <= UNITS_MAX && remote_read(objects->mem, start, bytecode, unit * 2) &&
		  read_names(objects, code->address, &reading.names) &&
		  variables_read(objects, frame, &reading.variables);

	for (size_t at = 0; ok && at < unit; at++) {
		const char *opcode = python->layout->opcodes[code->units[at].opcode].name;

		if (code->units[at].units_back)
			continue;
		arg = arg << 8 | bytecode[at][1];
		if (opcode && text_equal(opcode, "EXTENDED_ARG"))
			continue;
		on_instruction(&reading, opcode ? opcode : "", arg);
		arg = 0;
	}
	VEC_EACH(lock, &reading.held)
		vec_push(out, *lock);
	vec_deinit(&reading.names);
	vec_deinit(&reading.variables);
	vec_deinit(&reading.held);
}
