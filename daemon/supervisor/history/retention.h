/*
 * Deletes the history that is too old or too much. Space is taken from whoever uses the most, and
 * every deletion that is not routine ageing is logged.
 */
#pragma once

#include "daemon/store/levels.h"
#include "daemon/supervisor/history/ageing_clock.h"
#include "daemon/supervisor/recording/registry.h"

enum progress {
	PROGRESS_FAILED,
	PROGRESS_MADE,
	PROGRESS_NOTHING_LEFT,
};

enum deletion_reason {
	DELETED_ROUTINELY,
	DELETED_OVERDUE, /* it is well past its age, as after a limit was lowered */
	DELETED_FOR_SPACE,
};

struct deletion {
	struct chunk_row chunk;
	int64_t bytes;
	bool whole; /* not only its parts */
	enum deletion_reason reason;
};

/* All zeroes is a new one. */
struct retention {
	struct ageing_clock clock;
	int64_t now_ns;		       /* by that clock, for the present pass; 0 between passes */
	int64_t saved_ns;	       /* how far the store knows that clock to have come */
	VEC(struct deletion) unlogged; /* this pass's, added up by tree and kind */
	size_t deleted_sources;	       /* likewise */
	bool has_trimmed_sources;      /* in this pass, which begins with that */
};

/* Deletes a little. A pass calls this until nothing is left or it fails, and then ends. */
enum progress retention_step(struct retention *retention, struct registry *registry,
			     struct error *err);
void retention_end_pass(struct retention *retention, struct registry *registry);
void retention_deinit(struct retention *retention);
