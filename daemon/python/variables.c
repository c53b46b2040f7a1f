#include "daemon/python/variables.h"

#include "common/base/cursor.h"

#define STACK_SLOTS_MAX 256
#define EXCEPTION_TABLE_MAX_BYTES ((size_t)1 << 20)
#define BLOCKS_MAX 20
#define CODE_HAS_STAR_ARGUMENT 4U
#define CODE_HAS_KEYWORDS_ARGUMENT 8U
#define KIND_CELL_OR_FREE 0xc0

/* PyTryBlock, up to 3.10. */
struct block {
	int32_t type, handler, depth;
};

static uint32_t number_at(const struct objects *objects, raddr_t address)
{
	uint32_t value;

	return remote_read(objects->mem, address, &value, sizeof(value)) ? value : 0;
}

static bool add_names(const struct objects *objects, raddr_t code, uint32_t field, address_vec *out)
{
	return !field || container_items(objects, remote_word(objects->mem, code + field),
					 VARIABLES_MAX - out->len, out);
}

static size_t count_arguments(const struct objects *objects, raddr_t code)
{
	const struct python_offsets *at = &objects->python->offsets;
	uint32_t flags = number_at(objects, code + at->code_flags);

	return (size_t)number_at(objects, code + at->code_arguments) +
	       number_at(objects, code + at->code_keyword_arguments) +
	       !!(flags & CODE_HAS_STAR_ARGUMENT) + !!(flags & CODE_HAS_KEYWORDS_ARGUMENT);
}

/* Before 3.11, an argument that is a cell has its name among the cells too. */
static bool is_argument(const address_vec *names, size_t index, size_t arguments)
{
	for (size_t i = 0; i < MIN(arguments, names->len); i++)
		if (names->items[i] == names->items[index])
			return true;
	return false;
}

bool variables_read(const struct objects *objects, const struct captured_frame *frame,
		    variable_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	size_t arguments = count_arguments(objects, frame->code);
	AUTO(buffer_deinit) struct buffer kinds = { 0 };
	uint64_t slots[VARIABLES_MAX];
	address_vec names = { 0 };
	bool ok = add_names(objects, frame->code, at->code_local_names, &names);
	size_t plain = names.len;

	ok = ok && add_names(objects, frame->code, at->code_cell_names, &names) &&
	     add_names(objects, frame->code, at->code_free_names, &names) &&
	     remote_read(objects->mem, frame->address + at->frame_locals, slots,
			 names.len * sizeof(*slots));
	if (ok && at->code_local_kinds)
		ok = object_read_bytes(
			objects, remote_word(objects->mem, frame->code + at->code_local_kinds),
			UINT16_MAX, &kinds);
	for (size_t i = 0; ok && i < names.len; i++) {
		raddr_t value = object_in_slot(objects, slots[i]);
		bool in_cell = i >= plain || (i < kinds.len && kinds.data[i] & KIND_CELL_OR_FREE);

		if (in_cell && object_kind(objects, value) == OBJECT_CELL)
			value = remote_word(objects->mem, value + at->cell_value);
		vec_push(out, (struct variable){ names.items[i], value,
						 is_argument(&names, i, arguments) });
	}
	vec_deinit(&names);
	return ok;
}

raddr_t variables_find(const struct objects *objects, const struct captured_frame *frame,
		       const char *name)
{
	variable_vec variables = { 0 };
	raddr_t value = 0;

	if (variables_read(objects, frame, &variables))
		VEC_EACH(it, &variables)
			if (!value && it->value && object_is_string(objects, it->name, name))
				value = it->value;
	vec_deinit(&variables);
	return value;
}

static raddr_t stack_bottom(const struct objects *objects, const struct captured_frame *frame)
{
	const struct python_offsets *at = &objects->python->offsets;

	if (at->frame_stack)
		return remote_word(objects->mem, frame->address + at->frame_stack);
	raddr_t names = remote_word(objects->mem, frame->code + at->code_local_names);

	return frame->address + at->frame_locals +
	       remote_word(objects->mem, names + at->object_length) * sizeof(raddr_t);
}

void variables_stack(const struct objects *objects, const struct captured_frame *frame,
		     address_vec *out)
{
	uint32_t claimed =
		number_at(objects, frame->code + objects->python->offsets.code_stack_size);
	size_t count = MIN(claimed, STACK_SLOTS_MAX);
	uint64_t slots[STACK_SLOTS_MAX];

	if (remote_read(objects->mem, stack_bottom(objects, frame), slots, count * sizeof(*slots)))
		for (size_t i = 0; i < count; i++)
			vec_push(out, object_in_slot(objects, slots[i]));
}

/* Six bits in each byte, the highest first; the seventh says that more follow. */
static uint64_t take_number(struct cursor *table)
{
	uint64_t value = 0;

	for (uint8_t byte = 0x40; byte & 0x40 && cursor_read(table, &byte, 1);)
		value = value << 6 | (byte & 0x3f);
	return value;
}

/* Each entry has a start, a length, a handler, and twice the depth that the handler cuts back to.
 */
static size_t depth_in_table(struct cursor table, size_t unit)
{
	while (table.left) {
		uint64_t start = take_number(&table), length = take_number(&table);

		take_number(&table);
		uint64_t depth = take_number(&table) >> 1;

		if (unit >= start && unit - start < length)
			return depth;
	}
	return 0;
}

size_t variables_block_depth(const struct objects *objects, const struct captured_frame *frame,
			     size_t unit)
{
	const struct python_offsets *at = &objects->python->offsets;
	AUTO(buffer_deinit) struct buffer table = { 0 };
	struct block top;

	if (at->code_exceptions)
		return object_read_bytes(
			       objects,
			       remote_word(objects->mem, frame->code + at->code_exceptions),
			       EXCEPTION_TABLE_MAX_BYTES, &table)
			       ? depth_in_table(cursor_over(table.data, table.len), unit)
			       : 0;
	uint32_t count = number_at(objects, frame->address + at->frame_block_count);

	if (!count || count > BLOCKS_MAX ||
	    !remote_read(objects->mem,
			 frame->address + at->frame_blocks + (count - 1) * sizeof(top), &top,
			 sizeof(top)))
		return 0;
	return (size_t)MAX(top.depth, 0);
}
