#include "daemon/supervisor/api/mark_methods.h"

#include "common/base/text.h"

#include <bsd/string.h>

/* A mark that was this long on its way keeps the time that its sender gave. */
#define LATE_NS NS_PER_S
#define LATEST_EDGE_NS (3600 * NS_PER_S)
#define LONGEST_WINDOW_NS (INT64_C(366) * 86400 * NS_PER_S)

static bool check_name(const char *name, struct error *err)
{
	if (!name)
		return fail(err, ERR_USAGE, "the parameter name is missing");
	if (strlen(name) >= WINDOW_NAME_BYTES)
		return fail(err, ERR_USAGE, "a name has at most %d bytes; nothing was changed",
			    WINDOW_NAME_BYTES - 1);
	for (const char *at = name; *at; at++)
		if ((unsigned char)*at < ' ' || *at == '\x7f')
			return fail(err, ERR_USAGE,
				    "a name cannot hold control characters; nothing was changed");
	return true;
}

static bool check_live(const struct call *call, struct error *err)
{
	return !call->recording->end_ns ||
	       fail(err, ERR_NOT_FOUND, "%s has ended; nothing was changed. See: profctl history",
		    call->recording->options.name);
}

static bool reply_with(struct call *call, struct mark_row row, const char *name)
{
	if (call->oneway)
		return call_then(call, NULL);
	row.name = name;
	json_t *reply = json_pack("{s:o}", row.kind == KIND_MARK ? "mark" : "window",
				  marks_describe_one(&row));

	// A process may write to a recording that its user may not read.
	return call->request.self ? call_reply(call, reply) : call_reply_recording(call, reply);
}

static void take_time(void *context, const struct mark_row *row)
{
	struct mark_row *wanted = context;

	if (row->id == wanted->id)
		wanted->start_ns = row->start_ns;
}

static bool reply_when_placed(struct call *call, struct round *round, struct error *err)
{
	struct mark_filter stored = { .recording = call->recording->id,
				      .kind = KIND_MARK,
				      .first_end_ns = call->mark.start_ns - LATE_NS,
				      .last_end_ns = INT64_MAX,
				      .last_start_ns = INT64_MAX,
				      .uid = STORE_ANY_UID,
				      .limit = MARKS_LISTED_MAX };

	(void)round;
	VEC_EACH(entry, &call->recording->marks.entries) {
		if (entry->row.id == call->mark.id && entry->asked_ns)
			return true;
		take_time(&call->mark, &entry->row);
	}
	return store_list_marks(call->registry->store, &stored, take_time, &call->mark, err) &&
	       reply_with(call, call->mark, call->request.name);
}

bool method_mark(struct call *call, struct round *round, struct error *err)
{
	const struct request *request = &call->request;
	int64_t now_ns = clock_wall_ns(), time_ns = 0;

	(void)round;
	if (request->time_ns && request->time_ns < now_ns - LATE_NS)
		time_ns = MAX(request->time_ns, call->recording->start_ns);
	call->mark = (struct mark_row){ .kind = KIND_MARK, .start_ns = time_ns ? time_ns : now_ns };
	if (!check_name(request->name, err) || !check_live(call, err) ||
	    !marks_add(&call->recording->marks, request->name, call->peer->uid,
		       request->self ? call->peer->pid : 0, time_ns, &call->mark.id, err))
		return false;
	return call_then(call, call->oneway ? NULL : reply_when_placed);
}

/* By its handle, or else by its name among those that belong to no connection. */
static struct mark_entry *find_open(const struct call *call)
{
	const struct request *request = &call->request;

	VEC_EACH(entry, &call->recording->marks.entries)
		if (entry->window.open &&
		    (request->handle
			     ? entry->holder == call->peer && entry->handle == request->handle
			     : !entry->row.transient &&
				       text_equal(entry->window.name, request->name)))
			return entry;
	return NULL;
}

static bool check_opening(const struct request *request, struct error *err)
{
	if (request->self && !request->handle)
		return fail(err, ERR_USAGE, "a window on the calling process needs a handle");
	if (!request->self && (request->skip || request->thread || request->frame_end))
		return fail(err, ERR_USAGE, "skip, thread and frame_end need self");
	if ((request->context && (!request->self || request->skip)) ||
	    (request->outer && !request->context))
		return fail(err, ERR_USAGE,
			    "context needs self and a name, and outer needs context");
	if (!request->frame_start != !request->frame_end ||
	    request->frame_start > request->frame_end)
		return fail(err, ERR_USAGE, "frame_start and frame_end go together, in that order");
	if (request->skip)
		return !request->name || fail(err, ERR_USAGE, "a window that skips has no name");
	return check_name(request->name, err);
}

/* A process may say when its own edge came. A time that cannot be true is from a faked clock. */
static int64_t time_of_edge(const struct call *call)
{
	const struct request *request = &call->request;
	int64_t now_ns = clock_wall_ns();

	return request->self && request->time_ns <= now_ns &&
			       request->time_ns >=
				       MAX(call->recording->start_ns, now_ns - LATEST_EDGE_NS)
		       ? request->time_ns
		       : now_ns;
}

bool method_open_window(struct call *call, struct round *round, struct error *err)
{
	const struct request *request = &call->request;
	struct mark_entry entry = {
		.row.uid = call->peer->uid,
		.window = { .frame_start = (uint64_t)request->frame_start,
			    .frame_end = (uint64_t)request->frame_end,
			    .context = (uint64_t)request->context,
			    .handle = (uint64_t)request->handle,
			    .outer_handle = (uint64_t)request->outer,
			    .time_ns = time_of_edge(call),
			    .lost = (uint32_t)request->lost,
			    .pid = request->self ? call->peer->pid : 0,
			    .inner_tid = (int32_t)request->thread,
			    .skip = request->skip },
		.holder = request->handle ? call->peer : NULL,
		.handle = request->handle,
	};

	if (!check_opening(request, err) || !check_live(call, err))
		return false;
	// With a cut at both its ends, an opening's chunks hold no other opening's samples.
	if (!request->self && !call->oneway && !call_flushed(call, round))
		return true;
	if (find_open(call))
		return request->handle ? fail(err, ERR_USAGE, "that handle is in use")
				       : fail(err, ERR_INVALID,
					      "the window %s of %s is open already; close it first "
					      "with: profctl window stop",
					      request->name, call->recording->options.name);
	// Heap samples are placed by when an edge arrives.
	call->may_lag =
		request->self && call->oneway && request->time_ns && !call->recording->options.heap;
	strlcpy(entry.window.name, request->skip ? "" : request->name, sizeof(entry.window.name));
	return marks_open(&call->recording->marks, call->recording->options.name, &entry, err) &&
	       reply_with(call, entry.row, entry.window.name);
}

static bool reply_when_cut(struct call *call, struct round *round, struct error *err)
{
	(void)err;
	return !call_flushed(call, round) || reply_with(call, call->mark, call->window_name);
}

bool method_close_window(struct call *call, struct round *round, struct error *err)
{
	const struct request *request = &call->request;
	struct recording *recording = call->recording;

	(void)round;
	if (!request->handle == !request->name || (request->self && !request->handle))
		return fail(err, ERR_USAGE,
			    "give the window's handle or, if it has none, its name");
	struct mark_entry *entry = find_open(call);

	if (!entry)
		return fail(err, ERR_NOT_FOUND, "%s%s%.128s is not open. See: profctl history",
			    request->name ? "the window" : "that window", request->name ? " " : "",
			    request->name ? request->name : "");
	if (!request->handle && entry->row.uid != call->peer->uid &&
	    !registry_allows(call->registry, call->peer, ACTION_CONTROL, recording))
		return fail(err, ERR_DENIED,
			    "another user opened the window %s; it stays open. Try again with sudo",
			    request->name);
	strlcpy(call->window_name, entry->window.name, sizeof(call->window_name));
	int64_t end_ns = time_of_edge(call);

	// The program knows the length even of a window that was open before it could be recorded.
	if (request->self && request->length_ns)
		entry->window.start_ns = end_ns - MIN(request->length_ns, LONGEST_WINDOW_NS);
	call->mark = marks_close(&recording->marks, entry, end_ns);
	if ((request->self || call->oneway) && !request->flush)
		return reply_with(call, call->mark, call->window_name);
	return call_then(call, reply_when_cut);
}
