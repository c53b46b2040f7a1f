#include "daemon/reader/heap/block_list.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/ipc/snapshot.h"
#include "daemon/reader/heap/ledger.h"

#include <inttypes.h>

/* Leaves room for the rest of an answer of 16 MiB. */
#define STACKS_MAX 2000
#define FRAMES_MAX_BYTES ((size_t)4 << 20)

struct listed_stack {
	uint32_t stack;
	uint64_t bytes;
	struct buffer blocks;
};

static int by_bytes(const void *left, const void *right)
{
	const struct listed_stack *a = *(void *const *)left, *b = *(void *const *)right;

	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static void append_string(struct buffer *out, const char *text)
{
	AUTO(mem_release) char *valid = text_valid_utf8(text);

	buffer_puts(out, "\"");
	for (const char *at = valid; *at; at++) {
		if ((uint8_t)*at < ' ' || *at == '"' || *at == '\\')
			buffer_printf(out, "\\u%04x", *at);
		else
			buffer_append(out, at, 1);
	}
	buffer_puts(out, "\"");
}

static void append_frames(struct buffer *out, const struct profile *catalogue, uint32_t leaf)
{
	for (uint32_t id = leaf; id != NO_CALLER; id = profile_stack(catalogue, id)->caller) {
		const struct frame *frame =
			profile_frame(catalogue, profile_stack(catalogue, id)->frame);
		const struct function *function = profile_function(catalogue, frame->function);

		buffer_puts(out, id == leaf ? "[" : ",[");
		append_string(out, profile_string(catalogue, function->name));
		buffer_puts(out, ",");
		append_string(out, profile_string(catalogue, function->file));
		buffer_printf(out, ",%d]", MAX(frame->line, 0));
	}
}

void block_list_write(const struct map *blocks, const struct profile *catalogue, int fd)
{
	AUTO(map_deinit_and_free) struct map by_stack = { 0 };
	AUTO(buffer_deinit) struct buffer text = { 0 };
	VEC(struct listed_stack *) stacks = { 0 };
	size_t frame_bytes = 0;

	MAP_EACH(slot, blocks) {
		const struct holding *holding = slot->value;
		uint32_t stack = ledger_site_stack(holding->site);
		struct listed_stack *listed = map_get(&by_stack, (uint64_t)stack + 1);

		if (!listed) {
			listed = xmemdup(&(struct listed_stack){ .stack = stack }, sizeof(*listed));
			map_put(&by_stack, (uint64_t)stack + 1, vec_push(&stacks, listed));
		}
		listed->bytes += holding->bytes;
		buffer_printf(&listed->blocks, "%s[%" PRIu64 ",%" PRIu64 "]",
			      listed->blocks.len ? "," : "", slot->key & INT64_MAX, holding->bytes);
	}
	if (stacks.len)
		qsort(stacks.items, stacks.len, sizeof(void *), by_bytes);
	buffer_puts(&text, "[");
	for (size_t i = 0; i < MIN(stacks.len, STACKS_MAX) && frame_bytes < FRAMES_MAX_BYTES; i++) {
		size_t before = text.len;

		buffer_puts(&text, i ? ",[[" : "[[");
		append_frames(&text, catalogue, stacks.items[i]->stack);
		frame_bytes += text.len - before;
		buffer_printf(&text, "],[%s]]", stacks.items[i]->blocks.data);
	}
	buffer_puts(&text, "]");
	io_write_all(fd, text.data, text.len, NULL);
	VEC_EACH(listed, &stacks)
		buffer_deinit(&(*listed)->blocks);
	vec_deinit(&stacks);
}
