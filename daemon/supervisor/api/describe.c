#include "daemon/supervisor/api/describe.h"

#include "common/base/text.h"
#include "common/proto/protocol.h"
#include "daemon/sys/kernel.h"

#include <inttypes.h>
#include <unistd.h>

#define NOTES_MAX 8
#define PPM 1e6

/* The recording, and whose part of it is shown: one user's, or ANY_UID for everyone's. */
struct view {
	const struct recording *recording;
	uint32_t uid;
};

static bool shows(const struct view *view, uint32_t uid)
{
	return view->uid == ANY_UID || view->uid == uid;
}

static void set_number(json_t *object, const char *key, int64_t number)
{
	json_object_set_new(object, key, json_integer(number));
}

static void set_text(json_t *object, const char *key, const char *text)
{
	if (text)
		json_object_set_new(object, key, protocol_text(text));
}

/* Takes over `text`. */
static void add_note(json_t *notes, char *text)
{
	AUTO(json_release) json_t *note = protocol_text(text);
	bool wanted = json_array_size(notes) < NOTES_MAX;

	free(text);
	for (size_t i = 0; i < json_array_size(notes); i++)
		wanted &= !json_equal(note, json_array_get(notes, i));
	if (wanted)
		json_array_append(notes, note);
}

static const char *state_name(const struct recording *recording)
{
	if (recording->wish == WISH_END)
		return "ended";
	if (recording->wish == WISH_PAUSE)
		return "paused";
	// A tracer that leaves because its last process did is not being restarted.
	if (recording->pipeline && !roster_count_live(&recording->members))
		return "recording";
	return recording_is_running(recording) && !recording_is_in_gap(recording) ? "recording"
										  : "restarting";
}

static void add_headline(json_t *json, const struct view *view)
{
	const struct share *share = recording_share(view->recording, view->uid);
	struct headline headline = view->recording->headline;

	if (!shows(view, headline.uid))
		headline = share ? share->headline : (struct headline){ .uid = view->uid };
	set_number(json, "pid", headline.pid);
	set_number(json, "uid", headline.uid);
	set_text(json, "command", headline.command);
	set_text(json, "python", headline.python);
}

static void add_sampling(json_t *json, const struct view *view)
{
	const struct recording *recording = view->recording;
	const struct options *options = &recording->options;

	set_number(json, "rate_hz", options->rate_hz);
	json_object_set_new(json, "max_overhead_percent",
			    json_real(options->max_overhead_ppm / (PPM / 100)));
	if (recording->lasting_options && recording_is_live(recording))
		set_number(json, "revert_ns", recording->revert_ns);
	if (recording->stop_ns && recording_is_live(recording))
		set_number(json, "stop_ns", recording->stop_ns);
	set_text(json, "trigger", trigger_names[recording->trigger]);
	if (recording->trigger_reason[0] && shows(view, recording->headline.uid))
		set_text(json, "trigger_reason", recording->trigger_reason);
	json_object_set_new(json, "native", json_boolean(options->native));
	json_object_set_new(json, "timeline", json_boolean(options->timeline));
	json_object_set_new(json, "heap", json_boolean(options->heap));
	if (!recording_is_running(recording))
		return;
	struct control_status status = pipeline_status(recording->pipeline);

	if (!status.rate_hz)
		return;
	set_number(json, "current_rate_hz", status.rate_hz);
	json_object_set_new(json, "cost", json_real(status.cost_ppm / PPM));
	// The count is of every user's threads.
	if (view->uid == ANY_UID ||
	    (recording->shares.len == 1 && recording_share(recording, view->uid)))
		set_number(json, "threads", status.threads);
}

static void add_totals(json_t *json, const struct view *view)
{
	struct totals sum = { 0 };
	json_t *lost = json_object();

	VEC_EACH(share, &view->recording->shares) {
		if (!shows(view, share->headline.uid))
			continue;
		sum.bytes += share->totals.bytes;
		sum.taken += share->totals.taken;
		sum.deaths += share->totals.deaths;
		sum.last_death_ns = MAX(sum.last_death_ns, share->totals.last_death_ns);
		for (size_t i = 0; i < CHUNK_HEADER_REASONS; i++)
			sum.lost[i] += share->totals.lost[i];
	}
	for (size_t i = 0; i < CHUNK_HEADER_REASONS && chunk_header_reasons[i]; i++)
		set_number(lost, chunk_header_reasons[i], (int64_t)sum.lost[i]);
	json_object_set_new(json, "samples",
			    json_pack("{s:I, s:o}", "taken", (json_int_t)sum.taken, "lost", lost));
	set_number(json, "stored_bytes", (int64_t)sum.bytes);
	if (!sum.deaths)
		return;
	set_number(json, "bad_exits", (int64_t)sum.deaths);
	set_number(json, "last_bad_exit_ns", sum.last_death_ns);
}

static json_t *list_processes(const struct view *view)
{
	json_t *list = json_array();

	VEC_EACH(member, &view->recording->members)
		if (member->python[0] && shows(view, member->uid))
			json_array_append_new(
				list,
				json_pack("{s:i, s:I, s:o, s:b}", "pid", member->id.pid, "uid",
					  (json_int_t)member->uid, "python",
					  protocol_text(member->python), "alive",
					  !member->end_ns && (!view->recording->end_ns ||
							      identity_is_alive(member->id))));
	return list;
}

static json_t *list_gaps(const struct recording *recording)
{
	json_t *list = json_array();

	VEC_EACH(gap, &recording->gaps) {
		json_t *json = json_object();

		set_number(json, "start_ns", gap->start_ns);
		if (gap->end_ns)
			set_number(json, "end_ns", gap->end_ns);
		set_text(json, "reason", gap->reason);
		json_array_append_new(list, json);
	}
	return list;
}

static json_t *list_notes(const struct view *view)
{
	const struct recording *recording = view->recording;
	json_t *notes = json_array();

	if (recording->restarts)
		add_note(notes,
			 xasprintf("sampling was restarted %" PRId64 " time%s because %s; samples "
				   "from around then are missing",
				   recording->restarts, recording->restarts == 1 ? "" : "s, last",
				   recording->last_failure));
	VEC_EACH(member, &recording->members)
		if (member->note[0] && shows(view, member->uid) && member->mode == ADD_WATCH)
			add_note(notes, xstrdup(member->note));
	if (!recording->shares.len && !json_array_size(notes))
		add_note(notes, xstrdup(recording_is_live(recording)
						? "no CPython process has been seen in it yet"
						: "no CPython process ran in it for long enough to "
						  "be sampled"));
	return notes;
}

/* Root's own labels stand above those of the container. */
static void add_labels(json_t *json, const struct view *view)
{
	const struct recording *recording = view->recording;
	AUTO(container_deinit) struct container shared = recording_container(recording);
	AUTO(mem_release) char *pod = container_pod_path(&shared);
	json_t *labels = container_to_labels(&shared);

	json_object_update(labels, recording->options.labels);
	json_object_set_new(json, "labels", labels);
	if (match_needs_container(&recording->match)) {
		set_text(json, "container", shared.fields[CONTAINER_NAME]);
		set_text(json, "pod", *pod ? pod : NULL);
	}
	// The list may name other users' containers.
	if (shared.fields[CONTAINER_NAME] ||
	    (view->uid == ANY_UID && runs_have_container(&recording->runs)))
		json_object_set_new(json, "containers", runs_to_json(&recording->runs));
}

json_t *describe_recording(const struct registry *registry, const struct peer *peer,
			   const struct recording *recording)
{
	bool all = registry_allows(registry, peer, ACTION_SEE_ALL, recording);
	struct view view = { recording, all ? ANY_UID : peer->uid };
	json_t *json = json_object();

	set_number(json, "id", recording->id);
	set_text(json, "name", recording->options.name);
	add_labels(json, &view);
	set_text(json, "unit", recording->match.parts[MATCH_UNIT]);
	set_text(json, "cgroup", recording->match.parts[MATCH_CGROUP]);
	set_text(json, "rule", recording->rule);
	set_text(json, "state", state_name(recording));
	if (recording->launched)
		json_object_set_new(json, "launched", json_true());
	add_headline(json, &view);
	set_number(json, "start_ns", recording->start_ns);
	if (recording->wish == WISH_END)
		set_number(json, "end_ns", recording->end_ns ? recording->end_ns : clock_wall_ns());
	set_number(json, "generation", recording->generation);
	add_sampling(json, &view);
	json_object_set_new(json, "processes", list_processes(&view));
	add_totals(json, &view);
	set_number(json, "restarts", recording->restarts);
	json_object_set_new(json, "gaps", list_gaps(recording));
	json_object_set_new(json, "notes", list_notes(&view));
	return json;
}

static json_t *list_troubles(const struct registry *registry, const struct peer *peer)
{
	uint64_t dropped = store_dropped_chunks(registry->store);
	json_t *notes = json_array();

	if (registry->store_failure.message[0])
		add_note(notes,
			 xasprintf("the store cannot be written (%s); new samples are kept in "
				   "memory until it can, and lost if the daemon is killed first",
				   registry->store_failure.message));
	if (dropped)
		add_note(notes,
			 xasprintf("%" PRIu64 " chunks, of about a second each, were dropped "
				   "while the store could not be written",
				   dropped));
	if (registry->config_failure.message[0] &&
	    registry_allows(registry, peer, ACTION_ADMINISTER, NULL))
		add_note(notes, xasprintf("the last reload failed, so the earlier configuration is "
					  "in force: %s",
					  registry->config_failure.message));
	if (registry->finder.trouble.message[0] && geteuid() == 0 &&
	    registry_allows(registry, peer, ACTION_ADMINISTER, NULL))
		add_note(notes, xasprintf("some containers cannot be told by their names or "
					  "annotations: %s. See: man profd-containers",
					  registry->finder.trouble.message));
	if (registry->config.trigger_choice != CHOOSE_TIMER && geteuid() == 0 &&
	    kernel_wants_admin_for_perf())
		add_note(notes,
			 xstrdup("this kernel refuses perf events to the daemon, which has no "
				 "CAP_SYS_ADMIN. Give it that, or set "
				 "kernel.perf_event_paranoid=2"));
	return notes;
}

/* Takes over `json`. */
static void append_json(struct buffer *out, json_t *json)
{
	AUTO(mem_release) char *text = json_dumps(json, JSON_COMPACT);

	if (!text)
		alloc_exhausted();
	buffer_puts(out, text);
	json_decref(json);
}

/* A node leaves a recording of each pod. As one tree of JSON they take ten times their text. */
void describe_all(const struct registry *registry, const struct peer *peer, int64_t since_ns,
		  struct buffer *out)
{
	const char *separator = "";

	buffer_puts(out, "{\"parameters\":{\"recordings\":[");
	VEC_EACH(it, &registry->recordings) {
		if (!(*it)->id || (*it)->discarded || ((*it)->end_ns && (*it)->end_ns < since_ns) ||
		    !registry_allows(registry, peer, ACTION_SEE, *it))
			continue;
		buffer_puts(out, separator);
		append_json(out, describe_recording(registry, peer, *it));
		separator = ",";
	}
	buffer_puts(out, "],\"notes\":");
	append_json(out, list_troubles(registry, peer));
	buffer_append(out, "}}", sizeof("}}"));
}
