#include "cli/view/dump.h"

#include "cli/query/facts.h"
#include "cli/view/frame_line.h"
#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/units.h"

#include <inttypes.h>

#define INDENT 4
/* A frame that repeats, as in recursion, is shown this often. */
#define REPEATS_SHOWN 3
#define LONGEST_S 1e9

struct page {
	struct canvas *canvas;
	const json_t *answer;
	struct map threads; /* by tid */
	struct frame_lines lines;
};

typedef VEC(const json_t *) thread_vec;

static const struct {
	const char *reason, *words;
} waits[] = {
	{ "gil", "waiting for the GIL" },   { "sleep", "sleeping" },
	{ "lock", "waiting on a lock" },    { "socket", "waiting on a socket or pipe" },
	{ "disk", "waiting for the disk" }, { "child", "waiting for a child process" },
};

static bool is_true(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static bool member_is(const json_t *object, const char *key, const char *text)
{
	return text_equal(fact_text(object, key), text);
}

static struct short_text duration(double seconds)
{
	return units_duration((int64_t)(CLAMP(seconds, 0, LONGEST_S) * NS_PER_S));
}

static void append_name(struct buffer *out, const json_t *thread)
{
	const char *name = fact_text(thread, "name");

	buffer_printf(out, "%" PRId64, fact_integer(thread, "tid"));
	if (*name)
		buffer_printf(out, " \"%s\"", name);
	else if (*fact_text(thread, "os_name"))
		buffer_printf(out, " (%s)", fact_text(thread, "os_name"));
}

static void append_owner(const struct page *page, struct buffer *out, const json_t *owner)
{
	const json_t *thread = map_get(&page->threads, (uint64_t)fact_integer(owner, "tid"));
	const json_t *frame = json_object_get(owner, "frame");

	if (thread)
		append_name(out, thread);
	else
		buffer_puts(out, "a thread that has ended");
	buffer_printf(out, " (%s", fact_text(owner, "evidence"));
	if (frame)
		buffer_printf(out, " from %s in %s",
			      member_is(owner, "through", "with") ? "a with block" : "acquire()",
			      fact_text(frame, "function"));
	buffer_puts(out, ")");
}

/* "Lock 0x7f10, held by 12 "db" (recorded)" */
static void append_blocker(const struct page *page, struct buffer *out, const json_t *blocker)
{
	const json_t *owner = json_object_get(blocker, "owner");

	if (member_is(blocker, "type", "Thread") && json_is_object(owner)) {
		buffer_puts(out, "the end of ");
		append_owner(page, out, owner);
	} else {
		if (member_is(blocker, "type", "GIL"))
			buffer_puts(out, "the GIL");
		else
			buffer_printf(out, "%s %s", fact_text(blocker, "type"),
				      fact_text(blocker, "address"));
		if (owner)
			buffer_puts(out, json_is_object(owner) ? ", held by " : ", owner unknown");
		if (json_is_object(owner))
			append_owner(page, out, owner);
	}
	if (is_true(blocker, "timeout"))
		buffer_puts(out, ", with a timeout");
}

static const char *state_words(const struct page *page, const json_t *thread)
{
	if (member_is(thread, "state", "stopped"))
		return "stopped";
	if (member_is(thread, "state", "running"))
		return is_true(page->answer, "gil") && !is_true(thread, "holds_gil")
			       ? "running without the GIL"
			       : "running";
	for (size_t i = 0; i < ARRAY_LEN(waits); i++)
		if (member_is(thread, "reason", waits[i].reason))
			return waits[i].words;
	return "waiting";
}

static void put_durations(struct page *page, const thread_vec *group)
{
	double shortest = LONGEST_S, longest = -1;

	VEC_EACH(it, group) {
		if (!json_object_get(*it, "state_s"))
			continue;
		shortest = MIN(shortest, fact_number(*it, "state_s"));
		longest = MAX(longest, fact_number(*it, "state_s"));
	}
	if (longest < 0)
		return;
	canvas_printf(page->canvas, STYLE_PLAIN, " for %s", duration(shortest).text);
	if (!text_equal(duration(shortest).text, duration(longest).text))
		canvas_printf(page->canvas, STYLE_PLAIN, " to %s", duration(longest).text);
}

static void remark(struct page *page, enum style style, const char *text)
{
	canvas_line(page->canvas, BAR_NONE);
	canvas_pad(page->canvas, INDENT / 2);
	canvas_wrap(page->canvas, style, text);
}

static void draw_heading(struct page *page, const thread_vec *group)
{
	const json_t *first = group->items[0], *blocker = json_object_get(first, "waits_for");
	AUTO(buffer_deinit) struct buffer names = { 0 };
	AUTO(buffer_deinit) struct buffer words = { 0 };
	struct canvas *canvas = page->canvas;

	VEC_EACH(it, group) {
		buffer_puts(&names, names.len ? ", " : "");
		append_name(&names, *it);
	}
	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	if (group->len == 1)
		canvas_printf(canvas, STYLE_BOLD, "Thread %s: ", names.data);
	else
		canvas_printf(canvas, STYLE_BOLD, "%zu threads: ", group->len);
	canvas_put(canvas, member_is(first, "state", "running") ? STYLE_GOOD : STYLE_PLAIN,
		   state_words(page, first));
	put_durations(page, group);
	if (is_true(first, "holds_gil"))
		canvas_put(canvas, STYLE_WARM, ", holds the GIL");
	if (group->len == 1 && member_is(first, "state", "running"))
		canvas_printf(canvas, STYLE_PLAIN, ", %s of CPU so far",
			      duration(fact_number(first, "cpu_s")).text);
	if (group->len > 1)
		remark(page, STYLE_DIM, names.data);
	if (blocker && !member_is(blocker, "type", "GIL")) {
		buffer_puts(&words, "waits for ");
		append_blocker(page, &words, blocker);
		remark(page, STYLE_WARM, words.data);
	}
	if (member_is(first, "certainty", "unverified"))
		remark(page, STYLE_WARM, "unverified: it ran while it was read");
	if (member_is(first, "certainty", "unread"))
		remark(page, STYLE_WARM, "no stack: its frames never kept still, or are damaged");
	if (is_true(first, "native_failed"))
		remark(page, STYLE_DIM, "some native frames are missing");
}

static void draw_frame(struct page *page, const json_t *frame, int source_column)
{
	bool native = json_object_get(frame, "library") != NULL;
	struct canvas *canvas = page->canvas;
	const json_t *variable;
	size_t index;

	canvas_line(canvas, BAR_NONE);
	canvas_pad(canvas, INDENT);
	frame_line_put(&page->lines, canvas, frame, native, source_column);
	json_array_foreach(json_object_get(frame, "locals"), index, variable) {
		canvas_line(canvas, BAR_NONE);
		canvas_pad(canvas, 2 * INDENT);
		canvas_printf(canvas, is_true(variable, "argument") ? STYLE_BOLD : STYLE_PLAIN,
			      "%s", fact_text(variable, "name"));
		canvas_put(canvas, STYLE_DIM, " = ");
		canvas_wrap(canvas, STYLE_PLAIN, fact_text(variable, "value"));
	}
}

static void put_aside(struct page *page, char *text)
{
	canvas_line(page->canvas, BAR_NONE);
	canvas_pad(page->canvas, INDENT);
	canvas_put(page->canvas, STYLE_DIM, text);
	free(text);
}

static void draw_stack(struct page *page, const json_t *thread)
{
	const json_t *frames = json_array_get(json_object_get(page->answer, "stacks"),
					      (size_t)fact_integer(thread, "stack"));
	int source_column = frame_lines_source_column(&page->lines, frames, INDENT);
	size_t count = json_array_size(frames), repeats = 0;

	for (size_t i = 0; i < count; i++) {
		const json_t *frame = json_array_get(frames, i);

		if (++repeats <= REPEATS_SHOWN)
			draw_frame(page, frame, source_column);
		if (json_equal(frame, json_array_get(frames, i + 1)))
			continue;
		if (repeats > REPEATS_SHOWN)
			put_aside(page,
				  xasprintf("[%zu more of the same]", repeats - REPEATS_SHOWN));
		repeats = 0;
	}
	if (is_true(thread, "cut"))
		put_aside(page, xstrdup("[deeper than this]"));
	if (!count && !member_is(thread, "certainty", "unread"))
		put_aside(page, xstrdup("[no Python frames]"));
}

/* Equal for threads that differ in nothing that their group shows as one. */
static char *group_key(const json_t *thread)
{
	static const char *const keys[] = { "stack",	 "state",     "reason", "holds_gil",
					    "certainty", "waits_for", "cut",	"native_failed" };
	json_t *values = json_object();

	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		json_object_set(values, keys[i], json_object_get(thread, keys[i]));
	char *key = json_dumps(values, JSON_COMPACT);

	json_decref(values);
	return key;
}

static void draw_groups(struct page *page)
{
	AUTO(intern_deinit) struct intern keys = { 0 };
	VEC(thread_vec) groups = { 0 };
	const json_t *thread;
	size_t index;

	json_array_foreach(json_object_get(page->answer, "threads"), index, thread) {
		AUTO(mem_release) char *key = group_key(thread);
		uint32_t number = intern_add(&keys, key, strlen(key));

		if (number >= groups.len)
			vec_push(&groups, (thread_vec){ 0 });
		vec_push(&groups.items[number], thread);
	}
	VEC_EACH(group, &groups) {
		draw_heading(page, group);
		draw_stack(page, group->items[0]);
		vec_deinit(group);
	}
	vec_deinit(&groups);
}

static void draw_deadlock(struct page *page, const json_t *deadlock)
{
	const json_t *tid;
	size_t index;

	canvas_line(page->canvas, BAR_NONE);
	canvas_line(page->canvas, BAR_NONE);
	canvas_printf(page->canvas, STYLE_HOT, "Deadlock (%s)", fact_text(deadlock, "evidence"));
	json_array_foreach(json_object_get(deadlock, "tids"), index, tid) {
		const json_t *thread = map_get(&page->threads, (uint64_t)json_integer_value(tid));
		AUTO(buffer_deinit) struct buffer words = { 0 };

		append_name(&words, thread);
		buffer_puts(&words, " waits for ");
		append_blocker(page, &words, json_object_get(thread, "waits_for"));
		remark(page, STYLE_PLAIN, words.data);
	}
}

static void draw_summary(struct page *page)
{
	const json_t *answer = page->answer, *threads = json_object_get(answer, "threads"), *thread;
	AUTO(buffer_deinit) struct buffer words = { 0 };
	size_t count = json_array_size(threads), holders = 0, index;

	canvas_line(page->canvas, BAR_NONE);
	canvas_printf(page->canvas, STYLE_BOLD, "Process %" PRId64 ": ",
		      fact_integer(answer, "pid"));
	canvas_put(page->canvas, STYLE_PLAIN, fact_text(answer, "command"));
	buffer_printf(&words, "CPython %s, %zu thread%s, ", fact_text(answer, "python"), count,
		      count == 1 ? "" : "s");
	json_array_foreach(threads, index, thread) {
		if (!is_true(thread, "holds_gil"))
			continue;
		buffer_puts(&words, holders++ ? " and " : "GIL held by ");
		append_name(&words, thread);
	}
	if (!holders)
		buffer_puts(&words, is_true(answer, "gil") ? "GIL free" : "no GIL");
	if (fact_integer(answer, "pauses"))
		buffer_printf(&words, ", paused for %.1f ms",
			      fact_number(answer, "paused_s") * 1000);
	canvas_line(page->canvas, BAR_NONE);
	canvas_wrap(page->canvas, STYLE_PLAIN, words.data);
}

void dump_draw(struct canvas *canvas, const json_t *process, bool full_filenames)
{
	struct page page = { .canvas = canvas, .answer = process };
	json_t *item;
	size_t index;

	frame_lines_init(&page.lines, process, full_filenames);
	json_array_foreach(json_object_get(process, "threads"), index, item)
		if (fact_integer(item, "tid"))
			map_put(&page.threads, (uint64_t)fact_integer(item, "tid"), item);
	draw_summary(&page);
	json_array_foreach(json_object_get(process, "deadlocks"), index, item)
		draw_deadlock(&page, item);
	draw_groups(&page);
	map_deinit(&page.threads);
	frame_lines_deinit(&page.lines);
}
