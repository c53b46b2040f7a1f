#include "cli/view/dump.h"

#include "cli/view/frame_line.h"
#include "cli/view/tasks.h"
#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <inttypes.h>

#define INDENT 4
/* A frame that repeats, as in recursion, is shown this often. */
#define REPEATS_SHOWN 3
#define LONGEST_S 1e9

struct page {
	struct canvas *canvas;
	const struct snapshot *answer;
	struct map threads; /* by tid */
	struct frame_lines lines;
};

typedef VEC(const struct snapshot_thread *) thread_vec;

static const struct {
	const char *reason, *words;
} waits[] = {
	{ "gil", "waiting for the GIL" },   { "sleep", "sleeping" },
	{ "lock", "waiting on a lock" },    { "socket", "waiting on a socket or pipe" },
	{ "disk", "waiting for the disk" }, { "child", "waiting for a child process" },
};

static struct short_text duration(double seconds)
{
	return units_duration((int64_t)(CLAMP(seconds, 0, LONGEST_S) * NS_PER_S));
}

static void append_name(struct buffer *out, const struct snapshot_thread *thread)
{
	const char *name = thread->name;

	buffer_printf(out, "%" PRId64, thread->tid);
	if (*name)
		buffer_printf(out, " \"%s\"", name);
	else if (*thread->os_name)
		buffer_printf(out, " (%s)", thread->os_name);
}

static void append_owner(const struct page *page, struct buffer *out,
			 const struct snapshot_owner *owner)
{
	const struct snapshot_thread *thread = map_get(&page->threads, (uint64_t)owner->tid);

	if (thread)
		append_name(out, thread);
	else
		buffer_puts(out, "a thread that has ended");
	buffer_printf(out, " (%s", owner->evidence);
	if (owner->frame.json)
		buffer_printf(out, " from %s in %s",
			      text_equal(owner->through, "with") ? "a with block" : "acquire()",
			      owner->frame.function);
	buffer_puts(out, ")");
}

/* "Lock 0x7f10, held by 12 "db" (recorded)" */
static void append_blocker(const struct page *page, struct buffer *out,
			   const struct snapshot_blocker *blocker)
{
	const struct snapshot_owner *owner = &blocker->owner;
	bool is_known = *owner->evidence;

	if (text_equal(blocker->type, "Thread") && is_known) {
		buffer_puts(out, "the end of ");
		append_owner(page, out, owner);
	} else {
		if (text_equal(blocker->type, "GIL"))
			buffer_puts(out, "the GIL");
		else
			buffer_printf(out, "%s %s", blocker->type, blocker->address);
		if (blocker->can_be_owned)
			buffer_puts(out, is_known ? ", held by " : ", owner unknown");
		if (is_known)
			append_owner(page, out, owner);
	}
	if (blocker->timeout)
		buffer_puts(out, ", with a timeout");
}

static const char *state_words(const struct page *page, const struct snapshot_thread *thread)
{
	if (text_equal(thread->state, "stopped"))
		return "stopped";
	if (text_equal(thread->state, "running"))
		return page->answer->gil && !thread->holds_gil ? "running without the GIL"
							       : "running";
	for (size_t i = 0; i < ARRAY_LEN(waits); i++)
		if (text_equal(thread->reason, waits[i].reason))
			return waits[i].words;
	return "waiting";
}

static void put_durations(struct page *page, const thread_vec *group)
{
	double shortest = LONGEST_S, longest = -1;

	VEC_EACH(it, group) {
		if (!(*it)->has_state_s)
			continue;
		shortest = MIN(shortest, (*it)->state_s);
		longest = MAX(longest, (*it)->state_s);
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
	const struct snapshot_thread *first = group->items[0];
	const struct snapshot_blocker *blocker = &first->waits_for;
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
	canvas_put(canvas, text_equal(first->state, "running") ? STYLE_GOOD : STYLE_PLAIN,
		   state_words(page, first));
	put_durations(page, group);
	if (first->holds_gil)
		canvas_put(canvas, STYLE_WARM, ", holds the GIL");
	if (group->len == 1 && text_equal(first->state, "running"))
		canvas_printf(canvas, STYLE_PLAIN, ", %s of CPU so far",
			      duration(first->cpu_s).text);
	if (group->len > 1)
		remark(page, STYLE_DIM, names.data);
	if (blocker->json && !text_equal(blocker->type, "GIL")) {
		buffer_puts(&words, "waits for ");
		append_blocker(page, &words, blocker);
		remark(page, STYLE_WARM, words.data);
	}
	if (text_equal(first->certainty, "unverified"))
		remark(page, STYLE_WARM, "unverified: it ran while it was read");
	if (text_equal(first->certainty, "unread"))
		remark(page, STYLE_WARM, "no stack: its frames never kept still, or are damaged");
	if (first->native_failed)
		remark(page, STYLE_DIM, "some native frames are missing");
}

static void draw_frame(struct page *page, const struct snapshot_frame *frame, int source_column)
{
	struct canvas *canvas = page->canvas;

	canvas_line(canvas, BAR_NONE);
	canvas_pad(canvas, INDENT);
	frame_line_put(&page->lines, canvas, frame, frame->is_native, source_column);
	VEC_EACH(variable, &frame->locals) {
		canvas_line(canvas, BAR_NONE);
		canvas_pad(canvas, 2 * INDENT);
		canvas_printf(canvas, variable->argument ? STYLE_BOLD : STYLE_PLAIN, "%s",
			      variable->name);
		canvas_put(canvas, STYLE_DIM, " = ");
		canvas_wrap(canvas, STYLE_PLAIN, variable->value);
	}
}

static void put_aside(struct page *page, char *text)
{
	canvas_line(page->canvas, BAR_NONE);
	canvas_pad(page->canvas, INDENT);
	canvas_put(page->canvas, STYLE_DIM, text);
	free(text);
}

static void draw_stack(struct page *page, const struct snapshot_thread *thread)
{
	const struct snapshot_stack *stack = snapshot_stack(page->answer, thread->stack);
	int source_column = frame_lines_source_column(&page->lines, stack, INDENT);
	size_t count = stack->frames.len, repeats = 0;

	for (size_t i = 0; i < count; i++) {
		const struct snapshot_frame *frame = &stack->frames.items[i];

		if (++repeats <= REPEATS_SHOWN)
			draw_frame(page, frame, source_column);
		if (i + 1 < count && json_equal(frame->json, frame[1].json))
			continue;
		if (repeats > REPEATS_SHOWN)
			put_aside(page,
				  xasprintf("[%zu more of the same]", repeats - REPEATS_SHOWN));
		repeats = 0;
	}
	if (thread->cut)
		put_aside(page, xstrdup("[deeper than this]"));
	if (!count && !text_equal(thread->certainty, "unread"))
		put_aside(page, xstrdup("[no Python frames]"));
}

/* Equal for threads that differ in nothing that their group shows as one. */
static char *group_key(const struct snapshot_thread *thread)
{
	AUTO(mem_release) char *blocker = json_dumps(thread->waits_for.json, JSON_COMPACT);

	return xasprintf("%" PRId64 " %s %s %s %d %d %d %s", thread->stack, thread->state,
			 thread->reason, thread->certainty, thread->holds_gil, thread->cut,
			 thread->native_failed, blocker ? blocker : "");
}

static void draw_groups(struct page *page)
{
	AUTO(intern_deinit) struct intern keys = { 0 };
	VEC(thread_vec) groups = { 0 };

	VEC_EACH(thread, &page->answer->threads) {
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

static void draw_deadlock(struct page *page, const struct snapshot_deadlock *deadlock)
{
	canvas_line(page->canvas, BAR_NONE);
	canvas_line(page->canvas, BAR_NONE);
	canvas_printf(page->canvas, STYLE_HOT, "Deadlock (%s)", deadlock->evidence);
	VEC_EACH(tid, &deadlock->tids) {
		const struct snapshot_thread *thread = map_get(&page->threads, (uint64_t)*tid);
		AUTO(buffer_deinit) struct buffer words = { 0 };

		if (!thread)
			continue;
		append_name(&words, thread);
		buffer_puts(&words, " waits for ");
		append_blocker(page, &words, &thread->waits_for);
		remark(page, STYLE_PLAIN, words.data);
	}
}

static void draw_summary(struct page *page)
{
	const struct snapshot *answer = page->answer;
	AUTO(buffer_deinit) struct buffer words = { 0 };
	size_t count = answer->threads.len, holders = 0;

	canvas_line(page->canvas, BAR_NONE);
	canvas_printf(page->canvas, STYLE_BOLD, "Process %" PRId64 ": ", answer->pid);
	canvas_put(page->canvas, STYLE_PLAIN, answer->command);
	buffer_printf(&words, "CPython %s, %zu thread%s, ", answer->python, count,
		      count == 1 ? "" : "s");
	VEC_EACH(thread, &answer->threads) {
		if (!thread->holds_gil)
			continue;
		buffer_puts(&words, holders++ ? " and " : "GIL held by ");
		append_name(&words, thread);
	}
	if (!holders)
		buffer_puts(&words, answer->gil ? "GIL free" : "no GIL");
	if (answer->pauses)
		buffer_printf(&words, ", paused for %.1f ms", answer->paused_s * 1000);
	canvas_line(page->canvas, BAR_NONE);
	canvas_wrap(page->canvas, STYLE_PLAIN, words.data);
}

void dump_draw(struct canvas *canvas, const struct snapshot *process, bool full_filenames)
{
	struct page page = { .canvas = canvas, .answer = process };

	frame_lines_init(&page.lines, process, full_filenames);
	VEC_EACH(thread, &process->threads)
		if (thread->tid)
			map_put(&page.threads, (uint64_t)thread->tid, thread);
	draw_summary(&page);
	VEC_EACH(deadlock, &process->deadlocks)
		draw_deadlock(&page, deadlock);
	draw_groups(&page);
	tasks_draw_greenlets(canvas, process, &page.lines);
	map_deinit(&page.threads);
	frame_lines_deinit(&page.lines);
}
