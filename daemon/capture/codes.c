#include "daemon/capture/codes.h"

#include <string.h>

#define CODES_MAX (CAPTURE_MAX_COPIES / (PLAN_CODE_PARTS + 2))

/* A part whose length is being fetched. */
struct wanted_part {
	const struct plan_part *shape;
	raddr_t address;
	uint64_t length;
};

bool codes_add_block(struct code_copies *copies, raddr_t address, uint64_t bytes)
{
	if (bytes > COPY_PART_MAX_BYTES || bytes > sizeof(copies->data) - copies->used_bytes ||
	    copies->count == CAPTURE_MAX_COPIES)
		return false;
	copies->blocks[copies->count++] =
		(struct remote_block){ address, copies->data + copies->used_bytes, bytes };
	copies->used_bytes += bytes + -bytes % 8;
	return true;
}

static bool is_listed(const struct code_copies *copies, raddr_t code)
{
	for (size_t i = copies->count; i > 0; i--)
		if (copies->blocks[i - 1].address == code)
			return true;
	return false;
}

static uint64_t word_in(const struct remote_block *block, uint32_t offset)
{
	uint64_t word = 0;

	if (offset && (size_t)offset + sizeof(word) <= block->bytes)
		memcpy(&word, (const char *)block->data + offset, sizeof(word));
	return word;
}

static void copy_parts(struct code_copies *copies, struct remote *mem,
		       const struct capture_plan *plan)
{
	struct wanted_part parts[CODES_MAX * PLAN_CODE_PARTS];
	struct remote_block lengths[ARRAY_LEN(parts)];
	size_t codes = copies->count, count = 0;

	for (size_t i = 0; i < codes * PLAN_CODE_PARTS; i++) {
		const struct plan_part *shape = &plan->code_parts[i % PLAN_CODE_PARTS];
		raddr_t address = word_in(&copies->blocks[i / PLAN_CODE_PARTS], shape->pointer);

		if (!address)
			continue;
		parts[count] = (struct wanted_part){ shape, address, UINT64_MAX };
		lengths[count] = (struct remote_block){ address + shape->length,
							&parts[count].length, sizeof(uint64_t) };
		count++;
	}
	mem->read(mem, lengths, count);

	for (size_t i = 0; i < count; i++) {
		const struct plan_part *shape = parts[i].shape;

		if (parts[i].length <= COPY_PART_MAX_BYTES)
			codes_add_block(copies, parts[i].address,
					shape->header_bytes + parts[i].length * shape->item_bytes);
	}
	for (size_t i = 0; i < codes; i++) {
		uint64_t units = word_in(&copies->blocks[i], plan->code_length);

		if (units && units <= COPY_PART_MAX_BYTES)
			codes_add_block(copies, copies->blocks[i].address + plan->code_bytes,
					units * 2);
	}
	mem->read(mem, copies->blocks + codes, copies->count - codes);
}

void codes_copy(struct code_copies *copies, struct walk *walk, struct remote *mem,
		const struct capture_plan *plan, const struct map *settled)
{
	copies->count = copies->used_bytes = 0;
	for (uint32_t i = 0; i < walk->count; i++) {
		struct captured_frame *frame = &walk->frames[i];

		if (map_get(settled, frame->code))
			continue;
		if (is_listed(copies, frame->code) ||
		    (copies->count < CODES_MAX &&
		     codes_add_block(copies, frame->code,
				     MIN(plan->code_bytes, COPY_CODE_MAX_BYTES))))
			frame->flags |= FRAME_COPIED;
	}
	if (!copies->count)
		return;
	mem->read(mem, copies->blocks, copies->count);
	copy_parts(copies, mem, plan);
}
