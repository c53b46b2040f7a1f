#include "daemon/collect/kernel/items.h"

#include "common/base/cursor.h"

const struct kernel_tick *items_tick(const void *items, size_t bytes)
{
	return bytes < sizeof(struct kernel_tick)
		       ? NULL
		       : (const void *)((const char *)items + bytes - sizeof(struct kernel_tick));
}

/* The kernel sends a block in chunks, which become one again here. */
static void add_copy(struct code_copies *codes, const struct kernel_item *item, const void *data)
{
	if (!codes_add_block(codes, item->address, item->bytes))
		return;
	struct remote_block *block = &codes->blocks[codes->count - 1];

	memcpy(block->data, data, item->bytes);
	if (codes->count == 1 || block[-1].address + block[-1].bytes != block->address ||
	    block[-1].bytes % 8)
		return;
	block[-1].bytes += block->bytes;
	codes->count--;
}

static void add_frame(struct walk *walk, const struct capture_plan *plan,
		      const struct kernel_item *item, const struct kernel_frame *frame)
{
	struct captured_frame *added = walk_add(
		walk, plan,
		(struct walk_frame){ item->address, frame->code, frame->position, frame->extra,
				     item->owner, item->is_entry, item->is_joined });

	if (added && item->is_copied)
		added->flags |= FRAME_COPIED;
}

static void add_item(struct stack_copy *copy, const struct capture_plan *plan,
		     const struct kernel_item *item, const void *data)
{
	if (item->kind == ITEM_FRAME && item->bytes == sizeof(struct kernel_frame)) {
		add_frame(copy->walk, plan, item, data);
	} else if (item->kind == ITEM_CUT) {
		copy->walk->depth += (uint32_t)MIN(item->address, WALK_MAX_DEPTH);
	} else if (item->kind == ITEM_COPY) {
		add_copy(&copy->codes, item, data);
	} else if (item->kind == ITEM_CLUES && item->bytes <= CLUES_MAX_BYTES) {
		memcpy(copy->chase.clues.words, data, item->bytes);
		copy->chase.clues.bytes = item->bytes & ~7U;
	} else if (item->kind == ITEM_STACK &&
		   item->bytes <= sizeof(copy->native) - copy->native_bytes) {
		memcpy(copy->native + copy->native_bytes, data, item->bytes);
		copy->native_bytes += item->bytes;
	}
}

void items_unpack(const void *items, size_t bytes, const struct capture_plan *plan,
		  struct stack_copy *out)
{
	const struct kernel_tick *tick = items_tick(items, bytes);
	struct cursor cursor = cursor_over(items, bytes);
	const struct kernel_item *item;
	const void *data;

	stack_copy_reset(out, tick->is_torn ? SAMPLE_TORN : 0);
	if (tick->is_torn)
		return;
	out->walk->anchor = tick->anchor;
	out->walk->turn = tick->turn;
	while ((item = cursor_take(&cursor, sizeof(*item))) &&
	       (data = cursor_take(&cursor, (item->bytes + 7U) & ~7U)))
		add_item(out, plan, item, data);
	walk_end(out->walk);
	out->native_bytes -= out->native_bytes % 8;
	out->registers = (struct captured_registers){ tick->pc, tick->sp, tick->fp, tick->spare };
	out->context_variables = tick->context_variables;
	out->flags = (tick->is_attached ? SAMPLE_ATTACHED : 0) |
		     (tick->is_collecting ? SAMPLE_COLLECTING : 0);
}
