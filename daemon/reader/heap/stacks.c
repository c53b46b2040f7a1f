#include "daemon/reader/heap/stacks.h"

#include "common/base/clock.h"
#include "daemon/reader/tasks/task_place.h"

#define DESCRIPTION_LIFE_NS ((HEAP_DESCRIPTIONS_LAST_S + 3) * NS_PER_S)
#define STACKS_MAX 262144
#define CODES_MAX 65536
#define CODE_UNITS_MAX ((size_t)16 << 20)

struct described_code {
	int64_t until_ns;
	struct cached_code cached;
};

struct described_stack {
	int64_t until_ns;
	struct place place;
};

static void forget_code(struct heap_stacks *stacks, uint64_t fingerprint)
{
	AUTO(mem_release) struct described_code *known = map_remove(&stacks->codes, fingerprint);

	if (!known)
		return;
	stacks->code_units -= known->cached.code->unit_count;
	code_destroy(known->cached.code);
}

static size_t take_copies(struct cursor *entry, struct remote_block *out, size_t most)
{
	struct heap_copy copy;
	size_t count = 0;

	while (count < most && cursor_read(entry, &copy, sizeof(copy)) &&
	       copy.bytes <= entry->left) {
		const void *data = cursor_take(entry, (copy.bytes + 7) / 8 * 8);

		if (data)
			out[count++] =
				(struct remote_block){ copy.address, (void *)data, copy.bytes };
	}
	return count;
}

void heap_stacks_add_code(struct heap_stacks *stacks, struct sampler *sampler, struct image *image,
			  struct cursor entry, int64_t time_ns)
{
	struct remote_block blocks[1 + PLAN_CODE_PARTS];
	struct heap_code head;

	if (!cursor_read(&entry, &head, sizeof(head)) || !head.fingerprint)
		return;
	forget_code(stacks, head.fingerprint);
	if (stacks->codes.len >= CODES_MAX || stacks->code_units > CODE_UNITS_MAX)
		return;
	struct remote_copies copies = remote_copies(
		blocks, take_copies(&entry, blocks, ARRAY_LEN(blocks)), &image->mem.remote);
	struct objects copied = { &copies.remote, &image->python, &image->kinds };
	struct objects live = image_objects(image);
	struct described_code known = { time_ns + DESCRIPTION_LIFE_NS,
					{ .code = code_create(&copied, head.address) } };

	if (!known.cached.code)
		return;
	naming_complete(&sampler->naming, &live, known.cached.code,
			&(struct captured_frame){ .extra = head.extra });
	stacks->code_units += known.cached.code->unit_count;
	map_put(&stacks->codes, head.fingerprint, xmemdup(&known, sizeof(known)));
}

static bool locate(const struct heap_stacks *stacks, struct image *image,
		   const struct captured_frame *frames, size_t count, struct located_frame *out)
{
	struct objects live = image_objects(image);

	for (size_t i = 0; i < count; i++) {
		struct described_code *known = map_get(&stacks->codes, frames[i].code);
		enum frame_place found =
			known ? code_locate(known->cached.code, &live, &frames[i], &out[i].unit)
			      : PLACE_IMPOSSIBLE;

		if (found == PLACE_IMPOSSIBLE)
			return false;
		naming_retry(&live, &known->cached, &frames[i]);
		out[i].entry = found == PLACE_FOUND ? &known->cached : NULL;
	}
	return true;
}

static uint32_t build(struct tally *tally, const struct image *image,
		      const struct located_frame *located, size_t count, bool is_cut)
{
	uint32_t stack = NO_STACK;
	size_t leaf = 0;

	while (leaf < count && !located[leaf].entry)
		leaf++;
	if (leaf == count)
		return tally_marker(tally, stack, FRAME_NO_PYTHON);
	for (size_t i = count; i-- > leaf;) {
		if (is_cut && i == CAPTURE_LEAF_FRAMES - 1)
			stack = tally_marker(tally, stack, FRAME_CUT);
		if (located[i].entry)
			stack = profile_add_stack(
				&tally->catalogue, stack,
				sampler_add_frame(tally, image, located[i], i == leaf));
	}
	return stack;
}

/* Finds the task's windows. While one is open, the agent describes each sample's stack anew. */
static void find_claim(struct sampler *sampler, struct image *image, const struct heap_stack *head,
		       const struct captured_frame *frames, const struct located_frame *located,
		       size_t count, struct place *place)
{
	struct record_sample record = { .header.tid = (pid_t)head->thread.tid,
					.context_variables = head->context_variables,
					.frame_count = (uint32_t)count };

	place->claim.is_heap_sample = true;
	place->claim.frame = windows_task_frame(&image->windows, frames, count);
	task_place(sampler, image, &record, frames, located, place);
}

void heap_stacks_add(struct heap_stacks *stacks, struct sampler *sampler, struct image *image,
		     struct cursor entry, int64_t time_ns)
{
	struct described_stack known = { .until_ns = time_ns + DESCRIPTION_LIFE_NS };
	struct located_frame located[CAPTURE_MAX_FRAMES];
	struct heap_stack head;

	if (!cursor_read(&entry, &head, sizeof(head)) || !head.fingerprint)
		return;
	const struct captured_frame *frames = (const void *)entry.at;
	size_t count = MIN(entry.left / sizeof(*frames), CAPTURE_MAX_FRAMES);

	free(map_remove(&stacks->stacks, head.fingerprint));
	if (stacks->stacks.len >= STACKS_MAX || tally_is_full(&sampler->tally) ||
	    !locate(stacks, image, frames, count, located))
		return;
	known.place.stack = build(&sampler->tally, image, located, count, head.is_cut);
	if (head.is_for_task)
		find_claim(sampler, image, &head, frames, located, count, &known.place);
	map_put(&stacks->stacks, head.fingerprint, xmemdup(&known, sizeof(known)));
}

struct place heap_stacks_find(const struct heap_stacks *stacks, uint64_t fingerprint)
{
	const struct described_stack *known = map_get(&stacks->stacks, fingerprint);

	return known ? known->place : (struct place){ .stack = NO_STACK };
}

void heap_stacks_expire(struct heap_stacks *stacks, int64_t time_ns)
{
	VEC(uint64_t) old = { 0 };

	MAP_EACH(slot, &stacks->stacks)
		if (((struct described_stack *)slot->value)->until_ns < time_ns)
			vec_push(&old, slot->key);
	VEC_EACH(key, &old)
		free(map_remove(&stacks->stacks, *key));
	old.len = 0;
	MAP_EACH(slot, &stacks->codes)
		if (((struct described_code *)slot->value)->until_ns < time_ns)
			vec_push(&old, slot->key);
	VEC_EACH(key, &old)
		forget_code(stacks, *key);
	vec_deinit(&old);
}

void heap_stacks_list(struct heap_stacks *stacks, stack_refs *out)
{
	MAP_EACH(slot, &stacks->stacks)
		vec_push(out, &((struct described_stack *)slot->value)->place.stack);
}

void heap_stacks_deinit(struct heap_stacks *stacks)
{
	MAP_EACH(slot, &stacks->codes)
		code_destroy(((struct described_code *)slot->value)->cached.code);
	map_deinit_and_free(&stacks->codes);
	map_deinit_and_free(&stacks->stacks);
}
