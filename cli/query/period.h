/*
 * The stretch of a recording that a query is about. Chunks are taken whole, and each belongs to the
 * period that holds its middle, so two periods that meet never share one.
 */
#pragma once

#include "cli/model/recording.h"
#include "common/base/error.h"
#include "common/profile/profile.h"

struct period {
	const char *since, *until, *at, *window; /* as typed; any may be NULL */
	int64_t since_ns, until_ns;		 /* 0 is no bound */
	int64_t opening_ns; /* unless 0, the start of the one opening of the window that is meant */
	struct span asked;  /* with a window: the bounds before it narrowed them */
};

/* Works out the bounds from what was typed, and from `last_ns` unless that is 0. */
MUST_CHECK bool period_resolve(struct period *period, int64_t last_ns,
			       const struct recording *recording, struct error *err);
/* Whether the chunk is within the bounds that were asked for. See window.h for the window. */
bool period_takes(const struct period *period, struct span chunk);
/* Whether the period's window, which may be a glob, stands for that name. */
bool period_has_window(const struct period *period, const char *name);
MUST_CHECK bool period_fail_no_window(const struct period *period,
				      const struct recording *recording, struct error *err);
/* Returns the part of the span in which this opening was open; it is empty for another window's. */
struct span period_shared_span(const struct period *period, const struct recording_event *opening,
			       struct span span);

/* From its start to its end or, while it goes on, to now. */
struct span period_of_recording(const struct recording *recording);
/* "at 03:12", "since 03:12:00" and so on. The caller frees these. */
char *period_describe(const struct period *period);
/* "22:00-02:58 and 03:20-now", from the profile's spans. */
char *period_describe_recorded(const struct profile *profile, const struct recording *recording);

static inline bool period_is_bounded(const struct period *period)
{
	return period->since_ns || period->until_ns;
}
