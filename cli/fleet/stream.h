/*
 * Copies one stream, which is one user's part of a recording, so that each sample counts once.
 *
 * The server's latest slice is the only cursor. Slices are cut by what is in the store and never
 * by when they are sent, so one that is sent again, by whichever pusher, has the key of its earlier
 * self and at least its samples. When the store has rolled up across the cursor, the slices that
 * the sum contains are withdrawn and the sum takes their place.
 */
#pragma once

#include "cli/fleet/slice.h"
#include "cli/model/recording.h"

/* The latest slice that the server has. All zeroes if there is none. */
struct stream_cursor {
	uint64_t first_id, last_id;
	uint32_t time_s;
	uint64_t epoch; /* rises with each withdrawal, so that what is sent after it wins */
};

struct stream_job {
	struct batch *batch;
	const char *socket, *host;
	const struct recording *recording;
	uint64_t stream;
	int64_t uid;
	uint64_t dropped_s; /* as in the schema */
	int64_t until_ns;   /* the last slice waits unless its minute was over by then */
};

MUST_CHECK bool stream_find_cursor(struct server *server, uint64_t stream,
				   struct stream_cursor *out, struct error *err);
/* Adds what is new to the batch. The cursor is right only once that has been sent. */
MUST_CHECK bool stream_copy(const struct stream_job *job, struct stream_cursor *cursor,
			    struct error *err);
