#include "daemon/supervisor/history/history.h"

#include "common/base/log.h"

#define PASS_INTERVAL_NS (60 * NS_PER_S)
/* How long after its end a slot is taken to have all its chunks and marks. */
#define GRACE_NS (30 * NS_PER_S)
#define TRIES_MAX 3
#define DELETIONS_PER_STEP 16
#define YIELD_STEP_NS (100 * NS_PER_MS)
#define YIELD_MAX_NS (30 * NS_PER_S)

enum progress {
	PROGRESS_FAILED,
	PROGRESS_MADE,
	PROGRESS_NOTHING_LEFT,
};

static struct recording *find_recording(const struct registry *registry, int64_t id)
{
	VEC_EACH(it, &registry->recordings)
		if ((*it)->id == id)
			return *it;
	return NULL;
}

static void account(struct registry *registry, const struct chunk_row *chunk, int64_t bytes)
{
	struct recording *recording = find_recording(registry, chunk->recording);
	struct share *share = recording ? recording_share(recording, chunk->uid) : NULL;

	if (!share || chunk->first_id <= recording->forgotten_through)
		return;
	share->totals.bytes = (uint64_t)MAX((int64_t)share->totals.bytes + bytes, 0);
	registry_activate(registry, recording);
	recording->unsaved = true;
}

static bool store_sum(struct history *history, struct registry *registry, struct error *err)
{
	const struct run *run = &history->run;
	const struct recording *recording = find_recording(registry, run->sum.recording);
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
	account(registry, &run->sum, made ? (int64_t)sum.len : 0);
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

struct deletion {
	struct chunk_row chunk;
	int64_t bytes;
	bool whole; /* not only its parts */
};

/* Over the size limit, detail goes early only while it takes more than half of it. */
static enum progress delete_one(struct history *history, struct registry *registry,
				struct deletion *out, struct error *err)
{
	const struct config *config = &registry->config;
	struct store *store = registry->store;
	bool too_large = levels_used_bytes(store) > config->max_bytes;
	const int64_t parts_kept_ns[] = { config->keep_seconds_ns, config->keep_minutes_ns,
					  config->keep_ten_minutes_ns };
	int64_t now_ns = clock_wall_ns(), keep_ns = 0, end_ns;

	if (too_large && !history->detail_bytes)
		history->detail_bytes = MAX(levels_detail_bytes(store), 1);
	for (enum level level = LEVEL_MINUTE; level <= LEVEL_HOUR; level++) {
		keep_ns = MAX(keep_ns, parts_kept_ns[level - LEVEL_MINUTE]);
		if (!levels_oldest_detailed(store, level, &out->chunk, err))
			return PROGRESS_FAILED;
		if (out->chunk.id &&
		    (out->chunk.end_ns < now_ns - keep_ns ||
		     (too_large && history->detail_bytes > config->max_bytes / 2))) {
			out->bytes = levels_drop_parts(store, &out->chunk);
			if (history->detail_bytes)
				history->detail_bytes = MAX(history->detail_bytes - out->bytes, 1);
			return PROGRESS_MADE;
		}
	}
	if (!levels_oldest(store, &out->chunk, &end_ns, err))
		return PROGRESS_FAILED;
	if (!out->chunk.id || (!too_large && end_ns >= now_ns - config->max_age_ns))
		return PROGRESS_NOTHING_LEFT;
	out->bytes = levels_drop_oldest(store, &out->chunk);
	out->whole = true;
	return PROGRESS_MADE;
}

static void discard_if_empty(struct registry *registry, struct recording *recording)
{
	if (!recording || !recording->id || !recording->end_ns || recording->discarded ||
	    levels_has_chunks(registry->store, recording->id))
		return;
	// It is what keeps rules away from processes that were detached by hand.
	VEC_EACH(member, &recording->members)
		if (recording->dismissed && !member->end_ns && identity_is_alive(member->id))
			return;
	registry_activate(registry, recording);
	recording->discarded = recording->unsaved = true;
}

static enum progress delete_some(struct history *history, struct registry *registry,
				 struct error *err)
{
	struct deletion deletions[DELETIONS_PER_STEP] = { 0 };
	enum progress progress = PROGRESS_MADE;
	size_t count = 0;

	store_begin(registry->store);
	while (count < DELETIONS_PER_STEP && progress == PROGRESS_MADE) {
		progress = delete_one(history, registry, &deletions[count], err);
		count += progress == PROGRESS_MADE;
	}
	levels_shrink(registry->store);
	if (!store_commit(registry->store, err))
		return PROGRESS_FAILED;
	for (size_t i = 0; i < count; i++) {
		account(registry, &deletions[i].chunk, -deletions[i].bytes);
		if (deletions[i].whole)
			discard_if_empty(registry,
					 find_recording(registry, deletions[i].chunk.recording));
	}
	return progress;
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
	int64_t too_old_ns = clock_wall_ns() - registry->config.max_age_ns;

	VEC_EACH(it, &registry->recordings)
		if ((*it)->end_ns < too_old_ns)
			discard_if_empty(registry, *it);
	history->next_ns = now_ns + PASS_INTERVAL_NS;
	history->done_id = history->yield_until_ns = history->detail_bytes = 0;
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
	} else if ((progress = delete_some(history, registry, &err)) != PROGRESS_MADE) {
		end_pass(history, registry, round->now_ns);
	}
	if (progress == PROGRESS_FAILED && !registry->store_failure.message[0])
		log_line("rolling up history: %s", err.message);
}

void history_deinit(struct history *history)
{
	merger_destroy(history->merger);
	vec_deinit(&history->run.ids);
}
