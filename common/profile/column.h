/* Every number that a row can have. One table drives storage, merging, views, --sort and JSON. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum column_id {
	/* Stored in rows. */
	COLUMN_SAMPLES,
	COLUMN_PYTHON,
	COLUMN_NATIVE,
	COLUMN_SYSTEM,
	COLUMN_UNSPLIT, /* user time that no stack shows to be Python or native */
	COLUMN_WAIT,
	COLUMN_TOUCHED,
	COLUMN_GIL,
	COLUMN_GC,
	/* Parts of COLUMN_WAIT, by reason. What they leave has no known reason. */
	COLUMN_GIL_WAIT,
	COLUMN_SLEEP_WAIT,
	COLUMN_LOCK_WAIT,
	COLUMN_SOCKET_WAIT,
	COLUMN_DISK_WAIT,
	COLUMN_CHILD_WAIT,
	COLUMN_CPU_WAIT,
	COLUMN_GIL_BLOCK, /* COLUMN_GIL_WAIT again, on the rows that held the GIL */
	COLUMN_AWAIT,
	COLUMN_LOOP_BLOCK,
	COLUMN_LONGEST_BLOCK,
	/* A block's free, and its time alive, are charged to the row that allocated it. */
	COLUMN_ALLOC,
	COLUMN_ALLOC_COUNT,
	COLUMN_PYTHON_ALLOC,
	COLUMN_FREED,
	COLUMN_FREED_COUNT,
	COLUMN_ALLOC_SAMPLES,
	COLUMN_FREED_SAMPLES,
	COLUMN_COPY,
	COLUMN_LIVE,
	COLUMN_LIVE_COUNT,
	COLUMN_MAX_LIVE,
	COLUMN_AT_PEAK,
	COLUMN_GPU,
	COLUMN_GPU_READINGS,
	COLUMN_GPU_BYTES_SUM,
	COLUMN_MAX_GPU_BYTES,
	/* Worked out from stored ones after grouping. */
	COLUMN_CPU,
	COLUMN_CPU_TOTAL,
	COLUMN_UTILIZATION,
	COLUMN_CORE_UTILIZATION,
	COLUMN_COUNT,
};

#define STORED_COLUMN_COUNT COLUMN_CPU
#define COLUMN_BIT(id) (UINT64_C(1) << (id))
#define COLUMN_RANGE(first, last) (COLUMN_BIT((last) + 1) - COLUMN_BIT(first))
#define COLUMNS_CPU COLUMN_RANGE(COLUMN_PYTHON, COLUMN_UNSPLIT)
#define COLUMNS_WAIT_REASON COLUMN_RANGE(COLUMN_GIL_WAIT, COLUMN_CPU_WAIT)
#define COLUMNS_ASYNC COLUMN_RANGE(COLUMN_AWAIT, COLUMN_LONGEST_BLOCK)
#define COLUMNS_HEAP COLUMN_RANGE(COLUMN_ALLOC, COLUMN_AT_PEAK)
#define COLUMNS_GPU COLUMN_RANGE(COLUMN_GPU, COLUMN_MAX_GPU_BYTES)

enum column_unit {
	UNIT_COUNT,
	UNIT_NS, /* nanoseconds in memory and in chunks, seconds in JSON */
	UNIT_BYTES,
	UNIT_RATIO,
};

/* What becomes of a stored column when two stretches of time are merged. */
enum column_merge {
	MERGE_SUM,
	MERGE_MAX,
	MERGE_LATEST,  /* each process keeps the values of its later heap state */
	MERGE_AT_PEAK, /* each process keeps those of its higher peak */
};

struct column {
	const char *name;    /* in chunks, JSON and --sort */
	const char *heading; /* above a table; NULL if it is only there to work others out */
	enum column_unit unit;
	enum column_merge merge;
	uint64_t needs; /* the stored columns that it is made of */
	const char *help;
};

extern const struct column columns[COLUMN_COUNT];

bool column_find(const char *name, enum column_id *out_id);

/* Adds one row's values to those of a group, within one profile: maxima stay maxima. */
void columns_add(uint64_t into[STORED_COLUMN_COUNT], const uint64_t from[STORED_COLUMN_COUNT]);

/* Absent is not zero: `measured` is the set of stored columns that a profile has. */
static inline bool columns_available(uint64_t needs, uint64_t measured)
{
	// Version 0.1.0 kept unsplit time out of its rows, so there that column is truly zero.
	if (measured & COLUMN_BIT(COLUMN_PYTHON))
		measured |= COLUMN_BIT(COLUMN_UNSPLIT);
	return (needs & measured) == needs;
}

static inline bool column_available(enum column_id id, uint64_t measured)
{
	return columns_available(columns[id].needs, measured);
}
