#include "cli/view/dump.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/query/facts.h"
#include "cli/source/snapshot.h"
#include "common/base/log.h"
#include "common/proto/protocol.h"

#include <inttypes.h>

/* A script wants each thread's frames in the thread. */
static void unshare_stacks(json_t *process)
{
	const json_t *stacks = json_object_get(process, "stacks");
	json_t *thread;
	size_t index;

	json_array_foreach(json_object_get(process, "threads"), index, thread)
		json_object_set(thread, "frames",
				json_array_get(stacks, (size_t)fact_integer(thread, "stack")));
	json_object_del(process, "stacks");
}

static void print_text(const json_t *process, bool is_first, bool full_filenames)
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
	struct snapshot_query query = { .kind = "dump",
					.options = settings,
					.nonblocking = options->given & FLAG(NONBLOCKING),
					.subprocesses = options->given & FLAG(SUBPROCESSES) };
	AUTO(json_release) json_t *processes = NULL;
	struct selector selector;
	json_t *process;
	size_t index;

	if (!options_selector(options, options_argument(options, 0), &selector, err) ||
	    !snapshot_take(&selector, &query, &processes, err))
		return false;
	json_array_foreach(processes, index, process) {
		if (json_array_size(json_object_get(process, "deadlocks")))
			*out_found = FOUND_SOMETHING;
		if (options->given & FLAG(JSON))
			unshare_stacks(process);
		else
			print_text(process, !index, options->given & FLAG(FULL_FILENAMES));
		if (json_is_true(json_object_get(process, "locals_cut")))
			log_line("%" PRId64 " has more variables than a dump holds; those of outer "
				 "frames are left out",
				 fact_integer(process, "pid"));
	}
	if (options->given & FLAG(JSON))
		envelope_print(stdout, json_pack("{s:i, s:O}", "format", ENVELOPE_FORMAT,
						 "processes", processes));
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
