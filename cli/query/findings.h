/* Sentences on what the heap, an event loop or a GPU shows. The caller frees them. */
#pragma once

#include "cli/query/answer.h"

/* Appends notes on lines that block a loop, and on figures that are not what they seem. */
void findings_warn(const struct answer *answer, note_vec *notes);
/* Appends notes that say which of the figures are estimates. */
void findings_qualify(const struct answer *answer, note_vec *notes);

/* NULL if nothing leaks. What a finished job kept is named, but is not called a leak. */
char *findings_leak(const struct leaks *leaks, bool job_has_finished);
/* Points to profctl memory if memory has grown and the heap has not; otherwise NULL. */
char *findings_outside_heap(const struct answer *answer);
/* The same, or else suggests --heap if memory keeps rising and no heap is sampled. */
char *findings_rising(const struct answer *answer);
