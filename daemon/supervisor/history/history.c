#include "daemon/supervisor/history/history.h"

#include "common/base/log.h"
#include "daemon/store/space.h"

#define PASS_INTERVAL_NS (60 * NS_PER_S)
/* How long after its end a slot is taken to have all its chunks and marks. */
#define GRACE_NS (30 * NS_PER_S)
#define TRIES_MAX 3
#define YIELD_STEP_NS (100 * NS_PER_MS)
#define YIELD_MAX_NS (30 * NS_PER_S)

static bool store_sum(struct history *history, struct registry *registry, struct error *err)
{
	const struct run *run = &history->run;
	const struct recording *recording = registry_find(registry, run->sum.recording);
	AUTO(buffer_deinit) struct buffer sum = { 0 };
	bool made = merger_result(history->merger, &sum, err);

	if (!recording || recording->discarded || run->sum.first_id <= recording->forgotten_through)
		return true;
	if (!made) {
		history->failures = history->failed_id == run->sum.id ? history->failures + 1 : 1;
		history->failed_id = run->sum.id;
		if (err->kind != ERR_INVALID && history->failures < TRIES_MAX)
			return false;
		log_line("%s: %zu chunks stay as they are: %s", recording->options.name,
			 run->ids.len, err->message);
	}
	store_begin(registry->store);
	if (made)
		levels_put_sum(registry->store, run, sum.data, sum.len);
	else
		levels_give_up(registry->store, run);
	if (!store_commit(registry->store, err))
		return false;
	registry_count_bytes(registry, &run->sum, made ? (int64_t)sum.len : 0);
	return true;
}

static enum progress merge_in(struct history *history, struct registry *registry,
			      struct recording *recording, struct error *err)
{
	struct store *store = registry->store;
	struct run *run = &history->run;
	bool any_waiting = false, waiting;

	VEC_EACH(share, &recording->shares) {
		if (!levels_next_run(store, recording->id, share->headline.uid,
				     clock_wall_ns() - GRACE_NS, run, &waiting, err))
			return PROGRESS_FAILED;
		any_waiting |= waiting;
		if (run->ids.len > 1)
			return merger_start(registry->loop, store, run, &history->merger, err)
				       ? PROGRESS_MADE
				       : PROGRESS_FAILED;
		if (run->ids.len == 1) {
			store_begin(store);
			levels_promote(store, run);
			return store_commit(store, err) ? PROGRESS_MADE : PROGRESS_FAILED;
		}
	}
	recording->rolled_up =
		recording->end_ns && !recording_is_unsaved(recording) && !any_waiting;
	return PROGRESS_NOTHING_LEFT;
}

static enum progress merge_next(struct history *history, struct registry *registry,
				struct error *err)
{
	struct recording *next = NULL;

	VEC_EACH(it, &registry->recordings)
		if ((*it)->id > history->done_id && !(*it)->rolled_up && !(*it)->unpurged &&
		    !(*it)->discarded && (!next || (*it)->id < next->id))
			next = *it;
	if (!next) {
		history->done_id = INT64_MAX;
		return PROGRESS_NOTHING_LEFT;
	}
	enum progress progress = merge_in(history, registry, next, err);

	if (progress != PROGRESS_MADE)
		history->done_id = next->id;
	return progress == PROGRESS_FAILED ? PROGRESS_FAILED : PROGRESS_MADE;
}

/* A Fetch fails if the parts that it is half-way through are deleted. */
static bool should_yield(struct history *history, const struct registry *registry, int64_t now_ns)
{
	bool in_use = false;

	VEC_EACH(it, &registry->recordings)
		in_use |= (*it)->holders > 0;
	if (in_use && !history->yield_until_ns)
		history->yield_until_ns = now_ns + YIELD_MAX_NS;
	return in_use && now_ns < history->yield_until_ns;
}

static void end_pass(struct history *history, struct registry *registry, int64_t now_ns)
{
	retention_end_pass(&history->retention, registry);
	if (!registry->store_failure.message[0])
		space_reserve(registry->store);
	history->next_ns = now_ns + PASS_INTERVAL_NS;
	history->done_id = history->yield_until_ns = 0;
	log_debug("history is up to date");
}

void history_step(struct history *history, struct registry *registry, struct round *round)
{
	enum progress progress;
	struct error err;

	if (registry->stopping || !(history->merger ? merger_step(history->merger, round)
						    : round_reached(round, history->next_ns)))
		return;
	round_again(round);
	if (history->merger) {
		progress = store_sum(history, registry, &err) ? PROGRESS_MADE : PROGRESS_FAILED;
		if (progress == PROGRESS_FAILED)
			history->done_id = history->run.sum.recording;
		merger_destroy(history->merger);
		history->merger = NULL;
	} else if (history->done_id != INT64_MAX) {
		// Chunks that still wait in memory belong in their slot's sum.
		if (registry->store_failure.message[0])
			history->done_id = INT64_MAX;
		progress = merge_next(history, registry, &err);
	} else if (should_yield(history, registry, round->now_ns)) {
		history->next_ns = round->now_ns + YIELD_STEP_NS;
		return;
	} else if ((progress = retention_step(&history->retention, registry, &err)) !=
		   PROGRESS_MADE) {
		end_pass(history, registry, round->now_ns);
	}
	if (progress == PROGRESS_FAILED && !registry->store_failure.message[0])
		log_line("rolling up history: %s", err.message);
}

void history_deinit(struct history *history)
{
	merger_destroy(history->merger);
	vec_deinit(&history->run.ids);
	retention_deinit(&history->retention);
}
