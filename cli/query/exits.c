#include "cli/query/exits.h"

#include "cli/query/facts.h"
#include "common/base/clock.h"
#include "common/base/units.h"

#include <signal.h>

/* Other processes of a cgroup free a little while the kernel chooses its victim. */
#define LIMIT_SLACK_PARTS 16

static int latest_first(const void *a_pointer, const void *b_pointer)
{
	const struct death *const *a = a_pointer, *const *b = b_pointer;

	return COMPARE((*b)->time_ns, (*a)->time_ns) ?: COMPARE(*b, *a);
}

death_vec exits_list(const struct profile *profile)
{
	death_vec deaths = { 0 };

	VEC_EACH(death, &profile->deaths)
		vec_push(&deaths, death);
	if (deaths.len)
		qsort(deaths.items, deaths.len, sizeof(const struct death *), latest_first);
	return deaths;
}

const struct death *exits_find(const struct profile *profile, const struct event *event)
{
	VEC_EACH(death, &profile->deaths)
		if (death->time_ns == event->time_ns &&
		    profile_process(profile, death->process)->pid == event->pid)
			return death;
	return NULL;
}

bool exits_is_bad(const struct profile *profile, const struct event *event)
{
	// A worker can exit with 0 after gunicorn's timeout.
	return event->kind == EVENT_KILL ||
	       (event->kind == EVENT_EXIT && (event->value > 0 || exits_find(profile, event)));
}

static struct short_text signal_name(int32_t signal)
{
	struct short_text name;
	const char *known = sigabbrev_np(signal);

	if (known)
		snprintf(name.text, sizeof(name.text), "SIG%s", known);
	else
		snprintf(name.text, sizeof(name.text), "signal %d", signal);
	return name;
}

static void put_signal(struct buffer *out, const struct profile *profile, const struct death *death)
{
	buffer_puts(out, signal_name(death->signal).text);
	if (death->sender == SENDER_KERNEL)
		buffer_puts(out, " from the kernel");
	if (death->sender == SENDER_ITSELF)
		buffer_puts(out, " from itself");
	if (death->sender != SENDER_PROCESS)
		return;
	const char *name = profile_string(profile, death->sender_name);

	buffer_printf(out, " from %s", *name ? name : "a process");
	if (death->sender_pid)
		buffer_printf(out, " (pid %d, uid %u)", death->sender_pid, death->sender_uid);
	else
		buffer_puts(out, " outside profd's pid namespace");
}

static void put_oom(struct buffer *out, const struct death *death)
{
	struct short_text limit = units_bytes((double)death->limit_bytes);

	buffer_puts(out, "was OOM-killed");
	if (!death->limit_bytes)
		return;
	if (death->used_bytes >= death->limit_bytes - death->limit_bytes / LIMIT_SLACK_PARTS)
		buffer_printf(out, " at its cgroup's limit of %s", limit.text);
	else
		buffer_printf(out, " with %s of its cgroup's %s in use",
			      units_bytes((double)death->used_bytes).text, limit.text);
}

static void put_near_oom(struct buffer *out, const struct death *death)
{
	buffer_puts(out, ", perhaps for lack of memory: its cgroup");
	if (death->limit_bytes)
		buffer_printf(out, ", limited to %s,",
			      units_bytes((double)death->limit_bytes).text);
	buffer_puts(out, " had an OOM kill just then");
}

char *exits_describe(const struct profile *profile, const struct death *death)
{
	struct buffer out = { 0 };

	if (death->cause == DEATH_OOM) {
		put_oom(&out, death);
	} else if (death->cause == DEATH_GUNICORN_TIMEOUT) {
		buffer_puts(&out, "hit gunicorn's timeout, and ");
		if (death->status >= 0)
			buffer_printf(&out, "exited with status %d after SIGABRT", death->status);
		else
			buffer_printf(&out, "was killed by %s", signal_name(death->signal).text);
	} else if (death->cause == DEATH_SIGNAL) {
		buffer_puts(&out, "was killed by ");
		put_signal(&out, profile, death);
		if (death->sender == SENDER_UNKNOWN)
			buffer_puts(&out, " (sender unknown)");
	} else if (death->cause == DEATH_STATUS) {
		buffer_printf(&out, "exited with status %d%s", death->status,
			      death->signal ? " after " : "");
		if (death->signal)
			put_signal(&out, profile, death);
	} else {
		buffer_puts(&out, "ended, cause unknown");
	}
	if (death->is_near_oom)
		put_near_oom(&out, death);
	return out.data;
}

char *exits_describe_event(const struct event *event)
{
	if (event->kind == EVENT_KILL)
		return xasprintf("was killed by %s", signal_name(event->value).text);
	if (event->value > 0)
		return xasprintf("exited with status %d", event->value);
	return xstrdup(event->value ? "ended, cause unknown" : "exited");
}

/* The endpoint of the thread at that index; NULL if it has none, or an earlier one has the same. */
static const char *new_endpoint(const struct profile *profile, const struct death *death,
				size_t index)
{
	uint32_t endpoint = profile_thread(profile, death->threads[index].thread)->endpoint;

	for (size_t i = 0; i < index; i++)
		if (profile_thread(profile, death->threads[i].thread)->endpoint == endpoint)
			return NULL;
	return endpoint ? profile_string(profile, endpoint) : NULL;
}

char *exits_endpoints(const struct profile *profile, const struct death *death)
{
	struct buffer out = { 0 };

	for (size_t i = 0; i < death->thread_count; i++) {
		const char *endpoint = new_endpoint(profile, death, i);

		if (endpoint)
			buffer_printf(&out, "%s%s", out.len ? ", " : "", endpoint);
	}
	return out.data ?: xstrdup("");
}

/* These two leave out what is empty or zero. */
static void set_text(json_t *object, const char *key, const struct profile *profile, uint32_t id)
{
	if (id)
		json_object_set_new(object, key, fact_string(profile_string(profile, id)));
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
	if (count)
		json_object_set_new(object, key, json_integer((json_int_t)MIN(count, INT64_MAX)));
}

static json_t *seconds(int64_t ns)
{
	return json_real((double)ns / NS_PER_S);
}

static json_t *frame_json(const struct profile *profile, uint32_t stack)
{
	const struct frame *frame = profile_frame(profile, profile_stack(profile, stack)->frame);
	const struct function *function = profile_function(profile, frame->function);
	json_t *json =
		json_pack("{s:o, s:i, s:o}", "file",
			  fact_string(profile_string(profile, function->file)), "line", frame->line,
			  "function", fact_string(profile_string(profile, function->name)));

	set_text(json, "library", profile, function->library);
	return json;
}

static json_t *thread_json(const struct profile *profile, const struct death_thread *last)
{
	const struct thread *thread = profile_thread(profile, last->thread);
	json_t *stack = json_array();
	json_t *json = json_pack("{s:i, s:o, s:b, s:o}", "tid", thread->tid, "thread_name",
				 fact_string(profile_string(profile, thread->name)), "raised",
				 last->flags & DEATH_THREAD_RAISED, "stack", stack);

	set_text(json, "endpoint", profile, thread->endpoint);
	set_text(json, "task", profile, thread->task);
	set_count(json, "alike", last->alike);
	if (last->stack == NO_CALLER)
		return json;
	for (uint32_t id = last->stack; id != NO_CALLER; id = profile_stack(profile, id)->caller)
		json_array_insert_new(stack, 0, frame_json(profile, id));
	json_object_update_new(json, json_pack("{s:b, s:b, s:o}", "asleep",
					       last->flags & DEATH_THREAD_ASLEEP, "current",
					       last->flags & DEATH_THREAD_CURRENT, "age_s",
					       seconds(last->age_ns)));
	if (last->flags & DEATH_THREAD_ASLEEP)
		json_object_set_new(json, "slept_s", seconds(last->slept_ns));
	return json;
}

static json_t *growth_json(const struct profile *profile, const struct death *death)
{
	json_t *lines = json_array();

	for (size_t i = 0; i < death->line_count; i++) {
		json_t *line = frame_json(profile, death->lines[i].stack);

		set_count(line, "bytes", death->lines[i].bytes);
		json_array_append_new(lines, line);
	}
	return json_pack("{s:s, s:o, s:o}", "measure",
			 death->growth == GROWTH_OF_HEAP ? "heap" : "touched", "duration_s",
			 seconds(death->growth_ns), "lines", lines);
}

static void add_details(json_t *json, const struct profile *profile, const struct death *death)
{
	json_t *threads = json_array(), *endpoints = json_array();

	for (size_t i = 0; i < death->thread_count; i++) {
		const char *endpoint = new_endpoint(profile, death, i);

		json_array_append_new(threads, thread_json(profile, &death->threads[i]));
		if (endpoint)
			json_array_append_new(endpoints, fact_string(endpoint));
	}
	json_object_set_new(json, "endpoints", endpoints);
	json_object_set_new(json, "threads", threads);
	set_count(json, "unlisted_threads", death->unlisted_threads);
	if (death->growth != GROWTH_UNMEASURED)
		json_object_set_new(json, "growth", growth_json(profile, death));
}

static json_t *sender_json(const struct profile *profile, const struct death *death)
{
	static const char *const kinds[SENDER_COUNT] = { "unknown", "kernel", "itself", "process" };
	json_t *json = json_pack("{s:s}", "kind", kinds[death->sender]);

	if (death->sender == SENDER_PROCESS) {
		set_count(json, "pid", (uint32_t)death->sender_pid);
		json_object_set_new(json, "uid", json_integer(death->sender_uid));
		set_text(json, "name", profile, death->sender_name);
	}
	return json;
}

json_t *exits_json(const struct profile *profile, const struct death *death)
{
	static const char *const causes[DEATH_CAUSE_COUNT] = { "unknown", "status", "signal", "oom",
							       "gunicorn_timeout" };
	const struct process *process = profile_process(profile, death->process);
	AUTO(mem_release) char *words = exits_describe(profile, death);
	json_t *json = json_pack("{s:I, s:i, s:I, s:s, s:o}", "time_ns", (json_int_t)death->time_ns,
				 "pid", process->pid, "start_ns", (json_int_t)process->start_ns,
				 "cause", causes[death->cause], "description", fact_string(words));

	set_text(json, "command", profile, process->command);
	set_text(json, "host", profile, process->host);
	if (death->status >= 0)
		json_object_set_new(json, "status", json_integer(death->status));
	if (death->signal)
		json_object_update_new(json,
				       json_pack("{s:i, s:s, s:o}", "signal", death->signal,
						 "signal_name", signal_name(death->signal).text,
						 "sender", sender_json(profile, death)));
	if (death->is_near_oom)
		json_object_set_new(json, "near_oom", json_true());
	set_count(json, "limit_bytes", death->limit_bytes);
	set_count(json, "used_bytes", death->used_bytes);
	set_count(json, "max_rss_bytes", death->rss_bytes);
	set_count(json, "left_out", death->left_out);
	if (death->has_details)
		add_details(json, profile, death);
	return json;
}
