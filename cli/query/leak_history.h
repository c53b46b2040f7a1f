/* What each source line has allocated and freed over time, gathered from chunks for leaks.h. */
#pragma once

#include "cli/query/leak_stacks.h"

#define NO_LINE UINT32_MAX

struct leak {
	const char *file;     /* empty for a frame that stands for no code */
	const char *function; /* the first that was seen on the line */
	int32_t line;
	struct trend trend;
	double recycled_bytes; /* what leaks_move has given it, less what it has taken */
	leak_stack_vec stacks; /* Only a leak has them, and only if they were asked for. */
};

struct leak_slot {
	struct span span;
	int64_t recorded_ns;
	VEC(struct flow) cells; /* by line; those past the end are zero */
	struct map stacks;	/* as leak_stacks_add keeps it */
};

/* A line in one process or, with NO_LINE, the process itself, until an exit would be known. */
struct leak_entry {
	struct span chunk;
	int64_t recorded_ns;
	uint32_t line, life;
	struct span lived; /* the part of the chunk in which the process was sampled */
	struct flow flow;
	double import_bytes; /* the part of its growth that came during an import */
	double result_bytes; /* the part that a pool received from its workers */
	VEC(struct stack_flow) stacks;
};

struct leak_life {
	int32_t pid;
	struct span judged;
	size_t chunks;
};

/* What one line gained in one process. `byte_ns` is the sum of each gain times its age. */
struct leak_gain {
	uint32_t line, life;
	double bytes, byte_ns, import_bytes, result_bytes;
	size_t rises, falls;
};

struct leak_history {
	struct intern names, line_keys, life_keys, gain_keys;
	VEC(struct leak) lines;
	VEC(struct leak_life) lives;
	VEC(struct leak_gain) gains;
	VEC(struct leak_slot) slots;
	VEC(struct leak_entry) pending;
	VEC(struct event) exits;
};

/* What native code allocates belongs to the Python line that called it. */
struct leak leak_line_of(const struct profile *profile, uint32_t stack);
/* Its entries wait in `pending` until they are settled. */
void leak_history_add(struct leak_history *history, const struct profile *chunk, bool wants_stacks);
/* Books the entries that no exit at `now_ns` or later can concern. */
void leak_history_settle(struct leak_history *history, int64_t now_ns);
/* The history may be NULL. */
void leak_history_destroy(struct leak_history *history);
