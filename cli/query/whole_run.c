#include "cli/query/whole_run.h"

#include "common/base/clock.h"

/* An attach that follows the start this closely has seen the whole run. */
#define EDGE_NS NS_PER_S

/* A merged file has no list of gaps, and is no single run either. */
static bool is_one_unbroken_job(const struct recording *recording)
{
	return recording->has_gaps && !recording->gaps.len && !recording_is_live(recording) &&
	       !recording->damaged.len && !recording->generation &&
	       !recording_is_service(recording);
}

static const struct process *first_process(const struct profile *profile)
{
	const struct process *first = NULL;

	for (uint32_t id = 0; id < intern_count(&profile->processes); id++)
		if (!first || profile_process(profile, id)->start_ns < first->start_ns)
			first = profile_process(profile, id);
	return first;
}

static bool holds_the_start(const struct answer *answer, const struct process *first)
{
	// A launched process is older than its program by however long the daemon took to answer.
	if (answer->recording->launched && !answer->query.period.since_ns &&
	    !answer->recording->only_pid)
		return true;
	return first->start_ns >= profile_extent(answer->whole).start_ns - EDGE_NS;
}

/* Returns the first process's exit if the answer also reaches the job's end, and else NULL. */
static const struct event *find_end(const struct answer *answer, const struct process *first)
{
	const struct event *first_exit = NULL;
	int64_t last_exit_ns = 0;

	if (!first || answer->query.period.window || !is_one_unbroken_job(answer->recording))
		return NULL;
	VEC_EACH(event, &answer->whole->events) {
		if (event->kind == EVENT_EXIT || event->kind == EVENT_KILL)
			last_exit_ns = MAX(last_exit_ns, event->time_ns);
		if (event->kind == EVENT_EXIT && event->pid == first->pid)
			first_exit = event;
	}
	return last_exit_ns < profile_extent(answer->whole).end_ns - EDGE_NS ? NULL : first_exit;
}

bool whole_run_has_finished(const struct answer *answer)
{
	const struct process *first = first_process(answer->whole);
	const struct event *end = find_end(answer, first);

	return end && end->value == 0 &&
	       (answer->recording->launched || holds_the_start(answer, first));
}

struct whole_run whole_run_of(const struct answer *answer)
{
	const struct process *first = first_process(answer->whole);
	const struct event *first_exit = find_end(answer, first);

	if (!first_exit || !holds_the_start(answer, first))
		return (struct whole_run){ 0 };
	return (struct whole_run){ .is_whole = true, .status = first_exit->value };
}
