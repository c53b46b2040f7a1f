/*
 * The tables. profd-fleet(7) describes them for those who write their own SQL.
 *
 * A row of `slices` is all of one stream (a recording's part for one user, on one machine) in about
 * a minute, with its rows in parallel arrays. So it arrives whole or not at all, and a copy that is
 * sent again has the same key and replaces it: every query says FINAL. One whose last_id is 0 is
 * withdrawn. `stacks` and `frames` give the meaning of the hashes in it, once for each day.
 *
 * On a cluster these three spread their rows by stream over tables of the same name with "_local".
 * A shard thus has all that belongs to its streams, and no subquery leaves it.
 */
#pragma once

#include "cli/fleet/server.h"

#define MINUTE_S 60
#define DAY_S 86400
/* An element of request_parts has a stack's hash, cpu_ns, wait_ns and await_ns for each part. */
#define REQUEST_PART_NUMBERS 4

enum table_id {
	TABLE_FRAMES,
	TABLE_STACKS,
	TABLE_SLICES,
	TABLE_COUNT,
};

extern const char *const table_names[TABLE_COUNT];

/* What a node says of its tables. */
struct schema {
	uint64_t shards;    /* 0 for a single server */
	uint64_t dropped_s; /* the days before this time are gone, and are not to be sent again */
	/* Tables from before these columns lack them until the next --init. */
	bool has_pss, has_throttling, has_endpoints, has_windows;
};

MUST_CHECK bool schema_read(struct server *server, struct schema *out, struct error *err);
/* Finds which columns they have, which only queries need. */
MUST_CHECK bool schema_find_columns(struct server *server, struct schema *schema,
				    struct error *err);
/* The table that holds a shard's own rows, as SQL names it. The caller frees these. */
char *schema_local_table(const struct server *server, const struct schema *schema,
			 enum table_id table);
/* With commas between them, in the order in which slice.c writes them. */
char *schema_field_names(enum table_id table);

/* Whether a column belongs to a process's heap state, and so is in the held_ arrays. */
static inline bool schema_is_held(enum column_id id)
{
	return columns[id].merge == MERGE_LATEST || columns[id].merge == MERGE_AT_PEAK;
}

/* The array of a stored column, such as "row_python_ns" or "held_live_bytes". */
char *schema_array_name(enum column_id id);
