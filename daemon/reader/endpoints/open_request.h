/* What has been seen of one request so far, and how that becomes a slow request of the chunk. */
#pragma once

#include "daemon/reader/model/image.h"

/* Its first or its last sighting. */
struct request_edge {
	int64_t time_ns;
	int32_t tid;	   /* the thread that ran it then; 0 if a look at tasks saw it */
	int64_t absent_ns; /* the nearest time beyond it that is proved free of the request, or 0 */
};

struct open_request {
	uint64_t identity; /* made of its key and its stamp */
	struct place_request request;
	struct tally_thread thread;
	const char *task;
	char *windows;
	struct request_edge first, last;
	int64_t marked_ns;    /* before this, it could have been running and not been recognised */
	int64_t looked_ns;    /* the latest look that saw it, or 0 */
	int64_t missed_ns;    /* when a round of looks had found no task of it since, or 0 */
	uint32_t await_stack; /* at the look that saw it, or NO_STACK */
	bool may_be_a_task;   /* it began while tasks were looked at */
	bool has_used_pool, start_is_settled;
	bool is_void; /* the clock was set while it ran */
	VEC(struct request_part) parts;
};

void open_request_destroy(struct open_request *open);
/* An await's time is only a weight: awaits share whatever time the threads leave. */
void open_request_add_part(struct open_request *open, struct request_part part);
/* The server's own note of its start, or else when it was first seen. */
int64_t open_request_start_ns(const struct open_request *open);
/*
 * Does nothing unless it was slow. An edge with no `absent_ns` makes it REQUEST_BEGAN_UNSEEN or
 * REQUEST_CUT_SHORT.
 */
void open_request_write(struct open_request *open, struct tally *tally);
