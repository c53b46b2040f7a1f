#include "cli/query/answer.h"

#include "common/base/clock.h"

#include <inttypes.h>
#include <math.h>

#define USUAL_RATE_HZ 99
/* Any thread has run a little since its last sample, which is not worth a remark. */
#define NO_LINE_FEWEST_SAMPLES 5
/* With this many samples due, chance does not bring their count below this share. */
#define RATE_NEEDS_SAMPLES 200
#define RATE_LOWERED_SHARE 0.75

struct filter query_filter(const struct query *query)
{
	struct filter filter = query->filter;

	if (query->mode != MODE_WALL && metric_with_callees(query->sort) != METRIC_WALL_TOTAL)
		return filter;
	if (query->by == BY_ENDPOINT)
		filter.request_waits = REQUEST_WAITS_BY_ENDPOINT;
	else if (filter_picks_endpoints(&filter))
		filter.request_waits = REQUEST_WAITS_BY_LINE;
	return filter;
}

void answer_warn(struct answer *answer, char *note)
{
	if (!note)
		return;
	vec_push(&answer->notes, NULL);
	char **at = answer->notes.items + answer->warnings++;

	memmove(at + 1, at, (answer->notes.len - answer->warnings) * sizeof(*at));
	*at = note;
}

void answer_drop_emptiness(struct answer *answer)
{
	if (!answer->why_empty)
		return;
	free(answer->why_empty);
	answer->why_empty = NULL;
	answer->warnings--;
	memmove(answer->notes.items, answer->notes.items + 1, --answer->notes.len * sizeof(char *));
}

const struct leak *answer_leak(const struct answer *answer, const struct table_row *row)
{
	if (!answer->leaks || (answer->table.by != BY_LINE && answer->table.by != BY_SOURCE_LINE))
		return NULL;
	struct place place = table_place(&answer->table, row);

	return leaks_find(answer->leaks, place.file, place.line);
}

void answer_deinit(struct answer *answer)
{
	if (answer->profile != answer->whole) {
		struct profile *filtered = (struct profile *)answer->profile;

		profile_deinit(filtered);
		free(filtered);
	}
	table_deinit(&answer->table);
	rss_deinit(&answer->rss);
	rss_deinit(&answer->pss);
	rss_deinit(&answer->heap);
	vec_deinit(&answer->blockers);
	VEC_EACH(note, &answer->notes)
		free(*note);
	vec_deinit(&answer->notes);
	*answer = (struct answer){ 0 };
}

metric_id answer_missing(const struct answer *answer)
{
	const metric_id needed[] = { answer->query.sort,
				     answer->recording->is_dumps
					     ? COLUMN_LIVE
					     : mode_metric(answer->query.mode) };

	for (size_t i = 0; i < ARRAY_LEN(needed) && answer->whole->rows.len; i++)
		if (!metric_available(needed[i], answer->profile->measured))
			return needed[i];
	return METRIC_COUNT;
}

bool answer_reaches_now(const struct answer *answer)
{
	const struct period *period = &answer->query.period;

	return recording_is_live(answer->recording) && !period->until_ns && !period->window;
}

bool answer_is_narrowed(const struct answer *answer)
{
	const struct filter *filter = &answer->query.filter;

	return answer->query.period.window || filter_picks_threads(filter) ||
	       (!filter->mine && (filter->include.len || filter->exclude.len));
}

static void put_flags(struct buffer *text, const char *flag, const pattern_vec *values)
{
	VEC_EACH(value, values)
		buffer_printf(text, "%s--%s %s", text->len ? " " : "", flag, *value);
}

char *answer_describe_filters(const struct answer *answer)
{
	const struct query *query = &answer->query;
	int64_t pid = answer->recording->only_pid;
	struct buffer text = { 0 };

	if (pid)
		buffer_printf(&text, "--pid %" PRId64, pid);
	if (query->period.window)
		buffer_printf(&text, "%s--window %s", text.len ? " " : "", query->period.window);
	put_flags(&text, "endpoint", &query->filter.endpoints);
	put_flags(&text, "thread", &query->filter.threads);
	put_flags(&text, "include", &query->filter.include);
	put_flags(&text, "exclude", &query->filter.exclude);
	return buffer_take(&text);
}

struct lowered_rate answer_lowered_rate(const struct answer *answer)
{
	const struct profile *whole = answer->whole;
	double asked_hz = (double)answer->recording->rate_hz;
	double current_hz = answer->recording->current_rate_hz;
	double samples = (double)whole->counters[COUNTER_TAKEN];
	// Time that found no line says nothing of the rate.
	double cpu_s = (double)(answer_cpu_ns(answer) - answer_no_line_ns(answer)) / NS_PER_S;

	if (answer_reaches_now(answer) && current_hz > 0 && current_hz < asked_hz)
		return (struct lowered_rate){ current_hz, .is_present = true };
	if (cpu_s * asked_hz >= RATE_NEEDS_SAMPLES && samples > 0 &&
	    samples < cpu_s * asked_hz * RATE_LOWERED_SHARE)
		return (struct lowered_rate){ .hz = samples / cpu_s };
	return (struct lowered_rate){ 0 };
}

double answer_cost(const struct answer *answer)
{
	double cost_ns = (double)answer->whole->counters[COUNTER_COST_NS];
	// As the daemon reckons it: over wall time or, on several cores, over CPU time.
	double base_ns = fmax((double)profile_duration_ns(answer->whole),
			      (double)mode_ns(MODE_CPU, answer->whole_sums.own));

	if (answer->recording->has_cost && (answer_reaches_now(answer) || cost_ns <= 0))
		return answer->recording->cost;
	return cost_ns > 0 && base_ns > 0 ? cost_ns / base_ns : NAN;
}

uint64_t answer_cpu_ns(const struct answer *answer)
{
	return mode_ns(MODE_CPU, answer->whole_sums.own) +
	       answer->whole->counters[COUNTER_LOST_CPU_NS];
}

uint64_t answer_no_line_ns(const struct answer *answer)
{
	const struct profile *whole = answer->whole;
	uint64_t ns = whole->counters[COUNTER_LOST_CPU_NS];

	VEC_EACH(row, &whole->rows) {
		uint32_t leaf = profile_stack(whole, row->stack)->frame;

		// Unsplit time may also lie under another marker, as in a fleet's sum for a host.
		ns += frame_is_marker(whole, leaf, FRAME_UNKNOWN) ? row_cpu_ns(row)
								  : row->values[COLUMN_UNSPLIT];
	}
	return ns;
}

double answer_no_line_share(const struct answer *answer)
{
	uint64_t ns = answer_no_line_ns(answer);

	if (ns < NO_LINE_FEWEST_SAMPLES * answer_sample_ns(answer))
		return 0;
	return (double)ns / (double)answer_cpu_ns(answer);
}

uint64_t answer_queued_ns(const struct answer *answer)
{
	return metric_queued_ns(&answer->whole_sums, answer->whole->measured);
}

uint64_t answer_sample_ns(const struct answer *answer)
{
	int64_t rate_hz = answer->recording->rate_hz;

	if (!rate_hz)
		rate_hz = answer->whole->rate_hz ? answer->whole->rate_hz : USUAL_RATE_HZ;
	return (uint64_t)MAX(NS_PER_S / rate_hz, 1);
}
