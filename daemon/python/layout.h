/*
 * Where each CPython keeps what profd reads. The numbers are data, in layouts/, written by
 * generate_layouts.py from the interpreters' own headers.
 */
#pragma once

#include "daemon/ipc/plan.h"
#include "daemon/remote/remote.h"

/* Offsets in bytes, named structure_member; 0 where a version has no such member. */
struct python_offsets {
	uint32_t runtime_interpreters, interp_next, interp_threads;
	uint32_t interp_modules;
	/* The GIL lies in the runtime before 3.12; then each interpreter points to one. */
	uint32_t runtime_gil, runtime_current_state, interp_gil, gil_holder, gil_locked, gil_bytes;
	uint32_t runtime_gc, interp_gc, gc_collecting;
	uint32_t interp_stopper; /* when free-threaded: the state that has stopped the world */
	uint32_t state_attached; /* 1 attached, 0 detached, 2 suspended */
	uint32_t state_context, context_variables;
	uint32_t state_turn; /* counts the contexts that the thread enters and leaves */
	uint32_t state_next, state_interp, state_id, state_pthread, state_tid;
	uint32_t state_frame, state_cframe, cframe_frame, state_base_frame;
	uint32_t frame_previous, frame_code, frame_position, frame_globals;
	uint32_t frame_owner, frame_is_entry, frame_copy_index;
	uint32_t frame_locals, frame_stack, frame_state, frame_block_count, frame_blocks;
	/* A pointer up to 3.9 and from 3.14; a depth in 3.10; otherwise an index into the locals.
	 */
	uint32_t frame_stack_top;
	uint32_t code_flags, code_arguments, code_keyword_arguments, code_stack_size;
	uint32_t code_global_names, code_local_names, code_local_kinds;
	uint32_t code_cell_names, code_free_names, code_exceptions;
	uint32_t code_name; /* the qualified one, where there is one */
	uint32_t code_file, code_lines, code_first_line, code_constants;
	uint32_t code_bytecode; /* a pointer to bytes before 3.11; then the instructions themselves
				 */
	uint32_t code_first_traceable, code_version;
	uint32_t code_copies, copies_entries; /* each thread's own bytecode, when free-threaded */
	uint32_t code_bytes;
	uint32_t object_type, object_length;
	uint32_t type_name, type_flags, type_bytes, type_dict;
	uint32_t type_item_bytes, type_dict_offset, type_base, type_members;
	uint32_t type_qualified_name, type_shared_keys; /* of heap types only */
	uint32_t integer_size, integer_digits, float_value, bytes_data;
	uint32_t tuple_items, list_items, list_capacity, set_mask, set_table;
	uint32_t dict_used, dict_keys, dict_values, values_items;
	uint32_t keys_log_slots, keys_log_index_bytes, keys_kind, keys_entry_count, keys_indices;
	uint32_t cell_value, weak_target, builtin_self;
	/* Coroutines too. The frame is a pointer before 3.11, and then lies in the generator. */
	uint32_t generator_frame, generator_state;
	uint32_t string_length, string_state, string_kind_bit, string_ascii_data,
		string_compact_data;
	uint32_t string_utf8, string_utf8_length, bytearray_data, bytearray_capacity;
	uint32_t keys_spare_count;
	uint32_t object_gc_bits, object_local_count, object_shared_count; /* when free-threaded */
	uint32_t mi_segment_used, mi_segment_slices, mi_segment_info_slices, mi_segment_entries;
	uint32_t mi_segment_pages, mi_page_bytes, mi_page_slices, mi_page_tag_bit;
	uint32_t mi_page_capacity, mi_page_used, mi_page_block_bytes;
	uint32_t mi_page_free, mi_page_local_free, mi_page_thread_free;
	uint32_t function_code, function_name, function_globals, function_closure, function_dict;
	uint32_t function_defaults, function_keyword_defaults;
	uint32_t exception_arguments, exception_traceback, exception_context, exception_cause;
	uint32_t type_weak_offset;
	/* From 3.11, a frame and the object that stands for it in Python point to each other. */
	uint32_t frame_function, frame_mapping, frame_object, frame_object_frame;
};

struct opcode {
	const char *name; /* as dis shows it, without specialisation; NULL for no instruction */
	uint8_t cache_units;
	bool may_call_c;
};

struct python_layout {
	unsigned minor;
	bool free_threaded;
	struct python_offsets offsets;
	/* From 3.13: where in the target's own table of debug offsets each one stands, or 0. */
	struct python_offsets debug_table;
	struct opcode opcodes[256];
};

/* One process's interpreter: its version's layout, corrected by what it says of itself. */
struct interpreter {
	const struct python_layout *layout;
	struct python_offsets offsets;
	raddr_t runtime;
	uint32_t pthread_tid;
	bool has_musl;
};

/* NULL for a version that profd does not support. */
const struct python_layout *layout_find(unsigned major, unsigned minor, bool free_threaded);

/* Takes over the debug offsets at `runtime`, if the version has them. False if they are nonsense.
 */
MUST_CHECK bool layout_adopt_debug_offsets(struct interpreter *python, struct remote *mem);

/* Before 3.11, frames and bytecode are objects of their own. */
static inline bool layout_has_inline_frames(const struct python_layout *layout)
{
	return layout->minor >= 11;
}

struct capture_plan layout_plan(const struct interpreter *python);
