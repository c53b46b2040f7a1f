/*
 * Makes the record of a process that ends badly. It keeps where each thread was last seen, and
 * where each was when a signal came that may prove fatal. By the time a worker has handled such a
 * signal and exited, its stacks show only its way out.
 */
#pragma once

#include "daemon/reader/heap/ledger.h"
#include "daemon/reader/model/image.h"

/* How many records of each cause have had their details in the present minute. */
struct death_allowance {
	int64_t minute;
	uint32_t used[DEATH_CAUSE_COUNT];
};

/* `place` has NO_STACK if the sample was lost. */
void deaths_note_sample(const struct image *image, struct image_thread *thread,
			const struct record_sample *record, const struct place *place);
/* The thread's sleep has been found to go on for that much longer. */
void deaths_note_rest(struct image_thread *thread, uint64_t rest_ns);

void deaths_start(struct image *image, int64_t time_ns);
/* The rest do nothing for an image that has not been started. */
void deaths_note_signal(const struct tally *tally, struct image *image,
			const struct record_signal *record);
/* The threads of a process are reported to have ended before the process is. */
void deaths_note_thread_end(struct image *image, const struct image_thread *thread,
			    int64_t time_ns);
void deaths_note_end(struct image *image, const struct record_end *record);
/* Call this when the chunk is complete, before it is sent. */
void deaths_end_chunk(const struct tally *tally, const struct map *images, int64_t time_ns);
/* Adds a record to the chunk if the image's process has ended badly, and frees what was kept. */
void deaths_close(struct tally *tally, struct image *image, struct death_allowance *allowance);

/* For a renewal of the catalogue. */
void deaths_list_stacks(struct image *image, stack_refs *out);
