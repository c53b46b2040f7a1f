#include "cli/inquiry/tree_trace.h"

#include "cli/export/envelope.h"
#include "cli/query/facts.h"
#include "cli/query/moment.h"
#include "cli/view/spans.h"
#include "cli/view/summary.h"
#include "common/base/clock.h"

#include <math.h>

#define USUAL_SPANS 200
/* Anything shorter would be printed as 0.000. */
#define SHORTEST_PRINTED_NS (500 * NS_PER_US)

/* A caller lasts at least as long as its callee and comes before it, so it is taken first. */
static int compare_spans(const void *a_pointer, const void *b_pointer, void *context)
{
	size_t a = *(const size_t *)a_pointer, b = *(const size_t *)b_pointer;
	const struct trace_span *spans = context;
	int64_t a_ns = spans[a].end_ns - spans[a].start_ns,
		b_ns = spans[b].end_ns - spans[b].start_ns;

	if (a_ns != b_ns)
		return a_ns > b_ns ? -1 : 1;
	return (a > b) - (a < b);
}

/* Marks the longest, and gives how many more the limit left out. */
static size_t choose_spans(const struct trace *trace, double least_ns, size_t depth, size_t limit,
			   bool *shown)
{
	AUTO(mem_release) size_t *order = xcalloc(trace->spans.len, sizeof(*order));
	size_t count = 0;

	for (size_t i = 0; i < trace->spans.len; i++) {
		const struct trace_span *span = &trace->spans.items[i];

		if ((double)(span->end_ns - span->start_ns) >= least_ns &&
		    (!depth || span->depth < depth))
			order[count++] = i;
	}
	qsort_r(order, count, sizeof(*order), compare_spans, trace->spans.items);
	for (size_t i = 0; i < count && (!limit || i < limit); i++)
		shown[order[i]] = true;
	return limit && count > limit ? count - limit : 0;
}

static json_t *track_json(const struct trace *trace, const struct track *track)
{
	const struct profile *profile = &trace->profile;
	const struct thread *thread = profile_thread(profile, track->thread);
	const struct process *process = profile_process(profile, thread->process);
	json_t *object = json_pack("{s:i, s:i, s:o}", "pid", process->pid, "tid", thread->tid,
				   "thread", fact_string(profile_string(profile, thread->name)));

	if (process->host)
		json_object_set_new(object, "host",
				    fact_string(profile_string(profile, process->host)));
	if (track->task)
		json_object_update_new(
			object,
			json_pack("{s:o, s:o, s:I}", "task",
				  fact_string(profile_string(profile, thread->task)), "task_name",
				  fact_string(profile_string(profile, track->task_name)), "task_id",
				  (json_int_t)(track->task & INT64_MAX)));
	return object;
}

static json_t *span_json(const struct trace *trace, const struct track *track,
			 const struct trace_span *span)
{
	const struct profile *profile = &trace->profile;
	json_t *object = track_json(trace, track);

	json_object_set_new(object, span_kind_names[span->kind],
			    fact_string(trace_span_name(trace, span)));
	if (span->kind == SPAN_CALL) {
		const struct function *function = profile_function(profile, span->what);

		json_object_set_new(object, "file",
				    fact_string(profile_string(profile, function->file)));
		json_object_set_new(object, "line", json_integer(function->first_line));
		if (function->library)
			json_object_set_new(
				object, "library",
				fact_string(profile_string(profile, function->library)));
	}
	json_object_update_new(object,
			       json_pack("{s:i, s:I, s:I, s:f, s:f}", "depth", (int)span->depth,
					 "start_ns", (json_int_t)span->start_ns, "end_ns",
					 (json_int_t)span->end_ns, "elapsed_s",
					 (double)(span->end_ns - span->start_ns) / NS_PER_S,
					 "wait_s", (double)span->wait_ns / NS_PER_S));
	if (track->task)
		json_object_set_new(object, "await_s",
				    json_real((double)span->await_ns / NS_PER_S));
	return object;
}

static void print_json(const struct answer *answer, const struct trace *trace, const bool *shown)
{
	json_t *rows = json_array(), *envelope = envelope_create(answer, rows);

	VEC_EACH(track, &trace->tracks)
		for (size_t i = track->first; i < track->first + track->count; i++)
			if (shown[i])
				json_array_append_new(
					rows, span_json(trace, track, &trace->spans.items[i]));
	json_object_set_new(envelope, "by", json_string("span"));
	json_object_set_new(envelope, "interval_s",
			    json_real((double)answer_sample_ns(answer) / NS_PER_S));
	envelope_print(stdout, envelope);
}

bool tree_trace_print(struct inquiry *inquiry, const struct options *options, double least_share,
		      size_t depth, struct error *err)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(trace_deinit) struct trace trace = { 0 };
	struct answer *answer = &inquiry->answer;

	if (!inquiry_load_steps(inquiry, &options->query, err))
		return false;
	trace_init(&trace, &inquiry->profile, &options->query.filter);
	if (!trace_check(&trace, &inquiry->profile, answer->recording, err))
		return false;
	AUTO(mem_release) bool *shown = xcalloc(trace.spans.len, sizeof(*shown));
	double least_ns = fmax(least_share * (double)profile_duration_ns(answer->whole),
			       options->given & FLAG(JSON) ? 0 : SHORTEST_PRINTED_NS);
	size_t more =
		choose_spans(&trace, least_ns, depth, options_limit(options, USUAL_SPANS), shown);
	int64_t origin_ns = INT64_MAX;

	VEC_EACH(track, &trace.tracks)
		origin_ns = MIN(origin_ns, trace.spans.items[track->first].start_ns);
	vec_push(&answer->notes, xstrdup(TRACE_CAVEAT));
	if (more && !(options->given & FLAG(LIMIT)))
		vec_push(&answer->notes,
			 xasprintf("%zu shorter spans are left out. Try --last 1s, --limit 0, or: "
				   "profctl export -f chrometrace",
				   more));
	if (options->given & FLAG(JSON)) {
		print_json(answer, &trace, shown);
	} else {
		summary_draw(&canvas, answer);
		canvas_line(&canvas, BAR_NONE);
		canvas_printf(&canvas, STYLE_DIM,
			      "Seconds after %s.%03d, to the sampling interval of %s",
			      moment_text(origin_ns).text, (int)(origin_ns % NS_PER_S / NS_PER_MS),
			      units_duration((int64_t)answer_sample_ns(answer)).text);
		spans_draw(&canvas, &trace, shown, origin_ns);
		canvas_print(&canvas, stdout);
	}
	inquiry_print_notes(inquiry);
	return true;
}
