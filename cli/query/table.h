/* A profile's samples, added up by line, function or whatever else is asked for. */
#pragma once

#include "cli/query/metric.h"
#include "common/profile/profile.h"

enum grouping {
	BY_LINE,
	BY_FUNCTION,
	BY_FILE,
	BY_THREAD,
	BY_PROCESS,
	BY_OPCODE,
	/* As BY_LINE, but a lambda or comprehension shares the row of the line that it is on. */
	BY_SOURCE_LINE,
};

/* What --by takes; NULL ends the list. */
extern const char *const grouping_names[];

struct table_row {
	uint32_t frame, thread; /* one of those that were added up; the newest thread */
	struct sums sums;
};

struct table {
	const struct profile *profile;
	enum grouping by;
	VEC(struct table_row) rows;
	struct sums sums; /* of the whole table */
};

/* A row's names, which the profile owns. Only what the grouping tells apart is meaningful. */
struct place {
	const char *file, *function, *opcode, *thread_name;
	int32_t line, first_line, offset, tid;
	const struct process *process;
};

/* The profile must outlive the table. Callers with no time of their own have rows too. */
void table_init(struct table *table, const struct profile *profile, enum grouping by);
/* The lines that call a function. Each row's total is what the function took under that line. */
void table_init_callers(struct table *table, const struct profile *profile, uint32_t function);
void table_deinit(struct table *table);

/* Largest first. Ties go by the mode's own time, its total, and then by name. */
void table_sort(struct table *table, metric_id metric, enum mode mode);

struct place table_place(const struct table *table, const struct table_row *row);
double table_value(const struct table *table, const struct table_row *row, metric_id metric);
/* The sums of every sample in the profile. */
struct sums table_sums_of(const struct profile *profile);

static inline bool grouping_is_code(enum grouping by)
{
	return by != BY_THREAD && by != BY_PROCESS;
}
