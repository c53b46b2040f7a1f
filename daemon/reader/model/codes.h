/*
 * The code objects of one image, by address, and the proof that each is the one a sample meant.
 *
 * A frame that comes with a copy of its code needs no more. Code that outlives a few samples is
 * *settled*, and the tracer stops copying it; from then on it is checked against the target once
 * for each batch of samples, after they were taken. An address where code has been replaced is
 * never settled again.
 */
#pragma once

#include "common/profile/profile.h"
#include "daemon/python/code.h"
#include "daemon/reader/model/channel.h"

struct cached_code {
	struct code *code;
	uint32_t function, function_epoch; /* in the tally */
	int64_t first_seen_ns, compared_ns;
	uint64_t checked_batch, used_batch, identified_sample;
	bool settled, was_replaced;
	bool stale; /* something else lies there now */
	uint8_t line_retries;
	uint16_t role;	      /* see task_frames.c; 0 until asked for */
	uint8_t anchor_facts; /* see anchors.c; the same */
};

struct located_frame {
	struct cached_code *entry; /* NULL for a hidden frame */
	size_t unit;
};

struct code_cache {
	struct map entries;
	size_t units; /* in all of them */
	VEC(raddr_t) to_settle;
	VEC(raddr_t) to_unsettle;
	uint64_t swept_batch;
	int64_t swept_ns;
};

/* The search for qualified names, shared by a reader's images: a child's are mostly its parent's.
 */
struct naming {
	size_t budget; /* for qualname_improve */
	struct map found;
};

/*
 * Adds what new code does not say of itself, and a frame that ran it leads to: its qualified name
 * before 3.11, the lines of a Jinja template, and the number of a notebook's cell.
 */
void naming_complete(struct naming *naming, const struct objects *live, struct code *code,
		     const struct captured_frame *frame);
/* For a template whose lines are not known yet, tries a few more frames. */
void naming_retry(const struct objects *live, struct cached_code *entry,
		  const struct captured_frame *frame);

/* Where a lookup stands. Batches and samples count up from 1. */
struct code_moment {
	uint64_t batch, sample;
	int64_t now_ns;
	struct naming *naming;
	struct objects live, copied;
};

/* NULL, with the reason, if the frame's code cannot be told for certain. */
struct cached_code *code_cache_find(struct code_cache *cache, const struct code_moment *moment,
				    const struct captured_frame *frame, enum counter_id *out_loss);

/* Tells the tracer what to copy from now on, and lets go of what is no longer used. */
void code_cache_end_batch(struct code_cache *cache, struct channel *channel, uint32_t image,
			  uint64_t batch, int64_t now_ns);
void code_cache_deinit(struct code_cache *cache);
