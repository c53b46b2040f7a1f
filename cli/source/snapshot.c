#include "cli/source/snapshot.h"

#include "cli/source/daemon.h"
#include "cli/source/open.h"
#include "cli/source/program.h"
#include "cli/source/progress.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/proto/client.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Longer than the daemon waits for a turn and then for an answer. */
#define PATIENCE_S 200

struct harvest {
	enum snapshot_kind kind;
	snapshot_vec processes;
	VEC(struct error) failures;
	struct progress progress;
};

static bool start_lone_profd(struct client *client, pid_t *out_pid, struct error *err)
{
	AUTO(mem_release) char *program = program_find_profd();
	char *words[] = { program, PROTOCOL_LONE_FLAG, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "making a socket");
	client->fd = ends[0];
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	int failure = posix_spawnp(out_pid, program, &actions, NULL, words, environ);

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	errno = failure;
	return !failure || fail_errno(err, "no daemon answers; running %s", program);
}

static bool take_answer(struct harvest *harvest, int64_t pid, const void *data, size_t bytes,
			struct error *err)
{
	AUTO(json_release) json_t *answer = bytes ? json_loadb(data, bytes, 0, NULL) : NULL;
	struct snapshot snapshot;

	json_object_set_new(answer, "pid", json_integer(pid));
	if (!snapshot_decode(harvest->kind, answer, &snapshot, err))
		return wrap(err, "%" PRId64, pid);
	vec_push(&harvest->processes, snapshot);
	return true;
}

static bool take_part(void *context, const json_t *json, const void *data, size_t bytes,
		      struct error *err)
{
	struct harvest *harvest = context;
	struct daemon_snapshot_part part;
	struct error why;

	if (!daemon_snapshot_part_decode(json, &part, err))
		return false;
	if (part.has_progress) {
		progress_show(&harvest->progress, "%" PRId64 ": %" PRId64 " objects read", part.pid,
			      part.progress);
		return true;
	}
	if (*part.error)
		error_set(&why, part.not_python ? ERR_NOT_PYTHON : protocol_error_kind(part.error),
			  "%s", part.message);
	else if (take_answer(harvest, part.pid, data, bytes, &why))
		return true;
	vec_push(&harvest->failures, why);
	return true;
}

/* Among a unit's processes, or a process's descendants, some are bound to be no Python at all. */
static bool is_beside_the_point(const struct error *failure)
{
	return failure->kind == ERR_NOT_FOUND || failure->kind == ERR_NOT_PYTHON;
}

static bool judge(const struct harvest *harvest, struct error *err)
{
	const struct error *last = NULL;

	VEC_EACH(failure, &harvest->failures) {
		if (is_beside_the_point(failure) &&
		    harvest->failures.len + harvest->processes.len > 1)
			continue;
		if (last)
			log_line("%s", last->message);
		last = failure;
	}
	if (harvest->processes.len) {
		if (last)
			log_line("%s", last->message);
		return true;
	}
	return last ? fail(err, last->kind, "%s", last->message)
		    : fail(err, ERR_NOT_FOUND,
			   "none of those processes is CPython; nothing was touched. See: profctl "
			   "ps");
}

static bool ask(struct client *client, const struct selector *selector,
		const struct snapshot_query *query, struct harvest *harvest, struct error *err)
{
	struct timeval patience = { .tv_sec = PATIENCE_S };
	json_t *parameters = daemon_parameters(selector);

	setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	json_object_set_new(parameters, "kind", json_string(snapshot_kind_name(query->kind)));
	json_object_set(parameters, "settings", query->options);
	json_object_set_new(parameters, "nonblocking", json_boolean(query->nonblocking));
	json_object_set_new(parameters, "subprocesses", json_boolean(query->subprocesses));
	bool ok = client_stream(client, "Snapshot", parameters, take_part, harvest, NULL, err);

	progress_deinit(&harvest->progress);
	return ok && judge(harvest, err);
}

bool snapshot_take(const struct selector *selector, const struct snapshot_query *query,
		   snapshot_vec *out_processes, struct error *err)
{
	struct harvest harvest = { .kind = query->kind };
	struct client client = CLIENT_INIT;
	pid_t lone = 0;

	if (selector->target && source_names_file(selector->target))
		return fail(err, ERR_USAGE,
			    "%s looks into a running process, and %s is a file. See: profctl ps",
			    snapshot_kind_name(query->kind), selector->target);
	bool ok = (client_connect(&client, daemon_choose_awake(selector), err) ||
		   (err->kind == ERR_UNAVAILABLE && start_lone_profd(&client, &lone, err))) &&
		  ask(&client, selector, query, &harvest, err);

	client_deinit(&client);
	if (lone)
		waitpid(lone, NULL, 0);
	vec_deinit(&harvest.failures);
	if (ok)
		*out_processes = harvest.processes;
	else
		snapshot_vec_deinit(&harvest.processes);
	return ok;
}
