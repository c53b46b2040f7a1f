#include "daemon/supervisor/api/dispatch.h"

#include "daemon/supervisor/api/attach.h"
#include "daemon/supervisor/api/fetch.h"
#include "daemon/supervisor/api/mark_methods.h"
#include "daemon/supervisor/api/methods.h"
#include "daemon/supervisor/api/snapshot.h"
#include "daemon/supervisor/api/source_method.h"

/* A method that acts on one recording gets it held, once the peer is known to have the right. */
static const struct {
	call_step_fn *first_step;
	bool selects;
	enum action needs;
} methods[METHOD_COUNT] = {
	[METHOD_LIST] = { .first_step = method_list },
	[METHOD_FETCH] = { method_fetch, true, ACTION_SEE },
	[METHOD_RESET] = { method_reset, true, ACTION_CONTROL },
	[METHOD_ATTACH] = { .first_step = method_attach },
	[METHOD_WAIT] = { method_wait, true, ACTION_SEE },
	[METHOD_DETACH] = { method_detach, true, ACTION_CONTROL },
	[METHOD_PAUSE] = { method_pause, true, ACTION_CONTROL },
	[METHOD_RESUME] = { method_resume, true, ACTION_CONTROL },
	[METHOD_SNAPSHOT] = { .first_step = method_snapshot },
	[METHOD_STOP] = { .first_step = method_stop },
	[METHOD_HISTORY] = { method_history, true, ACTION_SEE },
	[METHOD_SOURCE] = { method_source, true, ACTION_SEE },
	[METHOD_MARK] = { method_mark, true, ACTION_MARK },
	[METHOD_OPEN_WINDOW] = { method_open_window, true, ACTION_MARK },
	[METHOD_CLOSE_WINDOW] = { method_close_window, true, ACTION_MARK },
};

static bool admit(struct call *call, struct error *err)
{
	const struct request *request = &call->request;
	struct recording *recording;

	if (!methods[request->method].selects)
		return true;
	if (request->self) {
		call_hold(call, select_covering_peer(call->registry, call->peer));
		call->unwanted = call->oneway && !call->recording;
		return call->recording ||
		       fail(err, ERR_NOT_FOUND, "the calling process is in no live recording");
	}
	if (!select_recording(call->registry, call->peer, &request->selector, &recording, err))
		return false;
	if (!registry_allows(call->registry, call->peer, methods[request->method].needs, recording))
		return fail(
			err, ERR_DENIED,
			"only root and whoever started %s may do that; nothing was changed. Try "
			"again with sudo",
			recording->options.name);
	call_hold(call, recording);
	return true;
}

static void refuse(struct call *call, const struct error *err)
{
	if (!call->oneway)
		call_append_error(call->output, err);
}

void dispatch_begin(struct call *call, const char *frame, size_t bytes, struct round *round)
{
	struct error err;

	bool parsed = request_parse(frame, bytes, &call->request, &err);

	call->oneway = parsed && call->request.oneway;
	if (parsed && admit(call, &err)) {
		call_then(call, methods[call->request.method].first_step);
		dispatch_continue(call, round);
	} else {
		refuse(call, &err);
		call_end(call);
		round_again(round);
	}
}

void dispatch_continue(struct call *call, struct round *round)
{
	call_step_fn *step = call->step;
	struct error err;

	if (!step(call, round, &err)) {
		refuse(call, &err);
		call->step = NULL;
	}
	// The next step runs after the recordings and the store have had their turn.
	if (call->step != step)
		round_again(round);
	if (!call->step)
		call_end(call);
}
