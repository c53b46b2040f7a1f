#include "daemon/reader/tasks/blocking.h"

#define PARTS_MAX 256
#define LINES_MAX 256

struct part {
	struct place place;
	int64_t ns;
};

struct line_time {
	uint32_t file;
	int32_t line;
	int64_t ns;
};

struct stretch {
	uint64_t turn; /* 0 between callbacks */
	uint32_t catalogue_epoch;
	int64_t first_ns, last_ns;
	VEC(struct part) uncharged;
	VEC(struct line_time) lines;
};

/* Returns the line's time in this stretch so far. */
static int64_t add_to_line(struct stretch *stretch, const struct profile *catalogue,
			   const struct part *part)
{
	const struct frame *leaf =
		profile_frame(catalogue, profile_stack(catalogue, part->place.stack)->frame);
	uint32_t file = profile_function(catalogue, leaf->function)->file;

	VEC_EACH(known, &stretch->lines)
		if (known->file == file && known->line == leaf->line)
			return known->ns += part->ns;
	if (stretch->lines.len < LINES_MAX)
		vec_push(&stretch->lines, (struct line_time){ file, leaf->line, part->ns });
	return part->ns;
}

static void charge(struct tally *tally, struct image *image, struct image_thread *thread)
{
	struct stretch *stretch = thread->stretch;

	VEC_EACH(part, &stretch->uncharged) {
		uint64_t line_ns = (uint64_t)add_to_line(stretch, &tally->catalogue, part);
		uint64_t *values = image_row(tally, image, thread, &part->place)->values;

		values[COLUMN_LOOP_BLOCK] += (uint64_t)part->ns;
		values[COLUMN_LONGEST_BLOCK] = MAX(values[COLUMN_LONGEST_BLOCK], line_ns);
	}
	stretch->uncharged.len = 0;
}

void blocking_note(struct tally *tally, struct image *image, struct image_thread *thread,
		   const struct place *place, struct amounts amounts, int64_t time_ns)
{
	int64_t spent_ns = (int64_t)(amounts.user_ns + amounts.system_ns + amounts.wait_ns);

	// A sample that was raised by memory says nothing of where time goes.
	if (!spent_ns || place->stack == NO_STACK || (!thread->stretch && !place->task.turn))
		return;
	if (!thread->stretch)
		thread->stretch = xcalloc(1, sizeof(*thread->stretch));
	struct stretch *stretch = thread->stretch;
	struct part part = { *place, MAX(time_ns - stretch->last_ns, 0) };

	if (place->task.turn != stretch->turn ||
	    stretch->catalogue_epoch != tally->catalogue_epoch) {
		stretch->turn = place->task.turn;
		stretch->catalogue_epoch = tally->catalogue_epoch;
		stretch->first_ns = time_ns;
		stretch->uncharged.len = stretch->lines.len = 0;
		part.ns = MIN(part.ns, spent_ns);
	}
	stretch->last_ns = time_ns;
	if (!stretch->turn)
		return;
	if (stretch->uncharged.len == PARTS_MAX)
		stretch->uncharged.items[PARTS_MAX - 1].ns += part.ns;
	else
		vec_push(&stretch->uncharged, part);
	if (time_ns - stretch->first_ns >= BLOCKING_FROM_NS)
		charge(tally, image, thread);
}

void blocking_prolong(struct tally *tally, struct image *image, struct image_thread *thread,
		      const struct place *place, uint64_t wait_ns)
{
	const struct stretch *stretch = thread->stretch;

	if (stretch && stretch->turn == place->task.turn)
		blocking_note(tally, image, thread, place, (struct amounts){ .wait_ns = wait_ns },
			      stretch->last_ns + (int64_t)wait_ns);
}

void blocking_destroy(struct stretch *stretch)
{
	if (!stretch)
		return;
	vec_deinit(&stretch->uncharged);
	vec_deinit(&stretch->lines);
	free(stretch);
}
