/* The marks and windows of recordings. */
#pragma once

#include "daemon/store/store.h"

/* These numbers are stored. */
enum mark_kind {
	KIND_MARK = 0, /* it ends when it starts */
	KIND_UNSUMMED_WINDOW =
		1,	    /* from before chunks had sums, so this row is all that counts it */
	KIND_FORGOTTEN = 2, /* windows of the kind in its id that ended by its end are deleted */
	KIND_UNSUMMED_OWN_WINDOW = 3,
	KIND_WINDOW = 4,
	KIND_OWN_WINDOW = 5, /* a process's on itself; kept apart, as they come by the thousand */
};

struct mark_row {
	int64_t recording, id, start_ns, end_ns;
	enum mark_kind kind;
	uint32_t uid;	/* who made it */
	int32_t pid;	/* the process that made it for itself, or 0 */
	bool transient; /* a window that closes with its connection */
	const char *name;
};

struct mark_filter {
	int64_t recording;
	enum mark_kind kind;
	int64_t first_end_ns, last_end_ns, last_start_ns;
	uint32_t uid; /* unless STORE_ANY_UID, those of other users' processes are left out */
	int64_t limit;
};

typedef void mark_fn(void *context, const struct mark_row *row);

void store_put_mark(struct store *store, const struct mark_row *row);
/* Deletes all but the latest `keep` closed windows of each kind that is summed. */
void store_forget_windows(struct store *store, int64_t recording, int64_t keep);

/* Gives those that ended last first. */
MUST_CHECK bool store_list_marks(struct store *store, const struct mark_filter *filter,
				 mark_fn *each, void *context, struct error *err);
/* How many marks a user has made since then. */
MUST_CHECK bool store_count_marks(struct store *store, int64_t recording, uint32_t uid,
				  int64_t since_ns, int64_t *out, struct error *err);
/* The times of the last mark up to `time_ns` and of the first after it; 0 where there is none. */
MUST_CHECK bool store_marks_around(struct store *store, int64_t recording, int64_t time_ns,
				   int64_t *out_before_ns, int64_t *out_after_ns,
				   struct error *err);
