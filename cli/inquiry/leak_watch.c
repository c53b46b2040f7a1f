#include "cli/inquiry/leak_watch.h"

#include "cli/query/window.h"
#include "common/base/clock.h"
#include "common/profile/chunk.h"

#define REACH_NS (3600 * NS_PER_S)
#define EVERY_NS (3 * NS_PER_S)

struct reading {
	struct leaks *leaks;
	const struct period *period;
	const struct source *source;
};

static bool take_chunk(void *context, const void *data, size_t bytes, struct error *err)
{
	const struct reading *reading = context;
	AUTO(profile_deinit) struct profile chunk;
	AUTO(profile_deinit) struct profile part;

	profile_init(&chunk);
	profile_init(&part);
	if (!chunk_decode(data, bytes, &chunk, err))
		return false;
	if (reading->period->window)
		window_narrow(reading->period, reading->source->recording, &chunk, &part);
	leaks_add(reading->leaks, reading->period->window ? &part : &chunk);
	return true;
}

bool leak_watch_is_off(const struct leak_watch *watch, const struct query *query)
{
	return watch->restart_ns && (watch->filter.mine != query->filter.mine ||
				     watch->until_ns != query->period.until_ns);
}

void leak_watch_update(struct leak_watch *watch, struct source *source, const struct query *query)
{
	int64_t now_ns = clock_monotonic_ns(), generation = source->recording->generation;
	struct span all = period_of_recording(source->recording);
	struct error ignored;

	if (!watch->restart_ns || now_ns >= watch->restart_ns || generation != watch->generation ||
	    leak_watch_is_off(watch, query)) {
		leaks_deinit(&watch->leaks);
		*watch = (struct leak_watch){
			.leaks.filter = &watch->filter,
			.filter = { query->filter.include, query->filter.exclude,
				    query->filter.threads, query->filter.endpoints,
				    .mine = query->filter.mine },
			.generation = generation,
			.until_ns = query->period.until_ns,
			.restart_ns = now_ns + REACH_NS,
		};
	}
	if (now_ns < watch->due_ns)
		return;
	struct fetch fetch = { { MAX((watch->until_ns ?: all.end_ns) - REACH_NS, 0),
				 watch->until_ns },
			       watch->after,
			       take_chunk,
			       &(struct reading){ &watch->leaks, &query->period, source } };

	if (source_fetch(source, &fetch, &ignored))
		leaks_judge(&watch->leaks);
	watch->after = fetch.after;
	watch->due_ns = now_ns + EVERY_NS;
}

void leak_watch_deinit(struct leak_watch *watch)
{
	leaks_deinit(&watch->leaks);
}
