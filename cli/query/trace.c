#include "cli/query/trace.h"

#include "cli/query/steps.h"
#include "common/base/clock.h"
#include "common/base/text.h"

/* Nothing is known of what ran in a longer gap between two chunks, so spans end there. */
#define BRIDGED_GAP_NS (200 * NS_PER_MS)
#define SNAP_NS (25 * NS_PER_MS)
#define OPEN_WINDOWS_MAX 32
#define NO_NEIGHBOUR UINT32_MAX

const char *const span_kind_names[] = {
	[SPAN_CALL] = "function", [SPAN_WINDOW] = "window", [SPAN_ENDPOINT] = "endpoint"
};

/* What a step shows at one depth. */
struct item {
	uint32_t what;
	int32_t call_line;
	enum span_kind kind;
};

typedef VEC(struct item) path;

/* How a step follows the one before it. */
struct joint {
	uint32_t shared; /* calls that go on; NO_NEIGHBOUR where the track starts or ends */
	bool same;
};

/* The consecutive steps of a track that are in one window or endpoint, and the calls around them.
 */
struct stay {
	uint32_t name, depth;
	enum span_kind kind;
	size_t first, end;
};

struct builder {
	struct trace *trace;
	struct profile *profile;
	const struct step *steps; /* of one track */
	size_t count;
	path calls, earlier;
	VEC(struct joint) joints; /* for each step, and for the end */
	VEC(struct stay) stays;
	VEC(size_t) active;	    /* stays */
	VEC(size_t) open;	    /* spans, by depth */
	VEC(struct span) stretches; /* of recorded time */
	int64_t *last_seen_ns;	    /* for each process; 0 if unknown */
};

static bool same_item(struct item a, struct item b)
{
	return a.what == b.what && a.call_line == b.call_line && a.kind == b.kind;
}

static void list_calls(const struct profile *profile, const struct step *step, path *out)
{
	out->len = 0;
	for (uint32_t id = step->state == STEP_ENDED ? NO_CALLER : step->stack; id != NO_CALLER;
	     id = profile_stack(profile, id)->caller) {
		const struct frame *frame =
			profile_frame(profile, profile_stack(profile, id)->frame);

		if (out->len)
			out->items[out->len - 1].call_line = frame->line;
		if (!frame_is_marker(profile, profile_stack(profile, id)->frame, FRAME_HIDDEN))
			vec_push(out, (struct item){ .what = frame->function });
	}
	for (size_t i = 0; i < out->len / 2; i++) {
		struct item inner = out->items[i];

		out->items[i] = out->items[out->len - 1 - i];
		out->items[out->len - 1 - i] = inner;
	}
}

static uint32_t shared_depth(const path *a, const path *b)
{
	uint32_t depth = 0;

	while (depth < a->len && depth < b->len && same_item(a->items[depth], b->items[depth]))
		depth++;
	return depth;
}

static void enter_window(struct builder *builder, enum span_kind kind, uint32_t name, size_t step)
{
	VEC_EACH(index, &builder->active) {
		if (builder->stays.items[*index].name == name &&
		    builder->stays.items[*index].kind == kind) {
			builder->stays.items[*index].end = step + 1;
			return;
		}
	}
	if (builder->active.len == OPEN_WINDOWS_MAX)
		return;
	vec_push(&builder->active, builder->stays.len);
	vec_push(&builder->stays,
		 (struct stay){ .name = name, .kind = kind, .first = step, .end = step + 1 });
}

/* Keeps the order of those that go on past the step. */
static void leave_windows(struct builder *builder, size_t step)
{
	size_t kept = 0;

	VEC_EACH(index, &builder->active)
		if (builder->stays.items[*index].end > step)
			builder->active.items[kept++] = *index;
	builder->active.len = kept;
}

/*
 * A window's edge is known at once, and the call that came with it only at the next sample. So an
 * edge at which the calls stay the same moves to a step close by at which they change.
 */
static size_t snap_edge(const struct builder *builder, size_t at, size_t low, size_t high)
{
	const struct step *steps = builder->steps;
	const struct joint *joints = builder->joints.items;

	if (at == builder->count || !joints[at].same)
		return at;
	for (size_t i = at + 1;
	     i <= high && i < builder->count && steps[i].time_ns - SNAP_NS < steps[at].time_ns; i++)
		if (!joints[i].same)
			return i;
	for (size_t i = at; i-- > low && steps[at].time_ns - SNAP_NS < steps[i].time_ns;)
		if (!joints[i].same)
			return i;
	return at;
}

static void fit_stay(const struct builder *builder, struct stay *stay)
{
	const struct joint *joints = builder->joints.items;

	stay->first = snap_edge(builder, stay->first, 0, stay->end - 1);
	stay->end = snap_edge(builder, stay->end, stay->first + 1, builder->count);
	if (joints[stay->first].shared == NO_NEIGHBOUR && joints[stay->end].shared == NO_NEIGHBOUR)
		return;
	stay->depth = NO_NEIGHBOUR;
	for (size_t i = stay->first; i <= stay->end; i++)
		stay->depth = MIN(stay->depth, joints[i].shared);
}

static void find_stays(struct builder *builder)
{
	struct profile *profile = builder->profile;

	builder->stays.len = builder->active.len = builder->joints.len = 0;
	for (size_t i = 0; i < builder->count; i++) {
		const struct step *step = &builder->steps[i];
		const struct thread *thread = profile_thread(profile, step->thread);
		const char *names = profile_string(profile, thread->windows);
		struct joint joint = { .shared = NO_NEIGHBOUR };
		path spare = builder->earlier;

		list_calls(profile, step, &builder->calls);
		if (i && step[-1].state != STEP_ENDED && step->state != STEP_ENDED) {
			joint.shared = shared_depth(&builder->earlier, &builder->calls);
			joint.same = joint.shared == MAX(builder->earlier.len, builder->calls.len);
		}
		vec_push(&builder->joints, joint);
		for (const char *end; step->state != STEP_ENDED && (end = strchr(names, '\n'));
		     names = end + 1) {
			AUTO(mem_release) char *name = xasprintf("%.*s", (int)(end - names), names);

			enter_window(builder, SPAN_WINDOW, profile_add_string(profile, name), i);
		}
		if (step->state != STEP_ENDED && thread->endpoint)
			enter_window(builder, SPAN_ENDPOINT, thread->endpoint, i);
		leave_windows(builder, i);
		builder->earlier = builder->calls;
		builder->calls = spare;
	}
	vec_push(&builder->joints, (struct joint){ .shared = NO_NEIGHBOUR });
	VEC_EACH(stay, &builder->stays)
		fit_stay(builder, stay);
}

/* Of windows that open together, the one that lasts longer is the outer one. */
static int compare_stays(const void *a_pointer, const void *b_pointer)
{
	const struct stay *a = a_pointer, *b = b_pointer;

	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return (a->name > b->name) - (a->name < b->name);
}

/* Lengthens the span that is open at that depth, or else closes it and all inside it for a new one.
 */
static void place(struct builder *builder, uint32_t depth, struct item item,
		  const struct step *step, int64_t end_ns)
{
	struct trace *trace = builder->trace;
	struct trace_span *span =
		depth < builder->open.len ? &trace->spans.items[builder->open.items[depth]] : NULL;

	if (!span || span->end_ns != step->time_ns ||
	    !same_item(item, (struct item){ span->what, span->call_line, span->kind })) {
		builder->open.len = depth;
		vec_push(&builder->open, trace->spans.len);
		vec_push(&trace->spans, (struct trace_span){ .start_ns = step->time_ns,
							     .depth = depth,
							     .what = item.what,
							     .call_line = item.call_line,
							     .kind = item.kind });
		span = &trace->spans.items[trace->spans.len - 1];
	}
	span->end_ns = end_ns;
	span->wait_ns += step->state == STEP_WAITING ? end_ns - step->time_ns : 0;
	span->await_ns += step->state == STEP_AWAITING ? end_ns - step->time_ns : 0;
}

static void place_step(struct builder *builder, const struct step *step, int64_t end_ns)
{
	uint32_t depth = 0;

	list_calls(builder->profile, step, &builder->calls);
	for (size_t call = 0; call <= builder->calls.len; call++) {
		VEC_EACH(index, &builder->active)
			if (builder->stays.items[*index].depth == call)
				place(builder, depth++,
				      (struct item){ builder->stays.items[*index].name, 0,
						     builder->stays.items[*index].kind },
				      step, end_ns);
		if (call < builder->calls.len)
			place(builder, depth++, builder->calls.items[call], step, end_ns);
	}
	builder->open.len = depth;
}

/* A step stands until the next one, a gap, or the last sign of its process. */
static int64_t end_of(const struct builder *builder, size_t index)
{
	const struct step *step = &builder->steps[index];
	int64_t seen_ns =
		builder->last_seen_ns[profile_thread(builder->profile, step->thread)->process];
	int64_t end_ns = index + 1 < builder->count ? step[1].time_ns : seen_ns ?: INT64_MAX;
	size_t low = 0, high = builder->stretches.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (builder->stretches.items[middle].end_ns <= step->time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low < builder->stretches.len ? MIN(end_ns, builder->stretches.items[low].end_ns)
					    : step->time_ns;
}

static void add_track(struct builder *builder)
{
	struct track track = { .task = builder->steps->task, .first = builder->trace->spans.len };
	size_t next_stay = 0;

	find_stays(builder);
	if (builder->stays.len)
		qsort(builder->stays.items, builder->stays.len, sizeof(struct stay), compare_stays);
	builder->active.len = builder->open.len = 0;
	for (size_t i = 0; i < builder->count; i++) {
		const struct step *step = &builder->steps[i];

		leave_windows(builder, i);
		while (next_stay < builder->stays.len && builder->stays.items[next_stay].first == i)
			vec_push(&builder->active, next_stay++);
		if (step->time_ns >= 0 && end_of(builder, i) > step->time_ns)
			place_step(builder, step, end_of(builder, i));
		if (step->state != STEP_ENDED) {
			track.thread = step->thread;
			track.task_name = step->task_name ?: track.task_name;
		}
	}
	track.count = builder->trace->spans.len - track.first;
	if (track.count)
		vec_push(&builder->trace->tracks, track);
}

static int compare_tracks(const void *a_pointer, const void *b_pointer, void *context)
{
	const struct track *a = a_pointer, *b = b_pointer;
	const struct trace *trace = context;
	const struct profile *profile = &trace->profile;
	int order = steps_compare_processes(
		profile_process(profile, profile_thread(profile, a->thread)->process),
		profile_process(profile, profile_thread(profile, b->thread)->process));
	int64_t a_ns = a->task ? trace->spans.items[a->first].start_ns : -1,
		b_ns = b->task ? trace->spans.items[b->first].start_ns : -1;

	return order ?: (a_ns > b_ns) - (a_ns < b_ns) ?: (a->first > b->first) - (a->first < b->first);
}

static void note_coverage(struct builder *builder)
{
	VEC_EACH(span, &builder->profile->spans) {
		struct span *last = builder->stretches.len
					    ? builder->stretches.items + builder->stretches.len - 1
					    : NULL;

		if (last && span->start_ns - last->end_ns <= BRIDGED_GAP_NS)
			last->end_ns = span->end_ns;
		else
			vec_push(&builder->stretches, *span);
	}
	VEC_EACH(point, &builder->profile->memory)
		builder->last_seen_ns[point->process] =
			MAX(builder->last_seen_ns[point->process], point->time_ns);
}

void trace_init(struct trace *trace, const struct profile *profile, const struct filter *filter)
{
	AUTO(mem_release)
	int64_t *last_seen_ns = xcalloc(intern_count(&profile->processes), sizeof(*last_seen_ns));
	struct builder builder = { trace, &trace->profile, .last_seen_ns = last_seen_ns };

	*trace = (struct trace){ 0 };
	profile_init(&trace->profile);
	steps_sort_out(profile, filter, &trace->profile);
	note_coverage(&builder);
	for (size_t at = 0, len = trace->profile.steps.len; at < len; at += builder.count) {
		builder.steps = trace->profile.steps.items + at;
		builder.count = 1;
		while (at + builder.count < len && steps_share_track(&trace->profile, builder.steps,
								     builder.steps + builder.count))
			builder.count++;
		add_track(&builder);
	}
	if (trace->tracks.len)
		qsort_r(trace->tracks.items, trace->tracks.len, sizeof(struct track),
			compare_tracks, trace);
	vec_deinit(&builder.calls);
	vec_deinit(&builder.earlier);
	vec_deinit(&builder.joints);
	vec_deinit(&builder.stays);
	vec_deinit(&builder.active);
	vec_deinit(&builder.open);
	vec_deinit(&builder.stretches);
}

void trace_deinit(struct trace *trace)
{
	profile_deinit(&trace->profile);
	vec_deinit(&trace->tracks);
	vec_deinit(&trace->spans);
}

char *trace_track_name(const struct trace *trace, const struct track *track)
{
	const struct thread *thread = profile_thread(&trace->profile, track->thread);
	const char *name =
		profile_string(&trace->profile, track->task ? track->task_name : thread->name);
	const char *kind = profile_string(&trace->profile, thread->task);

	if (!track->task)
		return *name ? xstrdup(name) : xasprintf("thread %d", thread->tid);
	if (*name && *kind && !text_equal(name, kind))
		return xasprintf("%s (%s)", name, kind);
	return xstrdup(*name ? name : *kind ? kind : "task");
}

const char *trace_span_name(const struct trace *trace, const struct trace_span *span)
{
	return profile_string(&trace->profile,
			      span->kind != SPAN_CALL
				      ? span->what
				      : profile_function(&trace->profile, span->what)->name);
}

bool trace_check(const struct trace *trace, const struct profile *whole,
		 const struct recording *recording, struct error *err)
{
	if (trace->tracks.len)
		return true;
	if (whole->steps.len)
		return fail(err, ERR_NOT_FOUND,
			    "no call is selected. See what there is: profctl tree --trace");
	if (recording->timeline)
		return fail(err, ERR_NOT_FOUND,
			    "the order of samples is not kept for that time: it is from before "
			    "--timeline, or has been added up with age. Try --last 1m");
	if (recording->is_fleet)
		return fail(err, ERR_UNSUPPORTED,
			    "a trace needs the order of samples, which stays on each host");
	if (recording_is_live(recording))
		return fail(err, ERR_UNSUPPORTED,
			    "a trace needs the order of samples. Keep it from now on: sudo profd "
			    "attach --timeline %jd",
			    (intmax_t)recording->pid);
	return fail(err, ERR_UNSUPPORTED,
		    "a trace needs the order of samples. Record it with: sudo profd attach "
		    "--timeline PID");
}
