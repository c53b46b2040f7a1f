#include "cli/query/request_waits.h"

#include "cli/query/metric.h"
#include "common/base/text.h"

#include <math.h>

/* Of one endpoint in one process. */
struct overlap {
	double pool_ns; /* the wall time of threads that ran no task */
	double pool_await_ns, other_await_ns;
};

bool request_waits_for_pool(const struct profile *profile, const struct row *row)
{
	const struct function *function = profile_function(
		profile,
		profile_frame(profile, profile_stack(profile, row->stack)->frame)->function);
	const char *file = profile_string(profile, function->file);

	// Whatever is suspended in asgiref's module is in sync_to_async.
	return text_ends_with(file, "/asgiref/sync.py") ||
	       (text_ends_with(file, "/anyio/_backends/_asyncio.py") &&
		text_ends_with(profile_string(profile, function->name),
			       "run_sync_in_worker_thread"));
}

static uint32_t overlap_id(struct intern *keys, const struct thread *thread)
{
	const uint32_t key[] = { thread->process, thread->endpoint };

	return intern_add(keys, key, sizeof(key));
}

/* The share of `await_ns` that is left once `pool_ns` is taken out. */
static double share_left(double await_ns, double pool_ns)
{
	return 1 - fmin(fmax(pool_ns, 0) / await_ns, 1);
}

uint64_t *request_waits_find(const struct profile *profile, enum request_waits kind)
{
	uint64_t *waits = xcalloc(profile->rows.len, sizeof(*waits));
	AUTO(mem_release)
	struct overlap *overlaps = xcalloc(intern_count(&profile->threads), sizeof(*overlaps));
	AUTO(intern_deinit) struct intern keys = { 0 };

	if (kind == REQUEST_WAITS_NONE)
		return waits;
	VEC_EACH(row, &profile->rows) {
		const struct thread *thread = profile_thread(profile, row->thread);
		struct overlap *overlap = &overlaps[overlap_id(&keys, thread)];
		double await_ns = (double)row->values[COLUMN_AWAIT];

		if (!thread->task)
			overlap->pool_ns += (double)mode_ns(MODE_WALL, row->values);
		if (await_ns > 0 && request_waits_for_pool(profile, row))
			overlap->pool_await_ns += await_ns;
		else
			overlap->other_await_ns += await_ns;
	}
	VEC_EACH(row, &profile->rows) {
		const struct thread *thread = profile_thread(profile, row->thread);
		const struct overlap *overlap = &overlaps[overlap_id(&keys, thread)];
		double share = 1;

		if (!thread->endpoint || !row->values[COLUMN_AWAIT])
			continue;
		if (request_waits_for_pool(profile, row))
			share = share_left(overlap->pool_await_ns, overlap->pool_ns);
		else if (kind == REQUEST_WAITS_BY_ENDPOINT)
			share = share_left(overlap->other_await_ns,
					   overlap->pool_ns - overlap->pool_await_ns);
		waits[row - profile->rows.items] =
			(uint64_t)fmin(round(share * (double)row->values[COLUMN_AWAIT]), 0x1p63);
	}
	return waits;
}
