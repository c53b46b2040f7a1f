/* A question about a profile, and its answer: all that a view or an exporter works from. */
#pragma once

#include "cli/model/recording.h"
#include "cli/query/blocking.h"
#include "cli/query/filter.h"
#include "cli/query/leaks.h"
#include "cli/query/period.h"
#include "cli/query/rss.h"
#include "cli/query/table.h"

#define SORT_BY_MODE METRIC_COUNT

struct query {
	struct filter filter;
	enum grouping by;
	const char *label; /* the key, for BY_LABEL */
	enum mode mode;
	metric_id sort;	 /* or SORT_BY_MODE */
	metric_id lead;	 /* chooses the columns on a screen; 0 leaves that to the sort */
	size_t limit;	 /* rows to show; 0 for all */
	int64_t last_ns; /* the stretch that was asked for; 0 for all */
	struct period period;
};

/* The query's filter, completed by what its grouping and mode ask for. It borrows the patterns. */
struct filter query_filter(const struct query *query);

typedef VEC(char *) note_vec;

struct answer {
	struct query query; /* its filter is borrowed, and its sort is settled */
	bool sort_by_mode;  /* no column was asked for */
	const struct recording *recording;
	const struct profile *whole;
	const struct profile *profile; /* after the filter */
	struct sums whole_sums;
	struct sums share_sums;	   /* what SHARE is a part of */
	const struct sums *idle;   /* those of a row that is no part of that; or NULL */
	struct table table;	   /* sorted, and not cut to the limit */
	struct rss rss, pss, heap; /* the last two have no points unless they were measured */
	blocker_vec blockers;
	const struct leaks *leaks; /* NULL unless looked for, and for a finished job */
	char *why_empty; /* a sentence if there is little or nothing to show; otherwise NULL */
	note_vec notes;	 /* what else the reader should know, `why_empty` first */
	size_t warnings; /* how many of the notes are news; the rest only qualify the figures */
};

/* evaluate.h makes an answer. One that is all zeroes may be deinited too. */
void answer_deinit(struct answer *answer);

/* The measure of memory to lead with: PSS where processes are summed, and otherwise RSS. */
static inline const struct rss *answer_memory(const struct answer *answer)
{
	return answer->pss.is_sum ? &answer->pss : &answer->rss;
}

/* NULL unless the row is a line that leaks. */
const struct leak *answer_leak(const struct answer *answer, const struct table_row *row);
/* Takes over a note, or NULL, and puts it after the other warnings. */
void answer_warn(struct answer *answer, char *note);

/* For a view to which it does not matter how few CPU samples there are. */
void answer_drop_emptiness(struct answer *answer);

/* The query's mode, or what it sorts by, if this profile does not have it; else METRIC_COUNT. */
metric_id answer_missing(const struct answer *answer);

/* Whether the recording is live and the selection has no end. */
bool answer_reaches_now(const struct answer *answer);

/* Whether its rows are only a part of their processes, whose RSS and heap size cannot be split. */
bool answer_is_narrowed(const struct answer *answer);
/* The filters as flags, such as "--thread main"; empty if there are none. The caller frees it. */
char *answer_describe_filters(const struct answer *answer);

struct lowered_rate {
	double hz;	 /* 0 unless it is below the rate that was asked for */
	bool is_present; /* the cap holds it there now; otherwise it is the mean of what is shown */
};

struct lowered_rate answer_lowered_rate(const struct answer *answer);

/* profd's overhead as a ratio: now or, for the past, on average. NAN if unknown. */
double answer_cost(const struct answer *answer);

/* The CPU time of the whole profile, with any that version 0.1.0 kept out of its rows. */
uint64_t answer_cpu_ns(const struct answer *answer);
/* The part of that time that found no line. */
uint64_t answer_no_line_ns(const struct answer *answer);
/* The same as a share, or 0 if it is no more than a few samples would stand for. */
double answer_no_line_share(const struct answer *answer);

/* Waiting that no reason explains, which is mostly for a CPU; 0 if reasons were not measured. */
uint64_t answer_queued_ns(const struct answer *answer);

/* For formats that want counts: the time that one sample stands for at the rate asked for. */
uint64_t answer_sample_ns(const struct answer *answer);
