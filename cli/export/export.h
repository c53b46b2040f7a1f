/* The file formats. --format, the suffixes and --help all walk the one table. */
#pragma once

#include "cli/query/answer.h"

#include <stdio.h>

/* The parts of a query that make a difference to a format. */
enum export_uses {
	USES_FILTER = 1 << 0,
	USES_MODE = 1 << 1,
	USES_GROUPING = 1 << 2,
	USES_ORDER = 1 << 3,  /* sort and limit */
	USES_COLUMN = 1 << 4, /* the query's sort is what stacks are weighed by */
	USES_PRUNING = 1 << 5,
	USES_LEAKS = 1 << 15, /* the answer's, which take a second reading */
	USES_HEAP = 1 << 16,  /* what is live at one moment */
	USES_STEPS = 1 << 17,
	USES_OWNERS = 1 << 18, /* its reader picks among threads, tasks and endpoints */
	USES_ROOTS = 1 << 19,  /* of the groupings it takes only that by endpoint, as a caller */
};

/* A page holds this many of the slowest requests. */
#define EXPORT_MOST_REQUESTS 1000

/* Takes a chunk that is only lent. Unless `hosts` is 0, it is a fleet's sum of that many. */
typedef bool export_chunk_fn(void *context, const struct profile *chunk, double hosts,
			     struct error *err);

struct export_source {
	char *const *lines; /* from line 1 */
	size_t len;
	const char *problem; /* a sentence: why there are none, or why they may be wrong; or NULL */
};

/* What a format needs beyond the answer. */
struct export_job {
	const struct answer *answer;
	const char *path;
	double least_node_share, least_edge_share;
	int python_minor; /* of the CPython 3 that will read it; 0 for the recording's */
	void *context;
	/* `process` is one that ran the file. */
	struct export_source (*find_source)(void *context, const char *file,
					    const struct process *process);
	/* Gives the answer's chunks once more, or sums of a length that divides `step_ns`. */
	bool (*reread)(void *context, int64_t step_ns, export_chunk_fn *on_chunk,
		       void *chunk_context, struct error *err);
	/* Adds the slow requests that are in no chunk, as a fleet's are not. */
	bool (*add_requests)(void *context, struct profile *into, struct error *err);
	/* Returns the user's last looks at the processes' holders and memory, as JSON. */
	json_t *(*find_looks)(void *context);
};

/* Writers leave errors in the stream, for whoever closes it. */
struct exporter {
	const char *name, *alias;
	const char *suffixes[6]; /* the first is for default names */
	const char *help;
	const char *note; /* for whoever is about to read the file */
	unsigned uses;
	bool binary;

	/* Only for a format that keeps time: called first, and then for each chunk in turn. */
	void (*begin)(FILE *out);
	void (*add_chunk)(FILE *out, struct span span, const void *data, size_t bytes);
	void (*write)(FILE *out, const struct answer *answer);
	/* In place of `write`, for a format that needs more or can fail. */
	bool (*render)(FILE *out, const struct export_job *job, struct error *err);
};

/* The first is the default. One without a name ends the table. */
extern const struct exporter exporters[];

/* NULL if there is none. For a path, the longest suffix decides. */
const struct exporter *exporter_named(const char *name);
const struct exporter *exporter_for_path(const char *path);

void callgrind_write(FILE *out, const struct answer *answer);
void collapsed_write(FILE *out, const struct answer *answer);
void envelope_write(FILE *out, const struct answer *answer);
void flame_write(FILE *out, const struct answer *answer);
void pprof_write(FILE *out, const struct answer *answer);
void speedscope_write(FILE *out, const struct answer *answer);
MUST_CHECK bool dot_render(FILE *out, const struct export_job *job, struct error *err);
MUST_CHECK bool html_render(FILE *out, const struct export_job *job, struct error *err);
/* Without data, it is the page that asks its server. */
void html_write_page(FILE *out, const char *title, const json_t *data);
MUST_CHECK bool chrometrace_render(FILE *out, const struct export_job *job, struct error *err);
MUST_CHECK bool tracemalloc_render(FILE *out, const struct export_job *job, struct error *err);
/* Takes "3.12", "3.12.1" or "python3.12". */
MUST_CHECK bool tracemalloc_parse_version(const char *text, int *out_minor, struct error *err);
void pstats_write(FILE *out, const struct answer *answer);
void saved_begin(FILE *out);
void saved_add_chunk(FILE *out, struct span span, const void *data, size_t bytes);
void saved_end(FILE *out, const struct answer *answer);

/* What a scraper needs otherwise than a file has it. */
struct pprof_style {
	int64_t time_ns, duration_ns; /* a profile of one moment has no duration */
	bool thread_labels;	      /* pid, tid, thread and task */
};

void pprof_write_as(FILE *out, const struct answer *answer, struct pprof_style style);
