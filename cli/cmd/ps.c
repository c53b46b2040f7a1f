#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/query/facts.h"
#include "cli/query/host.h"
#include "cli/source/daemon.h"
#include "cli/view/grid.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

#include <math.h>
#include <pwd.h>
#include <unistd.h>

/* The recording that holds a live process, and its entry there; both NULL if there is none. */
struct holder {
	const json_t *recording, *process;
};

static struct holder holder_of(const json_t *recordings, pid_t pid)
{
	json_t *recording, *process;
	size_t i, j;

	json_array_foreach(recordings, i, recording)
		json_array_foreach(json_object_get(recording, "processes"), j, process)
			if (fact_is_live(recording) && fact_integer(process, "pid") == pid &&
			    json_is_true(json_object_get(process, "alive")))
				return (struct holder){ recording, process };
	return (struct holder){ 0 };
}

static bool is_recorded(const void *recordings, pid_t pid)
{
	return holder_of(recordings, pid).recording != NULL;
}

static json_t *describe(const struct host_process *process, const json_t *recordings)
{
	struct holder holder = holder_of(recordings, process->pid);
	const char *exact = fact_text(holder.process, "python");
	const struct passwd *user = getpwuid(process->uid);
	AUTO(mem_release) char *number = xasprintf("%u", process->uid);
	json_t *row =
		json_pack("{s:i, s:i, s:I, s:o, s:o, s:i, s:f, s:f, s:I}", "pid", process->pid,
			  "parent_pid", process->parent_pid, "uid", (json_int_t)process->uid,
			  "user", fact_string(user ? user->pw_name : number), "command",
			  fact_string(process->command), "threads", (int)process->threads, "cpu_s",
			  (double)process->cpu_ns / NS_PER_S, "utilization",
			  round(process->utilization * 100) / 100, "rss_bytes",
			  (json_int_t)process->rss_bytes);

	if (*exact || *process->python)
		json_object_set_new(row, "python", json_string(*exact ? exact : process->python));
	if (holder.recording)
		json_object_set(row, "recording", json_object_get(holder.recording, "name"));
	return row;
}

/* The interpreter's folder would push the script off a narrow screen. */
static const char *without_folder(const char *command)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));

	return slash ? slash + 1 : command;
}

static void print_text(const json_t *rows)
{
	static const struct grid_column headings[] = {
		{ "PID", .right = true },
		{ "USER", .narrowest = 8, .spare = 2 },
		{ "PYTHON", .spare = 1 },
		{ "CPU%", .right = true },
		{ "RSS", .right = true, .min_width = 5 },
		{ "THREADS", .right = true, .spare = 3 },
		{ "RECORDING", .narrowest = 10 },
		{ "COMMAND", .narrowest = 32 },
	};
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(grid_deinit) struct grid grid = { 0 };
	size_t index;
	json_t *row;

	for (size_t i = 0; i < ARRAY_LEN(headings); i++)
		grid_add_column(&grid, headings[i]);
	json_array_foreach(rows, index, row) {
		const char *python = fact_text(row, "python"), *name = fact_text(row, "recording");

		grid_take(&grid, STYLE_PLACE, xasprintf("%.0f", fact_number(row, "pid")));
		grid_add(&grid, STYLE_PLAIN, fact_text(row, "user"));
		grid_add(&grid, STYLE_PLAIN, *python ? python : "?");
		grid_take(&grid, STYLE_PLAIN,
			  xasprintf("%.0f", 100 * fact_number(row, "utilization")));
		grid_add(&grid, STYLE_PLAIN, units_bytes(fact_number(row, "rss_bytes")).text);
		grid_take(&grid, STYLE_PLAIN, xasprintf("%.0f", fact_number(row, "threads")));
		grid_add(&grid, *name ? STYLE_GOOD : STYLE_DIM, *name ? name : "-");
		grid_add(&grid, STYLE_PLAIN, without_folder(fact_text(row, "command")));
	}
	grid_draw(&grid, &canvas, GRID_NO_CURSOR);
	canvas_print(&canvas, stdout);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(host_list_deinit) struct host_list list = { 0 };
	AUTO(json_release) json_t *reply = NULL;
	AUTO(json_release) json_t *rows = json_array();

	if (!daemon_list(options->selector.socket, &reply, err) && err->kind != ERR_UNAVAILABLE)
		log_line("cannot tell which are recorded: %s", err->message);
	const json_t *recordings = json_object_get(reply, "recordings");

	if (!host_list_init(&list, is_recorded, recordings, err))
		return false;
	VEC_EACH(process, &list.processes)
		json_array_append_new(rows, describe(process, recordings));
	if (options->given & FLAG(JSON))
		envelope_print(stdout, json_pack("{s:i, s:O}", "format", ENVELOPE_FORMAT,
						 "processes", rows));
	else if (list.processes.len)
		print_text(rows);
	else
		log_line("found no Python process%s",
			 geteuid() ? ". Other users' processes show more under sudo" : "");
	return true;
}

const struct command ps_command = {
	.name = "ps",
	.arguments = "",
	.flags = FLAG(JSON),
	.summary = "list the Python processes on this host",
	.description =
		"Lists this host's Python processes and marks those that are recorded. It needs\n"
		"no daemon. Without root, another user's process is known only by its name.\n",
	.examples = "  profctl ps\n"
		    "  profctl ps --json | jq '.processes[] | select(.recording == null).pid'\n",
	.run = run,
};
