/* A process's sampled anonymous mappings, each of which is heap as far as it has been touched. */
#pragma once

#include "daemon/ipc/heap.h"
#include "daemon/reader/heap/ledger.h"
#include "daemon/remote/pagemap.h"

struct mapping {
	struct address_range range;
	double scale; /* the mappings that this one stands for */
	struct holding holding;
	uint64_t kind;		 /* the same for all mappings of one size from one stack */
	struct page_count count; /* a large one is measured over several turns */
	bool is_measured;
	bool had_fewer; /* pages than are counted, at the last measure */
};

struct mappings {
	VEC(struct mapping) all;
	struct map
		last_resident; /* by kind: the bytes of the last one that was measured as it went */
	size_t next;	       /* to be measured */
};

/* False past the limit. */
bool mappings_add(struct mappings *mappings, struct site *site, uint32_t stack,
		  const struct heap_sample *sample);
/*
 * A mapping that goes without ever being measured is taken to be like the last of its kind. Returns
 * false if there has been none.
 */
bool mappings_remove(struct mappings *mappings, struct ledger *ledger,
		     const struct heap_unmap *unmap, int64_t now_ns);
/* Counts resident pages, for a bounded time, and goes on from there at the next call. */
void mappings_measure(struct mappings *mappings, struct ledger *ledger, int pagemap_fd,
		      int64_t now_ns);
void mappings_deinit(struct mappings *mappings);
