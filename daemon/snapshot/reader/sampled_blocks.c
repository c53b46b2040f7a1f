#include "daemon/snapshot/reader/sampled_blocks.h"

#include "common/base/io.h"
#include "daemon/ipc/packet.h"
#include "daemon/snapshot/reader/snapshot.h"

#include <poll.h>

#define PATIENCE_MS 5000
#define CLIMB_MAX 64

/* The blocks of one stack that one place keeps in items of one type. */
struct share {
	uint32_t place;
	const struct traits *item; /* NULL for the head itself, and far below it */
	json_int_t bytes, count, recycled_count;
};

typedef VEC(struct share) share_vec;

static raddr_t address_of(const json_t *block)
{
	return (raddr_t)json_integer_value(json_array_get(block, 0));
}

void sampled_blocks_receive(struct sampled_blocks *blocks, int socket)
{
	struct pollfd ready = { .fd = socket, .events = POLLIN };
	AUTO(buffer_deinit) struct buffer text = { 0 };
	AUTO(fd_release) int file = -1;
	json_t *stack, *block;
	size_t i, j;
	char byte;

	if (socket < 0 || poll(&ready, 1, PATIENCE_MS) <= 0 ||
	    packet_receive(socket, &byte, sizeof(byte), &file, 1) != PACKET_OK ||
	    lseek(file, 0, SEEK_SET) < 0 ||
	    !io_read_to_end(file, BLOCK_LIST_MAX_BYTES, &text, NULL))
		return;
	blocks->stacks = text.len ? json_loadb(text.data, text.len, 0, NULL) : NULL;
	json_array_foreach(blocks->stacks, i, stack) {
		json_array_foreach(json_array_get(stack, 1), j, block) {
			if (address_of(block) && !map_get(&blocks->probes, address_of(block)))
				map_put(&blocks->probes, address_of(block),
					xmemdup(&(struct probe){ .node = NO_NODE },
						sizeof(struct probe)));
		}
	}
}

/* The type of the object right below the head, on the way to this one. */
static const struct traits *item_above(const struct tree *tree, uint32_t node)
{
	const struct node *nodes = tree->graph->nodes.items;

	for (int steps = 0; steps < CLIMB_MAX && !nodes[node].is_head; steps++) {
		if (nodes[tree->parents[node]].is_head)
			return graph_traits(tree->graph, node);
		node = tree->parents[node];
	}
	return NULL;
}

static struct share *share_for(share_vec *shares, uint32_t place, const struct traits *item)
{
	VEC_EACH(share, shares)
		if (share->place == place && share->item == item)
			return share;
	vec_push(shares, (struct share){ place, .item = item });
	return &shares->items[shares->len - 1];
}

static json_t *holders_of(const struct sampled_blocks *blocks, const struct holder_rows *rows,
			  const json_t *list)
{
	json_t *holders = json_array(), *block;
	share_vec shares = { 0 };
	size_t i;

	json_array_foreach(list, i, block) {
		const struct probe *probe = map_get(&blocks->probes, address_of(block));
		json_int_t bytes = json_integer_value(json_array_get(block, 1));

		if (!probe)
			continue;
		struct share *share =
			probe->node == NO_NODE
				? share_for(&shares, NO_PLACE, NULL)
				: share_for(&shares, rows->place_of[probe->node],
					    item_above(rows->places->tree, probe->node));

		share->bytes += CLAMP(bytes, 0, INT64_MAX >> 20);
		share->count++;
		share->recycled_count += probe->is_recycled;
	}
	VEC_EACH(share, &shares) {
		const char *path =
			share->place == NO_PLACE ? "" : rows->places->all.items[share->place].path;

		json_array_append_new(holders,
				      json_pack("{s:o, s:o, s:I, s:I, s:I}", "path",
						snapshot_text(path), "item_type",
						snapshot_text(share->item ? share->item->name : ""),
						"bytes", share->bytes, "count", share->count,
						"recycled_count", share->recycled_count));
	}
	vec_deinit(&shares);
	return holders;
}

json_t *sampled_blocks_trace(const struct sampled_blocks *blocks, const struct holder_rows *rows)
{
	json_t *stacks = json_array(), *stack, *frame;
	size_t i, j;

	json_array_foreach(blocks->stacks, i, stack) {
		json_t *frames = json_array();

		json_array_foreach(json_array_get(stack, 0), j, frame)
			json_array_append_new(frames, json_pack("{s:O, s:O, s:O}", "function",
								json_array_get(frame, 0), "file",
								json_array_get(frame, 1), "line",
								json_array_get(frame, 2)));
		json_array_append_new(
			stacks, json_pack("{s:o, s:o}", "frames", frames, "holders",
					  holders_of(blocks, rows, json_array_get(stack, 1))));
	}
	return stacks;
}

void sampled_blocks_deinit(struct sampled_blocks *blocks)
{
	json_decref(blocks->stacks);
	map_deinit_and_free(&blocks->probes);
}
