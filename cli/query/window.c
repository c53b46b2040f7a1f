#include "cli/query/window.h"

#include "cli/query/openings.h"

/* The list and the sums disagree a little, as a chunk may end while an edge is on its way. */
#define LISTED_ENOUGH 0.9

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

/* For each thread, whether its rows fell in the window. The caller frees the list. */
static bool *find_inside(const struct period *period, const struct profile *profile)
{
	bool *inside = xcalloc(intern_count(&profile->threads), sizeof(*inside));

	for (uint32_t id = 0; id < intern_count(&profile->threads); id++) {
		const char *names = profile_string(profile, profile_thread(profile, id)->windows);

		for (char *name; (name = openings_next_name(&names)); free(name))
			inside[id] |= period_has_window(period, name);
	}
	return inside;
}

static void narrow_sums(const struct period *period, const struct profile *from,
			struct profile *into)
{
	VEC_EACH(sum, &from->window_sums) {
		const char *name = profile_string(from, sum->name);

		if (period_has_window(period, name) || openings_is_trouble(name))
			profile_add_window_sum(into, sum);
		else if (text_equal(name, WINDOW_OTHERS))
			profile_add_window_sum(into, &(struct window_sum){ sum->name, sum->process,
									   .extent = sum->extent });
	}
}

/* Returns the lengths of the spans, added up whether or not they overlap. */
static int64_t add_listed_spans(const struct period *period, const struct recording *recording,
				const struct profile *from, struct profile *into)
{
	struct span extent = profile_extent(from);
	int64_t listed_ns = 0;

	VEC_EACH(opening, &recording->windows) {
		if (!period_shared_span(period, opening, extent).end_ns)
			continue;
		VEC_EACH(span, &from->spans) {
			struct span shared = period_shared_span(period, opening, *span);

			profile_add_span(into, shared);
			listed_ns += MAX(shared.end_ns - shared.start_ns, 0);
		}
	}
	return listed_ns;
}

/* Sums do not say just when a window was open, so its openings are laid end to end. */
static void add_summed_spans(const struct window_sum *sum, const struct profile *from,
			     struct profile *into)
{
	int64_t left_ns = sum->open_ns;

	into->spans.len = 0;
	VEC_EACH(span, &from->spans) {
		int64_t start_ns = MAX(span->start_ns, sum->extent.start_ns);
		int64_t length_ns =
			CLAMP(MIN(span->end_ns, sum->extent.end_ns) - start_ns, 0, left_ns);

		profile_add_span(into, (struct span){ start_ns, start_ns + length_ns });
		left_ns -= length_ns;
	}
}

static void narrow_spans(const struct period *period, const struct recording *recording,
			 const struct profile *from, struct profile *into)
{
	int64_t listed_ns = add_listed_spans(period, recording, from, into);
	struct window_sum sum = openings_total(into, period->window);

	if (!period->opening_ns && (double)listed_ns < LISTED_ENOUGH * (double)sum.open_ns)
		add_summed_spans(&sum, from, into);
	// A closing that came late counts in a chunk in which the window was not open.
	if (!period->opening_ns && !into->spans.len && sum.extent.end_ns && from->spans.len)
		profile_add_span(into, (struct span){ from->spans.items[0].start_ns,
						      from->spans.items[0].start_ns + 1 });
	histogram_deinit(&sum.closed);
}

bool window_narrow(const struct period *period, const struct recording *recording,
		   const struct profile *from, struct profile *into)
{
	AUTO(mem_release) bool *inside = find_inside(period, from);
	struct profile tables = *from;
	uint64_t taken = 0;

	tables.rows.len = tables.spans.len = tables.steps.len = tables.requests.len = 0;
	tables.window_sums.len = 0;
	profile_merge(into, &tables);
	VEC_EACH(row, &from->rows) {
		if (inside[row->thread]) {
			*profile_add_row(into, row->stack, row->thread) = *row;
			taken += row->values[COLUMN_SAMPLES];
		}
	}
	VEC_EACH(step, &from->steps)
		narrow_step(into, *step, inside[step->thread]);
	VEC_EACH(request, &from->requests)
		if (inside[request->thread])
			profile_copy_request(into, from, request, request->thread);
	window_share_counters(into, taken);
	narrow_sums(period, from, into);
	narrow_spans(period, recording, from, into);
	if (into->spans.len || period->opening_ns)
		return into->spans.len;
	// Only an older profd had openings that are neither listed nor summed.
	if (taken && !from->window_sums.len &&
	    !recording_lists_windows(recording, profile_extent(from).start_ns))
		VEC_EACH(span, &from->spans)
			profile_add_span(into, *span);
	return into->spans.len;
}
