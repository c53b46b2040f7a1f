/*
 * One request being answered. A method never blocks: it is a chain of steps, each tried again every
 * round until it names the next step, replies or fails.
 */
#pragma once

#include "daemon/supervisor/api/select.h"

/* A method that streams pauses while this much waits to be sent. */
#define OUTPUT_HIGH_WATER_BYTES 65536

struct call;

/* How far a Fetch has come with one user's chunks. */
struct lane {
	struct chunk_filter filter;
	int64_t sent; /* the last_id of the latest chunk sent, or 0 */
};

/* True while the call is alive, whether it has made progress or not. */
typedef bool call_step_fn(struct call *call, struct round *round, struct error *err);

struct call {
	struct registry *registry;
	const struct peer *peer;
	struct buffer *output;
	int *enclosure; /* unless NULL, the descriptor that came with the request, or -1 */
	bool oneway;	/* no reply is wanted */
	bool unwanted;	/* a process in no recording has spoken, and will read no refusal */
	bool may_lag;	/* the connection's windows carry times, by which the reader places them */
	struct request request;

	call_step_fn *step; /* NULL once it has been answered */
	int64_t step_start_ns;
	struct recording *recording;

	VEC(struct lane) lanes; /* Fetch: those with chunks left to send */
	int64_t last;		/* Fetch */
	struct mark_row mark;	/* Mark and CloseWindow, without the name */
	char window_name[WINDOW_NAME_BYTES];
	struct process_facts target; /* Attach */
	const char *outcome;
	identity_vec queue; /* Snapshot: its processes */
	size_t queue_done;
	bool target_may_launch; /* if it is no CPython, its descendants are asked in its place */
	struct snapshot_job *snapshot;
};

/* Abandons the call if it is unanswered, and makes it ready for the next dispatch_begin. */
void call_end(struct call *call);

void call_append_error(struct buffer *output, const struct error *err);

/* For the methods. The first three are true, for `return call_reply(...)`. */
bool call_then(struct call *call, call_step_fn *step);
/* Takes over `parameters`. */
bool call_reply(struct call *call, json_t *parameters);
/* Adds "recording" to `parameters` first. */
bool call_reply_recording(struct call *call, json_t *parameters);
/* Whether the present step has lasted that long. */
bool call_waited(const struct call *call, struct round *round, int64_t patience_ns);
/* Whether all that was sampled before the present step has arrived, or has had its time to. */
bool call_flushed(struct call *call, struct round *round);
void call_hold(struct call *call, struct recording *recording);
