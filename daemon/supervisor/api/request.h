/* A client's frame, checked and taken apart. This is all that reads what a client sends. */
#pragma once

#include "common/base/error.h"

#include <jansson.h>
#include <stdint.h>

#define REQUEST_MAX_BYTES 65536

enum method {
	METHOD_LIST,
	METHOD_FETCH,
	METHOD_RESET,
	METHOD_ATTACH,
	METHOD_WAIT,
	METHOD_DETACH,
	METHOD_PAUSE,
	METHOD_RESUME,
	METHOD_STOP,
	METHOD_HISTORY,
	METHOD_MARK,
	METHOD_OPEN_WINDOW,
	METHOD_CLOSE_WINDOW,
	METHOD_SNAPSHOT,
	METHOD_SOURCE,
	METHOD_COUNT,
};

/* At most one of these is set, but `container` and `pod` may go together. */
struct selector {
	int64_t id;
	const char *target, *unit, *cgroup, *container, *pod;
};

/* Whether it describes processes, whichever recording they are in. */
static inline bool selector_is_service(const struct selector *selector)
{
	return selector->unit || selector->cgroup || selector->container || selector->pod;
}

/* Strings and JSON values point into `frame`. Numbers are never negative, but for the times. */
struct request {
	json_t *frame;
	enum method method;
	struct selector selector;
	int64_t after, since_ns, until_ns, step_ns;
	int64_t starter_uid, pid, uid; /* `uid` is -1 unless given */
	int64_t time_ns, length_ns, lost, handle, thread, frame_start, frame_end, context, outer;
	const char *name, *file;
	bool flush, whole, discard, self, skip, oneway;
	const json_t *options; /* changes that have passed options_check */
	const char *kind;
	bool nonblocking, subprocesses;
	const json_t *settings; /* of a snapshot, for its reader */
	const json_t *will_run; /* one or more strings */
};

/* `text` is a frame without its NUL. */
MUST_CHECK bool request_parse(const char *text, size_t bytes, struct request *out,
			      struct error *err);
void request_deinit(struct request *request);
