#include "daemon/supervisor/api/methods.h"

#include "common/base/log.h"
#include "daemon/supervisor/api/describe.h"

#include <unistd.h>

#define EXIT_PATIENCE_NS (2 * NS_PER_S)
#define LINGER_PATIENCE_NS (500 * NS_PER_MS)
#define SETTLE_PATIENCE_NS (3 * NS_PER_S)
#define PURGE_PATIENCE_NS (10 * NS_PER_S)
/* Long enough for the store to be tried again. */
#define WRITE_PATIENCE_NS (500 * NS_PER_MS)
/* Long enough for a pipeline to be asked, killed and collected. */
#define STOP_PATIENCE_NS (20 * NS_PER_S)

bool method_list(struct call *call, struct round *round, struct error *err)
{
	(void)round, (void)err;
	describe_all(call->registry, call->peer, call->request.since_ns, call->output);
	return call_then(call, NULL);
}

static bool reply(struct call *call, struct round *round, struct error *err)
{
	(void)round, (void)err;
	return call_reply_recording(call, json_object());
}

static bool reply_when_purged(struct call *call, struct round *round, struct error *err)
{
	bool purging = call->recording->unpurged;

	(void)err;
	return (purging && !call_waited(call, round, PURGE_PATIENCE_NS)) ||
	       call_reply_recording(call, json_pack("{s:b}", "purging", purging));
}

bool method_reset(struct call *call, struct round *round, struct error *err)
{
	(void)err;
	// What a reader still holds is older than the reset too.
	if (!call_flushed(call, round))
		return true;
	registry_activate(call->registry, call->recording);
	recording_reset(call->recording);
	registry_retry_store(call->registry);
	log_line("%s: user %u deleted its samples with a reset", call->recording->options.name,
		 call->peer->uid);
	return call_then(call, reply_when_purged);
}

static bool reply_when_flushed(struct call *call, struct round *round, struct error *err)
{
	(void)err;
	return !call_flushed(call, round) || call_then(call, reply);
}

/* With its last known process gone a recording ends, unless its tracer still watches a child. */
static bool allow_ending(struct call *call, struct round *round, struct error *err)
{
	const struct recording *recording = call->recording;

	(void)err;
	if (recording->end_ns || roster_count_live(&recording->members) ||
	    (recording_is_running(recording) && call_waited(call, round, LINGER_PATIENCE_NS)) ||
	    call_waited(call, round, EXIT_PATIENCE_NS))
		call_then(call, reply_when_flushed);
	return true;
}

bool method_wait(struct call *call, struct round *round, struct error *err)
{
	const struct recording *recording = call->recording;
	bool present = false;

	(void)err;
	VEC_EACH(member, &recording->members)
		present |= member->id.pid == call->request.pid && !member->end_ns;
	if (!present || recording->end_ns || call_waited(call, round, EXIT_PATIENCE_NS))
		call_then(call, allow_ending);
	return true;
}

static bool reply_when_released(struct call *call, struct round *round, struct error *err)
{
	const struct recording *recording = call->recording;

	if (recording->wish == WISH_RECORD)
		return fail(err, ERR_UNAVAILABLE, "%s was resumed meanwhile",
			    recording->options.name);
	if (!recording->pipeline)
		return call_then(call, reply);
	return !call_waited(call, round, STOP_PATIENCE_NS) ||
	       fail(err, ERR_SYSTEM,
		    "the tracer of %s was killed but has not gone yet. See: profctl status",
		    recording->options.name);
}

bool method_detach(struct call *call, struct round *round, struct error *err)
{
	struct recording *recording = call->recording;

	(void)round;
	if (call->request.discard && recording->shares.len)
		return fail(err, ERR_USAGE, "%s has samples, so it is not discarded",
			    recording->options.name);
	if (recording_is_live(recording) && select_names_a_part(&call->request.selector, recording))
		return fail(err, ERR_USAGE,
			    "%s is only one of the processes in %s; nothing was changed. To end it "
			    "for all of them: profd detach %s",
			    call->request.selector.target, recording->options.name,
			    recording->options.name);
	if (call->request.discard) {
		registry_activate(call->registry, recording);
		recording->discarded = recording->unsaved = true;
	}
	recording_dismiss(recording);
	return call_then(call, reply_when_released);
}

static bool check_live(const struct call *call, struct error *err)
{
	if (call->registry->stopping)
		return fail(err, ERR_UNAVAILABLE, "the daemon is stopping; nothing was changed");
	return recording_is_live(call->recording) ||
	       fail(err, ERR_NOT_FOUND,
		    "%s has ended; nothing was changed. Start another with: profd attach PID",
		    call->recording->options.name);
}

bool method_pause(struct call *call, struct round *round, struct error *err)
{
	(void)round;
	if (!check_live(call, err))
		return false;
	recording_wish(call->recording, WISH_PAUSE);
	return call_then(call, reply_when_released);
}

bool reply_when_settled(struct call *call, struct round *round, struct error *err)
{
	(void)err;
	if (call->recording->wish == WISH_RECORD && !recording_is_settled(call->recording) &&
	    !call_waited(call, round, SETTLE_PATIENCE_NS))
		return true;
	// The tracer puts a flush off until no allocation can be missed.
	if (call->recording->options.heap && !call_flushed(call, round))
		return true;
	return call_reply_recording(call, json_pack("{s:s*}", "outcome", call->outcome));
}

bool method_resume(struct call *call, struct round *round, struct error *err)
{
	(void)round;
	if (!check_live(call, err))
		return false;
	recording_wish(call->recording, WISH_RECORD);
	return call_then(call, reply_when_settled);
}

static bool reply_when_idle(struct call *call, struct round *round, struct error *err)
{
	struct registry *registry = call->registry;
	int resuming = 0;

	(void)round, (void)err;
	if (!registry_is_idle(registry))
		return true;
	VEC_EACH(it, &registry->active)
		resuming += recording_is_live(*it);
	return call_reply(call, json_pack("{s:i, s:i, s:I}", "pid", getpid(), "suspended", resuming,
					  "lost_chunks",
					  (json_int_t)store_queued_chunks(registry->store)));
}

static bool stop_when_written(struct call *call, struct round *round, struct error *err)
{
	struct registry *registry = call->registry;
	size_t unwritten = store_queued_chunks(registry->store);

	if (registry->store_failure.message[0] && unwritten && !registry->stopping)
		return !call_waited(call, round, WRITE_PATIENCE_NS) ||
		       fail(err, ERR_SYSTEM,
			    "the daemon still runs, since stopping would lose %zu chunks, of about "
			    "a second each, that cannot be written (%.120s). Free some space, as "
			    "profctl reset does, or save them elsewhere with profctl export. To "
			    "lose them: kill %d",
			    unwritten, registry->store_failure.message, getpid());
	registry_suspend(registry);
	return call_then(call, reply_when_idle);
}

bool method_stop(struct call *call, struct round *round, struct error *err)
{
	(void)round;
	if (!registry_allows(call->registry, call->peer, ACTION_ADMINISTER, NULL))
		return fail(err, ERR_DENIED,
			    "only the daemon's own user may stop it; it still runs. Try: sudo "
			    "profd stop");
	registry_retry_store(call->registry);
	return call_then(call, stop_when_written);
}
