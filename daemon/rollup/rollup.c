#include "daemon/rollup/rollup.h"

#include "common/base/cursor.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/profile/chunk.h"
#include "daemon/ipc/rollup.h"
#include "daemon/sys/sandbox.h"

#include <sys/resource.h>

#define NICENESS 10
/* A process has begun to share once one in so many more of its pages counts in others. */
#define NOTEWORTHY_PARTS 16

/* The latest point kept for a process. */
struct trail {
	size_t index;
	bool begun;
	bool movable; /* a later point of the same step may take its place */
};

static uint64_t surplus_bytes(const struct memory_point *point)
{
	return point->pss_bytes ? point->rss_bytes - MIN(point->pss_bytes, point->rss_bytes) : 0;
}

/* Whether much of the process has come to count in the PSS of others, as it does after a fork. */
static bool has_begun_sharing(const struct memory_point *earlier, const struct memory_point *later)
{
	return surplus_bytes(later) > surplus_bytes(earlier) + later->rss_bytes / NOTEWORTHY_PARTS;
}

/*
 * Keeps of each process its first point, its last in each step and the one of its end. A point that
 * goes hands its maximum to the next. The two points between which it began to share stay too, or
 * its pages would count twice until the end of the step.
 */
static void thin_memory(struct profile *profile, int64_t step_ns)
{
	AUTO(mem_release)
	struct trail *trails = xcalloc(intern_count(&profile->processes), sizeof(*trails));
	struct memory_point *points = profile->memory.items;
	size_t kept = 0;

	for (size_t i = 0; i < profile->memory.len; i++) {
		struct memory_point point = points[i];
		struct trail *trail = &trails[point.process];
		const struct memory_point *earlier = &points[trail->index];
		bool is_pinned = trail->begun && has_begun_sharing(earlier, &point);

		if (trail->movable && point.rss_bytes && !is_pinned &&
		    earlier->time_ns / step_ns == point.time_ns / step_ns) {
			point.max_rss_bytes = MAX(point.max_rss_bytes,
						  MAX(earlier->max_rss_bytes, earlier->rss_bytes));
			point.max_heap_bytes = MAX(point.max_heap_bytes, earlier->max_heap_bytes);
			point.max_pss_bytes =
				point.pss_bytes ? MAX(point.max_pss_bytes, earlier->max_pss_bytes)
						: 0;
		} else {
			trail->index = kept++;
		}
		points[trail->index] = point;
		trail->movable = trail->begun && point.rss_bytes && !is_pinned;
		trail->begun = point.rss_bytes != 0;
	}
	profile->memory.len = kept;
}

static int by_time(const void *left, const void *right)
{
	const struct memory_point *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return !a->rss_bytes - !b->rss_bytes;
}

static int by_stack(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->stack != b->stack)
		return a->stack < b->stack ? -1 : 1;
	return (a->thread > b->thread) - (a->thread < b->thread);
}

static bool merge(struct cursor input, int64_t step_ns, struct buffer *out, struct error *err)
{
	AUTO(profile_deinit) struct profile sum;
	uint64_t bytes;

	profile_init(&sum);
	while (cursor_read(&input, &bytes, sizeof(bytes))) {
		const void *chunk = cursor_take(&input, bytes);

		if (!chunk)
			return fail(err, ERR_INVALID, "the input is cut short");
		if (!chunk_decode(chunk, bytes, &sum, err))
			return false;
		// The order of samples lasts as long as the chunks of single seconds do.
		sum.steps.len = 0;
	}
	bool lost_deaths = profile_thin_deaths(&sum);

	if (profile_keep_slowest_requests(&sum) || lost_deaths)
		profile_drop_unused_stacks(&sum);
	thin_memory(&sum, step_ns);
	if (sum.memory.len)
		qsort(sum.memory.items, sum.memory.len, sizeof(*sum.memory.items), by_time);
	// Like rows side by side compress better. No row can be looked up after this.
	if (sum.rows.len)
		qsort(sum.rows.items, sum.rows.len, sizeof(*sum.rows.items), by_stack);
	chunk_encode(&sum, out);
	return true;
}

/* The parts will be deleted in time, so the sum must be one that clients can read. */
static bool check(const struct buffer *chunk, struct error *err)
{
	AUTO(profile_deinit) struct profile copy;

	profile_init(&copy);
	if (chunk->len > ROLLUP_OUTPUT_MAX_BYTES)
		return fail(err, ERR_LIMIT, "the sum is too large for one chunk");
	return chunk_decode(chunk->data, chunk->len, &copy, err);
}

static bool verify(struct error *err)
{
	AUTO(buffer_deinit) struct buffer chunk = { 0 };
	uint64_t bytes;

	while (io_read_exactly(ROLLUP_INPUT_FD, &bytes, sizeof(bytes), NULL)) {
		if (bytes > CHUNK_MAX_BYTES)
			return fail(err, ERR_LIMIT, "a chunk is too large to be checked");
		buffer_truncate(&chunk, 0);
		if (!io_read_exactly(ROLLUP_INPUT_FD, buffer_extend(&chunk, bytes), bytes, err))
			return false;
		uint8_t intact = chunk_is_intact(chunk.data, chunk.len);

		if (!io_write_all(ROLLUP_OUTPUT_FD, &intact, sizeof(intact), err))
			return false;
	}
	return true;
}

static int run(struct error *err)
{
	AUTO(buffer_deinit) struct buffer input = { 0 };
	AUTO(buffer_deinit) struct buffer output = { 0 };
	int64_t step_ns;

	if (!sandbox_enter(err) ||
	    !io_read_exactly(ROLLUP_INPUT_FD, &step_ns, sizeof(step_ns), err))
		return EXIT_FAILURE;
	if (step_ns <= ROLLUP_STEP_VERIFY)
		return verify(err) ? EXIT_SUCCESS : EXIT_FAILURE;
	if (!io_read_to_end(ROLLUP_INPUT_FD, ROLLUP_INPUT_MAX_BYTES, &input, err))
		return EXIT_FAILURE;
	if (!merge(cursor_over(input.data, input.len), step_ns, &output, err) ||
	    !check(&output, err))
		return ROLLUP_EXIT_REFUSED;
	uint64_t bytes = output.len;

	if (!io_write_all(ROLLUP_OUTPUT_FD, &bytes, sizeof(bytes), err) ||
	    !io_write_all(ROLLUP_OUTPUT_FD, output.data, output.len, err))
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

int rollup_main(void)
{
	struct error err;

	setpriority(PRIO_PROCESS, 0, NICENESS);
	int status = run(&err);

	if (status != EXIT_SUCCESS)
		log_line("%s", err.message);
	// Exit handlers, a sanitizer's above all, expect more than the sandbox allows.
	_exit(status);
}
