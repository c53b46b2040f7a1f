/* A profile's samples, added up by line, function or whatever else is asked for. */
#pragma once

#include "cli/query/metric.h"
#include "common/profile/profile.h"

/* Stands for the frames that a filter took out of a stack. */
#define FRAME_HIDDEN "[filtered out]"

enum grouping {
	BY_LINE, /* a lambda or comprehension shares the row of the line that it is on */
	BY_FUNCTION,
	BY_FILE,
	BY_THREAD,
	BY_PROCESS,
	BY_OPCODE,
	BY_TASK,
	BY_ENDPOINT,
	BY_WINDOW, /* a sample counts in each of its windows, and once in the whole table */
	BY_STACK,  /* a row for each chain of lines; none for callers alone */
	BY_HOST,
	BY_LABEL,
	/* For showing source: what native frames took is also the own of the line that called them.
	 */
	BY_SOURCE_LINE,
};

/* What --by takes; NULL ends the list. */
extern const char *const grouping_names[];

struct table_row {
	uint32_t frame, thread; /* one of those that were added up; the newest thread */
	uint32_t stack;		/* one that ends in the frame */
	struct sums sums;
};

struct table {
	const struct profile *profile;
	const struct profile *whole; /* before any filter: what rates and shares are taken of */
	enum grouping by;
	const char *label;     /* the key, for BY_LABEL; for BY_WINDOW a glob, or NULL for all */
	struct profile *split; /* for BY_WINDOW, `profile` is this copy, which the table owns */
	VEC(struct table_row) rows;
	struct sums sums; /* of the whole table */
};

/* A row's names, which the profile owns. Only what the grouping tells apart is meaningful. */
struct place {
	const char *file, *function, *opcode, *thread_name, *task, *endpoint;
	const char *library; /* empty but for native code, whose `file` may be empty */
	int32_t line, first_line, offset, tid;
	const struct process *process;
};

/* The profile must outlive the table. Callers with no time of their own have rows too. */
void table_init(struct table *table, const struct profile *profile, enum grouping by);
/* The same for a filtered profile. `label` is as in struct table, and must outlive the table. */
void table_init_within(struct table *table, const struct profile *profile,
		       const struct profile *whole, enum grouping by, const char *label);
/* The lines that call a function. Each row's total is what the function took under that line. */
void table_init_callers(struct table *table, const struct profile *profile, uint32_t function);
/*
 * For each frame, the frame that names its row in a table by line, source line, function or file.
 * The profile must have a thread. The caller frees the list.
 */
uint32_t *table_row_frames(const struct profile *profile, enum grouping by);
void table_deinit(struct table *table);

/* Largest first. Ties go by related columns, the mode's time, and then by name. */
void table_sort(struct table *table, metric_id metric, enum mode mode);

struct place table_place(const struct table *table, const struct table_row *row);
/* The names of a stack's last frame, with the row's thread. */
struct place table_stack_place(const struct table *table, const struct table_row *row,
			       uint32_t stack);
/* A thread's task, endpoint, windows, host or label; empty for none. The caller frees it. */
char *table_owner(const struct profile *profile, uint32_t thread, enum grouping by,
		  const char *label);
/* The same for people: "[no task]" for none, and "K=V" for a label. */
char *table_owner_title(const struct profile *profile, uint32_t thread, enum grouping by,
			const char *label);
double table_value(const struct table *table, const struct table_row *row, metric_id metric);
/* The sums of every sample in the profile. */
struct sums table_sums_of(const struct profile *profile);

static inline bool grouping_is_owner(enum grouping by)
{
	return by == BY_TASK || by == BY_ENDPOINT || by == BY_WINDOW || by == BY_HOST ||
	       by == BY_LABEL;
}

static inline bool grouping_is_code(enum grouping by)
{
	return by != BY_THREAD && by != BY_PROCESS && !grouping_is_owner(by);
}

/* Whether a row's total can be more than its own. */
static inline bool grouping_has_callees(enum grouping by)
{
	return grouping_is_code(by) && by != BY_OPCODE && by != BY_STACK;
}

/* Whether the frame is that marker, such as FRAME_HIDDEN. */
bool frame_is_marker(const struct profile *profile, uint32_t frame, const char *name);
/* Whether it is native code, or a marker for frames that are missing on the way to some. */
bool function_is_below_python(const struct profile *profile, const struct function *function);

/* Where code is: its source file or, for want of one, its library. Empty for a marker. */
static inline uint32_t function_home(const struct function *function)
{
	return function->file ? function->file : function->library;
}

static inline const char *place_home(struct place place)
{
	return *place.file ? place.file : place.library;
}
