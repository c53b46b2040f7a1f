/* A process's sampled anonymous mappings, each of which is heap as far as it has been touched. */
#pragma once

#include "daemon/ipc/heap.h"
#include "daemon/reader/heap/ledger.h"
#include "daemon/remote/maps.h"

struct mapping {
	struct address_range range;
	double scale; /* the mappings that this one stands for */
	struct holding holding;
	/* A large one is measured over several turns. */
	uint64_t measured_pages, resident_pages;
	bool had_fewer; /* pages than are counted, at the last measure */
};

struct mappings {
	VEC(struct mapping) all;
	size_t next; /* to be measured */
};

/* False past the limit. */
bool mappings_add(struct mappings *mappings, struct site *site, const struct agent_event *event);
void mappings_remove(struct mappings *mappings, struct ledger *ledger,
		     const struct agent_event *event, int64_t now_ns);
/* Counts resident pages, for a bounded time, and goes on from there at the next call. */
void mappings_measure(struct mappings *mappings, struct ledger *ledger, int pagemap_fd,
		      int64_t now_ns);
