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
	const struct recording *recording;
	const struct recording_process *process;
};

static struct holder holder_of(const recording_vec *recordings, pid_t pid)
{
	VEC_EACH(recording, recordings)
		VEC_EACH(process, &(*recording)->processes)
			if (recording_is_live(*recording) && process->pid == pid && process->alive)
				return (struct holder){ *recording, process };
	return (struct holder){ 0 };
}

static bool is_recorded(const void *recordings, pid_t pid)
{
	return holder_of(recordings, pid).recording != NULL;
}

/* A process, with what the recording that holds it knows of it. */
struct listed {
	const char *python;
	const char *recording; /* It is NULL if the process is not recorded. */
	double utilization;
};

static struct listed look_up(const struct host_process *process, const recording_vec *recordings)
{
	struct holder holder = holder_of(recordings, process->pid);

	return (struct listed){
		.python = holder.process && *holder.process->python ? holder.process->python
								    : process->python,
		.recording = holder.recording ? holder.recording->name : NULL,
		.utilization = round(process->utilization * 100) / 100,
	};
}

/* Only root can look into root's containers, but the daemon tells of those that it records. */
static void borrow_containers(struct host_list *list, const recording_vec *recordings)
{
	VEC_EACH(process, &list->processes) {
		const struct recording *recording = holder_of(recordings, process->pid).recording;

		if (process->containment != CONTAINED_UNKNOWN || !recording)
			continue;
		AUTO(json_release)
		json_t *labels = recording_container_labels(recording, INT64_MAX, INT64_MAX);

		process->container = container_from_labels(labels);
	}
}

static bool is_nameless(const struct host_process *process)
{
	return process->containment == CONTAINED_UNKNOWN &&
	       !process->container.fields[CONTAINER_NAME];
}

static char *user_of(const struct host_process *process)
{
	const struct passwd *user = getpwuid(process->uid);

	return user ? text_valid_utf8(user->pw_name) : xasprintf("%u", process->uid);
}

static void print_json(const struct host_list *list, const recording_vec *recordings)
{
	json_t *rows = json_array();

	VEC_EACH(process, &list->processes) {
		struct listed listed = look_up(process, recordings);
		AUTO(mem_release) char *user = user_of(process);
		json_t *row =
			json_pack("{s:i, s:i, s:I, s:s, s:o, s:i, s:f, s:f, s:I}", "pid",
				  process->pid, "parent_pid", process->parent_pid, "uid",
				  (json_int_t)process->uid, "user", user, "command",
				  fact_string(process->command), "threads", (int)process->threads,
				  "cpu_s", (double)process->cpu_ns / NS_PER_S, "utilization",
				  listed.utilization, "rss_bytes", (json_int_t)process->rss_bytes);

		if (*listed.python)
			json_object_set_new(row, "python", json_string(listed.python));
		if (listed.recording)
			json_object_set_new(row, "recording", json_string(listed.recording));
		json_object_update_new(row, container_to_labels(&process->container));
		json_array_append_new(rows, row);
	}
	envelope_print(stdout,
		       json_pack("{s:i, s:o}", "format", ENVELOPE_FORMAT, "processes", rows));
}

/* The interpreter's folder would push the script off a narrow screen. */
static const char *without_folder(const char *command)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));

	return slash ? slash + 1 : command;
}

static void print_text(const struct host_list *list, const recording_vec *recordings)
{
	static const struct grid_column headings[] = {
		{ "PID", .right = true },
		{ "USER", .narrowest = 8, .spare = 2 },
		{ "PYTHON", .spare = 1 },
		{ "CPU%", .right = true },
		{ "RSS", .right = true, .min_width = 5 },
		{ "THREADS", .right = true, .spare = 3 },
		{ "RECORDING", .narrowest = 10 },
	};
	bool has_pods = false, has_containers = false, has_nameless = false;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(grid_deinit) struct grid grid = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(headings); i++)
		grid_add_column(&grid, headings[i]);
	VEC_EACH(process, &list->processes) {
		has_pods |= process->container.fields[CONTAINER_POD] != NULL;
		has_nameless |= is_nameless(process) && list->finder.trouble.message[0];
		has_containers |= has_nameless || process->container.fields[CONTAINER_NAME];
	}
	if (has_pods)
		grid_add_column(&grid, (struct grid_column){ "POD", .narrowest = 36 });
	if (has_containers)
		grid_add_column(&grid, (struct grid_column){ "CONTAINER", .narrowest = 20 });
	grid_add_column(&grid,
			(struct grid_column){ "COMMAND", .narrowest = has_containers ? 16 : 32 });
	VEC_EACH(process, &list->processes) {
		const char *container = process->container.fields[CONTAINER_NAME];
		AUTO(mem_release) char *pod = container_pod_path(&process->container);
		struct listed listed = look_up(process, recordings);
		AUTO(mem_release) char *command = text_valid_utf8(process->command);

		grid_take(&grid, STYLE_PLACE, xasprintf("%d", process->pid));
		grid_take(&grid, STYLE_PLAIN, user_of(process));
		grid_add(&grid, STYLE_PLAIN, *listed.python ? listed.python : "?");
		grid_take(&grid, STYLE_PLAIN, xasprintf("%.0f", 100 * listed.utilization));
		grid_add(&grid, STYLE_PLAIN, units_bytes((double)process->rss_bytes).text);
		grid_take(&grid, STYLE_PLAIN, xasprintf("%d", (int)process->threads));
		grid_add(&grid, listed.recording ? STYLE_GOOD : STYLE_DIM, listed.recording ?: "-");
		if (has_pods)
			grid_add(&grid, *pod ? STYLE_PLAIN : STYLE_DIM, *pod ? pod : "-");
		if (has_containers)
			grid_add(&grid, container ? STYLE_PLAIN : STYLE_DIM,
				 container
					 ?: is_nameless(process) ? "?"
								 : "-");
		grid_add(&grid, STYLE_PLAIN, without_folder(command));
	}
	grid_draw(&grid, &canvas, GRID_NO_CURSOR);
	canvas_print(&canvas, stdout);
	if (has_nameless)
		log_line("some containers have no name here: %s",
			 geteuid() ? "try again with sudo" : list->finder.trouble.message);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(host_list_deinit) struct host_list list = { 0 };
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };

	if (!daemon_recordings_since(options->selector.socket, INT64_MAX, &recordings, err) &&
	    err->kind != ERR_UNAVAILABLE)
		log_line("cannot tell which are recorded: %s", err->message);
	if (!host_list_init(&list, is_recorded, &recordings, err))
		return false;
	borrow_containers(&list, &recordings);
	if (options->given & FLAG(JSON))
		print_json(&list, &recordings);
	else if (list.processes.len)
		print_text(&list, &recordings);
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
		"Lists this host's Python processes with their containers and pods, and marks\n"
		"those that are recorded. It needs no daemon.\n"
		"Without root, another user's process is known only by its name.\n",
	.examples = "  profctl ps\n"
		    "  profctl ps --json | jq '.processes[] | select(.recording == null).pid'\n",
	.run = run,
};
