#include "daemon/supervisor/api/attach.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/proto/protocol.h"
#include "daemon/supervisor/api/methods.h"
#include "daemon/supervisor/process/naming.h"
#include "daemon/supervisor/recording/scan.h"

#include <bsd/string.h>
#include <unistd.h>

#define ANSWER_PATIENCE_NS (20 * NS_PER_S)
#define FIRST_PYTHON_PATIENCE_NS (2 * NS_PER_S)
#define LAUNCHED_PYTHON_PATIENCE_NS (4 * NS_PER_S)

#define OUTCOME_STARTED "started"
#define OUTCOME_CHANGED "changed"
#define OUTCOME_UNCHANGED "unchanged"

static bool allows(const struct call *call, enum action action)
{
	return registry_allows(call->registry, call->peer, action, call->recording);
}

uint32_t attach_only_uid(const struct call *call)
{
	if (allows(call, ACTION_ATTACH_ANY))
		return ANY_UID;
	return allows(call, ACTION_ADMINISTER) ? geteuid() : call->peer->uid;
}

static bool check_name_is_free(const struct call *call, struct error *err)
{
	const char *name = json_string_value(json_object_get(call->request.options, "name"));
	const struct recording *other = name ? registry_live_named(call->registry, name) : NULL;

	return !other || other == call->recording ||
	       fail(err, ERR_USAGE,
		    "a live recording is named %s already; nothing was touched. Choose another "
		    "--name",
		    name);
}

/* A duration must not end what a rule keeps on, nor a recording that was not named as a whole. */
static bool is_for_a_while(const struct call *call)
{
	return options_duration_ns(call->request.options) &&
	       (call->recording->rule ||
		select_names_a_part(&call->request.selector, call->recording));
}

static void apply_request(struct call *call)
{
	// Root takes a user's recording over; the user goes on seeing their own part of it.
	if (allows(call, ACTION_ATTACH_ANY)) {
		call->recording->only_uid = ANY_UID;
		if (call->request.starter_uid)
			recording_add_starter(call->recording, (uint32_t)call->request.starter_uid);
	}
	if (text_equal(call->outcome, OUTCOME_CHANGED) && is_for_a_while(call))
		recording_change_for_a_while(call->recording, call->request.options);
	else
		recording_change(call->recording, call->request.options);
}

static bool create(struct call *call, const char *default_name, struct error *err)
{
	struct recording *recording;

	if (!check_name_is_free(call, err) ||
	    !registry_create(call->registry, default_name, ATTACH_RATE_HZ, attach_only_uid(call),
			     &recording, err))
		return false;
	recording->may_hold = !call->request.will_run;
	recording->launched = call->request.will_run;
	if (recording->launched && call->enclosure)
		recording->ancestor = fd_take(call->enclosure);
	call_hold(call, recording);
	call->outcome = OUTCOME_STARTED;
	apply_request(call);
	return true;
}

static bool change(struct call *call, struct round *round, struct error *err)
{
	struct recording *recording = call->recording;
	AUTO(json_release) json_t *labels = json_copy(recording->options.labels);

	(void)round;
	if (!recording_is_live(recording) || call->registry->stopping)
		return fail(
			err, ERR_NOT_FOUND,
			"%s has ended; nothing was touched. Start another with: profd attach PID",
			recording->options.name);
	call->outcome = OUTCOME_UNCHANGED;
	if (!allows(call, ACTION_CHANGE))
		return call_then(call, reply_when_settled);
	json_object_update(labels, json_object_get(call->request.options, "labels"));
	if (json_object_size(labels) > LABELS_MAX)
		return fail(err, ERR_LIMIT,
			    "a recording has at most %d labels; nothing was changed", LABELS_MAX);
	if (!check_name_is_free(call, err))
		return false;
	call->outcome = OUTCOME_CHANGED;
	apply_request(call);
	recording_wish(recording, WISH_RECORD);
	return call_then(call, reply_when_settled);
}

static bool explain_silence(const struct call *call, const struct member *member, struct error *err)
{
	const struct recording *recording = call->recording;
	pid_t pid = call->target.id.pid;

	if (member && member->state == PROCESS_REFUSED)
		return fail(err, member->error_kind, "%s", member->note);
	if (!identity_is_alive(call->target.id))
		return fail(err, ERR_NOT_FOUND, "%d exited before sampling began", pid);
	if (recording->last_failure[0])
		return fail(
			err, ERR_SYSTEM,
			"%d is not recorded, because %s; it runs on unharmed. See: profd doctor %d",
			pid, recording->last_failure, pid);
	return fail(err, ERR_UNAVAILABLE,
		    "sampling of %d did not begin; it runs on unharmed. See: profd doctor %d", pid,
		    pid);
}

/* A refused recording is given the time to end, so that nothing is left of it afterwards. */
static bool refuse_launcher(struct call *call, struct round *round, struct error *err)
{
	return (!call->recording->end_ns && !call_waited(call, round, ANSWER_PATIENCE_NS)) ||
	       fail(err, ERR_UNSUPPORTED, "%s", call->recording->launcher_refusal);
}

/* A process that is no CPython is a good target all the same if it has started one. */
static bool await_launched_python(struct call *call, struct round *round, struct error *err)
{
	struct recording *recording = call->recording;

	(void)err;
	if (recording->id)
		return call_then(call, reply_when_settled);
	if (!recording->end_ns && !call_waited(call, round, LAUNCHED_PYTHON_PATIENCE_NS))
		return true;
	recording->discarded = true;
	recording_wish(recording, WISH_END);
	return call_then(call, refuse_launcher);
}

static bool await_process(struct call *call, struct round *round, struct error *err)
{
	struct recording *recording = call->recording;
	const struct member *member = roster_find(&recording->members, call->target.id);
	bool started = text_equal(call->outcome, OUTCOME_STARTED);

	if (started && recording->launcher_refusal)
		return call_then(call, await_launched_python);
	if (member && member->state != PROCESS_REFUSED && !member->awaited &&
	    (member->python[0] || !member->end_ns)) {
		recording_publish(recording);
		return call_then(call, started ? reply_when_settled : change);
	}
	// A refused recording is given the time to end, so that its name is free afterwards.
	bool hopeless = recording->end_ns || (recording->id && (!member || member->end_ns));

	if (!hopeless && !call_waited(call, round, ANSWER_PATIENCE_NS))
		return true;
	// The tracer may have found a child of the process that it refused.
	if (started) {
		recording->discarded = recording->unsaved = true;
		recording_wish(recording, WISH_END);
	}
	return explain_silence(call, member, err);
}

/* Joins the arguments with `separator`, which also follows the last. */
static void join_arguments(const json_t *arguments, char separator, struct buffer *out)
{
	for (size_t i = 0; i < json_array_size(arguments); i++) {
		buffer_puts(out, json_string_value(json_array_get(arguments, i)));
		buffer_append(out, &separator, 1);
	}
}

static bool has_descendants(struct identity process)
{
	identity_vec found = { 0 };

	identity_descendants(process, 1, &found);
	bool any = found.len;

	vec_deinit(&found);
	return any;
}

static bool start_tree(struct call *call, struct error *err)
{
	AUTO(buffer_deinit) struct buffer arguments = { 0 };
	const json_t *will_run = call->request.will_run;
	const struct process_facts *target = &call->target;

	join_arguments(will_run, '\0', &arguments);
	AUTO(mem_release)
	char *name = will_run ? naming_from_arguments(arguments.data, arguments.len)
			      : identity_default_name(target->id);

	if (!create(call, name, err))
		return false;
	struct headline *headline = &call->recording->headline;

	headline->pid = target->id.pid;
	headline->uid = target->owner;
	identity_command(target->id, headline->command);
	if (will_run) {
		buffer_truncate(&arguments, 0);
		join_arguments(will_run, ' ', &arguments);
		strlcpy(headline->command, arguments.data,
			MIN(sizeof(headline->command), arguments.len));
	}
	call->recording->may_be_launcher =
		!will_run && call->recording->options.children && has_descendants(target->id);
	recording_add(call->recording, target, will_run ? ADD_WATCH : ADD_PYTHON);
	return call_then(call, await_process);
}

bool attach_check_target(const struct call *call, pid_t pid, struct error *err)
{
	const struct process_facts *target = &call->target;
	uint32_t only_uid = attach_only_uid(call);

	if (only_uid == ANY_UID || target->owner == only_uid)
		return true;
	const char *remedy = geteuid() == 0 || !call->registry->store
				     ? "Try again with sudo"
				     : "This daemon is not root's; use one that is";

	if (target->real_uid == only_uid)
		return fail(
			err, ERR_DENIED,
			"%d holds privileges or is not dumpable, so only root may attach; nothing "
			"was touched. %s",
			pid, remedy);
	return fail(err, ERR_DENIED, "%d belongs to another user; nothing was touched. %s", pid,
		    remedy);
}

static bool check_nothing_below(const struct call *call, struct error *err)
{
	const struct recording *below =
		registry_holder_below(call->registry, call->target.id, NULL);

	if (!below || json_is_false(json_object_get(call->request.options, "children")))
		return true;
	bool visible = registry_allows(call->registry, call->peer, ACTION_SEE, below);

	return fail(
		err, ERR_USAGE,
		"a descendant of %d is recorded already, in %s; nothing was touched. Detach that "
		"first, or add --no-children",
		call->target.id.pid, visible ? below->options.name : "another user's recording");
}

static bool join_holder(struct call *call, struct error *err)
{
	struct recording *holder = call->recording;

	if (!allows(call, ACTION_SEE))
		return fail(
			err, ERR_DENIED,
			"%d descends from a process that root records, so it gets no recording of "
			"its own; nothing was touched. See: profctl status",
			call->target.id.pid);
	call->outcome = OUTCOME_UNCHANGED;
	// A command that starts inside a recording becomes part of it, on that recording's terms.
	if (call->request.will_run) {
		recording_publish(holder);
		return call_then(call, reply_when_settled);
	}
	if (!allows(call, ACTION_CHANGE) || holder->wish == WISH_PAUSE)
		return call_then(call, change);
	// A user's recording refuses what is not theirs, until root takes it over.
	if (holder->only_uid != call->target.owner && allows(call, ACTION_ATTACH_ANY)) {
		holder->only_uid = ANY_UID;
		recording_change(holder, NULL);
	}
	recording_add(holder, &call->target, ADD_PYTHON);
	return call_then(call, await_process);
}

static bool attach_process(struct call *call, struct round *round, struct error *err)
{
	pid_t pid;

	if (!identity_parse_pid(call->request.selector.target, &pid, err) ||
	    !identity_inspect(pid, &call->target, err) || !attach_check_target(call, pid, err))
		return false;
	struct recording *holder = registry_holder(call->registry, call->target.id);

	// One that is ending has not let go of the process yet.
	if (holder && !recording_is_live(holder))
		return !call_waited(call, round, ANSWER_PATIENCE_NS) ||
		       fail(err, ERR_UNAVAILABLE, "%d is still being detached; try again", pid);
	call_hold(call, holder);
	if (holder)
		return join_holder(call, err);
	return check_nothing_below(call, err) && start_tree(call, err);
}

/* A service that runs no Python yet is recorded all the same, with a note. */
static bool await_first_python(struct call *call, struct round *round, struct error *err)
{
	(void)err;
	if (call->recording->shares.len || call_waited(call, round, FIRST_PYTHON_PATIENCE_NS))
		call_then(call, reply_when_settled);
	return true;
}

static char *service_name(const struct match *match)
{
	const char *unit = match->parts[MATCH_UNIT];
	AUTO(mem_release)
	char *name = xstrdup(unit ? unit : text_basename(match->parts[MATCH_CGROUP]));

	if (text_ends_with(name, ".service"))
		*strrchr(name, '.') = '\0';
	return naming_from_text(*name ? name : "host");
}

/* The running containers, or pods, that fit what was typed. */
struct choice {
	bool whole_pod;
	struct container first, other; /* Each is empty until there is one. */
};

static void choice_deinit(struct choice *choice)
{
	container_deinit(&choice->first);
	container_deinit(&choice->other);
}

static void add_to_choice(void *context, const struct process_facts *process,
			  const struct container *container)
{
	struct choice *choice = context;

	(void)process;
	if (!choice->first.fields[CONTAINER_NAME])
		choice->first = container_copy(container);
	else if (!choice->other.fields[CONTAINER_NAME] &&
		 !(choice->whole_pod ? container_same_pod : container_same_name)(&choice->first,
										 container))
		choice->other = container_copy(container);
}

static char *flags_for(const struct container *container, bool whole_pod)
{
	AUTO(mem_release) char *pod = container_pod_path(container);
	const char *name = container_get(container, CONTAINER_NAME);

	if (whole_pod)
		return xasprintf("--pod %s", pod);
	return *pod ? xasprintf("--pod %s --container %s", pod, name)
		    : xasprintf("--container %.12s", container->fields[CONTAINER_ID] ?: name);
}

/*
 * Narrows the match to the one container or pod that runs now, by its name: an id would not outlast
 * a restart. *out_name stays NULL if there is none.
 */
static bool pin_container(struct registry *registry, struct match *match, char **out_name,
			  struct error *err)
{
	AUTO(choice_deinit) struct choice choice = { .whole_pod = !match->parts[MATCH_CONTAINER] };

	scan_each(registry, match, add_to_choice, &choice);
	if (choice.other.fields[CONTAINER_NAME]) {
		AUTO(mem_release) char *first = flags_for(&choice.first, choice.whole_pod);
		AUTO(mem_release) char *other = flags_for(&choice.other, choice.whole_pod);

		return fail(err, ERR_USAGE,
			    "several fit; nothing was touched. Say which, as in %s or %s. See: "
			    "profctl ps",
			    first, other);
	}
	if (!choice.first.fields[CONTAINER_NAME])
		return true;
	match_pin(match, &choice.first, choice.whole_pod);
	if (choice.whole_pod)
		container_set(&choice.first, CONTAINER_NAME, NULL);
	*out_name = naming_from_container(&choice.first);
	return true;
}

static bool fail_not_running(const struct call *call, const char *typed, struct error *err)
{
	const struct selector *selector = &call->request.selector;
	const char *trouble = call->registry->finder.trouble.message;

	if (selector->unit || selector->cgroup)
		return fail(err, ERR_NOT_FOUND,
			    "no process runs in %s; nothing was touched. See: %s", typed,
			    selector->unit ? "systemctl list-units" : "cat /proc/PID/cgroup");
	return fail(err, ERR_NOT_FOUND,
		    "no process runs in %s%s%s; nothing was touched. See: profctl ps", typed,
		    *trouble ? ", as far as the daemon can tell: " : "", trouble);
}

/* The live recording that follows what the selector names, or NULL. */
static struct recording *find_service(const struct call *call, const struct match *match)
{
	struct recording *recording;

	VEC_EACH(it, &call->registry->active)
		if ((*it)->id && recording_is_live(*it) && !(*it)->rule &&
		    match_equal(&(*it)->match, match))
			return *it;
	if (!select_recording(call->registry, call->peer, &call->request.selector, &recording,
			      NULL) ||
	    !recording_is_live(recording) || match_is_empty(&recording->match))
		return NULL;
	AUTO(container_deinit) struct container container = recording_container(recording);

	// What was typed may also fit the recording of a namesake that no longer runs.
	return match_test_container(match, &container) ? recording : NULL;
}

static bool attach_service(struct call *call, struct error *err)
{
	const struct selector *selector = &call->request.selector;
	AUTO(match_deinit) struct match match = { 0 };
	AUTO(mem_release) char *name = NULL;

	if (!allows(call, ACTION_ATTACH_ANY))
		return fail(
			err, ERR_DENIED,
			"only root's daemon records units, cgroups and containers, and only for "
			"root; nothing was touched. Try again with sudo");
	if (!selector_to_match(selector, &match, err))
		return false;
	AUTO(mem_release) char *typed = selector_describe_service(selector, &match);

	if (!match_needs_container(&match))
		name = service_name(&match);
	else if (!pin_container(call->registry, &match, &name, err))
		return false;
	call_hold(call, find_service(call, &match));
	if (call->recording)
		return call_then(call, change);
	if (!name)
		return fail_not_running(call, typed, err);
	if (!create(call, name, err))
		return false;
	match_copy(&call->recording->match, &match);
	if (!scan_into(call->registry, call->recording))
		return fail_not_running(call, typed, err);
	if (!call->recording->members.len)
		return fail(err, ERR_USAGE,
			    "the processes of %s are in other recordings already; nothing was "
			    "touched. See: profctl status",
			    typed);
	recording_publish(call->recording);
	return call_then(call, await_first_python);
}

/* With these, a user's process would pass for another's pod in exports and in the fleet. */
static bool check_labels_are_own(const struct call *call, struct error *err)
{
	const json_t *labels = json_object_get(call->request.options, "labels");

	for (size_t i = 0; i < CONTAINER_FIELD_COUNT && !allows(call, ACTION_ADMINISTER); i++)
		if (json_object_get(labels, container_label_names[i]))
			return fail(err, ERR_DENIED,
				    "only root may set the label %s, which is for containers; "
				    "nothing was touched. Choose another key",
				    container_label_names[i]);
	return true;
}

bool attach_check_right(const struct call *call, struct error *err)
{
	if (call->registry->stopping)
		return fail(err, ERR_UNAVAILABLE, "the daemon is stopping; nothing was touched");
	if (!allows(call, ACTION_ATTACH_ANY) && !allows(call, ACTION_ATTACH_OWN))
		return fail(err, ERR_DENIED, "%s",
			    geteuid() == 0
				    ? "attaching needs root, unless profd.conf says user-attach "
				      "= yes; nothing was touched. Try again with sudo"
				    : "this daemon attaches only for the user who runs it; "
				      "nothing was touched");
	return true;
}

bool method_attach(struct call *call, struct round *round, struct error *err)
{
	const struct selector *selector = &call->request.selector;
	struct recording *recording;

	if (!attach_check_right(call, err) || !check_labels_are_own(call, err))
		return false;
	if (json_is_true(json_object_get(call->request.options, "heap")) &&
	    !allows(call, ACTION_INJECT))
		return fail(err, ERR_DENIED,
			    "--heap needs root, unless profd.conf says user-heap = yes; nothing "
			    "was touched. Try again with sudo");
	if (selector_is_service(selector))
		return attach_service(call, err);
	if (selector->target && naming_is_pid(selector->target))
		return attach_process(call, round, err);
	if (!selector->target && !selector->id)
		return fail(err, ERR_USAGE,
			    "Attach needs a target, an id, a unit or a cgroup, or a container or a "
			    "pod");
	if (!select_recording(call->registry, call->peer, selector, &recording, err))
		return wrap(err, "nothing was touched");
	call_hold(call, recording);
	return call_then(call, change);
}
