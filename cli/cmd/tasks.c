#include "cli/view/tasks.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/source/snapshot.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

#define USUAL_WATCH_NS (500 * NS_PER_MS)
#define LONGEST_WATCH_NS (60 * NS_PER_S)

static bool parse_watch(const char *text, int64_t *out_ns, struct error *err)
{
	*out_ns = text ? 0 : USUAL_WATCH_NS;
	if (text && !text_equal(text, "0") && !units_parse_duration(text, out_ns, err))
		return wrap(err, "--watch");
	return *out_ns <= LONGEST_WATCH_NS ||
	       fail(err, ERR_USAGE,
		    "--watch is a minute at most; for longer, record with: profd attach");
}

/* On the socket, tasks share their stacks. For a script, each has its own. */
static void print_json(const snapshot_vec *processes)
{
	json_t *all = json_array();

	VEC_EACH(process, processes) {
		VEC_EACH(task, &process->tasks) {
			json_object_set(task->json, "frames",
					snapshot_stack(process, task->stack)->json);
			json_object_del(task->json, "stack");
		}
		json_object_del(process->json, "stacks");
		json_array_append(all, process->json);
	}
	envelope_print(stdout,
		       json_pack("{s:i, s:o}", "format", ENVELOPE_FORMAT, "processes", all));
}

static void print_text(const snapshot_vec *processes, flag_set given)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);

	VEC_EACH(process, processes) {
		if (process != processes->items)
			canvas_line(&canvas, BAR_NONE);
		tasks_draw(&canvas, process, given & FLAG(TREE), given & FLAG(FULL_FILENAMES));
	}
	canvas_print(&canvas, stdout);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(snapshot_vec_deinit) snapshot_vec processes = { 0 };
	struct selector selector;
	int64_t watch_ns;

	if (!parse_watch(options->values[FLAG_WATCH], &watch_ns, err) ||
	    !options_selector(options, options_argument(options, 0), &selector, err))
		return false;
	AUTO(json_release) json_t *settings = json_pack("{s:I}", "watch_ns", (json_int_t)watch_ns);
	struct snapshot_query query = { .kind = SNAPSHOT_TASKS,
					.options = settings,
					.subprocesses = options->given & FLAG(SUBPROCESSES) };

	if (!snapshot_take(&selector, &query, &processes, err))
		return false;
	if (options->given & FLAG(JSON))
		print_json(&processes);
	else
		print_text(&processes, options->given);
	return true;
}

const struct command tasks_command = {
	.name = "tasks",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAG(TREE) | FLAG(WATCH) | FLAG(SUBPROCESSES) |
		 FLAG(FULL_FILENAMES) | FLAG(JSON),
	.summary = "show every task or greenlet and what it awaits",
	.description =
		"Shows each asyncio task as it is now: its coroutines, outermost first, what it\n"
		"awaits and for how long. Identical tasks are grouped. It needs no recording and\n"
		"never stops the process. A time is exact where one of asyncio's timers tells;\n"
		"any other is \"at least\" what was seen. Under gevent, each greenlet is a task.\n",
	.examples = "  sudo profctl tasks 8597\n"
		    "  sudo profctl tasks web --tree\n"
		    "  sudo profctl tasks web --watch 10s    find those that never move\n",
	.run = run,
};
