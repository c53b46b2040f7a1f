/*
 * The steps of a chase, for the tracer, the BPF program and the heap agent alike. No step has a
 * loop, and all state is in struct chase, as BPF needs it.
 *
 * The agent reads in place, where a wild read would kill the program. So a pointer is followed only
 * out of an object whose type has been checked, and only where that type holds a reference. A list
 * is the exception: it allocates and copies while its last item is stale or not yet written.
 *
 * The includer first defines `struct chaser`, with the members `struct chase *chase` and `struct
 * chase_table *table`, and this function, which is only asked for aligned words, and gives
 * zeroes if it cannot read them all:
 *
 *	void chaser_read(const struct chaser *c, void *to, uint64_t address, uint32_t bytes);
 */
#pragma once

#include "daemon/ipc/chase.h"

#include <stdbool.h>

#define CHASE_STEP static inline __attribute__((always_inline))

/* Below `count`, a power of two, in a way that the compiler cannot hide from the BPF verifier. */
#define CHASE_INDEX(value, count)                    \
	({                                           \
		uint64_t hidden = (value);           \
		__asm__ volatile("" : "+r"(hidden)); \
		hidden &((count)-1);                 \
	})

/* Of a type's flags. */
#define CHASE_INLINE_VALUES (UINT64_C(1) << 2)
#define CHASE_MANAGED_DICT (UINT64_C(1) << 4)
#define CHASE_HEAP_TYPE (UINT64_C(1) << 9)
#define CHASE_INTEGER (UINT64_C(1) << 24)
#define CHASE_LIST (UINT64_C(1) << 25)
#define CHASE_TUPLE (UINT64_C(1) << 26)
#define CHASE_BYTES (UINT64_C(1) << 27)
#define CHASE_DICT (UINT64_C(1) << 29)
#define CHASE_METACLASS (UINT64_C(1) << 31)
/* In a string's state, from its kind on: compact, and ASCII. */
#define CHASE_PLAIN_STRING 24U
#define CHASE_MEMBER_BYTES 40
#define CHASE_MEMBER_OBJECT 16
#define CHASE_CANDIDATES_MAX 256

enum chase_outcome {
	CHASE_FAILED,
	CHASE_MOVED,
	CHASE_SEARCHING,
};

/* The word that the address lies in, or 0. It has no branch for the verifier to follow. */
CHASE_STEP uint64_t chase_word(const struct chaser *c, uint64_t address)
{
	uint64_t word;

	chaser_read(c, &word, address - address % 8, sizeof(word));
	return word;
}

/* From that byte to the end of its word. */
CHASE_STEP uint64_t chase_bytes(const struct chaser *c, uint64_t address)
{
	return chase_word(c, address) >> address % 8 * 8;
}

CHASE_STEP uint64_t chase_flags(const struct chaser *c)
{
	return chase_word(c, c->chase->type + c->table->layout.type_flags);
}

/* The type of a live object, or 0. A freed one has a pointer or 0 for its count of references. */
CHASE_STEP uint64_t chase_type_of(const struct chaser *c, uint64_t object)
{
	const struct chase_layout *at = &c->table->layout;
	uint64_t head[2];

	if (!object)
		return 0;
	chaser_read(c, head, (object + at->object_type - 8) & ~UINT64_C(7), sizeof(head));
	return at->is_free_threaded || (head[0] && !(uint16_t)(head[0] >> 32)) ? head[1] : 0;
}

/* Moves on to what a slot holds, and through it if that is a cell. */
CHASE_STEP enum chase_outcome chase_move(const struct chaser *c, uint64_t slot)
{
	uint64_t reference = chase_word(c, slot);
	// From 3.14 a frame's references have tags, and one with both is a number.
	uint64_t object = reference % 4 == 3 ? 0 : reference - reference % 4;
	uint64_t type = chase_type_of(c, object);

	if (type && type == c->table->layout.cell_type) {
		object = chase_word(c, object + c->table->layout.cell_value);
		type = chase_type_of(c, object);
	}
	if (!type)
		return CHASE_FAILED;
	c->chase->object = object;
	c->chase->type = type;
	return CHASE_MOVED;
}

/* Clears a word of text from its NUL on. If it has none, its last byte stays other than 0. */
CHASE_STEP uint64_t chase_trim(uint64_t word)
{
	uint64_t ends =
		(word - UINT64_C(0x0101010101010101)) & ~word & UINT64_C(0x8080808080808080);

	return word & ((ends & -ends) - 1);
}

/* Of the aligned C string there. No word is read past its end. */
CHASE_STEP uint32_t chase_hash_at(const struct chaser *c, uint64_t text)
{
	uint64_t first = chase_trim(chase_word(c, text));
	uint64_t second = first >> 56 ? chase_trim(chase_word(c, text + 8)) : 0;

	return chase_hash(first, second, second >> 56 ? chase_trim(chase_word(c, text + 16)) : 0);
}

CHASE_STEP enum chase_outcome chase_search(const struct chaser *c, uint64_t names,
					   uint32_t name_stride, uint64_t values,
					   uint32_t value_stride, uint64_t count)
{
	struct chase_search *search = &c->chase->search;

	search->names = names;
	search->name_stride = name_stride;
	search->values = values;
	search->value_stride = value_stride;
	search->count = count < CHASE_CANDIDATES_MAX ? (uint32_t)count : CHASE_CANDIDATES_MAX;
	search->tried = search->are_members = 0;
	return CHASE_SEARCHING;
}

/* Among a dict's keys, with the values beside them unless `values` says where they are. */
CHASE_STEP enum chase_outcome chase_search_keys(const struct chaser *c, uint64_t keys,
						uint64_t values)
{
	const struct chase_layout *at = &c->table->layout;
	uint64_t entries, count;
	uint32_t stride = 24;

	if (!keys)
		return CHASE_FAILED;
	if (at->keys_indices) {
		count = chase_word(c, keys + at->keys_entry_count);
		entries = keys + at->keys_indices +
			  (UINT64_C(1) << (chase_bytes(c, keys + at->keys_log_index_bytes) & 31));
		stride = (uint8_t)chase_bytes(c, keys + at->keys_kind) ? 16 : 24;
	} else {
		// Up to 3.10: the number of slots is the second word, and that of entries the
		// fifth.
		uint64_t slots = chase_word(c, keys + 8);

		count = slots <= UINT16_MAX ? chase_word(c, keys + 32) : 0;
		entries = keys + 40 + (slots <= UINT8_MAX ? slots : 2 * slots);
	}
	if (!values)
		return chase_search(c, entries + stride - 16, stride, entries + stride - 8, stride,
				    count);
	uint64_t room = at->values_items ? (uint8_t)chase_word(c, values) : count;

	return chase_search(c, entries + stride - 16, stride, values + at->values_items, 8,
			    count < room ? count : room);
}

CHASE_STEP enum chase_outcome chase_search_dict(const struct chaser *c, uint64_t dict)
{
	const struct chase_layout *at = &c->table->layout;

	return chase_search_keys(c, chase_word(c, dict + at->dict_keys),
				 chase_word(c, dict + at->dict_values));
}

CHASE_STEP uint64_t chase_length(const struct chaser *c, uint64_t tuple)
{
	return tuple ? chase_word(c, tuple + c->table->layout.object_length) : 0;
}

/* Before 3.11 it takes the cells, the free variables and the rest in turn. */
CHASE_STEP enum chase_outcome chase_search_frame(const struct chaser *c, uint64_t frame)
{
	const struct chase_layout *at = &c->table->layout;
	uint64_t code = frame ? chase_word(c, frame + at->frame_code) & ~UINT64_C(3) : 0;
	uint32_t table = c->chase->search.table++;

	if (!code || table > (at->code_cell_names ? 2 : 0))
		return CHASE_FAILED;
	uint64_t names = chase_word(c, code + at->code_local_names);
	uint64_t values = frame + at->frame_locals;

	if (at->code_cell_names && table < 2) {
		values += 8 * chase_length(c, names);
		names = chase_word(c, code + at->code_cell_names);
	}
	if (table == 1) {
		values += 8 * chase_length(c, names);
		names = chase_word(c, code + at->code_free_names);
	}
	return chase_search(c, names + at->tuple_items, 8, values, 8, chase_length(c, names));
}

CHASE_STEP uint64_t chase_frame_of(const struct chaser *c, uint64_t coroutine)
{
	const struct chase_layout *at = &c->table->layout;

	if (at->minor < 11)
		return chase_word(c, coroutine + at->generator_frame);
	return (int8_t)chase_bytes(c, coroutine + at->generator_state) <= at->running_state
		       ? coroutine + at->generator_frame
		       : 0;
}

/* The names of a closure's variables are the last of their table. */
CHASE_STEP enum chase_outcome chase_search_closure(const struct chaser *c, uint64_t function)
{
	const struct chase_layout *at = &c->table->layout;
	uint64_t closure = chase_word(c, function + at->function_closure);
	uint64_t code = closure ? chase_word(c, function + at->function_code) : 0;

	if (!code)
		return CHASE_FAILED;
	uint64_t names = chase_word(c, code + (at->code_free_names ?: at->code_local_names));
	uint64_t count = chase_length(c, closure), all = chase_length(c, names);

	return count > all ? CHASE_FAILED
			   : chase_search(c, names + at->tuple_items + 8 * (all - count), 8,
					  closure + at->tuple_items, 8, count);
}

/* These are the rules of daemon/python/instance.c. */
CHASE_STEP enum chase_outcome chase_search_managed(const struct chaser *c, uint64_t flags)
{
	const struct chase_layout *at = &c->table->layout;
	uint64_t object = c->chase->object, type = c->chase->type, values = 0;
	uint64_t dict = chase_word(c, object - (at->is_free_threaded ? 8 : 24));

	if (dict && dict % 2 == 0)
		return chase_search_dict(c, dict);
	if (at->minor == 11)
		values = chase_word(c, object - 32);
	else if (at->minor == 12)
		values = dict ? dict + 1 : 0;
	else if (flags & CHASE_INLINE_VALUES)
		values = object + chase_word(c, type + at->type_bytes);
	if (!values || (at->minor > 12 && !(uint8_t)chase_bytes(c, values + 3)))
		return CHASE_FAILED;
	return chase_search_keys(c, chase_word(c, type + at->type_shared_keys), values);
}

CHASE_STEP enum chase_outcome chase_search_attributes(const struct chaser *c)
{
	const struct chase_layout *at = &c->table->layout;
	uint64_t object = c->chase->object, type = c->chase->type, flags = chase_flags(c);

	if (!(flags & CHASE_HEAP_TYPE) || flags & CHASE_METACLASS)
		return CHASE_FAILED;
	if (at->minor >= 11 && flags & CHASE_MANAGED_DICT)
		return chase_search_managed(c, flags);
	int64_t offset = (int64_t)chase_word(c, type + at->type_dict_offset);
	uint64_t dict = offset > 0 ? chase_word(c, object + (uint64_t)offset) : 0;

	if (offset)
		return dict ? chase_search_dict(c, dict) : CHASE_FAILED;
	uint64_t members = chase_word(c, type + at->type_members);

	chase_search(c, members, CHASE_MEMBER_BYTES, object, 0,
		     members ? chase_length(c, type) : 0);
	c->chase->search.are_members = true;
	return CHASE_SEARCHING;
}

CHASE_STEP enum chase_outcome chase_search_name(const struct chaser *c, uint64_t frame)
{
	const struct chase *chase = c->chase;

	if (!chase->object || chase->type == c->table->layout.coroutine_type)
		return chase_search_frame(c,
					  chase->object ? chase_frame_of(c, chase->object) : frame);
	if (c->chase->search.table++)
		return CHASE_FAILED;
	return chase->type == c->table->layout.function_type
		       ? chase_search_closure(c, chase->object)
		       : chase_search_attributes(c);
}

/* Tries one candidate. The first is the one that it was last time, and nearly always is again. */
CHASE_STEP enum chase_outcome chase_try(const struct chaser *c, struct chase_op *op)
{
	const struct chase_layout *at = &c->table->layout;
	struct chase_search *search = &c->chase->search;
	uint64_t index = (op->hint + search->tried++) % search->count;
	uint64_t entry = search->names + index * search->name_stride;
	uint64_t text = chase_word(c, entry);
	uint64_t slot = search->values + index * search->value_stride;

	if (search->are_members && (uint32_t)chase_word(c, entry + 8) == CHASE_MEMBER_OBJECT)
		slot += chase_word(c, entry + 16);
	else if (!search->are_members && chase_type_of(c, text) == at->string_type)
		text += at->string_ascii_data;
	else
		return CHASE_SEARCHING;
	if (text <= at->string_ascii_data || chase_hash_at(c, text) != op->argument)
		return CHASE_SEARCHING;
	op->hint = (uint8_t)index;
	return chase_move(c, slot);
}

CHASE_STEP enum chase_outcome chase_first(const struct chaser *c)
{
	uint64_t tuple = c->chase->object;

	return chase_flags(c) & CHASE_TUPLE && chase_length(c, tuple)
		       ? chase_move(c, tuple + c->table->layout.tuple_items)
		       : CHASE_FAILED;
}

CHASE_STEP enum chase_outcome chase_last(const struct chaser *c, uint64_t list)
{
	uint64_t count = chase_length(c, list);

	if (!count)
		return CHASE_FAILED;
	return chase_move(c, chase_word(c, list + c->table->layout.list_items) + 8 * (count - 1));
}

CHASE_STEP enum chase_outcome chase_waiter(const struct chaser *c)
{
	const struct chase_layout *at = &c->table->layout;
	uint64_t object = c->chase->object, type = c->chase->type;
	uint32_t member = type == at->builtin_type ? at->builtin_self
			  : type == at->task_type  ? at->task_coroutine
						   : 0;

	// A future begins with its loop, its first callback, a context and a list of later ones.
	if (type == at->future_type) {
		uint64_t later = chase_word(c, object + at->object_type + 32);

		if (later)
			return chase_last(c, later);
		member = at->object_type + 16;
	}
	return member ? chase_move(c, object + member) : CHASE_FAILED;
}

/* A dict has a version that no other had. Of a float or a datetime, the contents serve. */
CHASE_STEP uint64_t chase_stamp(const struct chaser *c, uint32_t role)
{
	const struct chase_layout *at = &c->table->layout;
	uint64_t body = c->chase->object + at->object_type + 8;

	if (role == CLUE_STAMP && chase_flags(c) & CHASE_DICT)
		return at->dict_version ? chase_word(c, c->chase->object + at->dict_version) : 0;
	uint64_t end = c->chase->object + chase_word(c, c->chase->type + at->type_bytes);

	if (role == CLUE_STAMP)
		return body + 8 <= end ? chase_word(c, body) : 0;
	return body + 24 <= end ? chase_word(c, body + 8) >> 24 | chase_word(c, body + 16) << 40
				: 0;
}

/* Of an ASCII string, or of bytes. */
CHASE_STEP bool chase_take_text(const struct chaser *c, struct clue *out)
{
	const struct chase_layout *at = &c->table->layout;
	uint64_t object = c->chase->object;
	bool is_string = c->chase->type == at->string_type;

	if (is_string ? ~(chase_bytes(c, object + at->string_state) >> at->string_kind_bit % 32) &
				CHASE_PLAIN_STRING
		      : !(chase_flags(c) & CHASE_BYTES))
		return false;
	// Both have their length there.
	uint64_t length = chase_length(c, object);

	out->text_bytes = (uint32_t)length;
	if (length >= CLUE_TEXT_MAX_BYTES)
		return false;
	chaser_read(c, out + 1, object + (is_string ? at->string_ascii_data : at->bytes_data),
		    (uint32_t)(CHASE_INDEX(length, CLUE_TEXT_MAX_BYTES) & ~7U) + 8);
	return !length || *(const char *)(out + 1);
}

CHASE_STEP void chase_take(const struct chaser *c, uint32_t role, uint64_t frame)
{
	struct chase *chase = c->chase;
	struct clue *clue =
		(struct clue *)&chase->clues
			.words[CHASE_INDEX(chase->clues.bytes / 8, CLUES_MAX_BYTES / 8)];

	if (role == CLUE_BASE) {
		chase->base = chase->object;
		chase->base_type = chase->type;
		return;
	}
	*clue = (struct clue){ frame, .role = role };
	if (role == CLUE_KEY || role == CLUE_ANSWERED)
		clue->value = chase->object;
	else if (role == CLUE_STAMP || role == CLUE_START)
		clue->value = chase_stamp(c, role);
	else if (role != CLUE_TEMPLATE_LINE)
		clue->value = chase_take_text(c, clue);
	else if (chase_flags(c) & CHASE_INTEGER)
		clue->value =
			(uint32_t)chase_word(c, chase->object + c->table->layout.integer_digits);
	uint64_t bytes = chase->clues.bytes + sizeof(*clue) + ((clue->text_bytes + 7) & ~7U);

	if (!clue->value || bytes >= CLUES_MAX_BYTES)
		return;
	chase->clues.bytes = bytes;
	if (role == CLUE_ROUTE || role == CLUE_VIEW)
		chase->skipped_roles |= 1U << CLUE_ROUTE | 1U << CLUE_VIEW | 1U << CLUE_MOUNT;
	else if (role == CLUE_START)
		chase->skipped_roles |= 1U << CLUE_START | 1U << CLUE_STAMP;
	else if (role < ROLE_FIRST_REPEATED)
		chase->skipped_roles |= 1U << role;
}

CHASE_STEP enum chase_outcome chase_start_probe(struct chase *chase, const struct chase_op *op)
{
	chase->next_probe = op->argument;
	chase->object = op->kind == OP_FROM_BASE ? chase->base : 0;
	chase->type = chase->base_type;
	return chase->skipped_roles >> op->role % 32 & 1 ||
			       (op->kind == OP_FROM_BASE && !chase->base)
		       ? CHASE_FAILED
		       : CHASE_MOVED;
}

CHASE_STEP enum chase_outcome chase_do(const struct chaser *c, struct chase_op *op, uint64_t frame)
{
	struct chase *chase = c->chase;

	if (chase->search.tried < chase->search.count)
		return chase_try(c, op);
	if (op->kind <= OP_FROM_BASE)
		return chase_start_probe(chase, op);
	if (op->kind == OP_NAME)
		return chase_search_name(c, frame);
	if (!chase->object)
		return CHASE_FAILED;
	if (op->kind == OP_KEY)
		return !chase->search.table++ && chase_flags(c) & CHASE_DICT
			       ? chase_search_dict(c, chase->object)
			       : CHASE_FAILED;
	if (op->kind == OP_FIRST)
		return chase_first(c);
	if (op->kind == OP_LAST)
		return chase_flags(c) & CHASE_LIST ? chase_last(c, chase->object) : CHASE_FAILED;
	if (op->kind == OP_WAITER)
		return chase_waiter(c);
	chase_take(c, op->role % 32, frame);
	return CHASE_MOVED;
}

/* `skipped_roles` has a bit for each role that is not wanted. */
CHASE_STEP void chase_begin(struct chase *chase, uint32_t skipped_roles)
{
	__builtin_memset(chase->repeats, 0, sizeof(chase->repeats));
	chase->frame_count = chase->op = 0;
	chase->skipped_roles = skipped_roles;
	chase->search.count = chase->search.tried = chase->search.table = 0;
	chase->base = chase->clues.bytes = 0;
}

CHASE_STEP bool chase_may_be_anchor(const struct chase_table *table, uint64_t code)
{
	return table->filter & chase_filter_bit(code);
}

/* Call this for the frames from the leaf on. */
CHASE_STEP void chase_note_frame(const struct chaser *c, uint64_t frame, uint64_t code)
{
	struct chase *chase = c->chase;
	uint64_t found = 0;

	if (!chase_may_be_anchor(c->table, code))
		return;
	while (found < CHASE_ANCHORS && c->table->anchors[found].code != code)
		found++;
	if (found == CHASE_ANCHORS || chase->frame_count >= CHASE_FRAMES ||
	    chase->repeats[CHASE_INDEX(found, CHASE_ANCHORS)] >= CHASE_REPEATS)
		return;
	uint64_t at = CHASE_INDEX(chase->frame_count++, CHASE_FRAMES);

	chase->repeats[CHASE_INDEX(found, CHASE_ANCHORS)]++;
	chase->frames[at] = frame;
	chase->anchors[at] = (uint8_t)found;
}

/* Then call this, at most CHASE_MAX_STEPS times, until it returns false. */
CHASE_STEP bool chase_step(const struct chaser *c)
{
	struct chase *chase = c->chase;

	if (!chase->frame_count)
		return false;
	uint64_t at = CHASE_INDEX(chase->frame_count - 1, CHASE_FRAMES);
	struct chase_op *op = &c->table->anchors[CHASE_INDEX(chase->anchors[at], CHASE_ANCHORS)]
				       .ops[CHASE_INDEX(chase->op, CHASE_OPS)];

	if (op->kind == OP_END) {
		chase->op = 0;
		chase->base = 0;
		return --chase->frame_count;
	}
	enum chase_outcome outcome = chase_do(c, op, chase->frames[at]);

	if (outcome == CHASE_SEARCHING)
		return true;
	chase->op = outcome == CHASE_MOVED || op->is_optional ? chase->op + 1 : chase->next_probe;
	chase->search.count = chase->search.table = 0;
	return true;
}
