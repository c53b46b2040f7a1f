/*
 * What is kept of a process in case it ends badly: where each thread was last seen, and where each
 * was when a signal came that may prove fatal. By the time a worker has handled such a signal and
 * exited, its stacks show only its way out.
 */
#pragma once

#include "common/base/clock.h"
#include "daemon/reader/growth.h"
#include "daemon/reader/heap/ledger.h"
#include "daemon/reader/model/image.h"

/* A handled signal is taken to bear on an end that comes within this time. */
#define SIGNAL_BEARS_NS (10 * NS_PER_S)
/* A thread whose end is reported this shortly before its process's has died with that. */
#define LAST_THREADS_NS (500 * NS_PER_MS)

/* What a record needs of a thread. */
struct last_thread {
	struct tally_thread tally;
	pid_t inner_tid;
	struct sightings sightings;
	int64_t end_ns; /* 0 while it lives */
};

typedef VEC(struct last_thread) last_thread_vec;

struct last_moments {
	struct fatal_signal signal; /* its number is 0 until one has come */
	int64_t signal_ns;
	bool is_timeout;	    /* that signal is gunicorn's SIGABRT */
	struct fatal_signal latest; /* the same, or one that has followed from it */
	last_thread_vec ended;
	uint32_t unkept_threads; /* that have found `ended` full */
	struct growth growth;
	struct record_end end; /* its time is 0 until it has come */
};

/* `place` has NO_STACK if the sample was lost. */
void last_moments_note_sample(const struct image *image, struct image_thread *thread,
			      const struct record_sample *record, const struct place *place);
/* The thread's sleep has been found to go on for that much longer. */
void last_moments_note_rest(struct image_thread *thread, uint64_t rest_ns);

void last_moments_start(struct image *image, int64_t time_ns);
/* The rest do nothing for an image that has not been started. */
void last_moments_note_signal(const struct tally *tally, struct image *image,
			      const struct record_signal *record);
/* The threads of a process are reported to have ended before the process is. */
void last_moments_note_thread_end(struct image *image, const struct image_thread *thread,
				  int64_t time_ns);
void last_moments_note_end(struct image *image, const struct record_end *record);
/* Call this when the chunk is complete, before it is sent. */
void last_moments_end_chunk(const struct tally *tally, const struct map *images, int64_t time_ns);
/* Adds a thread to `ended`. */
void last_moments_keep_thread(struct last_moments *last, const struct image_thread *thread,
			      int64_t end_ns);
void last_moments_destroy(struct last_moments *last);

/* For a renewal of the catalogue. */
void last_moments_list_stacks(struct image *image, stack_refs *out);
