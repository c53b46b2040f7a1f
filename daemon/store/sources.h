/*
 * The text of sampled files. A *text* is kept once, whoever ran it. A *source* is a text as one
 * user's file in one recording. A *run* says that a process ran a source, and a *doubt* takes that
 * back for some lines. Runs go with their processes, a source with its last run, and a text with
 * its last source.
 */
#pragma once

#include "daemon/ipc/source.h"
#include "daemon/store/store.h"

/*
 * Takes what a reader has sent, as daemon/ipc/source.h describes it, and drops it if it makes no
 * sense. It is written with the next commit.
 */
void sources_queue(struct store *store, int64_t recording, uint32_t uid, const void *data,
		   size_t bytes);

/* A run if its lines are 0, and otherwise a doubt. */
struct run_row {
	int64_t source, start_ns;
	uint32_t uid;
	int32_t pid, first_line, last_line;
	bool is_public;
};

struct source_filter {
	int64_t recording;
	const char *name;
	int64_t since_ns, until_ns; /* what cannot bear on the samples between these is left out */
};

typedef bool run_row_fn(void *context, const struct run_row *row, struct error *err);

/* Gives the rows of each source together. */
MUST_CHECK bool sources_each_run(struct store *store, const struct source_filter *filter,
				 run_row_fn *on_row, void *context, struct error *err);
/* Appends the source's text, which is a zstd frame. */
MUST_CHECK bool sources_read_text(struct store *store, int64_t source, struct buffer *out,
				  struct error *err);

/*
 * Goes between a begin and a commit. While the texts take more than that, it deletes a few of the
 * oldest sources of the user who has most. Returns how many it deleted.
 */
size_t sources_trim(struct store *store, int64_t max_bytes);
