#include "cli/view/tasks.h"

#include "cli/query/task_groups.h"
#include "cli/view/frame_line.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <math.h>

#define NAMES_SHOWN 3
#define NEARLY 0.75
#define LONGEST_SHOWN_S 1e9

static const struct state {
	const char *name, *words;
	enum style style;
} states[] = {
	{ "running", "running", STYLE_GOOD },
	{ "ready", "ready to run", STYLE_WARM },
	{ "new", "not started", STYLE_WARM },
	{ "waiting", "waiting", STYLE_PLAIN },
};

struct screen {
	struct canvas *canvas;
	const struct snapshot *process;
	struct frame_lines *lines;
	const char *noun; /* for several */
};

/* The least and the most of some member over a group. */
struct extent {
	double low, high;
	size_t count;
};

static void extent_add(struct extent *extent, double value)
{
	extent->low = MIN(extent->low, value);
	extent->high = MAX(extent->high, value);
	extent->count++;
}

static struct short_text seconds_text(double seconds)
{
	if (seconds <= 0)
		return (struct short_text){ "0 ms" };
	return units_duration((int64_t)(MIN(seconds, LONGEST_SHOWN_S) * NS_PER_S));
}

static void put_extent(struct canvas *canvas, const char *before, struct extent extent)
{
	struct short_text low = seconds_text(extent.low), high = seconds_text(extent.high);

	canvas_printf(canvas, STYLE_PLAIN, "%s%s", before, low.text);
	if (!text_equal(low.text, high.text))
		canvas_printf(canvas, STYLE_PLAIN, " to %s", high.text);
}

/* Lower bounds have no range to give, so this gives the longest and how many come near it. */
static void put_least_time(struct canvas *canvas, const struct task_group *group, double most_s)
{
	double least_s = most_s;
	size_t count = 0;

	VEC_EACH(task, &group->tasks) {
		if ((*task)->waited_s < most_s * NEARLY)
			continue;
		least_s = MIN(least_s, (*task)->waited_s);
		count++;
	}
	if (count < group->tasks.len)
		canvas_printf(canvas, STYLE_PLAIN, ", %zu of them", count);
	canvas_printf(canvas, STYLE_PLAIN, " for at least %s", seconds_text(least_s).text);
}

static void put_times(struct canvas *canvas, const struct task_group *group)
{
	struct extent waited = { INFINITY, -INFINITY, 0 }, due = waited;

	VEC_EACH(task, &group->tasks) {
		if ((*task)->has_waited_s)
			extent_add(&waited, (*task)->waited_s);
		if ((*task)->has_due_in_s)
			extent_add(&due, (*task)->due_in_s);
	}
	if (!waited.count)
		return;
	if (due.count < group->tasks.len) {
		put_least_time(canvas, group, waited.high);
		return;
	}
	put_extent(canvas, " for ", waited);
	if (due.high < 0)
		put_extent(canvas, ", overdue by ",
			   (struct extent){ -due.high, -due.low, due.count });
	else
		put_extent(canvas, ", due in ", due);
}

static void put_doing(const struct screen *screen, const struct task_group *group)
{
	const struct snapshot_task *task = group->tasks.items[0];
	const char *awaits = task->awaits;

	if (!*awaits) {
		for (size_t i = 0; i < ARRAY_LEN(states); i++)
			if (text_equal(task->state, states[i].name))
				canvas_put(screen->canvas, states[i].style, states[i].words);
		return;
	}
	const snapshot_task_vec *tasks = &screen->process->tasks;
	size_t child = task->children.len ? (size_t)task->children.items[0] : 0;

	if (text_equal(awaits, "Task") && group->tasks.len == 1 && child > 0)
		awaits = child <= tasks->len ? tasks->items[child - 1].name : "";
	canvas_put(screen->canvas, STYLE_PLAIN, group->tasks.len == 1 ? "awaits " : "await ");
	canvas_put(screen->canvas, STYLE_KEY, awaits);
	put_times(screen->canvas, group);
}

static void put_names(struct canvas *canvas, enum style style, const struct task_group *group)
{
	for (size_t i = 0; i < MIN(group->tasks.len, NAMES_SHOWN); i++)
		canvas_printf(canvas, style, "%s%s", i ? ", " : "", group->tasks.items[i]->name);
	if (group->tasks.len > NAMES_SHOWN)
		canvas_put(canvas, style, ", \u2026");
}

static void put_heading(const struct screen *screen, const struct task_group *group)
{
	if (group->tasks.len == 1)
		put_names(screen->canvas, STYLE_BOLD, group);
	else
		canvas_printf(screen->canvas, STYLE_BOLD, "%zu %s", group->tasks.len, screen->noun);
	canvas_put(screen->canvas, STYLE_PLAIN, "  ");
	put_doing(screen, group);
	if (group->tasks.len > 1) {
		canvas_put(screen->canvas, STYLE_PLAIN, "  ");
		put_names(screen->canvas, STYLE_DIM, group);
	}
}

static bool is_scheduler(const struct snapshot_frame *frame)
{
	return frame->asyncio || frame->gevent;
}

/* A tree leaves out the scheduler's frames, since the heading names the one that matters. */
static void draw_chain(const struct screen *screen, const struct task_group *group,
		       const char *margin, bool as_tree)
{
	const struct snapshot_stack *stack =
		snapshot_stack(screen->process, group->tasks.items[0]->stack);
	struct snapshot_stack shown = { 0 };

	VEC_EACH(frame, &stack->frames)
		if (!as_tree || frame == stack->frames.items || !is_scheduler(frame))
			vec_push(&shown.frames, *frame);
	int source_column =
		frame_lines_source_column(screen->lines, &shown, canvas_measure(margin));

	VEC_EACH(frame, &shown.frames) {
		canvas_line(screen->canvas, BAR_NONE);
		canvas_put(screen->canvas, STYLE_DIM, margin);
		frame_line_put(screen->lines, screen->canvas, frame, is_scheduler(frame),
			       source_column);
	}
	vec_deinit(&shown.frames);
}

static void draw_groups(const struct screen *screen, const task_group_vec *groups, bool as_tree)
{
	AUTO(buffer_deinit) struct buffer margin = { 0 };
	size_t margin_ends[TASK_TREE_MAX_DEPTH] = { 0 };

	buffer_extend(&margin, 0);
	VEC_EACH(group, groups) {
		bool has_children =
			group + 1 < groups->items + groups->len && group[1].depth > group->depth;

		buffer_truncate(&margin, group->depth ? margin_ends[group->depth - 1] : 0);
		canvas_line(screen->canvas, BAR_NONE);
		if (group->depth) {
			canvas_printf(screen->canvas, STYLE_DIM, "%s%s\u2500 ", margin.data,
				      group->is_last ? "\u2514" : "\u251c");
			buffer_puts(&margin, group->is_last ? "   " : "\u2502  ");
		} else {
			canvas_line(screen->canvas, BAR_NONE);
		}
		margin_ends[group->depth] = margin.len;
		put_heading(screen, group);
		buffer_puts(&margin, has_children ? "\u2502   " : "    ");
		draw_chain(screen, group, margin.data, as_tree);
	}
}

static void put_missing(const struct screen *screen)
{
	if (!screen->process->complete)
		canvas_put(screen->canvas, STYLE_HOT,
			   "; there are more, too many or changing too fast to be read");
}

static void draw_totals(const struct screen *screen, const struct snapshot *process)
{
	size_t total = process->tasks.len;
	const char *separator = ": ";

	canvas_line(screen->canvas, BAR_NONE);
	canvas_printf(screen->canvas, STYLE_PLAIN, "CPython %s, ", process->python);
	if (!process->asyncio && !process->gevent) {
		canvas_put(
			screen->canvas, STYLE_PLAIN,
			"no tasks: it has not imported asyncio, and no hub of gevent's was found");
		canvas_line(screen->canvas, BAR_NONE);
		canvas_put(screen->canvas, STYLE_PLAIN, "For its threads, see: profctl dump");
		return;
	}
	canvas_printf(screen->canvas, STYLE_PLAIN, "%zu task%s", total, total == 1 ? "" : "s");
	for (const struct state *state = states; state < states + ARRAY_LEN(states); state++) {
		size_t count = 0;

		VEC_EACH(task, &process->tasks)
			count += text_equal(task->state, state->name);
		if (!count)
			continue;
		canvas_put(screen->canvas, STYLE_PLAIN, separator);
		canvas_printf(screen->canvas, state->style, "%zu %s", count, state->words);
		separator = ", ";
	}
	put_missing(screen);
}

void tasks_draw(struct canvas *canvas, const struct snapshot *process, bool as_tree,
		bool full_filenames)
{
	struct frame_lines lines;
	struct screen screen = { canvas, process, &lines, "tasks" };
	AUTO(task_groups_deinit)
	task_group_vec groups = task_groups_create(&process->tasks, as_tree);

	frame_lines_init(&lines, process, full_filenames);
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_BOLD, "Process %" PRId64 ": ", process->pid);
	canvas_put(canvas, STYLE_PLAIN, process->command);
	draw_totals(&screen, process);
	draw_groups(&screen, &groups, as_tree);
	frame_lines_deinit(&lines);
}

void tasks_draw_greenlets(struct canvas *canvas, const struct snapshot *dump,
			  struct frame_lines *lines)
{
	struct screen screen = { canvas, dump, lines, "greenlets" };
	AUTO(task_groups_deinit) task_group_vec groups = task_groups_create(&dump->tasks, false);

	if (!dump->tasks.len)
		return;
	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_BOLD, "Suspended greenlets: %zu", dump->tasks.len);
	put_missing(&screen);
	draw_groups(&screen, &groups, false);
}
