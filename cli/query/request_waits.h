/*
 * Under an event loop, a request that waits is on no thread, so the wall time of threads misses
 * most of its time. This works out how much of each row's awaiting to count as the request's
 * waiting.
 *
 * While a thread pool works for a request, the request's task awaits it, and both were sampled.
 * The pool's rows say more, so that time is taken out of the awaits.
 */
#pragma once

#include "common/profile/profile.h"

enum request_waits {
	REQUEST_WAITS_NONE,
	/* Only awaits that are known to be for a pool give way, so that each line stays right. */
	REQUEST_WAITS_BY_LINE,
	/* Any await gives way, so that each endpoint's sum is right. */
	REQUEST_WAITS_BY_ENDPOINT,
};

/* Whether what the row awaits is known to be a thread pool. */
bool request_waits_for_pool(const struct profile *profile, const struct row *row);
/* The nanoseconds to add to the waiting of each of the profile's rows. The caller frees them. */
uint64_t *request_waits_find(const struct profile *profile, enum request_waits kind);
