/*
 * The account of one process's sampled heap: what each stack has allocated, has live and had live
 * at the peak. A *site* is one stack of one thread under one set of windows and one endpoint.
 */
#pragma once

#include "common/base/map.h"
#include "daemon/reader/model/tally.h"

struct site;

struct ledger {
	struct map sites, lines;
	struct heap_state state; /* its peak is that of the open chunk, on a catalogue stack */
	uint64_t peak_number;	 /* rises with each new peak */
	uint64_t outdone_bytes;	 /* a peak up to this is still the work of the same stack */
	uint64_t recent_max_bytes;
	uint64_t interval_bytes; /* the latest */
};

/* Something live, as the ledger counts it. */
struct holding {
	struct site *site;
	uint64_t bytes, count;
	bool is_python;
};

void ledger_init(struct ledger *ledger, int64_t now_ns);
void ledger_deinit(struct ledger *ledger);

void ledger_set_interval(struct ledger *ledger, uint64_t bytes);

/* A site lasts until ledger_write finds it with no holdings. `windows` and `endpoint` may be NULL,
 * and `endpoint` must outlast the site. */
struct site *ledger_site(struct ledger *ledger, const struct tally *tally, uint32_t stack,
			 const struct tally_thread *thread, const char *windows,
			 const char *endpoint);
uint32_t ledger_site_stack(const struct site *site);

/* An empty holding; end it with ledger_release. */
struct holding ledger_hold(struct site *site, bool is_python);
/* Adds `bytes` that stand for this many blocks, which need not be a whole number. */
void ledger_grow(struct ledger *ledger, struct holding *holding, uint64_t bytes, double blocks,
		 int64_t now_ns);
/* Frees a part of it, or all that is left. */
void ledger_shrink(struct ledger *ledger, struct holding *holding, uint64_t bytes);
void ledger_release(struct ledger *ledger, struct holding *holding);
void ledger_copy(struct site *site, uint64_t bytes);

/* Puts everything in the open chunk, and starts on the next. */
void ledger_write(struct ledger *ledger, struct tally *tally, struct tally_process *process,
		  int64_t now_ns);

void ledger_list_stacks(struct ledger *ledger, stack_refs *out);
/* After those stacks have got new numbers. */
void ledger_reindex(struct ledger *ledger);
