/* The steps that one-shot commands share: find the recording, load it, and answer the query. */
#pragma once

#include "cli/args/options.h"
#include "cli/query/family.h"
#include "cli/view/code.h"

struct inquiry {
	struct source source;
	struct profile profile;
	struct answer answer;
	struct leaks leaks;
	struct code_cache code;
	struct family family; /* if the target is the pid of a part of the recording */
};

#define INQUIRY_INIT ((struct inquiry){ .source = SOURCE_INIT })

/* `target` may be NULL. A pid stands for that process and its descendants. */
MUST_CHECK bool inquiry_open(struct inquiry *inquiry, const struct options *options,
			     const char *target, struct error *err);
/* Does that for a source alone. `family` must be all zeroes and outlive it. 0 is no pid. */
void inquiry_narrow_to_pid(struct source *source, struct family *family, int32_t pid);
MUST_CHECK bool inquiry_load(struct inquiry *inquiry, const struct query *query, struct error *err);
/* The same, and gives each chunk to `on_piece` as well. */
MUST_CHECK bool inquiry_load_each(struct inquiry *inquiry, const struct query *query,
				  piece_fn *on_piece, void *context, struct error *err);
/* The same from the finest chunks, which alone have the order of samples. */
MUST_CHECK bool inquiry_load_steps(struct inquiry *inquiry, const struct query *query,
				   struct error *err);
/* Gives the answer's chunks once more, or sums of them as the source's step_ns allows. */
MUST_CHECK bool inquiry_reread(const struct inquiry *inquiry, int64_t step_ns, piece_fn *on_piece,
			       void *context, struct error *err);
/* A piece_fn that adds each piece to a struct leaks. */
bool inquiry_add_to_leaks(void *leaks, const struct piece *piece, struct error *err);
/* Marks the answer's leaks. It reads again, so it does nothing unless a heap was sampled. */
MUST_CHECK bool inquiry_find_leaks(struct inquiry *inquiry, struct error *err);
/* Prints the rows, as JSON if the options say so, and then the notes. */
void inquiry_print(struct inquiry *inquiry, const struct options *options, bool rates);
/* To standard error, after whatever is waiting to go to standard output. */
void inquiry_print_notes(const struct inquiry *inquiry);
void inquiry_deinit(struct inquiry *inquiry);
/* An empty cache for the profiles of that source, which must stay where it is. */
struct code_cache inquiry_code_cache(struct source *source);
