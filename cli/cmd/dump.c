#include "cli/view/dump.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/source/snapshot.h"
#include "common/base/log.h"
#include "common/proto/protocol.h"

#include <inttypes.h>

/* A script wants each thread's frames in the thread, and so each greenlet's. */
static void print_json(const snapshot_vec *processes)
{
	json_t *all = json_array();

	VEC_EACH(process, processes) {
		VEC_EACH(thread, &process->threads)
			json_object_set(thread->json, "frames",
					snapshot_stack(process, thread->stack)->json);
		VEC_EACH(greenlet, &process->tasks)
			json_object_set(greenlet->json, "frames",
					snapshot_stack(process, greenlet->stack)->json);
		json_object_del(process->json, "stacks");
		json_array_append(all, process->json);
	}
	envelope_print(stdout,
		       json_pack("{s:i, s:o}", "format", ENVELOPE_FORMAT, "processes", all));
}

static void print_text(const struct snapshot *process, bool is_first, bool full_filenames)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);

	if (!is_first)
		canvas_line(&canvas, BAR_NONE);
	dump_draw(&canvas, process, full_filenames);
	canvas_print(&canvas, stdout);
}

static bool judge(const struct options *options, enum finding *out_found, struct error *err)
{
	AUTO(json_release)
	json_t *settings = json_pack("{s:b, s:i}", "native", !!(options->given & FLAG(NATIVE)),
				     "locals", (int)options->locals);
	struct snapshot_query query = { .kind = SNAPSHOT_DUMP,
					.options = settings,
					.nonblocking = options->given & FLAG(NONBLOCKING),
					.subprocesses = options->given & FLAG(SUBPROCESSES) };
	AUTO(snapshot_vec_deinit) snapshot_vec processes = { 0 };
	struct selector selector;

	if (!options_selector(options, options_argument(options, 0), &selector, err) ||
	    !snapshot_take(&selector, &query, &processes, err))
		return false;
	VEC_EACH(process, &processes) {
		if (process->deadlocks.len)
			*out_found = FOUND_SOMETHING;
		if (!(options->given & FLAG(JSON)))
			print_text(process, process == processes.items,
				   options->given & FLAG(FULL_FILENAMES));
		if (process->locals_cut)
			log_line("%" PRId64 " has more variables than a dump holds; those of outer "
				 "frames are left out",
				 process->pid);
	}
	if (options->given & FLAG(JSON))
		print_json(&processes);
	return true;
}

const struct command dump_command = {
	.name = "dump",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAG(NATIVE) | FLAG(LOCALS) | FLAG(FULL_FILENAMES) |
		 FLAG(SUBPROCESSES) | FLAG(NONBLOCKING) | FLAG(JSON),
	.summary = "every thread's stack now, with locks and deadlocks",
	.description =
		"Shows what every thread is doing, for how long, who holds the GIL and who holds\n"
		"each lock that is waited for. Exits with 3 if threads wait for each other in a\n"
		"circle. It needs the right to attach, but no recording and no daemon.\n",
	.examples = "  sudo profctl dump 8597\n"
		    "  sudo profctl dump --unit web --locals\n"
		    "  sudo profctl dump 8597 --json | jq '.processes[].threads[].frames[0]'\n",
	.judge = judge,
};
