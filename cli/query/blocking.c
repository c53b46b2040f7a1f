#include "cli/query/blocking.h"

#include "cli/query/filter.h"
#include "cli/query/loops.h"
#include "cli/query/scaffolding.h"
#include "common/base/clock.h"
#include "common/base/text.h"

/* A busy host stretches a callback now and then. The second is asyncio's own idea of slow. */
#define MATTERS_FROM_SHARE 0.01
#define MATTERS_FROM_NS (100 * NS_PER_MS)

bool blocking_matters(const struct sums *sums)
{
	return metric_value(METRIC_LOOP_SHARE, sums, 0) >= MATTERS_FROM_SHARE ||
	       sums->own[COLUMN_LONGEST_BLOCK] >= MATTERS_FROM_NS;
}

/* The innermost of the program's own frames inside the callback, or else of its Python frames. */
uint32_t blocking_culprit(const struct profile *profile, uint32_t leaf)
{
	uint32_t python = NO_CALLER, fileless = NO_CALLER;

	for (uint32_t id = leaf; id != NO_CALLER; id = profile_stack(profile, id)->caller) {
		const struct frame *frame =
			profile_frame(profile, profile_stack(profile, id)->frame);
		const struct function *function = profile_function(profile, frame->function);
		const char *file = profile_string(profile, function->file);

		if (text_ends_with(file, "/asyncio/events.py") ||
		    text_ends_with(file, "/asyncio/runners.py"))
			break;
		// --mine puts a marker here for library work that the caller only passed on.
		if (id == leaf && !*file && !function_is_below_python(profile, function) &&
		    !text_equal(profile_string(profile, function->name), FRAME_HIDDEN))
			break;
		if (function->library || !*file)
			continue;
		const char *installed = filter_library_path(file);

		// Code with no file, when called from a file of the user's, is a library's making.
		if (!installed && *file != '<')
			return id;
		fileless = fileless == NO_CALLER && !installed ? id : fileless;
		python = python == NO_CALLER ? id : python;
		// A middleware above this frame has only passed the request on.
		if (installed &&
		    scaffolding_dispatches(profile_string(profile, function->name), installed))
			break;
	}
	return fileless != NO_CALLER ? fileless : python != NO_CALLER ? python : leaf;
}

static int compare_blockers(const void *a_pointer, const void *b_pointer)
{
	const struct table_row *a = a_pointer, *b = b_pointer;
	uint64_t a_ns = a->sums.own[COLUMN_LOOP_BLOCK], b_ns = b->sums.own[COLUMN_LOOP_BLOCK];

	return a_ns != b_ns ? (a_ns < b_ns) - (a_ns > b_ns)
			    : (a->frame > b->frame) - (a->frame < b->frame);
}

void blocking_find(const struct table *table, blocker_vec *out)
{
	const struct profile *profile = table->profile;
	AUTO(table_deinit) struct table lines = { .profile = profile, .by = BY_LINE };
	AUTO(intern_deinit) struct intern keys = { 0 };
	AUTO(loop_blocks_deinit) struct loop_blocks blocks = { 0 };
	AUTO(mem_release) uint32_t *line_frames = NULL;

	VEC_EACH(sample, &profile->rows) {
		if (!sample->values[COLUMN_LOOP_BLOCK])
			continue;
		// A comprehension and the line that it is on are one blocker.
		line_frames = line_frames ?: table_row_frames(profile, BY_LINE);
		uint32_t stack = blocking_culprit(profile, sample->stack);
		struct table_row row = { line_frames[profile_stack(profile, stack)->frame],
					 sample->thread,
					 stack,
					 { .basis = table->sums.basis } };
		uint32_t id = intern_add(&keys, &row.frame, sizeof(row.frame));

		if (id == lines.rows.len)
			vec_push(&lines.rows, row);
		columns_add(lines.rows.items[id].sums.own, sample->values);
		loop_blocks_add(&blocks, id, profile, sample);
	}
	AUTO(mem_release)
	uint64_t *loop_ns = loop_blocks_bases(&blocks, table->whole, lines.rows.len);

	for (size_t i = 0; i < lines.rows.len; i++)
		lines.rows.items[i].sums.basis.loop_ns = loop_ns[i];
	if (lines.rows.len)
		qsort(lines.rows.items, lines.rows.len, sizeof(struct table_row), compare_blockers);
	VEC_EACH(row, &lines.rows) {
		struct blocker blocker = { *row, table_place(&lines, row) };

		if (blocking_matters(&row->sums) &&
		    !text_equal(blocker.place.function, FRAME_HIDDEN))
			vec_push(out, blocker);
	}
}
