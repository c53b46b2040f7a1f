/* The input is a process's memory. Each framework's programs chase it, and what they find is named.
 */
#include "daemon/remote/chase.h"

#include "daemon/reader/endpoints/frameworks.h"
#include "daemon/reader/endpoints/routes.h"
#include "tests/fuzz/harness.h"

/* Low, so that one changed byte can make a pointer. */
#define BASE 8

static const struct chase_layout layout = {
	.string_type = 0x10,
	.cell_type = 0x18,
	.function_type = 0x20,
	.coroutine_type = 0x28,
	.builtin_type = 0x30,
	.future_type = 0x38,
	.task_type = 0x40,
	.minor = 13,
	.object_type = 8,
	.object_length = 16,
	.type_flags = 8,
	.type_bytes = 16,
	.type_dict_offset = 24,
	.dict_keys = 32,
	.dict_values = 40,
	.string_state = 24,
	.string_ascii_data = 32,
	.tuple_items = 24,
	.frame_locals = 8,
	.code_local_names = 8,
};

static void name(struct cursor words)
{
	static struct sampler sampler;
	struct image image = { .process.command = "" };
	struct found_clues clues;

	clues_read(words, &clues);
	struct place_request request = routes_name(&sampler, &image, &clues, true);

	if (clues.route[0] && !clues.method[0] && request.endpoint)
		abort();
	if (strlen(request.unrouted) >= UNROUTED_BYTES || clues.template_count > CHASE_REPEATS ||
	    clues_start_ns(clues.stamp, INT64_C(1) << 60) > INT64_C(1) << 60)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	static const struct code codes[] = {
		{ .file = "/flask/app.py", .name = "Flask.wsgi_app" },
		{ .file = "/django/core/handlers/exception.py", .name = "inner" },
		{ .file = "/concurrent/futures/thread.py", .name = "_WorkItem.run" },
		{ .file = "/gunicorn/workers/sync.py", .name = "handle_request" },
	};
	static struct chase_table table = { .filter = UINT64_MAX };
	struct remote_block block = { BASE, (void *)data, bytes };
	struct remote_copies mem = remote_copies(&block, 1, NULL);
	struct captured_frame frames[ARRAY_LEN(codes)];
	AUTO(mem_release) struct chase *chase = xcalloc(1, sizeof(*chase));
	framework_set seen = 0;

	table.layout = layout;
	for (size_t i = 0; i < ARRAY_LEN(codes); i++) {
		frames[i] = (struct captured_frame){ BASE, .code = i + 1 };
		table.anchors[i].code = i + 1;
		framework_compile(framework_site(framework_of(&codes[i], &seen), &codes[i]), ~0U,
				  table.anchors[i].ops);
	}
	chase_frames(chase, &table, &mem.remote, frames, ARRAY_LEN(frames), 0);
	if (chase->clues.bytes >= CLUES_MAX_BYTES || chase->clues.bytes % 8)
		abort();
	name(cursor_over(chase->clues.words, chase->clues.bytes));
	// The heap agent's clues lie in the target, which can write anything there.
	name(cursor_over(data, bytes));
	return 0;
}
