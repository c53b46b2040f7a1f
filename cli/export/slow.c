#include "cli/export/slow.h"

#include "cli/export/envelope.h"
#include "cli/query/facts.h"
#include "common/base/clock.h"

/* Takes over `object`, and returns it. */
static json_t *with_times(json_t *object, struct slow_times times)
{
	envelope_set_metric(object, COLUMN_CPU, (double)times.cpu_ns);
	envelope_set_metric(object, COLUMN_WAIT, (double)times.wait_ns);
	envelope_set_metric(object, COLUMN_AWAIT, (double)times.await_ns);
	return object;
}

static json_t *stacks_json(const struct profile *profile, const struct slow_request *request)
{
	const struct table table = { .profile = profile, .by = BY_STACK };
	json_t *stacks = json_array();

	REQUEST_EACH_PART(part, profile, request) {
		json_t *frames =
			envelope_stack(&table, &(struct table_row){ .thread = request->thread,
								    .stack = part->stack });

		json_array_append_new(stacks, with_times(json_pack("{s:o}", "stack", frames),
							 slow_times_of(part)));
	}
	return stacks;
}

static json_t *names_json(const struct profile *profile, const struct slow_request *request,
			  uint32_t frame)
{
	return envelope_names(&(struct table){ .profile = profile, .by = BY_LINE },
			      &(struct table_row){ frame, .thread = request->thread });
}

static void set_text(json_t *object, const char *key, const char *text)
{
	if (*text)
		json_object_set_new(object, key, fact_string(text));
}

json_t *slow_entry_json(const struct slow_list *list, const struct slow_entry *entry,
			bool has_stacks, slow_source_fn *find_source, void *context)
{
	const struct profile *profile = list->profile;
	const struct slow_request *request = entry->request;
	const struct thread *thread = profile_thread(profile, request->thread);
	const struct process *process = profile_process(profile, thread->process);
	json_t *lines = json_array();
	json_t *object = json_pack(
		"{s:s, s:o, s:I, s:I, s:f, s:f, s:b, s:b, s:i, s:i, s:o}", "id",
		slow_id(profile, request).text, "endpoint",
		fact_string(profile_string(profile, thread->endpoint)), "start_ns",
		(json_int_t)request->start_ns, "end_ns", (json_int_t)request->end_ns, "duration_s",
		(double)request_duration_ns(request) / NS_PER_S, "unseen_s",
		(double)request->unseen_ns / NS_PER_S, "cut_short",
		(request->flags & REQUEST_CUT_SHORT) != 0, "began_unseen",
		(request->flags & REQUEST_BEGAN_UNSEEN) != 0, "pid", process->pid, "tid",
		thread->tid, "thread", fact_string(profile_string(profile, thread->name)));

	set_text(object, "task", profile_string(profile, thread->task));
	set_text(object, "host", profile_string(profile, process->host));
	json_object_set_new(with_times(object, entry->times), "lines", lines);
	VEC_EACH(line, &entry->lines) {
		json_t *names = names_json(profile, request, line->frame);

		set_text(names, "source",
			 find_source(context, slow_place(list, entry, line->frame)));
		json_object_set_new(names, "innermost", names_json(profile, request, line->leaf));
		json_array_append_new(lines, with_times(names, line->times));
	}
	if (has_stacks)
		json_object_set_new(object, "stacks", stacks_json(profile, request));
	return object;
}
