#include "daemon/supervisor/api/select.h"

#include "common/base/text.h"
#include "daemon/supervisor/process/naming.h"

#include <inttypes.h>

#define NAMES_LISTED_MAX 8
/* What a process said just before its exit may be read just after. */
#define LAST_WORDS_NS NS_PER_S

bool selector_to_match(const struct selector *selector, struct match *out, struct error *err)
{
	if (selector->unit)
		return match_set(out, MATCH_UNIT, selector->unit, err);
	if (selector->cgroup)
		return match_set(out, MATCH_CGROUP, selector->cgroup, err);
	return (!selector->pod || match_set(out, MATCH_POD, selector->pod, err)) &&
	       (!selector->container || match_set(out, MATCH_CONTAINER, selector->container, err));
}

char *selector_describe_service(const struct selector *selector, const struct match *match)
{
	if (selector->container && selector->pod)
		return xasprintf("container %s of pod %s", selector->container, selector->pod);
	if (selector->container || selector->pod)
		return xasprintf("%s %s", selector->pod ? "pod" : "container",
				 selector->pod ?: selector->container);
	return xstrdup(selector->unit ? match->parts[MATCH_UNIT] : selector->cgroup);
}

static bool held_pid(const struct recording *recording, pid_t pid)
{
	VEC_EACH(member, &recording->members)
		if (member->id.pid == pid && (member->python[0] || pid == recording->headline.pid))
			return true;
	return false;
}

/* Only the latest of a recording's ended processes are in memory; the store knows the others. */
static struct recording *find_pid(const struct registry *registry, const recording_vec *visible,
				  pid_t pid)
{
	struct recording *found = NULL;

	VEC_EACH(it, visible)
		if (held_pid(*it, pid) &&
		    (!found || recording_is_live(*it) || !recording_is_live(found)))
			found = *it;
	if (found && recording_is_live(found))
		return found;
	for (int64_t id = INT64_MAX;
	     (id = store_find_pid(registry->store, pid, id)) > (found ? found->id : 0);)
		VEC_EACH(it, visible)
			if ((*it)->id == id)
				return *it;
	return found;
}

static bool fits(const struct recording *recording, const struct selector *selector,
		 const struct match *match)
{
	for (size_t i = 0; i < MATCH_PART_COUNT; i++)
		if (match->parts[i])
			return recording->match.parts[i] &&
			       text_equal(match->parts[i], recording->match.parts[i]);
	if (selector->target)
		return text_equal(selector->target, recording->options.name);
	return selector->id == recording->id;
}

/* A live one if there is one, otherwise the newest. */
static struct recording *find_fitting(const recording_vec *visible, const struct selector *selector,
				      const struct match *match)
{
	struct recording *found = NULL;

	VEC_EACH(it, visible)
		if (fits(*it, selector, match) &&
		    (!found || recording_is_live(*it) || !recording_is_live(found)))
			found = *it;
	return found;
}

/* A recording goes by the names that all its processes share, and by the id of any of its runs. */
static bool ran_in(const struct recording *recording, const struct match *match)
{
	AUTO(container_deinit) struct container shared = recording_container(recording);
	bool fits = match_test_container(match, &shared);

	VEC_EACH(run, &recording->runs) {
		container_set(&shared, CONTAINER_ID, run->container.fields[CONTAINER_ID]);
		fits |= shared.fields[CONTAINER_NAME] && match_test_container(match, &shared);
	}
	return fits;
}

/* One whose container runs comes before one that waits for it, and that before an ended one. */
static int rank_of(const struct recording *recording)
{
	return recording_is_live(recording) ? 1 + (roster_count_live(&recording->members) > 0) : 0;
}

static bool have_same_container(const struct recording *a, const struct recording *b)
{
	AUTO(container_deinit) struct container of_a = recording_container(a);
	AUTO(container_deinit) struct container of_b = recording_container(b);

	return container_same_name(&of_a, &of_b);
}

/* Of those that fit and rank highest, `out` gets the newest for each container. */
static void find_in_containers(const recording_vec *visible, const struct match *match,
			       recording_vec *out)
{
	for (size_t i = visible->len; i-- > 0;) {
		struct recording *recording = visible->items[i];
		int lead = out->len ? rank_of(recording) - rank_of(out->items[0]) : 1;
		bool is_new = true;

		if (lead < 0 || !ran_in(recording, match))
			continue;
		if (lead > 0)
			out->len = 0;
		VEC_EACH(other, out)
			is_new &= !have_same_container(recording, *other);
		if (is_new && out->len <= NAMES_LISTED_MAX)
			vec_push(out, recording);
	}
}

/* A plain target that is no recording's name may be a pod's or a container's. */
static void find_by_container(const recording_vec *visible, const struct selector *selector,
			      const struct match *match, recording_vec *out)
{
	static const enum match_part parts[] = { MATCH_POD, MATCH_CONTAINER };

	if (match_needs_container(match))
		find_in_containers(visible, match, out);
	for (size_t i = 0; selector->target && !out->len && i < ARRAY_LEN(parts); i++) {
		AUTO(match_deinit) struct match guess = { 0 };

		if (!naming_is_pid(selector->target) && !strpbrk(selector->target, "*?[") &&
		    match_set(&guess, parts[i], selector->target, NULL))
			find_in_containers(visible, &guess, out);
	}
}

static bool explain_choice(const recording_vec *fitting, struct error *err)
{
	AUTO(buffer_deinit) struct buffer list = { 0 };

	for (size_t i = 0; i < MIN(fitting->len, NAMES_LISTED_MAX); i++) {
		AUTO(container_deinit)
		struct container container = recording_container(fitting->items[i]);
		AUTO(mem_release) char *pod = container_pod_path(&container);

		buffer_printf(&list, "%s%s", i ? ", " : "", fitting->items[i]->options.name);
		if (*pod)
			buffer_printf(&list, " (pod %s)", pod);
	}
	return fail(err, ERR_USAGE,
		    "several recordings fit; name one, or give both --pod and --container: %s%s",
		    list.data, fitting->len > NAMES_LISTED_MAX ? " and more" : "");
}

/* With none live, a command that has just been run is what the user wants to see. */
static struct recording *find_only(const recording_vec *visible)
{
	struct recording *found = NULL;
	size_t live = 0;

	if (visible->len == 1)
		return visible->items[0];
	VEC_EACH(it, visible) {
		if (recording_is_live(*it)) {
			found = *it;
			live++;
		}
	}
	if (!live && visible->len && visible->items[visible->len - 1]->launched)
		return visible->items[visible->len - 1];
	return live == 1 ? found : NULL;
}

/* Live ones first, then the newest; each name once. */
static char *list_names(const recording_vec *visible)
{
	const char *listed[NAMES_LISTED_MAX];
	struct buffer out = { 0 };
	size_t count = 0;

	for (size_t i = 2 * visible->len; i-- > 0;) {
		const struct recording *recording = visible->items[i % visible->len];
		bool skip = recording_is_live(recording) != (i >= visible->len);

		for (size_t j = 0; j < count; j++)
			skip |= text_equal(listed[j], recording->options.name);
		if (skip)
			continue;
		if (count == NAMES_LISTED_MAX) {
			buffer_puts(&out, " and more");
			break;
		}
		buffer_printf(&out, "%s%s", count ? ", " : "", recording->options.name);
		listed[count++] = recording->options.name;
	}
	return buffer_take(&out);
}

static bool explain_absence(const recording_vec *visible, const struct selector *selector,
			    struct error *err)
{
	AUTO(mem_release) char *names = list_names(visible);
	const char *target = selector->target;
	const char *service = selector->unit ?: selector->cgroup ?: selector->pod ?: selector->container;
	const char *flag = selector->unit     ? "unit"
			   : selector->cgroup ? "cgroup"
			   : selector->pod    ? "pod"
					      : "container";

	if (selector->id)
		return fail(err, ERR_NOT_FOUND,
			    "there is no recording %" PRId64 ". See: profctl status", selector->id);
	if (selector->pod && selector->container)
		return fail(err, ERR_NOT_FOUND,
			    "there is no recording of container %s of pod %s. See: profctl status",
			    selector->container, selector->pod);
	if (service)
		return fail(
			err, ERR_NOT_FOUND,
			"there is no recording of %s. Start one with: sudo profd attach --%s %s",
			service, flag, service);
	if (target && naming_is_pid(target))
		return fail(err, ERR_NOT_FOUND,
			    "there is no recording of %s. Start one with: sudo profd attach %s",
			    target, target);
	if (target && visible->len)
		return fail(err, ERR_NOT_FOUND,
			    "there is no recording named \"%.100s\"; there %s: %s", target,
			    strchr(names, ',') ? "are" : "is", names);
	if (target)
		return fail(
			err, ERR_NOT_FOUND,
			"there is no recording named \"%.100s\", nor any other. Find a pid with: "
			"profctl ps",
			target);
	if (visible->len)
		return fail(err, ERR_USAGE, "there are %zu recordings; name one, or a pid: %s",
			    visible->len, names);
	return fail(err, ERR_NOT_FOUND,
		    "there are no recordings. Start one with: sudo profd attach PID");
}

bool select_recording(const struct registry *registry, const struct peer *peer,
		      const struct selector *selector, struct recording **out, struct error *err)
{
	AUTO(match_deinit) struct match match = { 0 };
	struct policy policy = registry_policy(registry);
	struct recording *found = NULL;
	recording_vec visible = { 0 }, fitting = { 0 };
	pid_t pid;

	if (!selector_to_match(selector, &match, err))
		return false;
	VEC_EACH(it, &registry->recordings)
		if ((*it)->id && !(*it)->discarded && access_allows(&policy, peer, ACTION_SEE, *it))
			vec_push(&visible, *it);
	if (selector->target && identity_parse_pid(selector->target, &pid, NULL))
		found = find_pid(registry, &visible, pid);
	else if (selector->id || selector->target || selector->unit || selector->cgroup)
		found = find_fitting(&visible, selector, &match);
	else if (match_is_empty(&match))
		found = find_only(&visible);
	if (!found)
		find_by_container(&visible, selector, &match, &fitting);
	if (fitting.len == 1)
		found = fitting.items[0];
	if (found)
		*out = found;
	else if (fitting.len)
		explain_choice(&fitting, err);
	else
		explain_absence(&visible, selector, err);
	vec_deinit(&fitting);
	vec_deinit(&visible);
	return found != NULL;
}

bool select_names_a_part(const struct selector *selector, const struct recording *recording)
{
	pid_t pid;

	if (!selector->target || !identity_parse_pid(selector->target, &pid, NULL))
		return false;
	VEC_EACH(member, &recording->members) {
		struct identity at = member->id;

		if (member->end_ns || !identity_is_alive(at))
			continue;
		while (at.pid != pid && identity_to_parent(&at))
			;
		// A tree's first process stands for it even after a child has gone its own way.
		if (at.pid != pid && member->python[0] &&
		    (pid != recording->headline.pid || !match_is_empty(&recording->match)))
			return true;
	}
	return false;
}

struct recording *select_sampling_peer(const struct registry *registry, const struct peer *peer)
{
	int64_t lately_ns = clock_wall_ns() - LAST_WORDS_NS;

	VEC_EACH(it, &registry->active)
		VEC_EACH(member, &(*it)->members)
			if (member->id.pid == peer->pid && member->uid == peer->uid &&
			    member->python[0] && !(*it)->end_ns &&
			    (!member->end_ns || member->end_ns > lately_ns))
				return *it;
	return NULL;
}

struct recording *select_covering_peer(const struct registry *registry, const struct peer *peer)
{
	struct recording *recording = select_sampling_peer(registry, peer);
	struct process_facts target;
	struct error why;

	// The pid is from when the peer connected, and may be another user's by now.
	if (!recording && peer->pid && identity_inspect(peer->pid, &target, &why) &&
	    (peer->uid == 0 || target.real_uid == peer->uid))
		recording = registry_holder(registry, target.id);
	return recording;
}
