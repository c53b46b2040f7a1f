/* Where chunks come from: the daemon or a saved file, behind one interface. */
#pragma once

#include "cli/model/kept_source.h"
#include "cli/model/recording.h"
#include "common/base/error.h"
#include "common/profile/profile.h"

#include <sys/types.h>

/* Which other dump is read beside the one that a slot names. */
enum slot_beside {
	BESIDE_NONE,
	BESIDE_PREVIOUS,
	BESIDE_FIRST
};

/* What the user typed. Any of these may be NULL; they must outlive the source. */
struct selector {
	const char *target; /* a pid, a name or a file */
	const char *pid, *unit, *container, *pod, *socket;
	int64_t id;	  /* in place of those, for a recording that has been found before */
	const char *slot; /* of a folder of tracemalloc dumps: the number of one */
	enum slot_beside slot_beside;
	int patience_s; /* how long the daemon may stay silent; 0 for the usual time */
};

static inline bool selector_is_service(const struct selector *selector)
{
	return selector->unit || selector->container || selector->pod;
}

/* Chunks count when they overlap the range. A bound of 0 is no bound. */
struct time_range {
	int64_t since_ns, until_ns;
};

/* The bytes are only lent. */
typedef bool chunk_fn(void *context, const void *data, size_t bytes, struct error *err);

/* A chunk, both decoded and as it is stored. It is only lent. */
struct piece {
	const struct profile *profile;
	const void *data;
	size_t bytes;
	double hosts; /* unless 0, it is a fleet's sum of this many at a time, on average */
};

typedef bool piece_fn(void *context, const struct piece *piece, struct error *err);

/* A piece_fn that adds each piece to a struct profile. */
bool piece_merge(void *profile, const struct piece *piece, struct error *err);

struct fetch {
	struct time_range range;
	int64_t after; /* 0 at first; each fetch moves it past the chunks that it gave */
	chunk_fn *on_chunk;
	void *context;
};

/* What a command does with the chunks. A source that merges leaves out what that does not need. */
enum source_use {
	USE_STACKS,
	USE_TABLE,    /* it shows the query's rows, and no more */
	USE_TOTALS,   /* it adds each chunk up, into slots of `slot_ns` */
	USE_REQUESTS, /* it lists the query's `limit` slowest single requests */
	USE_OWNERS,   /* it lets its reader pick among threads, tasks and endpoints */
	USE_COPY,     /* it keeps the chunks, for questions to come */
};

struct query;

struct source {
	const struct source_kind *kind;
	struct recording *recording; /* as of the latest fetch, with its marks and windows */
	const char *path;	     /* of the socket or the file */
	int fd;			     /* the file; -1 for the daemon */
	uid_t author;		     /* who could have written the data: the file's owner, or 0 */
	int patience_s;		     /* as in the selector */
	int64_t step_ns; /* unless 0, sums of a length that divides it may stand in for their parts
			  */

	/* Unless NULL, each chunk passes through this; false means that it stays as it is. */
	bool (*narrow)(void *context, const struct profile *from, struct profile *into);
	void *narrow_context;
	int32_t only_pid; /* what it narrows to, which the recording then names as "only_pid" */

	/* For a source that merges, as a fleet does. The command sets the first three. */
	const struct query *query;
	enum source_use use;
	int64_t slot_ns;
	int64_t refresh_ns; /* unless 0, it gives new sums this often, and knows no `after` */
	double hosts;	    /* unless 0, how many the latest chunk has at a time, on average */
	void *state;
};

struct source_kind {
	bool (*fetch)(struct source *source, struct fetch *fetch, struct error *err);
	void (*close)(struct source *source); /* or NULL */
	/* Unless NULL, this gives the kept versions of a file that bear on that time. */
	bool (*find_kept)(const struct source *source, const char *file, struct span span,
			  kept_version_vec *out, struct error *err);
};

#define SOURCE_COARSEST_NS INT64_C(86400000000000)
#define SOURCE_INIT ((struct source){ .fd = -1 })

void source_deinit(struct source *source);

MUST_CHECK bool source_fetch(struct source *source, struct fetch *fetch, struct error *err);
/* Gives each chunk that overlaps the range, and shows progress if that takes long. */
MUST_CHECK bool source_each(struct source *source, struct time_range range, piece_fn *on_piece,
			    void *context, struct error *err);
/* Adds the marks and windows that lie in the range to the profile. */
void source_add_marks(const struct source *source, struct time_range range, struct profile *into);

/* The `last_ns` up to now or, once the recording has ended, up to its end. All of it for 0. */
struct time_range source_last(const struct source *source, int64_t last_ns);

/* Whether that is the file which the source was opened on. */
bool source_reads(const struct source *source, const char *path);

static inline bool time_range_overlaps(struct time_range range, struct span span)
{
	return (!range.since_ns || span.end_ns > range.since_ns) &&
	       (!range.until_ns || span.start_ns < range.until_ns);
}
