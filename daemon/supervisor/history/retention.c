#include "daemon/supervisor/history/retention.h"

#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/units.h"
#include "daemon/store/sources.h"
#include "daemon/store/space.h"

#define DELETIONS_PER_STEP 16
/* Source may take this part of max-size, so that it cannot crowd out the samples. */
#define SOURCE_SHARE_DIVISOR 4
#define HOUR_NS (3600 * NS_PER_S)
#define OVERDUE_NS (HOUR_NS / 2)
#define SAVE_CLOCK_EVERY_NS HOUR_NS
#define NOTEWORTHY_LEAP_NS (24 * HOUR_NS)

/* The tree that gives up space in this step; its recording is 0 while the store is small enough. */
struct donor {
	struct tree tree;
	int64_t spare_detail_bytes; /* by how much its detail exceeds the rest of it */
};

static void read_clock(struct retention *retention, struct store *store)
{
	bool was_behind = retention->clock.is_behind;
	int64_t wall_ns = clock_wall_ns();

	if (!retention->saved_ns)
		retention->clock.reached_ns = retention->saved_ns = MAX(levels_aged_ns(store), 1);
	retention->now_ns =
		ageing_clock_read(&retention->clock, wall_ns, clock_read_ns(CLOCK_BOOTTIME));
	if (!was_behind && wall_ns - retention->now_ns > NOTEWORTHY_LEAP_NS)
		log_line("the clock has moved on by %s; in case it is wrong, history ages by that "
			 "only gradually",
			 units_duration(wall_ns - retention->now_ns).text);
}

static uint64_t bytes_of(const struct recording *recording, uint32_t uid)
{
	const struct share *share = recording_share(recording, uid);

	return share && !recording->discarded ? share->totals.bytes : 0;
}

static uint32_t heaviest_user(const struct registry *registry)
{
	struct map sums = { 0 };
	uint64_t most = 0;
	uint32_t heaviest = 0;

	VEC_EACH(it, &registry->recordings) {
		VEC_EACH(share, &(*it)->shares) {
			uint32_t uid = share->headline.uid;
			uint64_t *sum = map_get(&sums, uid + UINT64_C(1));

			if (!sum)
				map_put(&sums, uid + UINT64_C(1), sum = xcalloc(1, sizeof(*sum)));
			*sum += bytes_of(*it, uid);
			if (*sum > most) {
				most = *sum;
				heaviest = uid;
			}
		}
	}
	map_deinit_and_free(&sums);
	return heaviest;
}

/* Ended recordings count as one, or many short runs would starve the one that is always on. */
static struct recording *heaviest_recording(const struct registry *registry, uint32_t uid)
{
	struct recording *live = NULL, *first_ended = NULL;
	uint64_t ended_bytes = 0;

	VEC_EACH(it, &registry->recordings) {
		uint64_t bytes = bytes_of(*it, uid);

		if (bytes && !(*it)->end_ns && (!live || bytes > bytes_of(live, uid)))
			live = *it;
		if (bytes && (*it)->end_ns) {
			ended_bytes += bytes;
			if (!first_ended || (*it)->end_ns < first_ended->end_ns)
				first_ended = *it;
		}
	}
	return live && bytes_of(live, uid) > ended_bytes ? live : first_ended;
}

static bool is_too_large(const struct registry *registry)
{
	// What a reset has forgotten is about to go, and nobody else should pay for it.
	VEC_EACH(it, &registry->active)
		if ((*it)->unpurged)
			return false;
	return space_used_bytes(registry->store) > registry->config.max_bytes;
}

static bool choose_donor(struct registry *registry, struct donor *out, struct error *err)
{
	*out = (struct donor){ 0 };
	while (is_too_large(registry)) {
		uint32_t uid = heaviest_user(registry);
		struct recording *recording = heaviest_recording(registry, uid);
		struct chunk_row first;

		if (!recording)
			break;
		struct tree tree = { recording->id, uid };
		int64_t bytes = (int64_t)bytes_of(recording, uid);

		if (!levels_first(registry->store, tree, &first, err))
			return false;
		if (first.id) {
			*out = (struct donor){
				tree, 2 * levels_detail_bytes(registry->store, tree) - bytes
			};
			break;
		}
		// It was counted for chunks that never reached the disk.
		recording_share(recording, uid)->totals.bytes = 0;
	}
	return true;
}

static enum deletion_reason reason_for_age(int64_t end_ns, int64_t limit_ns)
{
	return end_ns < limit_ns - OVERDUE_NS ? DELETED_OVERDUE : DELETED_ROUTINELY;
}

/* The next two leave the id of the deletion's chunk 0 if there is nothing to delete. */
static bool find_too_old(const struct registry *registry, int64_t now_ns, struct deletion *out,
			 struct error *err)
{
	const struct config *config = &registry->config;
	const int64_t parts_kept_ns[] = { config->keep_seconds_ns, config->keep_minutes_ns,
					  config->keep_ten_minutes_ns };
	int64_t keep_ns = 0, end_ns;
	struct chunk_row chunk;

	for (enum level level = LEVEL_MINUTE; level <= LEVEL_HOUR; level++) {
		keep_ns = MAX(keep_ns, parts_kept_ns[level - LEVEL_MINUTE]);
		if (!levels_oldest_detailed(registry->store, level, EVERY_TREE, &chunk, err))
			return false;
		if (chunk.id && chunk.end_ns < now_ns - keep_ns) {
			*out = (struct deletion){ chunk, .reason = reason_for_age(
								 chunk.end_ns, now_ns - keep_ns) };
			return true;
		}
	}
	if (!levels_oldest(registry->store, &chunk, &end_ns, err))
		return false;
	if (chunk.id && end_ns < now_ns - config->max_age_ns)
		*out = (struct deletion){ chunk, .whole = true,
					  .reason = reason_for_age(end_ns,
								   now_ns - config->max_age_ns) };
	return true;
}

/* Detail goes early only while it takes more than half of the donor's space. */
static bool find_too_much(const struct registry *registry, const struct donor *donor,
			  struct deletion *out, struct error *err)
{
	out->reason = DELETED_FOR_SPACE;
	for (enum level level = LEVEL_MINUTE; donor->spare_detail_bytes > 0 && level <= LEVEL_HOUR;
	     level++) {
		if (!levels_oldest_detailed(registry->store, level, donor->tree, &out->chunk, err))
			return false;
		if (out->chunk.id)
			return true;
	}
	out->whole = true;
	return levels_first(registry->store, donor->tree, &out->chunk, err);
}

static enum progress delete_one(struct registry *registry, int64_t now_ns, struct donor *donor,
				struct deletion *out, struct error *err)
{
	if (!find_too_old(registry, now_ns, out, err))
		return PROGRESS_FAILED;
	if (!out->chunk.id && donor->tree.recording && is_too_large(registry) &&
	    !find_too_much(registry, donor, out, err))
		return PROGRESS_FAILED;
	if (!out->chunk.id)
		return PROGRESS_NOTHING_LEFT;
	out->bytes = out->whole ? levels_drop_oldest(registry->store, &out->chunk)
				: levels_drop_parts(registry->store, &out->chunk);
	if (out->reason == DELETED_FOR_SPACE && !out->whole)
		donor->spare_detail_bytes -= out->bytes;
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

static void note_deletion(struct retention *retention, const struct deletion *deletion)
{
	VEC_EACH(sum, &retention->unlogged) {
		if (sum->chunk.recording == deletion->chunk.recording &&
		    sum->chunk.uid == deletion->chunk.uid && sum->whole == deletion->whole &&
		    sum->reason == deletion->reason) {
			sum->bytes += deletion->bytes;
			sum->chunk.end_ns = MAX(sum->chunk.end_ns, deletion->chunk.end_ns);
			return;
		}
	}
	vec_push(&retention->unlogged, *deletion);
}

static void log_deletions(struct retention *retention, const struct registry *registry)
{
	VEC_EACH(sum, &retention->unlogged) {
		const struct recording *recording = registry_find(registry, sum->chunk.recording);
		int64_t wall_ns = clock_wall_ns();

		log_line("%s: deleted %s of user %u's %s, the newest %s old, as %s",
			 recording ? recording->options.name : "a recording",
			 units_bytes((double)sum->bytes).text, sum->chunk.uid,
			 sum->whole ? "samples" : "detail",
			 units_duration(wall_ns - CLAMP(sum->chunk.end_ns, 0, wall_ns)).text,
			 sum->reason == DELETED_FOR_SPACE ? "the store is past max-size"
			 : sum->whole			  ? "that is well past max-age"
							  : "that is well past its limit");
	}
	retention->unlogged.len = 0;
}

static void settle(struct retention *retention, struct registry *registry,
		   const struct deletion *deletion)
{
	struct recording *recording = registry_find(registry, deletion->chunk.recording);

	registry_count_bytes(registry, &deletion->chunk, -deletion->bytes);
	if (deletion->reason != DELETED_ROUTINELY)
		note_deletion(retention, deletion);
	if (deletion->whole)
		discard_if_empty(registry, recording);
	// The name is about to go with the recording.
	if (recording && recording->discarded)
		log_deletions(retention, registry);
}

static enum progress trim_sources(struct retention *retention, struct registry *registry,
				  struct error *err)
{
	const struct config *config = &registry->config;
	bool shrinking;

	store_begin(registry->store);
	size_t count =
		sources_trim(registry->store,
			     config->keep_source ? config->max_bytes / SOURCE_SHARE_DIVISOR : 0);

	if (!space_commit_deletions(registry->store, &shrinking, err))
		return PROGRESS_FAILED;
	retention->deleted_sources += count;
	retention->has_trimmed_sources = !count;
	return PROGRESS_MADE;
}

enum progress retention_step(struct retention *retention, struct registry *registry,
			     struct error *err)
{
	struct deletion deletions[DELETIONS_PER_STEP] = { 0 };
	enum progress progress = PROGRESS_MADE;
	struct donor donor;
	size_t count = 0;
	bool shrinking;

	if (!retention->has_trimmed_sources)
		return trim_sources(retention, registry, err);
	if (!retention->now_ns)
		read_clock(retention, registry->store);
	if (!choose_donor(registry, &donor, err))
		return PROGRESS_FAILED;
	bool saves_clock = !registry->store_failure.message[0] &&
			   retention->now_ns >= retention->saved_ns + SAVE_CLOCK_EVERY_NS;

	store_begin(registry->store);
	if (saves_clock)
		levels_put_aged(registry->store, retention->now_ns);
	while (count < DELETIONS_PER_STEP && progress == PROGRESS_MADE) {
		progress = delete_one(registry, retention->now_ns, &donor, &deletions[count], err);
		count += progress == PROGRESS_MADE;
	}
	if (!space_commit_deletions(registry->store, &shrinking, err))
		return PROGRESS_FAILED;
	if (saves_clock)
		retention->saved_ns = retention->now_ns;
	for (size_t i = 0; i < count; i++)
		settle(retention, registry, &deletions[i]);
	// Once one donor has nothing left, the next step may find another.
	return progress == PROGRESS_NOTHING_LEFT && (count || shrinking) ? PROGRESS_MADE : progress;
}

void retention_end_pass(struct retention *retention, struct registry *registry)
{
	if (retention->deleted_sources)
		log_line("deleted the text of %zu source files, as %s", retention->deleted_sources,
			 registry->config.keep_source ? "source is past a quarter of max-size"
						      : "keep-source is off");
	retention->deleted_sources = 0;
	retention->has_trimmed_sources = false;
	log_deletions(retention, registry);
	VEC_EACH(it, &registry->recordings)
		if ((*it)->end_ns < retention->now_ns - registry->config.max_age_ns)
			discard_if_empty(registry, *it);
	retention->now_ns = 0;
}

void retention_deinit(struct retention *retention)
{
	vec_deinit(&retention->unlogged);
}
