/*
 * Watches the tasks of each process in which a sample has shown an event loop or gevent's hub; no
 * other costs anything. Looks come at random times, which owe nothing to what the tasks do, and
 * are left out while the process has not run or the budget is spent.
 *
 * A look is taken before a batch, so that its samples can be given their tasks, and is applied
 * after the batch, which is older.
 */
#pragma once

#include "daemon/reader/model/sampler.h"
#include "daemon/reader/tasks/awaits.h"
#include "daemon/reader/tasks/task_kinds.h"
#include "daemon/reader/tasks/task_look.h"

enum look_result {
	LOOK_NONE,
	LOOK_NAMES, /* out of turn, for the sake of a sample: it says nothing of awaits */
	LOOK_WHOLE,
	LOOK_MORE, /* more of a crowd that has not moved */
	LOOK_LOST, /* the tasks can no longer be listed */
};

struct task_watch {
	struct task_look look;
	struct task_kinds kinds;
	struct awaits awaits;
	enum look_result unapplied;
	unsigned failures;
	size_t picks;
	int64_t look_end_ns; /* by the wall clock */

	int64_t find_ns;		/* when asyncio may be searched for again */
	int64_t credit_ns, credited_ns; /* of CPU time; and when it was last added to */
	int64_t process_cpu_ns;		/* these three as of the last whole look */
	uint64_t window_changes;
	uint32_t catalogue_epoch;
	uint32_t told_chunk;

	pid_t loop_tid; /* the latest thread that was seen in one of asyncio's loops, or 0 */
};

/* Returns the tasks of the image as last seen, or NULL if it runs no event loop. */
struct task_look *task_watch_tasks(const struct image *image);

/* How long the reader may sleep; -1 for as long as it likes. */
int task_watches_patience_ms(const struct sampler *sampler);
/* Before a batch. False if there is nothing to apply. */
bool task_watches_look(struct sampler *sampler, const struct map *images);
/* After it. */
void task_watch_apply(struct sampler *sampler, struct image *image);

/* Gives a sample's place its task, and the windows that the task inherited. */
void task_watch_place(struct sampler *sampler, struct image *image,
		      const struct record_sample *record, const struct captured_frame *frames,
		      const struct located_frame *located, struct place *place);

/* Before a chunk is sent. */
void task_watch_charge(struct tally *tally, struct image *image, int64_t time_ns);
/* The process has gone. */
void task_watch_end(struct sampler *sampler, struct image *image, int64_t time_ns);
