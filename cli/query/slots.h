/* CPU and memory in equal slots of time, added up chunk by chunk. */
#pragma once

#include "cli/query/filter.h"
#include "common/base/error.h"

#define SLOTS_MAX 100000

struct slot {
	uint64_t cpu_ns, python_ns, native_ns, system_ns, unsplit_ns; /* the first is the whole */
	uint64_t max_rss_bytes, max_pss_bytes;			      /* 0 if unknown */
	uint64_t heap_bytes, max_heap_bytes; /* the first as last seen in the slot */
	uint64_t alloc_bytes, gpu_ns;
	int64_t recorded_ns;
	bool has_heap, lacks_pss;
	bool averaged; /* a chunk that is much longer than a slot was spread over it */
};

struct resident {
	int64_t pid, start_ns, until_ns;
	uint64_t bytes;
};

typedef VEC(struct resident) resident_vec;

struct slots {
	int64_t slot_ns; /* set this, the filter and perhaps the line, and leave the rest zero */
	const struct filter *filter; /* all but RSS is of the threads that it takes */
	/* Unless NULL, all but RSS is of this line and its callees. The file is as --include has
	 * it. */
	const char *file;
	int32_t line;
	bool line_seen;
	uint64_t measured;
	int64_t start_ns;
	VEC(struct slot) all;
	resident_vec residents, shares, heaps; /* RSS, PSS and the heap */
	bool is_sum;			       /* at some moment, of several processes */
	bool lacks_pss;			       /* somewhere */
};

/* Chunks must come roughly in order. Fails past SLOTS_MAX. */
MUST_CHECK bool slots_add(struct slots *slots, const struct profile *chunk, struct error *err);
/* Once all are in: notes how much of each slot the profile's spans cover. */
void slots_finish(struct slots *slots, const struct profile *coverage);
void slots_deinit(struct slots *slots);

/* A minute, or the shortest round length that keeps this much time to a few screens. */
int64_t slots_default_ns(int64_t duration_ns);

/* Whether to lead with PSS, as answer_memory does. */
static inline bool slots_lead_with_pss(const struct slots *slots)
{
	return slots->is_sum && !slots->lacks_pss;
}

/* Whether CPU and heap are of only a part of the processes, whose RSS cannot be split. */
static inline bool slots_are_narrowed(const struct slots *slots)
{
	return slots->file || filter_picks_threads(slots->filter);
}

static inline size_t slots_index(const struct slots *slots, int64_t time_ns)
{
	return (size_t)((time_ns - slots->start_ns) / slots->slot_ns);
}

static inline struct span slots_span(const struct slots *slots, size_t index)
{
	int64_t start_ns = slots->start_ns + (int64_t)index * slots->slot_ns;

	return (struct span){ start_ns, start_ns + slots->slot_ns };
}
