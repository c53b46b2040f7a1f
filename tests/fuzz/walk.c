/*
 * The tracer's walk and the reader's look at code objects, over a made-up process. The first byte
 * chooses the version. Then come triples of 16-bit numbers: a word of memory, a value, and how to
 * store it there: as the address of that word if the third is odd, and otherwise shifted left by
 * half the third.
 */
#include "daemon/capture/walk.h"

#include "common/base/cursor.h"
#include "daemon/capture/codes.h"
#include "daemon/python/jinja.h"
#include "daemon/python/qualname.h"
#include "tests/fuzz/harness.h"

#define BASE UINT64_C(0x10000000)
#define WORDS 8192
#define FRAMES_LOOKED_AT 16

struct process {
	uint64_t memory[WORDS];
	struct pages pages;
	struct walk walk;
	struct code_copies copies;
};

static void fill(uint64_t *memory, struct cursor input)
{
	memset(memory, 0, WORDS * sizeof(*memory));
	for (uint16_t store[3]; cursor_read(&input, store, sizeof(store));) {
		uint64_t number = (uint64_t)store[1] << (store[2] >> 1) % 64;

		memory[store[0] % WORDS] = store[2] & 1 ? BASE + (uint64_t)store[1] * 8
							: memory[store[0] % WORDS] | number;
	}
}

static void look_at_code(const struct objects *objects, const struct captured_frame *frame)
{
	struct code *code = code_create(objects, frame->code);
	size_t unit = 0, budget = 200;

	if (!code)
		return;
	if (code_locate(code, objects, frame, &unit) == PLACE_FOUND && unit >= code->unit_count)
		abort();
	if (!layout_has_inline_frames(objects->python->layout))
		qualname_improve(objects, code, frame->extra, &budget);
	jinja_translate(objects, code, code_frame_globals(objects, frame));
	code_destroy(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	static struct process process;

	if (!bytes)
		return 0;
	unsigned choice = data[0] % 9;
	struct interpreter python = { layout_find(3, choice == 8 ? 14 : 8 + choice, choice == 8),
				      .runtime = BASE };
	struct remote_block whole = { BASE, process.memory, sizeof(process.memory) };
	struct remote_copies mem = remote_copies(&whole, 1, NULL);
	struct identity who = { .inner_tid = 1, .pthread = data[0] & 0x80 ? 0 : BASE };
	struct map settled = { 0 }, kinds = { 0 };
	page_hints hints = { 0 };

	python.offsets = python.layout->offsets;
	struct capture_plan plan = layout_plan(&python);

	fill(process.memory, cursor_over(data + 1, bytes - 1));
	// The second time round, the walk runs over what its hints fetched.
	for (int round = 0; round < 2; round++) {
		pages_begin(&process.pages, &mem.remote, &hints, NULL);
		bool whole_chain = walk_thread(&process.walk, &process.pages, &plan, &who, NULL);

		if (process.walk.count > CAPTURE_MAX_FRAMES || (!whole_chain && process.walk.count))
			abort();
		pages_remember(&process.pages, &hints);
	}
	codes_copy(&process.copies, &process.walk, &mem.remote, &plan, &settled);
	struct remote_copies copied =
		remote_copies(process.copies.blocks, process.copies.count, &mem.remote);
	struct objects objects = { &copied.remote, &python, &kinds };

	for (size_t i = 0; i < MIN(process.walk.count, FRAMES_LOOKED_AT); i++)
		look_at_code(&objects, &process.walk.frames[i]);
	map_deinit(&kinds);
	vec_deinit(&hints);
	return 0;
}
