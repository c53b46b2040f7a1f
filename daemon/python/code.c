#include "daemon/python/code.h"

#include "common/base/text.h"
#include "daemon/python/lines.h"

#include <xxhash.h>

#define HEADER_MAX_BYTES 512
#define LINE_TABLE_MAX_BYTES (CODE_MAX_UNITS * 8)
#define COPIES_MAX 65536
/* The allocator keeps a pointer, or nothing, where a live object has its reference count. */
#define LARGEST_REFERENCE_COUNT (UINT64_C(1) << 20)

/* The members that never change while the object lives. */
struct header {
	raddr_t name, file, lines, bytecode, constants;
	uint64_t unit_count;
	uint32_t first_line, version, first_traceable, flags;
};

static uint64_t member(const uint8_t *raw, uint32_t offset, size_t bytes)
{
	uint64_t value = 0;

	if (offset && offset <= HEADER_MAX_BYTES - bytes)
		memcpy(&value, raw + offset, bytes);
	return value;
}

static bool read_header(const struct objects *objects, raddr_t address, struct header *out,
			uint64_t *out_references)
{
	const struct python_offsets *at = &objects->python->offsets;
	bool is_inline = layout_has_inline_frames(objects->python->layout);
	uint8_t raw[HEADER_MAX_BYTES] = { 0 };

	if (!remote_read(objects->mem, address, raw, MIN(at->code_bytes, sizeof(raw))))
		return false;
	enum object_kind kind = object_kind_of_type(objects, member(raw, at->object_type, 8));

	// A copy outlives the process, and then the type's name cannot be read.
	if (kind != OBJECT_CODE && (kind != OBJECT_UNREADABLE || objects->kinds->len))
		return false;
	memcpy(out_references, raw, sizeof(*out_references));
	*out = (struct header){
		.name = member(raw, at->code_name, 8),
		.file = member(raw, at->code_file, 8),
		.lines = member(raw, at->code_lines, 8),
		.bytecode = is_inline ? 0 : member(raw, at->code_bytecode, 8),
		.constants = member(raw, at->code_constants, 8),
		.unit_count = is_inline ? member(raw, at->object_length, 8) : 0,
		.first_line = (uint32_t)member(raw, at->code_first_line, 4),
		.version = (uint32_t)member(raw, at->code_version, 4),
		.first_traceable = (uint32_t)member(raw, at->code_first_traceable, 4),
		.flags = (uint32_t)member(raw, at->code_flags, 4),
	};
	return true;
}

struct contents {
	struct buffer name, file, lines;
};

static void contents_deinit(struct contents *contents)
{
	buffer_deinit(&contents->name);
	buffer_deinit(&contents->file);
	buffer_deinit(&contents->lines);
}

static bool read_contents(const struct objects *objects, const struct header *header,
			  struct contents *out)
{
	return object_read_string(objects, header->name, &out->name) &&
	       object_read_string(objects, header->file, &out->file) &&
	       object_read_bytes(objects, header->lines, LINE_TABLE_MAX_BYTES, &out->lines);
}

static uint64_t hash_contents(const struct contents *contents)
{
	uint64_t hash = XXH3_64bits(contents->name.data, contents->name.len);

	hash = XXH3_64bits_withSeed(contents->file.data, contents->file.len, hash);
	return XXH3_64bits_withSeed(contents->lines.data, contents->lines.len, hash) | 1;
}

bool code_identify(const struct objects *objects, raddr_t address, bool with_contents,
		   struct code_identity *out)
{
	AUTO(contents_deinit) struct contents contents = { 0 };
	struct header header;
	uint64_t references;

	if (!read_header(objects, address, &header, &references))
		return false;
	*out = (struct code_identity){ .header = XXH3_64bits(&header, sizeof(header)) };
	// Without a version, every pointer in the header may be reused for other text.
	if (header.version || !with_contents)
		return true;
	out->contents = read_contents(objects, &header, &contents) ? hash_contents(&contents) : 2;
	out->freed = references - 1 >= LARGEST_REFERENCE_COUNT;
	return true;
}

static bool read_bytecode(const struct objects *objects, raddr_t address,
			  const struct header *header, struct buffer *out)
{
	if (!layout_has_inline_frames(objects->python->layout))
		return object_read_bytes(objects, header->bytecode, CODE_MAX_UNITS * 2, out);
	return header->unit_count <= CODE_MAX_UNITS &&
	       remote_read(objects->mem, address + objects->python->offsets.code_bytecode,
			   buffer_extend(out, header->unit_count * 2), header->unit_count * 2);
}

static void index_instructions(struct code *code, const struct python_layout *layout,
			       const uint8_t *bytecode)
{
	bool in_step = true;

	for (size_t at = 0; at < code->unit_count;) {
		uint8_t number = bytecode[at * 2];
		const struct opcode *opcode = &layout->opcodes[number];

		// These stand in for an instruction of unknown length; after one, no unit is
		// trusted to be a cache.
		if (!opcode->name || text_equal(opcode->name, "ENTER_EXECUTOR") ||
		    text_equal(opcode->name, "LINE") || text_equal(opcode->name, "INSTRUCTION"))
			in_step = false;
		size_t length = in_step ? 1U + opcode->cache_units : 1;

		for (uint8_t back = 0; back < length && at < code->unit_count; back++)
			code->units[at++] =
				(struct code_unit){ .opcode = number, .units_back = back };
	}
}

struct code *code_create(const struct objects *objects, raddr_t address)
{
	AUTO(contents_deinit) struct contents contents = { 0 };
	AUTO(buffer_deinit) struct buffer bytecode = { 0 };
	struct header header;
	uint64_t references;

	if (!read_header(objects, address, &header, &references) ||
	    !read_contents(objects, &header, &contents) ||
	    !read_bytecode(objects, address, &header, &bytecode) || bytecode.len < 2)
		return NULL;
	struct code *code = xcalloc(1, sizeof(*code));

	code->address = address;
	code->identity.header = XXH3_64bits(&header, sizeof(header));
	code->identity.contents = header.version ? 0 : hash_contents(&contents);
	code->name = buffer_take(&contents.name);
	code->file = buffer_take(&contents.file);
	code->first_line = (int32_t)header.first_line;
	code->flags = header.flags;
	code->first_traceable = header.first_traceable;
	code->unit_count = bytecode.len / 2;
	code->lines = xcalloc(code->unit_count, sizeof(*code->lines));
	code->units = xcalloc(code->unit_count, sizeof(*code->units));
	lines_decode(objects->python->layout->minor, contents.lines.data, contents.lines.len,
		     code->first_line, code->lines, code->unit_count);
	index_instructions(code, objects->python->layout, (const uint8_t *)bytecode.data);
	return code;
}

void code_destroy(struct code *code)
{
	if (!code)
		return;
	free(code->name);
	free(code->file);
	free(code->lines);
	free(code->generated_lines);
	free(code->units);
	vec_deinit(&code->copies);
	free(code);
}

raddr_t code_frame_globals(const struct objects *objects, const struct captured_frame *frame)
{
	const struct python_offsets *at = &objects->python->offsets;

	// Where threads have their own bytecode, a capture has no room for the globals.
	return at->frame_copy_index ? remote_word(objects->mem, frame->address + at->frame_globals)
				    : frame->extra;
}

static bool lies_in(const struct code *code, raddr_t start, raddr_t position)
{
	return position - start < code->unit_count * 2;
}

static raddr_t start_of_copy(struct code *code, const struct objects *objects,
			     const struct captured_frame *frame)
{
	const struct python_offsets *at = &objects->python->offsets;

	if (frame->extra >= COPIES_MAX)
		return 0;
	while (code->copies.len <= frame->extra)
		vec_push(&code->copies, 0);
	raddr_t *start = &code->copies.items[frame->extra];

	// Copies come and go with their threads.
	if (!lies_in(code, *start, frame->position)) {
		raddr_t table = remote_word(objects->mem, code->address + at->code_copies);

		*start = remote_word(objects->mem,
				     table + at->copies_entries + frame->extra * sizeof(raddr_t));
	}
	return *start;
}

/* In units from the start of the bytecode; -1 before the first instruction. */
static int64_t position_of(struct code *code, const struct objects *objects,
			   const struct captured_frame *frame)
{
	const struct interpreter *python = objects->python;
	raddr_t start = code->address + python->offsets.code_bytecode;

	if (python->layout->minor < 10)
		return (int32_t)frame->position < 0 ? -1 : (int32_t)frame->position / 2;
	if (python->layout->minor == 10)
		return (int32_t)frame->position;
	if (python->offsets.code_copies && frame->extra && !lies_in(code, start, frame->position))
		start = start_of_copy(code, objects, frame);
	return (int64_t)(frame->position - start) / 2;
}

enum frame_place code_locate(struct code *code, const struct objects *objects,
			     const struct captured_frame *frame, size_t *out_unit)
{
	int64_t position = position_of(code, objects, frame);

	if (position < -1 || position >= (int64_t)code->unit_count)
		return PLACE_IMPOSSIBLE;
	if (layout_has_inline_frames(objects->python->layout) &&
	    !(frame->flags & FRAME_GENERATOR) && position < (int64_t)code->first_traceable)
		return PLACE_HIDDEN;
	size_t unit = (size_t)MAX(position, 0);

	*out_unit = unit - code->units[unit].units_back;
	return PLACE_FOUND;
}
