/*
 * Makes chunks of ClickHouse's answers, one piece of time after another. All processes become one,
 * or one for each group, and so do all threads.
 */
#pragma once

#include "cli/fleet/book.h"

struct pieces {
	/* The caller sets these, and leaves the rest zero. */
	struct question question;
	const char *name;  /* stands for the processes' command */
	const char *label; /* the key that groups are values of; NULL if they are hosts */
	bool coded;	   /* the rows name real stacks */
	int64_t start_ns;
	uint32_t rate_hz, cores;

	struct book book;
	struct intern groups;
	struct reply minutes, memory, rows, windows;
	/* For each piece, and then for all of them, which the last one gets in place of its own. */
	struct gauges {
		struct reply latest, at_peak, heaps;
	} gauges[2];
	uint64_t slices_before; /* in the minute of the last memory point */

	uint64_t hosts, most_hosts; /* in the latest minute so far, and in any */
};

MUST_CHECK bool pieces_ask(struct pieces *pieces, struct error *err);
void pieces_deinit(struct pieces *pieces);

static inline bool pieces_remain(struct pieces *pieces)
{
	return reply_has_more(&pieces->minutes);
}

/* `into` must be newly initialised. *out_hosts is how many it has at a time, on average. */
MUST_CHECK bool pieces_next(struct pieces *pieces, struct profile *into, double *out_hosts,
			    struct error *err);

/* By then, every pusher that runs at the usual interval has sent a minute that was over now. */
#define PIECES_LAG_NS INT64_C(180000000000)
