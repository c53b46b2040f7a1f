#include "daemon/supervisor/recording/recording.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/procfs_stat.h"
#include "daemon/store/sources.h"
#include "daemon/supervisor/roles/refusal.h"

#include <bsd/string.h>

#define FIRST_RETRY_NS (100 * NS_PER_MS)
#define LONGEST_RETRY_NS (30 * NS_PER_S)
/* A pipeline that lasted this long was healthy, so the back-off starts afresh. */
#define HEALTHY_NS (10 * NS_PER_S)
#define EXIT_CHECK_NS NS_PER_S
/* Kubernetes waits up to five minutes before it restarts a container that keeps crashing. */
#define RETURN_PATIENCE_NS (360 * NS_PER_S)
#define COUNT_MAX (UINT64_C(1) << 32)

struct recording *recording_create(sd_event *loop, struct store *store,
				   struct container_finder *finder)
{
	struct recording *recording = xcalloc(1, sizeof(*recording));

	recording->loop = loop;
	recording->finder = finder;
	recording->store = recording->marks.store = store;
	recording->only_uid = ANY_UID;
	recording->ancestor = -1;
	recording->start_ns = recording->seen_ns = clock_wall_ns();
	return recording;
}

void recording_destroy(struct recording *recording)
{
	pipeline_destroy(recording->pipeline);
	fd_release(&recording->ancestor);
	options_deinit(&recording->options);
	json_decref(recording->lasting_options);
	match_deinit(&recording->match);
	vec_deinit(&recording->starters);
	vec_deinit(&recording->members);
	runs_deinit(&recording->runs);
	vec_deinit(&recording->shares);
	vec_deinit(&recording->gaps);
	vec_deinit(&recording->marks.entries);
	free(recording->launcher_refusal);
	free(recording->rule);
	free(recording);
}

void recording_publish(struct recording *recording)
{
	if (recording->id)
		return;
	recording->id = recording->marks.recording_id = store_new_recording_id(recording->store);
	recording->unsaved = true;
	// On a busy machine, getting ready can take longer than a short recording is to last.
	if (recording->stop_ns)
		recording->stop_ns += clock_wall_ns() - recording->start_ns;
	// A rule may have watched other programs for a long time before the first Python came.
	if (recording->rule)
		recording->start_ns = clock_wall_ns();
	log_line("%s: recording", recording->options.name);
}

struct share *recording_share(const struct recording *recording, uint32_t uid)
{
	VEC_EACH(share, &recording->shares)
		if (share->headline.uid == uid)
			return share;
	return NULL;
}

static struct share *ensure_share(struct recording *recording, uint32_t uid)
{
	if (!recording_share(recording, uid))
		vec_push(&recording->shares, (struct share){ .headline.uid = uid });
	return recording_share(recording, uid);
}

static bool samples_pid(const struct recording *recording, pid_t pid)
{
	VEC_EACH(member, &recording->members)
		if (member->id.pid == pid && member->state == PROCESS_SAMPLING)
			return true;
	return false;
}

/* A tree keeps the process that it began with. In a service the oldest one gives way at its exit.
 */
static void offer_headline(struct recording *recording, struct headline *headline,
			   const struct member *member)
{
	if (!headline->pid ||
	    (!match_is_empty(&recording->match) && !samples_pid(recording, headline->pid))) {
		headline->pid = member->id.pid;
		identity_command(member->id, headline->command);
	}
	if (headline->pid == member->id.pid)
		headline->uid = member->uid;
	if (headline->pid == member->id.pid || !headline->python[0])
		strlcpy(headline->python, member->python, sizeof(headline->python));
}

static struct gap *open_gap(const struct recording *recording)
{
	struct gap *last =
		recording->gaps.len ? &recording->gaps.items[recording->gaps.len - 1] : NULL;

	return last && !last->end_ns ? last : NULL;
}

void recording_open_gap(struct recording *recording, int64_t start_ns, const char *reason)
{
	struct gap gap = { .start_ns = start_ns, .unsaved = true };

	if (open_gap(recording) || !recording->id)
		return;
	if (recording->gaps.len >= RECORDING_LATEST_GAPS)
		memmove(recording->gaps.items, recording->gaps.items + 1,
			--recording->gaps.len * sizeof(gap));
	strlcpy(gap.reason, reason, sizeof(gap.reason));
	vec_push(&recording->gaps, gap);
	recording->unsaved = true;
}

static void close_gap(struct recording *recording, int64_t end_ns)
{
	struct gap *gap = open_gap(recording);

	if (gap) {
		gap->end_ns = MAX(end_ns, gap->start_ns);
		gap->unsaved = recording->unsaved = true;
	}
}

static void watch_as_launcher(struct recording *recording, struct member *member, const char *why)
{
	recording->may_be_launcher = false;
	recording->launcher_refusal = xasprintf("%s%s", why, refusal_advice(ERR_NOT_PYTHON));
	member->mode = ADD_WATCH;
	if (recording_is_running(recording))
		pipeline_add(recording->pipeline, member->id, ADD_WATCH);
}

static void note_container(struct recording *recording, struct identity id)
{
	AUTO(fd_release) int dir = identity_open(id);
	static const struct container none;
	const struct container *container;

	// A container's processes seem to be in none once their monitor has been killed.
	if (container_find(recording->finder, dir, false, &container) == CONTAINED_NOT &&
	    !match_needs_container(&recording->match))
		container = &none;
	else if (container && !container->fields[CONTAINER_IMAGE])
		container_find(recording->finder, dir, true, &container);
	if (container)
		runs_note(&recording->runs, container, procfs_start_ns(id.start_ticks));
}

struct container recording_container(const struct recording *recording)
{
	struct container container = runs_shared(&recording->runs);

	// One that was attached to a container by name has that name before any Python runs there.
	if (!recording->runs.len && !recording->rule) {
		container_set(&container, CONTAINER_NAME, recording->match.parts[MATCH_CONTAINER]);
		container_set(&container, CONTAINER_POD, recording->match.parts[MATCH_POD]);
		container_set(&container, CONTAINER_NAMESPACE,
			      recording->match.parts[MATCH_NAMESPACE]);
	}
	return container;
}

static void on_process(void *context, const struct control_process *process)
{
	struct recording *recording = context;
	struct identity id = { process->pid, process->start_ticks };
	struct member *member = roster_find_or_add(&recording->members, id);

	recording->unsaved = member->unsaved = true;
	if (recording->wish == WISH_RECORD && recording_is_running(recording))
		close_gap(recording, clock_wall_ns());
	if (process->state == PROCESS_GONE) {
		if (!member->end_ns)
			roster_end(member, clock_wall_ns());
		return;
	}
	if (process->state == PROCESS_REFUSED && refusal_may_be_of_launcher(process->error_kind) &&
	    recording->may_be_launcher && member->mode == ADD_PYTHON &&
	    id.pid == recording->headline.pid) {
		watch_as_launcher(recording, member, process->note);
		return;
	}
	member->state = process->state;
	member->awaited = false;
	member->end_ns = 0;
	strlcpy(member->note, process->note, sizeof(member->note));
	if (process->state == PROCESS_REFUSED) {
		strlcat(member->note, refusal_advice(process->error_kind), sizeof(member->note));
		member->error_kind = process->error_kind;
		member->end_ns = clock_wall_ns();
		return;
	}
	member->uid = process->uid;
	member->mode = ADD_WATCH;
	if (process->state != PROCESS_SAMPLING)
		return;
	if (!member->python[0] || !recording->runs.len)
		note_container(recording, id);
	strlcpy(member->python, process->python[0] ? process->python : "?", sizeof(member->python));
	offer_headline(recording, &recording->headline, member);
	offer_headline(recording, &ensure_share(recording, member->uid)->headline, member);
	if (recording->headline.pid == id.pid || !samples_pid(recording, recording->headline.pid)) {
		recording->trigger = process->trigger;
		strlcpy(recording->trigger_reason, process->trigger_reason,
			sizeof(recording->trigger_reason));
	}
	recording_publish(recording);
}

static void on_chunk(void *context, uint32_t uid, const struct chunk_header *header,
		     const void *data)
{
	struct recording *recording = context;

	if (!recording->id)
		return;
	if (header->is_source) {
		if (recording->keeps_source)
			sources_queue(recording->store, recording->id, uid, data, header->bytes);
		return;
	}
	struct totals *totals = &ensure_share(recording, uid)->totals;
	struct chunk_row row = { .recording = recording->id,
				 .uid = uid,
				 .start_ns = header->start_ns,
				 .end_ns = header->end_ns };

	store_queue_chunk(recording->store, row, data, header->bytes);
	totals->bytes += header->bytes;
	totals->taken += MIN(header->taken, COUNT_MAX);
	totals->deaths += MIN(header->deaths, COUNT_MAX);
	if (header->deaths)
		totals->last_death_ns = header->start_ns;
	for (size_t i = 0; i < CHUNK_HEADER_REASONS; i++)
		totals->lost[i] += MIN(header->lost[i], COUNT_MAX);
	recording->seen_ns = clock_wall_ns();
	recording->unsaved = true;
}

static struct control_settings settings_of(const struct recording *recording)
{
	const struct options *options = &recording->options;

	return (struct control_settings){ .rate_hz = options->rate_hz,
					  .max_overhead_ppm = options->max_overhead_ppm,
					  .only_uid = recording->only_uid,
					  .nonblocking = options->nonblocking,
					  .trigger_choice = (uint8_t)options->trigger_choice,
					  .may_hold = recording->may_hold,
					  .children = options->children,
					  .native = options->native,
					  .endpoints = options->endpoints,
					  .timeline = options->timeline,
					  .heap = options->heap,
					  .sources = recording->keeps_source,
					  .heap_interval_bytes = options->heap_interval_bytes,
					  .keep_alive = !match_is_empty(&recording->match) };
}

void recording_add(struct recording *recording, const struct process_facts *target,
		   enum add_mode mode)
{
	if (roster_holds_live(&recording->members, target->id))
		return;
	struct member *member = roster_find_or_add(&recording->members, target->id);

	member->uid = target->owner;
	member->mode = mode;
	member->state = PROCESS_WATCHING;
	member->end_ns = 0;
	member->awaited = member->unsaved = recording->unsaved = true;
	if (recording_is_running(recording))
		pipeline_add(recording->pipeline, target->id, mode);
}

static void apply_options(struct recording *recording, const json_t *changes)
{
	options_apply(&recording->options, changes);
	recording->unsaved = true;
	if (recording_is_running(recording)) {
		struct control_settings settings = settings_of(recording);

		pipeline_configure(recording->pipeline, &settings);
	}
}

void recording_change(struct recording *recording, const json_t *changes)
{
	if (options_duration_ns(changes))
		recording->stop_ns = clock_wall_ns() + options_duration_ns(changes);
	if (recording->lasting_options && changes)
		json_object_update_existing(recording->lasting_options, (json_t *)changes);
	apply_options(recording, changes);
}

void recording_change_for_a_while(struct recording *recording, const json_t *changes)
{
	if (!recording->lasting_options) {
		recording->lasting_options = options_to_json(&recording->options);
		json_object_del(recording->lasting_options, "labels");
	}
	recording->revert_ns = clock_wall_ns() + options_duration_ns(changes);
	apply_options(recording, changes);
}

void recording_keep_source(struct recording *recording, bool keep)
{
	if (recording->keeps_source == keep)
		return;
	recording->keeps_source = keep;
	apply_options(recording, NULL);
}

static void revert_options(struct recording *recording)
{
	apply_options(recording, recording->lasting_options);
	json_decref(recording->lasting_options);
	recording->lasting_options = NULL;
}

static bool has_come(struct round *round, int64_t wall_ns)
{
	return round_reached(round, round->now_ns + (wall_ns - clock_wall_ns()));
}

void recording_wish(struct recording *recording, enum wish wish)
{
	if (recording->wish == WISH_END || (wish == WISH_SUSPEND && recording->wish == WISH_PAUSE))
		return;
	if (wish == WISH_RECORD && recording->wish != WISH_RECORD)
		recording->retry_ns = 0;
	recording->wish = wish;
	recording->unsaved = true;
	if (wish != WISH_RECORD && recording->pipeline)
		pipeline_stop(recording->pipeline);
	if (wish == WISH_PAUSE)
		recording_open_gap(recording, clock_wall_ns(), "paused");
}

void recording_dismiss(struct recording *recording)
{
	recording->dismissed |= recording_is_live(recording);
	recording_wish(recording, WISH_END);
}

void recording_reset(struct recording *recording)
{
	VEC_EACH(share, &recording->shares)
		share->totals = (struct totals){ 0 };
	recording->generation++;
	recording->forgotten_through = store_last_chunk_id(recording->store);
	recording->unsaved = recording->unpurged = true;
}

void recording_add_starter(struct recording *recording, uint32_t uid)
{
	VEC_EACH(starter, &recording->starters)
		if (*starter == uid)
			return;
	vec_push(&recording->starters, uid);
	recording->unsaved = true;
}

static void back_off(struct recording *recording, const char *failure, int64_t now_ns)
{
	strlcpy(recording->last_failure, failure, sizeof(recording->last_failure));
	log_line("%s: %s", recording->options.name, failure);
	// An attach is waiting for an answer, and a second try would most likely end the same way.
	if (!recording->id && !recording->rule)
		recording->wish = WISH_END;
	if (recording->wish != WISH_RECORD)
		return;
	if (now_ns - recording->pipeline_start_ns >= HEALTHY_NS)
		recording->failures_in_a_row = 0;
	int64_t delay_ns = FIRST_RETRY_NS << MIN(recording->failures_in_a_row, 16);

	recording->retry_ns = now_ns + MIN(delay_ns, LONGEST_RETRY_NS);
	recording->failures_in_a_row++;
	recording->restarts++;
	recording_open_gap(recording, recording->seen_ns, failure);
}

static void start_pipeline(struct recording *recording, struct templates *templates,
			   struct round *round)
{
	struct pipeline_hooks hooks = { recording, on_process, on_chunk };
	struct control_settings settings = settings_of(recording);
	struct error err;

	recording->pipeline_start_ns = round->now_ns;
	if (!pipeline_start(recording->loop, templates, &settings, recording->ancestor, hooks,
			    &recording->pipeline, &err)) {
		back_off(recording, err.message, round->now_ns);
		round_again(round);
		return;
	}
	recording->seen_ns = clock_wall_ns();
	// Otherwise the gap lasts until the tracer answers for a process.
	if (!roster_count_live(&recording->members))
		close_gap(recording, recording->seen_ns);
	marks_set_pipeline(&recording->marks, recording->pipeline);
	VEC_EACH(member, &recording->members) {
		member->awaited = !member->end_ns;
		if (member->awaited)
			pipeline_add(recording->pipeline, member->id, member->mode);
	}
}

static void collect_pipeline(struct recording *recording, int64_t now_ns)
{
	const char *failure = pipeline_failure(recording->pipeline);

	if (failure)
		back_off(recording, failure, now_ns);
	else
		recording->seen_ns = clock_wall_ns();
	// Whatever a tracer does, the next one does not start in a tight loop.
	recording->retry_ns =
		MAX(recording->retry_ns, recording->pipeline_start_ns + FIRST_RETRY_NS);
	pipeline_destroy(recording->pipeline);
	recording->pipeline = NULL;
	marks_set_pipeline(&recording->marks, NULL);
	recording->exit_check_ns = 0;
	recording->unsaved = true;
}

static void end(struct recording *recording)
{
	recording->wish = WISH_END;
	recording->end_ns = MAX(recording->seen_ns, recording->start_ns);
	close_gap(recording, clock_wall_ns());
	fd_release(&recording->ancestor);
	marks_end(&recording->marks, recording->end_ns);
	recording->unsaved = true;
	if (recording->id)
		log_line("%s: ended", recording->options.name);
}

/* A service outlives its processes; so does a rule, once it has met any Python. */
static bool has_run_out(const struct recording *recording)
{
	return !roster_count_live(&recording->members) &&
	       (match_is_empty(&recording->match) || !recording->id);
}

/* Pods come and go under ever new names, and so do the containers that a rule finds. */
static bool is_abandoned(struct recording *recording, struct round *round)
{
	const char *namespace = recording->match.parts[MATCH_NAMESPACE];
	bool passes = recording->rule ? match_needs_container(&recording->match)
				      : namespace && *namespace;

	if (!passes || roster_count_live(&recording->members))
		recording->abandon_ns = 0;
	else if (!recording->abandon_ns)
		recording->abandon_ns = round->now_ns + RETURN_PATIENCE_NS;
	return recording->abandon_ns && round_reached(round, recording->abandon_ns);
}

bool recording_step(struct recording *recording, struct templates *templates, struct round *round)
{
	if (recording->end_ns)
		return false;
	marks_step(&recording->marks, round);
	if (recording->stop_ns && recording->wish != WISH_END &&
	    (recording->id || recording_is_settled(recording)) &&
	    has_come(round, recording->stop_ns))
		recording_dismiss(recording);
	if (recording->lasting_options && has_come(round, recording->revert_ns))
		revert_options(recording);
	if (recording_is_live(recording) && is_abandoned(recording, round))
		recording_wish(recording, WISH_END);
	if (recording->pipeline) {
		if (!recording->id && has_run_out(recording))
			recording_wish(recording, WISH_END);
		if (!pipeline_step(recording->pipeline, round))
			return false;
		collect_pipeline(recording, round->now_ns);
	}
	if (round_reached(round, recording->exit_check_ns)) {
		recording->unsaved |= roster_notice_exits(&recording->members, clock_wall_ns());
		recording->exit_check_ns = round->now_ns + EXIT_CHECK_NS;
		round_again(round);
	}
	if (recording->wish == WISH_END || has_run_out(recording)) {
		end(recording);
		return true;
	}
	if (recording->wish == WISH_RECORD && round_reached(round, recording->retry_ns))
		start_pipeline(recording, templates, round);
	return false;
}

bool recording_is_unsaved(const struct recording *recording)
{
	return recording->unsaved || recording->marks.unsaved;
}

bool recording_is_live(const struct recording *recording)
{
	return recording->wish != WISH_END;
}

bool recording_is_in_gap(const struct recording *recording)
{
	return open_gap(recording);
}

bool recording_is_running(const struct recording *recording)
{
	return recording->pipeline && pipeline_is_running(recording->pipeline);
}

bool recording_is_settled(const struct recording *recording)
{
	VEC_EACH(member, &recording->members)
		if (member->awaited || (member->state == PROCESS_WATCHING && member->python[0]))
			return false;
	return recording_is_running(recording);
}

bool recording_flushed(struct recording *recording, int64_t before_ns, struct round *round)
{
	return !recording->pipeline || pipeline_flushed(recording->pipeline, before_ns, round);
}
