#include "daemon/python/container.h"

#include <string.h>

#define BATCH 256
#define SLOTS_MAX (UINT64_C(1) << 28)
#define SEARCHED_ITEMS_MAX 65536
#define KEYS_HEADER_MAX_BYTES 64
/* A deleted item leaves a slot behind, but no table is kept much emptier than this. */
#define SLOTS_PER_ITEM_MAX 64
#define SPARE_SLOTS (1 << 20)

/* PyDictKeysObject up to 3.10, which no installed header declares. Indices follow. */
struct old_dict_keys {
	int64_t references;
	uint64_t slots, lookup, usable, entries;
};

struct set_slot {
	raddr_t key;
	int64_t hash; /* -1 once the item is deleted */
};

static bool is_set(const struct objects *objects, raddr_t object)
{
	return object_is_instance(objects, object, "set") ||
	       object_is_instance(objects, object, "frozenset");
}

static uint64_t slots_worth_reading(uint64_t slots, size_t limit)
{
	return MIN(slots, MIN(limit, SLOTS_MAX) * SLOTS_PER_ITEM_MAX + SPARE_SLOTS);
}

static bool array_items(const struct objects *objects, raddr_t array, uint64_t count,
			address_vec *out)
{
	raddr_t batch[BATCH];

	for (uint64_t done = 0; done < count; done += BATCH) {
		size_t now = MIN(count - done, BATCH);

		if (!remote_read(objects->mem, array + done * sizeof(*batch), batch,
				 now * sizeof(*batch)))
			return false;
		for (size_t i = 0; i < now; i++)
			vec_push(out, batch[i]);
	}
	return true;
}

static bool set_items(const struct objects *objects, raddr_t set, size_t limit, address_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	raddr_t table = remote_word(objects->mem, set + at->set_table);
	uint64_t slots = remote_word(objects->mem, set + at->set_mask) + 1;
	struct set_slot batch[BATCH];

	if (slots > SLOTS_MAX || (slots & (slots - 1)))
		return false;
	slots = slots_worth_reading(slots, limit);
	for (uint64_t done = 0; done < slots && limit; done += BATCH) {
		size_t now = MIN(slots - done, BATCH);

		if (!remote_read(objects->mem, table + done * sizeof(*batch), batch,
				 now * sizeof(*batch)))
			return false;
		for (size_t i = 0; i < now && limit; i++) {
			if (batch[i].key && batch[i].hash != -1) {
				vec_push(out, batch[i].key);
				limit--;
			}
		}
	}
	return true;
}

bool container_items(const struct objects *objects, raddr_t container, size_t limit,
		     address_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	uint64_t flags = object_type_flags(objects, container);

	if (!(flags & (TYPE_IS_LIST | TYPE_IS_TUPLE)))
		return is_set(objects, container) && set_items(objects, container, limit, out);
	uint64_t count = remote_word(objects->mem, container + at->object_length);
	raddr_t array = flags & TYPE_IS_TUPLE
				? container + at->tuple_items
				: remote_word(objects->mem, container + at->list_items);

	return count <= SLOTS_MAX && array_items(objects, array, MIN(count, limit), out);
}

bool dict_keys_read(const struct objects *objects, raddr_t keys, struct dict_keys *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	uint64_t header_bytes = at->keys_indices, slots, index_bytes, count, spare;
	uint64_t entry_bytes = 3 * sizeof(raddr_t);

	if (header_bytes) {
		uint8_t head[KEYS_HEADER_MAX_BYTES];

		if (!remote_read(objects->mem, keys, head, header_bytes))
			return false;
		slots = UINT64_C(1) << (head[at->keys_log_slots] & 63);
		index_bytes = UINT64_C(1) << (head[at->keys_log_index_bytes] & 63);
		memcpy(&count, head + at->keys_entry_count, sizeof(count));
		memcpy(&spare, head + at->keys_spare_count, sizeof(spare));
		// Strings carry their own hashes.
		if (head[at->keys_kind])
			entry_bytes -= sizeof(uint64_t);
	} else {
		struct old_dict_keys head;

		if (!remote_read(objects->mem, keys, &head, sizeof(head)))
			return false;
		header_bytes = sizeof(head);
		slots = head.slots;
		index_bytes = slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
		count = head.entries;
		spare = slots * 2 / 3 - count;
	}
	if (slots > SLOTS_MAX || count > slots || index_bytes > SLOTS_MAX * sizeof(uint32_t))
		return false;
	*out = (struct dict_keys){
		.entries = keys + header_bytes + index_bytes,
		.entry_count = count,
		.entry_bytes = entry_bytes,
		.slots = slots,
		.capacity = MIN(count + spare, slots),
		.bytes = header_bytes + index_bytes + slots * 2 / 3 * entry_bytes,
	};
	return true;
}

/* The class may have gained keys since this array was made for one of its instances. */
static uint64_t room_for_values(const struct objects *objects, raddr_t values)
{
	const struct python_offsets *at = &objects->python->offsets;

	return at->values_items ? (uint8_t)remote_word(objects->mem, values) : UINT64_MAX;
}

bool dict_keys_items(const struct objects *objects, raddr_t keys, raddr_t values, size_t limit,
		     dict_item_vec *out)
{
	raddr_t words[3 * BATCH], split[BATCH];
	struct dict_keys table;

	if (!dict_keys_read(objects, keys, &table))
		return false;
	uint64_t count = slots_worth_reading(table.entry_count, limit);
	size_t stride = table.entry_bytes / sizeof(raddr_t);

	if (values) {
		uint64_t room = room_for_values(objects, values);

		count = MIN(count, room);
		values += objects->python->offsets.values_items;
	}
	for (uint64_t done = 0; done < count && limit; done += BATCH) {
		size_t now = MIN(count - done, BATCH);

		if (!remote_read(objects->mem, table.entries + done * table.entry_bytes, words,
				 now * table.entry_bytes) ||
		    (values && !remote_read(objects->mem, values + done * sizeof(*split), split,
					    now * sizeof(*split))))
			return false;
		for (size_t i = 0; i < now && limit; i++) {
			const raddr_t *entry = words + (i + 1) * stride - 2;
			struct dict_item item = { entry[0], values ? split[i] : entry[1] };

			if (item.key && item.value) {
				vec_push(out, item);
				limit--;
			}
		}
	}
	return true;
}

bool dict_items(const struct objects *objects, raddr_t dict, size_t limit, dict_item_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;

	return object_type_flags(objects, dict) & TYPE_IS_DICT &&
	       dict_keys_items(objects, remote_word(objects->mem, dict + at->dict_keys),
			       remote_word(objects->mem, dict + at->dict_values), limit, out);
}

raddr_t dict_items_find(const struct objects *objects, const dict_item_vec *items, const char *key)
{
	VEC_EACH(item, items)
		if (object_is_string(objects, item->key, key))
			return item->value;
	return 0;
}

raddr_t dict_find(const struct objects *objects, raddr_t dict, const char *key)
{
	dict_item_vec items = { 0 };
	raddr_t value = dict_items(objects, dict, SEARCHED_ITEMS_MAX, &items)
				? dict_items_find(objects, &items, key)
				: 0;

	vec_deinit(&items);
	return value;
}
