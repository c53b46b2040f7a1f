/* Every number that a row can have. One table drives storage, merging, views, --sort and JSON. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum column_id {
	/* Stored in rows, and summed when rows merge. */
	COLUMN_SAMPLES,
	COLUMN_PYTHON,
	COLUMN_NATIVE,
	COLUMN_SYSTEM,
	COLUMN_WAIT,
	COLUMN_TOUCHED,
	/* Worked out from stored ones after grouping. */
	COLUMN_CPU,
	COLUMN_CPU_TOTAL,
	COLUMN_UTILIZATION,
	COLUMN_CORE_UTILIZATION,
	COLUMN_COUNT,
};

#define STORED_COLUMN_COUNT COLUMN_CPU
#define COLUMN_BIT(id) (UINT64_C(1) << (id))
#define COLUMNS_CPU \
	(COLUMN_BIT(COLUMN_PYTHON) | COLUMN_BIT(COLUMN_NATIVE) | COLUMN_BIT(COLUMN_SYSTEM))

enum column_unit {
	UNIT_COUNT,
	UNIT_NS, /* nanoseconds in memory and in chunks, seconds in JSON */
	UNIT_BYTES,
	UNIT_RATIO,
};

struct column {
	const char *name;    /* in chunks, JSON and --sort */
	const char *heading; /* above a table */
	enum column_unit unit;
	uint64_t needs; /* the stored columns that it is made of */
	const char *help;
};

extern const struct column columns[COLUMN_COUNT];

bool column_find(const char *name, enum column_id *out_id);

/* Absent is not zero: `measured` is the set of stored columns that a profile has. */
static inline bool column_available(enum column_id id, uint64_t measured)
{
	return (columns[id].needs & measured) == columns[id].needs;
}
