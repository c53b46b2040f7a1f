#include "daemon/holders/references.h"

#include "daemon/python/coroutine.h"
#include "daemon/python/instance.h"

/* A container with more items takes long enough to read that it may be moved meanwhile. */
#define BATCH 512
#define ITEMS_MAX (UINT64_C(1) << 30)
#define FRAME_SLOTS_MAX 65536
#define SMALL_DICT_SLOTS 8
#define INTERNED_MIN_ITEMS 1000
#define INTERNED_PROOFS 16
#define SLOT_IS_BORROWED 1U /* from 3.14 */
/* These structures are in no header of CPython's. Members count in words after the header. */
#define DEQUE_LEFT_BLOCK 1
#define DEQUE_LEFT_INDEX 3
#define DEQUE_BLOCK_ITEMS 64
#define QUEUE_GET_INDEX 2
#define QUEUE_ITEMS 3
#define QUEUE_CAPACITY 4
#define QUEUE_LENGTH 5
#define NDARRAY_DATA 0
#define NDARRAY_RANK 1
#define NDARRAY_DESCRIPTOR 5
#define DESCRIPTOR_KIND 1
#define TIME_HAS_ZONE 1

/* One object while it is read. */
struct scan {
	struct reference_reader *reader;
	const struct objects *objects;
	const struct python_offsets *at;
	const struct traits *traits;
	raddr_t object;
};

static void emit(const struct scan *scan, raddr_t target, enum via via, uint64_t detail,
		 enum strength strength)
{
	if (target)
		scan->reader->found(scan->reader->context,
				    &(struct reference){ target, detail, via, strength });
}

static void emit_buffer(const struct scan *scan, raddr_t block)
{
	emit(scan, block, VIA_BUFFER, 0, STRENGTH_BUFFER);
}

static uint64_t word_at(const struct scan *scan, raddr_t address)
{
	return remote_word(scan->objects->mem, address);
}

static uint64_t field(const struct scan *scan, uint32_t offset)
{
	return word_at(scan, scan->object + offset);
}

static uint64_t word_after_header(const struct scan *scan, raddr_t object, size_t index)
{
	return word_at(scan, object + object_header_bytes(scan->objects) + index * WORD);
}

/* A slot of a frame, which from 3.14 is tagged. */
static void emit_slot(const struct scan *scan, uint64_t slot, enum via via, uint64_t detail)
{
	emit(scan, object_in_slot(scan->objects, slot), via, detail,
	     slot & SLOT_IS_BORROWED ? STRENGTH_GUESSED : STRENGTH_SURE);
}

/* The details count up from `first`. */
static bool read_array(const struct scan *scan, raddr_t array, uint64_t count, enum via via,
		       uint64_t first)
{
	raddr_t batch[BATCH];

	if (count > ITEMS_MAX)
		return false;
	for (uint64_t done = 0; done < count; done += BATCH) {
		size_t now = MIN(count - done, BATCH);

		if (!remote_read(scan->objects->mem, array + done * WORD, batch, now * WORD))
			return false;
		for (size_t i = 0; i < now; i++) {
			if (via == VIA_LOCAL)
				emit_slot(scan, batch[i], via, first + done + i);
			else
				emit(scan, batch[i], via, first + done + i, STRENGTH_SURE);
		}
	}
	return true;
}

static bool read_fields(const struct scan *scan)
{
	const struct traits *traits = scan->traits;
	raddr_t words[FIELDS_MAX_BYTES / WORD];

	if (traits->fields_to < traits->fields_from + WORD ||
	    (traits->shape == SHAPE_TIME && !traits->is_class_statement &&
	     !(uint8_t)word_after_header(scan, scan->object, TIME_HAS_ZONE)))
		return true;
	size_t count = (traits->fields_to - traits->fields_from) / WORD;

	if (!remote_read(scan->objects->mem, scan->object + traits->fields_from, words,
			 count * WORD))
		return false;
	for (size_t i = 0; i < count; i++) {
		size_t offset = traits->fields_from + i * WORD;
		size_t word = (offset - object_header_bytes(scan->objects)) / WORD;
		uint64_t bit = word < 64 ? UINT64_C(1) << word : 0;
		enum strength strength = traits->is_collected ? STRENGTH_LIKELY : STRENGTH_GUESSED;

		if (traits->borrowed_words & bit || (int64_t)offset == traits->dict_offset ||
		    (int64_t)offset == traits->weak_offset)
			continue;
		if ((traits->sure_words | traits->passive_words) & bit)
			strength = traits->passive_words & bit ? STRENGTH_PASSIVE : STRENGTH_SURE;
		emit(scan, words[i], VIA_FIELD, offset, strength);
	}
	return true;
}

static size_t round_to_words(size_t bytes)
{
	return (bytes + WORD - 1) / WORD * WORD;
}

/* Before 3.13 the values are a block of their own, which starts with their order of insertion. */
static bool read_attributes(const struct scan *scan)
{
	const struct traits *traits = scan->traits;
	uint64_t count = traits->shared_key_count;
	struct instance_storage storage;

	if (!traits->has_attributes || !instance_storage(scan->objects, scan->object, &storage))
		return true;
	emit(scan, storage.dict, VIA_DICT, 0, STRENGTH_SURE);
	if (storage.dict || !storage.values)
		return true;
	if (traits->has_inline_values) {
		size_t capacity = (uint8_t)word_at(scan, storage.values);

		count = MIN(count, capacity);
		scan->reader->hidden_bytes += (capacity + 1) * WORD + round_to_words(capacity);
	} else {
		size_t order_bytes = word_at(scan, storage.values - WORD) >> 56;

		emit_buffer(scan, storage.values - order_bytes);
		scan->reader->hidden_bytes += order_bytes + traits->shared_key_capacity * WORD;
	}
	return read_array(scan, storage.values + scan->at->values_items, count, VIA_ATTRIBUTE, 0);
}

static void freshen_if_long(struct scan *scan, uint64_t count)
{
	if (count > BATCH)
		scan->objects = scan->reader->fresh;
}

static bool read_list(struct scan *scan)
{
	freshen_if_long(scan, field(scan, scan->at->object_length));
	uint64_t count = field(scan, scan->at->object_length);
	raddr_t items = field(scan, scan->at->list_items);

	// A free-threaded build keeps the capacity in front of the items.
	emit_buffer(scan,
		    items && scan->objects->python->layout->free_threaded ? items - WORD : items);
	return count <= field(scan, scan->at->list_capacity) &&
	       read_array(scan, items, count, VIA_INDEX, 0) &&
	       (count <= BATCH || field(scan, scan->at->list_items) == items);
}

/* The interpreter's table of interned strings maps each to itself, and owns none of them. */
static bool is_table_of_interned(const struct scan *scan, const struct dict_keys *keys)
{
	for (size_t i = 0; i < INTERNED_PROOFS; i++) {
		raddr_t pair = keys->entries + (i + 1) * keys->entry_bytes - 2 * WORD;
		raddr_t key = word_at(scan, pair);

		if (key != word_at(scan, pair + WORD) ||
		    (key && !object_is_interned(scan->objects, key)) || (!key && !i))
			return false;
	}
	return true;
}

/* With `values`, the keys belong to a class, and not to this dict. */
static bool read_entries(const struct scan *scan, const struct dict_keys *keys, raddr_t values,
			 uint64_t count)
{
	size_t stride = keys->entry_bytes / WORD;
	// An ordered dict's list of nodes owns each key a second time.
	int key_owners = !values + (scan->traits->shape == SHAPE_ORDERED_DICT);
	raddr_t words[3 * BATCH], split[BATCH];

	for (uint64_t done = 0; done < count; done += BATCH) {
		size_t now = MIN(count - done, BATCH);

		if (!remote_read(scan->objects->mem, keys->entries + done * keys->entry_bytes,
				 words, now * keys->entry_bytes) ||
		    (values &&
		     !remote_read(scan->objects->mem, values + done * WORD, split, now * WORD)))
			return false;
		for (size_t i = 0; i < now; i++) {
			const raddr_t *pair = words + (i + 1) * stride - 2;
			raddr_t value = values ? split[i] : pair[1];

			emit(scan, value, VIA_VALUE, pair[0], STRENGTH_SURE);
			for (int owner = 0; value && owner < key_owners; owner++)
				emit(scan, pair[0], VIA_KEY, 0, STRENGTH_SURE);
		}
	}
	return true;
}

static bool read_dict(struct scan *scan)
{
	const struct python_offsets *at = scan->at;

	freshen_if_long(scan, field(scan, at->dict_used));
	raddr_t table = field(scan, at->dict_keys), values = field(scan, at->dict_values);
	struct dict_keys keys;

	if (!dict_keys_read(scan->objects, table, &keys))
		return false;
	uint64_t count = keys.entry_count;

	if (!values)
		emit(scan, table, keys.slots == SMALL_DICT_SLOTS ? VIA_RECYCLED_BUFFER : VIA_BUFFER,
		     0, STRENGTH_BUFFER);
	else if (at->values_items)
		count = MIN(count, (uint8_t)word_at(scan, values));
	emit_buffer(scan, values);
	if (count >= INTERNED_MIN_ITEMS && !values && is_table_of_interned(scan, &keys))
		return true;
	return read_entries(scan, &keys, values ? values + at->values_items : 0, count) &&
	       (count <= BATCH || field(scan, at->dict_keys) == table);
}

static bool read_set(struct scan *scan)
{
	freshen_if_long(scan, field(scan, scan->at->set_mask));
	uint64_t slots = field(scan, scan->at->set_mask) + 1;
	raddr_t table = field(scan, scan->at->set_table);
	struct {
		raddr_t key;
		int64_t hash; /* -1 once the item is deleted */
	} batch[BATCH];

	if (slots > ITEMS_MAX || slots & (slots - 1))
		return false;
	emit_buffer(scan, table);
	for (uint64_t done = 0; done < slots; done += BATCH) {
		size_t now = MIN(slots - done, BATCH);

		if (!remote_read(scan->objects->mem, table + done * sizeof(*batch), batch,
				 now * sizeof(*batch)))
			return false;
		for (size_t i = 0; i < now; i++)
			if (batch[i].hash != -1)
				emit(scan, batch[i].key, VIA_KEY, 0, STRENGTH_SURE);
	}
	return slots <= BATCH || field(scan, scan->at->set_table) == table;
}

/* A block has a link to the left, its items and a link to the right. */
static bool read_deque(struct scan *scan)
{
	raddr_t members[DEQUE_LEFT_INDEX + 1];

	freshen_if_long(scan, field(scan, scan->at->object_length));
	if (!remote_read(scan->objects->mem, scan->object + scan->at->object_length, members,
			 sizeof(members)))
		return false;
	uint64_t count = members[0], index = members[DEQUE_LEFT_INDEX];
	raddr_t block = members[DEQUE_LEFT_BLOCK];

	if (count > ITEMS_MAX || index > DEQUE_BLOCK_ITEMS)
		return false;
	for (uint64_t done = 0; done < count; index = 0) {
		uint64_t now = MIN(count - done, DEQUE_BLOCK_ITEMS - index);

		emit_buffer(scan, block);
		if (!read_array(scan, block + (1 + index) * WORD, now, VIA_INDEX, done))
			return false;
		done += now;
		block = word_at(scan, block + (1 + DEQUE_BLOCK_ITEMS) * WORD);
	}
	return true;
}

/* It is a ring from 3.13. Before, its items are in a list among its fields. */
static bool read_simple_queue(const struct scan *scan)
{
	if (scan->objects->python->layout->minor < 13)
		return true;
	uint64_t first = word_after_header(scan, scan->object, QUEUE_GET_INDEX);
	uint64_t capacity = word_after_header(scan, scan->object, QUEUE_CAPACITY);
	uint64_t count = word_after_header(scan, scan->object, QUEUE_LENGTH);
	raddr_t items = word_after_header(scan, scan->object, QUEUE_ITEMS);

	if (capacity > ITEMS_MAX || first > capacity || count > capacity)
		return false;
	uint64_t before_end = MIN(count, capacity - first);

	scan->reader->hidden_bytes += capacity * WORD;
	return read_array(scan, items + first * WORD, before_end, VIA_INDEX, 0) &&
	       read_array(scan, items, count - before_end, VIA_INDEX, before_end);
}

/* The census counts an array's shape and strides with the data that it owns. */
static bool read_ndarray(const struct scan *scan, size_t buffer_bytes)
{
	uint32_t rank = (uint32_t)word_after_header(scan, scan->object, NDARRAY_RANK);
	raddr_t descriptor = word_after_header(scan, scan->object, NDARRAY_DESCRIPTOR);
	size_t shape_bytes = 2 * WORD * rank;

	if (buffer_bytes <= shape_bytes ||
	    (char)word_after_header(scan, descriptor, DESCRIPTOR_KIND) != 'O')
		return true;
	return read_array(scan, word_after_header(scan, scan->object, NDARRAY_DATA),
			  (buffer_bytes - shape_bytes) / WORD, VIA_KEY, 0);
}

/* The depth of the value stack is known only while the frame does not run. */
static bool read_old_frame(const struct scan *scan)
{
	const struct python_offsets *at = scan->at;
	raddr_t locals = scan->object + at->frame_locals, end = field(scan, at->frame_stack);
	uint64_t top = field(scan, at->frame_stack_top);

	if (scan->objects->python->layout->minor == 10)
		end += (uint64_t)MAX((int32_t)top, 0) * WORD;
	else if (top)
		end = top;
	scan->reader->code = field(scan, at->frame_code);
	return (end - locals) / WORD <= FRAME_SLOTS_MAX &&
	       read_array(scan, locals, (end - locals) / WORD, VIA_LOCAL, 0);
}

static bool read_inline_frame(const struct scan *scan, raddr_t frame, bool is_running)
{
	const struct python_offsets *at = scan->at;
	uint64_t code = word_at(scan, frame + at->frame_code);
	uint64_t top = word_at(scan, frame + at->frame_stack_top), count = (uint32_t)top;
	raddr_t locals = frame + at->frame_locals, object = word_at(scan, frame + at->frame_object);

	scan->reader->code = object_in_slot(scan->objects, code);
	if (is_running)
		count = word_at(scan, word_at(scan, scan->reader->code + at->code_local_names) +
					      at->object_length);
	else if (scan->objects->python->layout->minor >= 14)
		count = (top - locals) / WORD;
	if (count > FRAME_SLOTS_MAX)
		return false;
	emit_slot(scan, code, VIA_FIELD, 0);
	emit_slot(scan, word_at(scan, frame + at->frame_function), VIA_FIELD, 0);
	emit(scan, word_at(scan, frame + at->frame_mapping), VIA_FIELD, 0, STRENGTH_SURE);
	emit(scan, object == scan->object ? 0 : object, VIA_FIELD, 0, STRENGTH_SURE);
	return read_array(scan, locals, count, VIA_LOCAL, 0);
}

/* From 3.11 it takes over the frame's data only when the call returns. */
static bool read_frame_object(const struct scan *scan)
{
	if (!layout_has_inline_frames(scan->objects->python->layout))
		return read_old_frame(scan);
	raddr_t frame = field(scan, scan->at->frame_object_frame);

	return frame - scan->object >= scan->traits->fixed_bytes ||
	       read_inline_frame(scan, frame, false);
}

static bool read_generator(const struct scan *scan)
{
	struct chain_link link;

	if (!layout_has_inline_frames(scan->objects->python->layout))
		return true;
	enum coroutine_state state = coroutine_read_link(scan->objects, scan->object, &link);

	return state == COROUTINE_FINISHED ||
	       read_inline_frame(scan, link.frame.address, state == COROUTINE_RUNNING);
}

static bool read_contents(struct scan *scan, size_t buffer_bytes)
{
	switch (scan->traits->shape) {
	case SHAPE_ITEMS:
		return read_array(scan, scan->object + scan->traits->fields_from,
				  field(scan, scan->at->object_length), VIA_INDEX, 0);
	case SHAPE_LIST:
		return read_list(scan);
	case SHAPE_DICT:
	case SHAPE_ORDERED_DICT:
		return read_dict(scan);
	case SHAPE_SET:
		return read_set(scan);
	case SHAPE_DEQUE:
		return read_deque(scan);
	case SHAPE_SIMPLE_QUEUE:
		return read_simple_queue(scan);
	case SHAPE_NDARRAY:
		return read_ndarray(scan, buffer_bytes);
	case SHAPE_FRAME:
		return read_frame_object(scan);
	case SHAPE_GENERATOR:
		return read_generator(scan);
	case SHAPE_RUNNING_FRAME:
		return read_inline_frame(scan, scan->object, true);
	default:
		return true;
	}
}

bool references_read(struct reference_reader *reader, raddr_t object, const struct traits *traits,
		     size_t buffer_bytes)
{
	struct scan scan = { reader, reader->objects, &reader->objects->python->offsets, traits,
			     object };

	reader->hidden_bytes = 0;
	reader->code = 0;
	if (traits->is_on_heap)
		emit(&scan, traits->address, VIA_CLASS, 0, STRENGTH_SURE);
	return read_attributes(&scan) && read_fields(&scan) && read_contents(&scan, buffer_bytes);
}
