#include "daemon/supervisor/api/snapshot.h"

#include "common/proto/protocol.h"
#include "daemon/supervisor/api/attach.h"
#include "daemon/supervisor/process/naming.h"
#include "daemon/supervisor/recording/scan.h"
#include "daemon/supervisor/roles/refusal.h"

#include <bsd/string.h>
#include <unistd.h>

#define TURN_PATIENCE_NS (60 * NS_PER_S)

static bool allows(const struct call *call, enum action action, const struct recording *recording)
{
	return registry_allows(call->registry, call->peer, action, recording);
}

static void add_matching(void *context, const struct process_facts *process,
			 const struct container *container)
{
	struct call *call = context;

	(void)container;
	if (call->queue.len < RECORDING_MAX_PROCESSES)
		vec_push(&call->queue, process->id);
}

static bool queue_process(struct call *call, struct error *err)
{
	pid_t pid;

	if (!identity_parse_pid(call->request.selector.target, &pid, err) ||
	    !identity_inspect(pid, &call->target, err) || !attach_check_target(call, pid, err))
		return false;
	vec_push(&call->queue, call->target.id);
	call->target_may_launch = !call->request.subprocesses;
	if (call->request.subprocesses)
		identity_descendants(call->target.id, RECORDING_MAX_PROCESSES, &call->queue);
	return true;
}

static bool queue_service(struct call *call, struct error *err)
{
	const struct selector *selector = &call->request.selector;
	AUTO(match_deinit) struct match match = { 0 };

	if (!allows(call, ACTION_ATTACH_ANY, NULL))
		return fail(err, ERR_DENIED,
			    "only root looks into units, cgroups and containers; nothing was "
			    "touched. Try again "
			    "with sudo");
	if (!selector_to_match(selector, &match, err))
		return false;
	AUTO(mem_release) char *typed = selector_describe_service(selector, &match);

	scan_each(call->registry, &match, add_matching, call);
	return call->queue.len ||
	       fail(err, ERR_NOT_FOUND,
		    "no process runs in %s; nothing was touched. See: profctl ps", typed);
}

static bool queue_recording(struct call *call, struct error *err)
{
	const struct selector *selector = &call->request.selector;
	struct recording *recording;

	if (!select_recording(call->registry, call->peer, selector, &recording, err)) {
		if (err->kind == ERR_NOT_FOUND && !selector->target && !selector->id)
			error_set(err, ERR_USAGE, "name a process. See: profctl ps");
		return false;
	}
	VEC_EACH(member, &recording->members)
		if (member->python[0] && !member->end_ns && identity_is_alive(member->id) &&
		    (member->uid == call->peer->uid || allows(call, ACTION_SEE_ALL, recording)))
			vec_push(&call->queue, member->id);
	return call->queue.len ||
	       fail(err, ERR_NOT_FOUND, "no Python process of %s runs now. See: profctl ps",
		    recording->options.name);
}

static void send_part(struct call *call, json_t *parameters)
{
	AUTO(json_release)
	json_t *part = json_pack("{s:b, s:o}", "continues", true, "parameters", parameters);

	protocol_append_frame(call->output, part);
}

static void send_failure(struct call *call, pid_t pid, const struct error *why)
{
	send_part(call,
		  json_pack("{s:i, s:s, s:o, s:b}", "pid", pid, "error",
			    protocol_error_name(why->kind), "message", protocol_text(why->message),
			    "not_python", why->kind == ERR_NOT_PYTHON));
}

static bool start(struct call *call, struct identity process, struct error *err)
{
	struct registry *registry = call->registry;
	const struct request *request = &call->request;

	if (!identity_inspect(process.pid, &call->target, err) ||
	    !attach_check_target(call, process.pid, err))
		return false;
	const struct recording *holder = registry_holder(registry, process);
	struct snapshot_request question = { 0 };
	struct inspection_order order = {
		.process = process,
		.only_uid = attach_only_uid(call),
		.trigger_choice = registry->config.trigger_choice,
		.request = &question,
		.nonblocking = request->nonblocking,
		.wants_blocks = holder &&
				json_is_true(json_object_get(request->settings, "sampled")) &&
				allows(call, ACTION_SEE, holder),
		.pipeline = holder && recording_is_running(holder) ? holder->pipeline : NULL,
	};

	strlcpy(question.kind, request->kind, sizeof(question.kind));
	json_dumpb(request->settings, question.options, sizeof(question.options) - 1, JSON_COMPACT);
	return snapshots_start(&registry->snapshots, registry->loop, call->peer->uid, &order,
			       &call->snapshot, err);
}

static bool take_next(struct call *call, struct round *round, struct error *err);

static bool await_answer(struct call *call, struct round *round, struct error *err)
{
	const struct inspection *inspection = &call->snapshot->inspection;

	(void)round, (void)err;
	if (inspection->progress > call->snapshot->told_progress &&
	    call->output->len < OUTPUT_HIGH_WATER_BYTES) {
		call->snapshot->told_progress = inspection->progress;
		send_part(call, json_pack("{s:i, s:I}", "pid", inspection->process.pid, "progress",
					  (json_int_t)MIN(inspection->progress, INT64_MAX)));
	}
	if (inspection->group)
		return true;
	if (inspection->answered) {
		send_part(call, json_pack("{s:i, s:I}", "pid", inspection->process.pid, "bytes",
					  (json_int_t)inspection->answer.len));
		buffer_append(call->output, inspection->answer.data, inspection->answer.len);
	} else {
		send_failure(call, inspection->process.pid, &inspection->failure);
		// A launcher, such as a shell, stands for the Python that it has started.
		if (refusal_may_be_of_launcher(inspection->failure.kind) && call->target_may_launch)
			identity_descendants(inspection->process, RECORDING_MAX_PROCESSES,
					     &call->queue);
	}
	call->target_may_launch = false;
	snapshots_abandon(call->snapshot);
	call->snapshot = NULL;
	return call_then(call, take_next);
}

static bool take_next(struct call *call, struct round *round, struct error *err)
{
	struct error why;

	if (call->queue_done == call->queue.len)
		return call_reply(call, json_object());
	struct identity process = call->queue.items[call->queue_done];

	// The configuration may have been reloaded since the last one.
	if (!attach_check_right(call, err))
		return false;
	if (call->output->len >= OUTPUT_HIGH_WATER_BYTES)
		return true;
	if (!snapshots_have_room(&call->registry->snapshots, process, call->peer->uid))
		return !call_waited(call, round, TURN_PATIENCE_NS) ||
		       fail(err, ERR_UNAVAILABLE,
			    "the daemon is busy with other snapshots; try again later");
	call->queue_done++;
	if (start(call, process, &why))
		return call_then(call, await_answer);
	send_failure(call, process.pid, &why);
	round_again(round);
	return true;
}

bool method_snapshot(struct call *call, struct round *round, struct error *err)
{
	const struct request *request = &call->request;
	const struct selector *selector = &request->selector;
	bool queued;

	(void)round;
	if (!request->kind || strlen(request->kind) >= SNAPSHOT_KIND_BYTES)
		return fail(err, ERR_USAGE, "Snapshot needs a kind. See: man profd-protocol");
	if (json_dumpb(request->settings, NULL, 0, JSON_COMPACT) >= SNAPSHOT_OPTIONS_BYTES)
		return fail(err, ERR_LIMIT, "a snapshot's settings take less than %d bytes",
			    SNAPSHOT_OPTIONS_BYTES);
	if (!attach_check_right(call, err))
		return false;
	if (selector_is_service(selector))
		queued = queue_service(call, err);
	else if (selector->target && naming_is_pid(selector->target))
		queued = queue_process(call, err);
	else
		queued = queue_recording(call, err);
	return queued && call_then(call, take_next);
}
