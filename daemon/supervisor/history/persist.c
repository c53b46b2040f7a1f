#include "daemon/supervisor/history/persist.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/proto/protocol.h"
#include "daemon/store/space.h"

#include <bsd/string.h>
#include <fcntl.h>
#include <inttypes.h>

#define RETRY_NS (2 * NS_PER_S)
#define GAP_EVENT "gap"

static json_t *headline_to_json(const struct headline *headline)
{
	return json_pack("{s:i, s:I, s:o, s:o}", "pid", headline->pid, "uid",
			 (json_int_t)headline->uid, "command", protocol_text(headline->command),
			 "python", protocol_text(headline->python));
}

static json_t *share_to_json(const struct share *share)
{
	json_t *json = headline_to_json(&share->headline);

	json_object_set_new(json, "bytes", json_integer((json_int_t)share->totals.bytes));
	json_object_set_new(json, "taken", json_integer((json_int_t)share->totals.taken));
	json_object_set_new(json, "deaths", json_integer((json_int_t)share->totals.deaths));
	json_object_set_new(json, "last_death_ns", json_integer(share->totals.last_death_ns));
	for (size_t i = 0; i < CHUNK_HEADER_REASONS && chunk_header_reasons[i]; i++)
		json_object_set_new(json, chunk_header_reasons[i],
				    json_integer((json_int_t)share->totals.lost[i]));
	return json;
}

static char *details_of(const struct registry *registry, const struct recording *recording)
{
	json_t *starters = json_array(), *shares = json_array();

	VEC_EACH(uid, &recording->starters)
		json_array_append_new(starters, json_integer(*uid));
	VEC_EACH(share, &recording->shares)
		json_array_append_new(shares, share_to_json(share));
	// clang-format off
	AUTO(json_release) json_t *details = json_pack(
		"{s:o, s:o, s:s*, s:I, s:o, s:b, s:b, s:b, s:I, s:I, s:I, s:I, s:o, s:s, s:o, s:b, s:b, s:o, s:I, s:o, s:s}",
		"options", options_to_json(&recording->options),
		"match", match_to_json(&recording->match),
		"rule", recording->rule,
		"only_uid", (json_int_t)recording->only_uid,
		"starters", starters,
		"paused", recording->wish == WISH_PAUSE,
		"ending", recording->wish == WISH_END,
		"dismissed", recording->dismissed,
		"stop_ns", (json_int_t)recording->stop_ns,
		"seen_ns", (json_int_t)recording->seen_ns,
		"generation", (json_int_t)recording->generation,
		"forgotten_through", (json_int_t)recording->forgotten_through,
		"headline", headline_to_json(&recording->headline),
		"trigger", trigger_names[recording->trigger],
		"trigger_reason", protocol_text(recording->trigger_reason),
		"may_hold", recording->may_hold,
		"launched", recording->launched,
		"shares", shares,
		"restarts", (json_int_t)recording->restarts,
		"last_failure", protocol_text(recording->last_failure),
		"boot_id", registry->boot_id);
	// clang-format on

	json_object_set_new(details, "containers", runs_to_json(&recording->runs));
	if (recording->lasting_options) {
		json_object_set(details, "lasting_options", recording->lasting_options);
		json_object_set_new(details, "revert_ns", json_integer(recording->revert_ns));
	}
	return json_dumps(details, JSON_COMPACT);
}

static void save_row(const struct registry *registry, const struct recording *recording)
{
	AUTO(mem_release) char *details = details_of(registry, recording);
	struct recording_row row = { recording->id, recording->start_ns, recording->end_ns,
				     recording->options.name, details };

	store_put_recording(registry->store, &row);
}

static void save(const struct registry *registry, const struct recording *recording)
{
	save_row(registry, recording);
	marks_save(&recording->marks);
	VEC_EACH(member, &recording->members) {
		struct process_row process = { .recording = recording->id,
					       .start_ticks = (int64_t)member->id.start_ticks,
					       .end_ns = member->end_ns,
					       .pid = member->id.pid,
					       .uid = member->uid,
					       .python = member->python,
					       .note = member->note };

		// A service's other programs come and go, and a scan finds them again.
		if (member->unsaved &&
		    (member->python[0] || member->id.pid == recording->headline.pid))
			store_put_process(registry->store, &process);
	}
	VEC_EACH(gap, &recording->gaps)
		if (gap->unsaved)
			store_put_event(registry->store,
					&(struct event_row){ recording->id, gap->start_ns,
							     gap->end_ns, GAP_EVENT, gap->reason });
}

static void mark_saved(struct recording *recording)
{
	if (recording_is_unsaved(recording))
		marks_note_saved(&recording->marks);
	recording->unsaved = false;
	VEC_EACH(member, &recording->members)
		member->unsaved = false;
	VEC_EACH(gap, &recording->gaps)
		gap->unsaved = false;
}

static bool needs_writing(const struct recording *recording)
{
	return recording->id && recording_is_unsaved(recording);
}

static bool write_changes(struct registry *registry, struct error *err)
{
	struct store *store = registry->store;

	store_begin(store);
	VEC_EACH(it, &registry->active) {
		if (!needs_writing(*it))
			continue;
		if ((*it)->discarded && (*it)->end_ns)
			store_delete_recording(store, (*it)->id);
		else
			save(registry, *it);
	}
	if (!store_commit(store, err))
		return false;
	VEC_EACH(it, &registry->active)
		if ((*it)->id)
			mark_saved(*it);
	return true;
}

static bool purge_some(struct registry *registry, struct recording *recording, struct error *err)
{
	bool shrinking;

	store_begin(registry->store);
	if (!recording->discarded)
		save_row(registry, recording);
	bool purged =
		store_purge_chunks(registry->store, recording->id, recording->forgotten_through);

	if (!space_commit_deletions(registry->store, &shrinking, err))
		return false;
	recording->unpurged = !purged || shrinking;
	return true;
}

static void note_failure(struct registry *registry, const struct error *err, int64_t now_ns)
{
	if (!registry->store_failure.message[0])
		log_line("samples are kept in memory, as writing failed: %s", err->message);
	if (!registry->dropped_chunks && store_dropped_chunks(registry->store))
		log_line("memory holds no more samples, so the oldest of them are being dropped");
	registry->dropped_chunks = store_dropped_chunks(registry->store);
	registry->store_failure = *err;
	registry->store_retry_ns = now_ns + RETRY_NS;
}

void persist_step(struct registry *registry, struct round *round)
{
	struct recording *purging = NULL;
	bool was_failing = registry->store_failure.message[0], needed = false;
	struct error err;

	VEC_EACH(it, &registry->active) {
		needed |= needs_writing(*it);
		purging = (*it)->id && (*it)->unpurged ? *it : purging;
	}
	if ((!needed && !purging) || !round_reached(round, registry->store_retry_ns))
		return;
	round_again(round);
	bool purged_some = purging && purge_some(registry, purging, &err);

	// On a full disk, what room there is goes to the deletion that will make more.
	if (purged_some && purging->unpurged && was_failing)
		return;
	if ((purging && !purged_some) || !write_changes(registry, &err)) {
		note_failure(registry, &err, round->now_ns);
		return;
	}
	registry->store_failure.message[0] = '\0';
	if (was_failing)
		log_line("the store can be written again");
}

struct loading {
	struct registry *registry;
	struct recording *last;
	bool same_boot; /* as the last recording's */
};

static int64_t number_in(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static const char *text_in(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

static void headline_from_json(struct headline *headline, const json_t *json)
{
	headline->pid = (pid_t)number_in(json, "pid");
	headline->uid = (uint32_t)number_in(json, "uid");
	strlcpy(headline->command, text_in(json, "command"), sizeof(headline->command));
	strlcpy(headline->python, text_in(json, "python"), sizeof(headline->python));
}

static struct share share_from_json(const json_t *json)
{
	struct share share = { .totals = { .bytes = (uint64_t)number_in(json, "bytes"),
					   .taken = (uint64_t)number_in(json, "taken"),
					   .deaths = (uint64_t)number_in(json, "deaths"),
					   .last_death_ns = number_in(json, "last_death_ns") } };

	headline_from_json(&share.headline, json);
	for (size_t i = 0; i < CHUNK_HEADER_REASONS && chunk_header_reasons[i]; i++)
		share.totals.lost[i] = (uint64_t)number_in(json, chunk_header_reasons[i]);
	return share;
}

static void apply_details(struct recording *recording, const json_t *details)
{
	const char *rule = text_in(details, "rule");
	json_t *item;
	size_t i;

	options_apply(&recording->options, json_object_get(details, "options"));
	match_from_json(&recording->match, json_object_get(details, "match"));
	runs_from_json(&recording->runs, json_object_get(details, "containers"));
	recording->rule = *rule ? xstrdup(rule) : NULL;
	recording->only_uid = (uint32_t)number_in(details, "only_uid");
	json_array_foreach(json_object_get(details, "starters"), i, item)
		vec_push(&recording->starters, (uint32_t)json_integer_value(item));
	if (json_is_true(json_object_get(details, "paused")))
		recording->wish = WISH_PAUSE;
	if (json_is_true(json_object_get(details, "ending")) || recording->end_ns)
		recording->wish = WISH_END;
	recording->dismissed = json_is_true(json_object_get(details, "dismissed"));
	recording->stop_ns = number_in(details, "stop_ns");
	if (json_is_object(json_object_get(details, "lasting_options")) &&
	    options_check(json_object_get(details, "lasting_options"), NULL))
		recording->lasting_options =
			json_incref(json_object_get(details, "lasting_options"));
	recording->revert_ns = number_in(details, "revert_ns");
	recording->seen_ns = number_in(details, "seen_ns");
	recording->generation = number_in(details, "generation");
	recording->forgotten_through = number_in(details, "forgotten_through");
	recording->unpurged = recording->forgotten_through > 0;
	headline_from_json(&recording->headline, json_object_get(details, "headline"));
	for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++)
		if (text_equal(text_in(details, "trigger"), trigger_names[trigger]))
			recording->trigger = trigger;
	strlcpy(recording->trigger_reason, text_in(details, "trigger_reason"),
		sizeof(recording->trigger_reason));
	recording->may_hold = json_is_true(json_object_get(details, "may_hold"));
	recording->launched = json_is_true(json_object_get(details, "launched"));
	json_array_foreach(json_object_get(details, "shares"), i, item)
		vec_push(&recording->shares, share_from_json(item));
	recording->restarts = number_in(details, "restarts");
	strlcpy(recording->last_failure, text_in(details, "last_failure"),
		sizeof(recording->last_failure));
}

static bool load_recording(void *context, const struct recording_row *row, struct error *err)
{
	AUTO(json_release) json_t *details = json_loads(row->details, 0, NULL);
	struct loading *loading = context;
	struct registry *registry = loading->registry;

	if (!json_is_object(details) || !options_check(json_object_get(details, "options"), NULL))
		return fail(err, ERR_INVALID, "recording %" PRId64 " makes no sense", row->id);
	struct recording *recording =
		recording_create(registry->loop, registry->store, &registry->finder);

	options_init(&recording->options, ATTACH_RATE_HZ, CHOOSE_AUTO);
	strlcpy(recording->options.name, row->name, sizeof(recording->options.name));
	recording->id = recording->marks.recording_id = row->id;
	recording->start_ns = row->start_ns;
	recording->end_ns = row->end_ns;
	apply_details(recording, details);
	vec_push(&registry->recordings, recording);
	if (!recording->end_ns || recording->unpurged)
		vec_push(&registry->active, recording);
	loading->last = recording;
	loading->same_boot = text_equal(text_in(details, "boot_id"), registry->boot_id);
	return true;
}

static void load_process(void *context, const struct process_row *row)
{
	struct loading *loading = context;
	struct recording *recording = loading->last;
	struct identity id = { row->pid, (uint64_t)row->start_ticks };
	struct member *member = roster_find_or_add(&recording->members, id);

	member->uid = row->uid;
	member->end_ns = row->end_ns;
	member->state = row->end_ns ? PROCESS_GONE : PROCESS_WATCHING;
	strlcpy(member->python, row->python, sizeof(member->python));
	strlcpy(member->note, row->note, sizeof(member->note));
	// After a reboot the same pid and start time can belong to another process.
	if (!member->end_ns && !(loading->same_boot && identity_is_alive(id)))
		roster_end(member, MAX(recording->seen_ns, 1));
}

static void load_event(void *context, const struct event_row *row)
{
	struct loading *loading = context;
	struct gap gap = { .start_ns = row->start_ns, .end_ns = row->end_ns };

	strlcpy(gap.reason, row->text, sizeof(gap.reason));
	if (text_equal(row->kind, GAP_EVENT))
		vec_push(&loading->last->gaps, gap);
}

bool persist_load(struct registry *registry, struct error *err)
{
	AUTO(buffer_deinit) struct buffer boot_id = { 0 };
	struct loading loading = { .registry = registry };
	struct store_loader loader = { &loading, ROSTER_LATEST_ENDED, load_recording, load_process,
				       load_event };

	if (!io_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id",
			  sizeof(registry->boot_id) - 1, &boot_id, err))
		return false;
	memcpy(registry->boot_id, boot_id.data, strcspn(boot_id.data, "\n"));
	if (!store_load(registry->store, &loader, err))
		return false;
	VEC_EACH(it, &registry->active)
		if (!marks_load(&(*it)->marks, (*it)->seen_ns, err))
			return false;
	VEC_EACH(it, &registry->active)
		if (recording_is_live(*it) &&
		    (roster_count_live(&(*it)->members) || !match_is_empty(&(*it)->match)))
			recording_open_gap(*it, (*it)->seen_ns, "the daemon was not running");
	registry_follow_config(registry);
	space_reserve(registry->store);
	return true;
}
