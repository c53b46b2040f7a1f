#include "cli/export/pack.h"

#include "common/base/clock.h"

#include <string.h>
#include <zlib.h>

/* A step between two such numbers, doubled by the zigzag, still fits the 53 bits of a double. */
#define LARGEST ((INT64_C(1) << 52) - 1)

static void add(struct pack *pack, const char *name, int64_t number, bool as_step)
{
	uint32_t id = intern_add(&pack->names, name, strlen(name));

	if (id == pack->lists.len)
		vec_push(&pack->lists, (struct pack_list){ .holds_steps = as_step });
	struct pack_list *list = &pack->lists.items[id];
	int64_t stored = CLAMP(CLAMP(number, -LARGEST, LARGEST) - list->last, -LARGEST, LARGEST);
	uint64_t rest = stored < 0 ? (uint64_t)-stored * 2 - 1 : (uint64_t)stored * 2;

	for (; rest >= 0x80; rest >>= 7)
		buffer_append(&list->bytes, &(uint8_t){ (uint8_t)(rest | 0x80) }, 1);
	buffer_append(&list->bytes, &(uint8_t){ (uint8_t)rest }, 1);
	list->last += list->holds_steps ? stored : 0;
	list->count++;
}

void pack_add(struct pack *pack, const char *name, int64_t number)
{
	add(pack, name, number, false);
}

void pack_add_step(struct pack *pack, const char *name, int64_t number)
{
	add(pack, name, number, true);
}

void pack_time(struct pack *pack, const char *name, int64_t time_ns)
{
	add(pack, name, time_ns / NS_PER_US, true);
}

void pack_amount(struct pack *pack, const char *name, uint64_t amount)
{
	add(pack, name, (int64_t)MIN(amount, INT64_MAX), false);
}

static json_t *base64_of(const uint8_t *data, size_t bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	AUTO(buffer_deinit) struct buffer text = { 0 };

	for (size_t at = 0; at < bytes; at += 3) {
		char *four = buffer_extend(&text, 4);
		uint32_t group = 0;

		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (at + i < bytes ? data[at + i] : 0);
		memset(four, '=', 4);
		for (size_t i = 0; i < 4 && at + i <= bytes; i++)
			four[i] = digits[group >> (18 - 6 * i) & 63];
	}
	return json_stringn_nocheck(text.data, text.len);
}

json_t *pack_to_json(const struct pack *pack)
{
	AUTO(buffer_deinit) struct buffer joined = { 0 };
	json_t *lists = json_object();

	for (uint32_t id = 0; id < pack->lists.len; id++) {
		const struct pack_list *list = &pack->lists.items[id];

		json_object_set_new(lists, intern_get(&pack->names, id),
				    json_pack("[I, I, b]", (json_int_t)joined.len,
					      (json_int_t)list->count, list->holds_steps));
		buffer_append(&joined, list->bytes.data, list->bytes.len);
	}
	uLongf bytes = compressBound(joined.len);
	AUTO(mem_release) uint8_t *deflated = xcalloc(bytes, 1);

	// With that much room, it fails only for want of memory.
	if (compress(deflated, &bytes, (const uint8_t *)joined.data, joined.len) != Z_OK)
		abort();
	return json_pack("{s:o, s:o}", "lists", lists, "bytes", base64_of(deflated, bytes));
}

void pack_deinit(struct pack *pack)
{
	VEC_EACH(list, &pack->lists)
		buffer_deinit(&list->bytes);
	vec_deinit(&pack->lists);
	intern_deinit(&pack->names);
}
