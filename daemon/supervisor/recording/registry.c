#include "daemon/supervisor/recording/registry.h"

#include "common/base/text.h"
#include "daemon/store/space.h"

#include <stdio.h>
#include <unistd.h>

#define ANCESTORS_MAX 256

struct lineage {
	struct identity ids[ANCESTORS_MAX]; /* the process itself comes first */
	size_t len;
};

void registry_deinit(struct registry *registry)
{
	VEC_EACH(recording, &registry->recordings)
		recording_destroy(*recording);
	vec_deinit(&registry->recordings);
	vec_deinit(&registry->active);
	templates_dismiss(&registry->templates);
	snapshots_deinit(&registry->snapshots);
	container_finder_deinit(&registry->finder);
	config_deinit(&registry->config);
	store_close(registry->store);
	registry->store = NULL;
}

struct policy registry_policy(const struct registry *registry)
{
	return (struct policy){ geteuid(), registry->config.group, registry->config.user_attach,
				registry->config.user_heap };
}

bool registry_allows(const struct registry *registry, const struct peer *peer, enum action action,
		     const struct recording *recording)
{
	struct policy policy = registry_policy(registry);

	return access_allows(&policy, peer, action, recording);
}

struct recording *registry_find(const struct registry *registry, int64_t id)
{
	VEC_EACH(it, &registry->recordings)
		if ((*it)->id == id)
			return *it;
	return NULL;
}

struct recording *registry_live_named(const struct registry *registry, const char *name)
{
	VEC_EACH(it, &registry->active)
		if (recording_is_live(*it) && text_equal((*it)->options.name, name))
			return *it;
	return NULL;
}

static bool check_room(const struct registry *registry, uint32_t only_uid, struct error *err)
{
	size_t all = 0, by_users = 0, theirs = 0;

	VEC_EACH(it, &registry->active) {
		all += !(*it)->end_ns;
		by_users += !(*it)->end_ns && (*it)->only_uid != ANY_UID;
		theirs += !(*it)->end_ns && (*it)->only_uid == only_uid;
	}
	bool limited = only_uid != ANY_UID && only_uid != geteuid();

	if (limited && theirs >= RECORDINGS_PER_USER_MAX)
		return fail(err, ERR_LIMIT,
			    "a user has at most %d live recordings; nothing was touched. End one "
			    "with: profd detach NAME",
			    RECORDINGS_PER_USER_MAX);
	// Users together get half, so that they cannot shut root out.
	if (all >= RECORDINGS_MAX || (limited && by_users >= RECORDINGS_MAX / 2))
		return fail(err, ERR_LIMIT,
			    "the daemon has room for no more than its %zu live recordings; nothing "
			    "was touched. End one with: profd detach NAME",
			    all);
	return true;
}

bool registry_create(struct registry *registry, const char *name, uint32_t rate_hz,
		     uint32_t only_uid, struct recording **out, struct error *err)
{
	if (!check_room(registry, only_uid, err))
		return false;
	struct recording *recording =
		recording_create(registry->loop, registry->store, &registry->finder);
	struct options *options = &recording->options;

	recording->keeps_source = registry->config.keep_source;
	options_init(options, rate_hz, registry->config.trigger_choice);
	snprintf(options->name, sizeof(options->name), "%s", name);
	for (unsigned number = 2; registry_live_named(registry, options->name); number++) {
		size_t len = MIN(strlen(name), NAME_MAX_BYTES - 12);

		while (((unsigned char)name[len] & 0xc0) == 0x80)
			len--;
		snprintf(options->name, sizeof(options->name), "%.*s-%u", (int)len, name, number);
	}
	recording->only_uid = only_uid;
	vec_push(&registry->recordings, recording);
	vec_push(&registry->active, recording);
	*out = recording;
	return true;
}

void registry_activate(struct registry *registry, struct recording *recording)
{
	VEC_EACH(it, &registry->active)
		if (*it == recording)
			return;
	vec_push(&registry->active, recording);
}

void registry_count_bytes(struct registry *registry, const struct chunk_row *chunk, int64_t bytes)
{
	struct recording *recording = registry_find(registry, chunk->recording);
	struct share *share = recording ? recording_share(recording, chunk->uid) : NULL;

	if (!share || chunk->first_id <= recording->forgotten_through)
		return;
	share->totals.bytes = (uint64_t)MAX((int64_t)share->totals.bytes + bytes, 0);
	registry_activate(registry, recording);
	recording->unsaved = true;
}

static void remove_from(recording_vec *list, const struct recording *recording)
{
	size_t kept = 0;

	VEC_EACH(it, list)
		if (*it != recording)
			list->items[kept++] = *it;
	list->len = kept;
}

void registry_step(struct registry *registry, struct round *round)
{
	bool has_pipelines = false;

	snapshots_step(&registry->snapshots, round);
	for (size_t i = registry->active.len; i-- > 0;) {
		struct recording *recording = registry->active.items[i];

		registry->endings +=
			recording_step(recording, &registry->templates, round) && recording->id;
		has_pipelines |= recording->pipeline != NULL;
		if (recording->holders)
			continue;
		roster_trim(&recording->members);
		if (!recording->end_ns ||
		    (recording->id && (recording_is_unsaved(recording) || recording->unpurged)))
			continue;
		remove_from(&registry->active, recording);
		if (!recording->id || recording->discarded) {
			remove_from(&registry->recordings, recording);
			recording_destroy(recording);
		}
	}
	if (!has_pipelines)
		templates_dismiss(&registry->templates);
}

static void follow_rule(const struct registry *registry, struct recording *recording)
{
	const struct rule *rule = config_rule(&registry->config, recording->rule);
	struct options wanted;

	if (!rule || !match_equal(&rule->match, &recording->match)) {
		recording_wish(recording, WISH_END);
		return;
	}
	options_init(&wanted, RULE_RATE_HZ, registry->config.trigger_choice);
	options_apply(&wanted, rule->options);
	json_t *changes = options_to_json(&wanted);

	json_object_clear(recording->options.labels);
	recording_change(recording, changes);
	json_decref(changes);
	options_deinit(&wanted);
}

void registry_follow_config(struct registry *registry)
{
	VEC_EACH(it, &registry->active) {
		struct recording *recording = *it;
		struct peer starter = { .uid = recording->only_uid };

		if (!recording_is_live(recording))
			continue;
		recording_keep_source(recording, registry->config.keep_source);
		if (recording->rule)
			follow_rule(registry, recording);
		else if (recording->only_uid != ANY_UID &&
			 (!registry_allows(registry, &starter, ACTION_ATTACH_OWN, NULL) ||
			  (recording->options.heap &&
			   !registry_allows(registry, &starter, ACTION_INJECT, NULL))))
			recording_wish(recording, WISH_END);
	}
	registry->endings++;
}

void registry_suspend(struct registry *registry)
{
	registry->stopping = true;
	snapshots_stop(&registry->snapshots);
	VEC_EACH(it, &registry->active)
		recording_wish(*it, (*it)->id ? WISH_SUSPEND : WISH_END);
}

void registry_retry_store(struct registry *registry)
{
	if (registry->store_failure.message[0])
		space_release_reserve(registry->store);
	registry->store_retry_ns = 0;
}

bool registry_is_idle(const struct registry *registry)
{
	VEC_EACH(it, &registry->active)
		if ((*it)->pipeline)
			return false;
	return snapshots_are_over(&registry->snapshots);
}

static void trace_lineage(struct identity process, struct lineage *out)
{
	out->len = 0;
	do
		out->ids[out->len++] = process;
	while (out->len < ANCESTORS_MAX && identity_to_parent(&process));
}

static bool covers(const struct recording *recording, const struct lineage *lineage)
{
	for (size_t i = 0; i < (recording->options.children ? lineage->len : 1); i++)
		if (roster_holds_live(&recording->members, lineage->ids[i]))
			return true;
	return false;
}

static bool has_descendant(const struct recording *recording, struct identity ancestor)
{
	VEC_EACH(member, &recording->members) {
		struct identity at = member->id;

		while (!member->end_ns && at.start_ticks >= ancestor.start_ticks &&
		       identity_to_parent(&at))
			if (at.pid == ancestor.pid && at.start_ticks == ancestor.start_ticks)
				return true;
	}
	return false;
}

struct recording *registry_holder(const struct registry *registry, struct identity process)
{
	struct lineage lineage;

	VEC_EACH(it, &registry->active)
		if (!(*it)->end_ns && roster_holds_live(&(*it)->members, process))
			return *it;
	trace_lineage(process, &lineage);
	VEC_EACH(it, &registry->active)
		if (!(*it)->end_ns && covers(*it, &lineage))
			return *it;
	return NULL;
}

struct recording *registry_holder_below(const struct registry *registry, struct identity process,
					const struct recording *except)
{
	VEC_EACH(it, &registry->active)
		if (*it != except && !(*it)->end_ns && has_descendant(*it, process))
			return *it;
	return NULL;
}

bool registry_is_dismissed(const struct registry *registry, struct identity process)
{
	struct lineage lineage;

	trace_lineage(process, &lineage);
	// Only root's word counts: otherwise a user could opt out of a rule by attaching first.
	VEC_EACH(it, &registry->recordings)
		if ((*it)->dismissed &&
		    ((*it)->only_uid == ANY_UID || (*it)->only_uid == geteuid()) &&
		    (covers(*it, &lineage) || has_descendant(*it, process)))
			return true;
	return false;
}
