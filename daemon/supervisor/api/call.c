#include "daemon/supervisor/api/call.h"

#include "common/proto/protocol.h"
#include "daemon/supervisor/api/describe.h"

#define FLUSH_PATIENCE_NS (5 * NS_PER_S)

void call_append_error(struct buffer *output, const struct error *err)
{
	AUTO(json_release)
	json_t *frame = json_pack("{s:s+, s:{s:o}}", "error", PROTOCOL_INTERFACE,
				  protocol_error_name(err->kind), "parameters", "message",
				  protocol_text(err->message));

	protocol_append_frame(output, frame);
}

bool call_then(struct call *call, call_step_fn *step)
{
	call->step = step;
	call->step_start_ns = clock_monotonic_ns();
	return true;
}

bool call_reply(struct call *call, json_t *parameters)
{
	AUTO(json_release) json_t *frame = json_pack("{s:o}", "parameters", parameters);

	if (!call->oneway)
		protocol_append_frame(call->output, frame);
	return call_then(call, NULL);
}

bool call_reply_recording(struct call *call, json_t *parameters)
{
	json_object_set_new(parameters, "recording",
			    describe_recording(call->registry, call->peer, call->recording));
	return call_reply(call, parameters);
}

bool call_waited(const struct call *call, struct round *round, int64_t patience_ns)
{
	return round_reached(round, call->step_start_ns + patience_ns);
}

bool call_flushed(struct call *call, struct round *round)
{
	return recording_flushed(call->recording, call->step_start_ns, round) ||
	       call_waited(call, round, FLUSH_PATIENCE_NS);
}

void call_hold(struct call *call, struct recording *recording)
{
	if (call->recording)
		call->recording->holders--;
	call->recording = recording;
	if (recording)
		recording->holders++;
}

void call_end(struct call *call)
{
	call_hold(call, NULL);
	request_deinit(&call->request);
	vec_deinit(&call->lanes);
	vec_deinit(&call->queue);
	if (call->snapshot)
		snapshots_abandon(call->snapshot);
	*call = (struct call){ .registry = call->registry,
			       .peer = call->peer,
			       .output = call->output,
			       .enclosure = call->enclosure,
			       .unwanted = call->unwanted,
			       .may_lag = call->may_lag };
}
