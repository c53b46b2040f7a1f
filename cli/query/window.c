#include "cli/query/window.h"

static bool has_name(const char *names, const char *name)
{
	size_t len = strlen(name);

	for (const char *end; (end = strchr(names, '\n')); names = end + 1)
		if ((size_t)(end - names) == len && memcmp(names, name, len) == 0)
			return true;
	return false;
}

void window_share_counters(struct profile *profile, uint64_t taken)
{
	uint64_t all = profile->counters[COUNTER_TAKEN];
	double share = all ? (double)MIN(taken, all) / (double)all : 0;

	for (size_t id = 0; id < COUNTER_COUNT; id++)
		if (share < 1)
			profile->counters[id] =
				(uint64_t)((double)profile->counters[id] * share + 0.5);
	profile->counters[COUNTER_TAKEN] = taken;
}

/* A step outside the window ends the tracks that it is on. */
static void narrow_step(struct profile *into, struct step step, bool inside)
{
	bool on_both = step.task && (step.state == STEP_RUNNING || step.state == STEP_WAITING);

	if (!inside) {
		step.state = STEP_ENDED;
		step.stack = NO_CALLER;
	}
	vec_push(&into->steps, step);
	if (!inside && on_both) {
		step.task = step.task_name = 0;
		vec_push(&into->steps, step);
	}
}

static bool is_inside(const struct period *period, const struct profile *profile, uint32_t thread)
{
	return has_name(profile_string(profile, profile_thread(profile, thread)->windows),
			period->window);
}

void window_narrow(const struct period *period, const struct recording *recording,
		   const struct profile *from, struct profile *into)
{
	struct profile tables = *from;
	uint64_t taken = 0;

	tables.rows.len = tables.spans.len = tables.steps.len = tables.requests.len = 0;
	profile_merge(into, &tables);
	VEC_EACH(row, &from->rows) {
		if (is_inside(period, from, row->thread)) {
			*profile_add_row(into, row->stack, row->thread) = *row;
			taken += row->values[COLUMN_SAMPLES];
		}
	}
	VEC_EACH(step, &from->steps)
		narrow_step(into, *step, is_inside(period, from, step->thread));
	VEC_EACH(request, &from->requests)
		if (is_inside(period, from, request->thread))
			profile_copy_request(into, from, request, request->thread);
	window_share_counters(into, taken);
	VEC_EACH(opening, &recording->windows)
		VEC_EACH(span, &from->spans)
			profile_add_span(into, period_shared_span(period, opening, *span));
}
