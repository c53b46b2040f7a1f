/*
 * How long a request can have lasted follows from the nearest proofs that it was not there. Looks
 * at tasks have put theirs in its edges. This adds what the sightings of its threads prove.
 */
#pragma once

#include "daemon/reader/endpoints/open_request.h"

/* The last few seconds' sightings. The kernel's samples come late, so they are in no order. */
typedef VEC(struct thread_sighting) thread_history;

/* Whether a thread had it last, and has not been seen elsewhere since. */
bool bounds_is_on_thread(const struct image *image, const struct open_request *open);
/* Only the first call counts. Make it before the history has forgotten the request's start. */
void bounds_settle_start(const thread_history *history, struct open_request *open);
/* `closed_ns` is when sampling ended, or INT64_MAX. */
void bounds_settle_end(const thread_history *history, const struct image *image,
		       struct open_request *open, int64_t closed_ns);
