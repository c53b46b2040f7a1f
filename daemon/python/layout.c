#include "daemon/python/layout.h"

#include <string.h>

#define DEBUG_TABLE_BYTES 1024
#define LARGEST_OFFSET (1 << 20)
#define OFFSET_COUNT (sizeof(struct python_offsets) / sizeof(uint32_t))

/* The C library's mutexes differ in size, which moves whatever follows one. */
#ifdef __aarch64__
#define BY_MACHINE(x86_64, aarch64) (aarch64)
#else
#define BY_MACHINE(x86_64, aarch64) (x86_64)
#endif

static const struct python_layout layouts[] = {
	{
#include "daemon/python/layouts/cpython_3_8.inc"
	},
	{
#include "daemon/python/layouts/cpython_3_9.inc"
	},
	{
#include "daemon/python/layouts/cpython_3_10.inc"
	},
	{
#include "daemon/python/layouts/cpython_3_11.inc"
	},
	{
#include "daemon/python/layouts/cpython_3_12.inc"
	},
	{
#include "daemon/python/layouts/cpython_3_13.inc"
	},
	{
#include "daemon/python/layouts/cpython_3_14.inc"
	},
	{
#include "daemon/python/layouts/cpython_3_14t.inc"
	},
	{
#include "daemon/python/layouts/cpython_3_15.inc"
	},
};

const struct python_layout *layout_find(unsigned major, unsigned minor, bool free_threaded)
{
	for (size_t i = 0; major == 3 && i < ARRAY_LEN(layouts); i++)
		if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded)
			return &layouts[i];
	return NULL;
}

bool layout_adopt_debug_offsets(struct interpreter *python, struct remote *mem)
{
	const struct python_offsets *usual = &python->layout->offsets;
	uint32_t offsets[OFFSET_COUNT], places[OFFSET_COUNT];
	uint64_t table[DEBUG_TABLE_BYTES / sizeof(uint64_t)];

	if (!python->layout->debug_table.runtime_interpreters)
		return true;
	if (!remote_read(mem, python->runtime, table, sizeof(table)))
		return false;
	memcpy(offsets, usual, sizeof(offsets));
	memcpy(places, &python->layout->debug_table, sizeof(places));
	for (size_t i = 0; i < OFFSET_COUNT; i++) {
		uint64_t given = places[i] ? table[places[i] / sizeof(uint64_t)] : offsets[i];

		if (given > LARGEST_OFFSET)
			return false;
		offsets[i] = (uint32_t)given;
	}
	struct python_offsets *at = memcpy(&python->offsets, offsets, sizeof(offsets));

	// The table leaves these out, but they move with a neighbour that it has.
	at->code_first_traceable += at->code_bytecode - usual->code_bytecode;
	if (at->interp_stopper)
		at->interp_stopper += at->interp_modules - usual->interp_modules;
	at->code_version += at->code_file - usual->code_file;
	at->string_compact_data += at->string_ascii_data - usual->string_ascii_data;
	return true;
}

struct capture_plan layout_plan(const struct interpreter *python)
{
	const struct python_offsets *at = &python->offsets;
	bool inline_frames = layout_has_inline_frames(python->layout);
	struct capture_plan plan = {
		.interpreters = python->runtime + at->runtime_interpreters,
		.interp_next = at->interp_next,
		.interp_threads = at->interp_threads,
		.state_next = at->state_next,
		.state_interp = at->state_interp,
		.state_id = at->state_id,
		.state_pthread = at->state_pthread,
		// The state's own copy of the id is stale after some forks; the descriptor never is.
		.state_tid = python->pthread_tid ? 0 : at->state_tid,
		.pthread_tid = python->pthread_tid,
		.state_frame = at->state_frame,
		.state_cframe = at->state_cframe,
		.cframe_frame = at->cframe_frame,
		.state_base_frame = at->state_base_frame,
		.state_turn = at->state_turn,
		.state_context = at->state_context,
		.context_variables = at->context_variables,
		.state_attached = at->state_attached,
		.current_state =
			at->runtime_current_state ? python->runtime + at->runtime_current_state : 0,
		.interp_gil = at->interp_gil,
		.gil_holder = at->gil_holder,
		.gil_locked = at->gil_locked,
		.collecting = at->runtime_gc ? python->runtime + at->runtime_gc + at->gc_collecting : 0,
		.interp_collecting = at->interp_gc + at->gc_collecting,
		.interp_stopper = at->interp_stopper,
		.frame_previous = at->frame_previous,
		.frame_code = at->frame_code,
		.frame_position = at->frame_position,
		.frame_position_bytes = inline_frames ? sizeof(raddr_t) : sizeof(int32_t),
		.frame_extra = at->frame_copy_index ?: at->frame_globals,
		.frame_extra_bytes = at->frame_copy_index ? sizeof(int32_t) : sizeof(raddr_t),
		.frame_owner = at->frame_owner,
		.frame_is_entry = at->frame_is_entry,
		.object_frame = at->frame_object_frame,
		.code_flags = at->code_flags,
		.code_bytes = at->code_bytes,
		.code_length = inline_frames ? at->object_length : 0,
		.code_parts = {
			// As if every character were as wide as can be; the rest is not looked at.
			{ at->code_name, at->string_length, at->string_compact_data, 4 },
			{ at->code_file, at->string_length, at->string_compact_data, 4 },
			{ at->code_lines, at->object_length, at->bytes_data, 1 },
			{ inline_frames ? 0 : at->code_bytecode, at->object_length, at->bytes_data, 1 },
			{ at->code_copies, 0, at->copies_entries, sizeof(raddr_t) },
		},
		.object_type = at->object_type,
		.code_first_line = at->code_first_line,
		.code_version = at->code_version,
		.string_state = at->string_state,
		.string_kind_bit = at->string_kind_bit,
		.string_ascii_data = at->string_ascii_data,
	};

	return plan;
}
