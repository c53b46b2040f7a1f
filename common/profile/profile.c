#include "common/profile/profile.h"

#include <string.h>

const struct counter counters[COUNTER_COUNT] = {
	[LOST_TORN] = { "torn", "the stack was changing while it was read" },
	[LOST_OVERRUN] = { "overrun", "profd's reader fell behind" },
	[LOST_CODE_REPLACED] = { "code_replaced", "other code took the place of what was running" },
	[LOST_UNREADABLE] = { "unreadable", "the interpreter's memory could not be understood" },
	[LOST_STACK_LIMIT] = { "stack_limit", "there were too many distinct stacks in one second" },
	[COUNTER_TAKEN] = { "taken", "CPU samples that were kept" },
	[COUNTER_UNSTOPPED] = { "unstopped", "of those, the ones read while the thread ran on" },
	[COUNTER_FAILED_UNWINDS] = { "failed_unwinds",
				     "with --native, the ones that lack native frames" },
	[COUNTER_LOST_CPU_NS] = { "lost_cpu_ns", "CPU time that the lost samples stood for" },
	[COUNTER_COST_NS] = { "cost_ns", "time that threads were held, plus profd's own CPU time" },
	[COUNTER_GPU_DEVICE_WIDE] = { "gpu_device_wide",
				      "GPU readings that were of a whole device, not one process" },
	[COUNTER_GPU_LOST_NS] = { "gpu_lost_ns",
				  "time for which the GPU's driver gave no reading" },
	[COUNTER_HEAP_LOST] = { "heap_lost",
				"samples of the heap that could not be kept or measured" },
	[COUNTER_QUOTA_PERIODS] = { "quota_periods",
				    "periods in which a cgroup ran under a quota" },
	[COUNTER_THROTTLED_PERIODS] = { "throttled_periods",
					"those in which it used the quota up" },
	[COUNTER_THROTTLED_NS] = { "throttled_ns", "time that it was then held back, on each CPU" },
	[COUNTER_THROTTLED_MILLICORES] = { "throttled_millicores",
					   "the sum of the quotas of those periods" },
};

const char *const event_kind_names[EVENT_KIND_COUNT] = {
	[EVENT_START] = "start",
	[EVENT_EXEC] = "exec",
	[EVENT_EXIT] = "exit",
	[EVENT_KILL] = "kill",
};

void profile_init(struct profile *profile)
{
	*profile = (struct profile){ 0 };
	profile_add_string(profile, "");
}

void profile_deinit(struct profile *profile)
{
	intern_deinit(&profile->strings);
	intern_deinit(&profile->functions);
	intern_deinit(&profile->frames);
	intern_deinit(&profile->stacks);
	intern_deinit(&profile->processes);
	intern_deinit(&profile->threads);
	intern_deinit(&profile->row_keys);
	vec_deinit(&profile->rows);
	vec_deinit(&profile->spans);
	vec_deinit(&profile->memory);
	vec_deinit(&profile->heaps);
	vec_deinit(&profile->steps);
	vec_deinit(&profile->requests);
	vec_deinit(&profile->request_parts);
	vec_deinit(&profile->events);
	vec_deinit(&profile->deaths);
	vec_deinit(&profile->marks);
	vec_deinit(&profile->windows);
	intern_deinit(&profile->window_keys);
	VEC_EACH(sum, &profile->window_sums)
		histogram_deinit(&sum->closed);
	vec_deinit(&profile->window_sums);
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
	return intern_add(&profile->strings, text, strlen(text));
}

uint32_t profile_add_function(struct profile *profile, struct function function)
{
	return intern_add(&profile->functions, &function, sizeof(function));
}

uint32_t profile_add_frame(struct profile *profile, struct frame frame)
{
	return intern_add(&profile->frames, &frame, sizeof(frame));
}

uint32_t profile_add_marker_frame(struct profile *profile, const char *name)
{
	struct function function = { .name = profile_add_string(profile, name) };
	struct frame frame = { profile_add_function(profile, function), .offset = NO_OFFSET };

	return profile_add_frame(profile, frame);
}

uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t frame)
{
	struct stack stack = { caller, frame };

	return intern_add(&profile->stacks, &stack, sizeof(stack));
}

uint32_t profile_add_process(struct profile *profile, struct process process)
{
	return intern_add(&profile->processes, &process, sizeof(process));
}

uint32_t profile_add_thread(struct profile *profile, struct thread thread)
{
	return intern_add(&profile->threads, &thread, sizeof(thread));
}

struct row *profile_add_row(struct profile *profile, uint32_t stack, uint32_t thread)
{
	uint32_t key[] = { stack, thread };
	uint32_t id = intern_add(&profile->row_keys, key, sizeof(key));

	if (id == profile->rows.len)
		vec_push(&profile->rows, (struct row){ .stack = stack, .thread = thread });
	return &profile->rows.items[id];
}

void profile_add_span(struct profile *profile, struct span span)
{
	if (span.end_ns <= span.start_ns)
		return;
	vec_reserve(&profile->spans, profile->spans.len + 1);
	struct span *spans = profile->spans.items;
	size_t after = profile->spans.len;

	// Spans nearly always arrive in order, so look from the end for those that this one meets.
	while (after > 0 && spans[after - 1].start_ns > span.end_ns)
		after--;
	size_t first = after;

	for (; first > 0 && spans[first - 1].end_ns >= span.start_ns; first--) {
		span.start_ns = MIN(span.start_ns, spans[first - 1].start_ns);
		span.end_ns = MAX(span.end_ns, spans[first - 1].end_ns);
	}
	memmove(&spans[first + 1], &spans[after], (profile->spans.len - after) * sizeof(span));
	spans[first] = span;
	profile->spans.len = profile->spans.len - (after - first) + 1;
}

void profile_add_mark(struct profile *profile, struct mark mark)
{
	vec_reserve(&profile->marks, profile->marks.len + 1);
	struct mark *marks = profile->marks.items;
	size_t at = profile->marks.len;

	while (at > 0 && marks[at - 1].time_ns > mark.time_ns)
		at--;
	for (size_t i = at; i > 0 && marks[i - 1].time_ns == mark.time_ns; i--)
		if (marks[i - 1].name == mark.name)
			return;
	memmove(&marks[at + 1], &marks[at], (profile->marks.len++ - at) * sizeof(mark));
	marks[at] = mark;
}

void profile_add_window(struct profile *profile, struct window window)
{
	vec_reserve(&profile->windows, profile->windows.len + 1);
	struct window *windows = profile->windows.items;
	size_t at = profile->windows.len;

	while (at > 0 && windows[at - 1].start_ns > window.start_ns)
		at--;
	for (size_t i = at; i > 0 && windows[i - 1].start_ns == window.start_ns; i--) {
		if (windows[i - 1].name == window.name) {
			windows[i - 1].end_ns = MAX(windows[i - 1].end_ns, window.end_ns);
			return;
		}
	}
	memmove(&windows[at + 1], &windows[at], (profile->windows.len++ - at) * sizeof(window));
	windows[at] = window;
}

void window_sum_merge(struct window_sum *sum, const struct window_sum *part)
{
	if (!sum->extent.end_ns)
		sum->extent = part->extent;
	sum->extent.start_ns = MIN(sum->extent.start_ns, part->extent.start_ns);
	sum->extent.end_ns = MAX(sum->extent.end_ns, part->extent.end_ns);
	sum->open_ns = (int64_t)((uint64_t)sum->open_ns + (uint64_t)part->open_ns);
	histogram_merge(&sum->closed, &part->closed);
}

void profile_add_window_sum(struct profile *profile, const struct window_sum *part)
{
	uint32_t key[] = { part->name, part->process };
	uint32_t id = intern_add(&profile->window_keys, key, sizeof(key));

	if (id == profile->window_sums.len)
		vec_push(&profile->window_sums,
			 (struct window_sum){ part->name, .process = part->process });
	window_sum_merge(&profile->window_sums.items[id], part);
}

struct heap_state *profile_find_heap(const struct profile *profile, uint32_t process)
{
	// The processes of the latest chunks are the ones that are asked for.
	for (size_t i = profile->heaps.len; i-- > 0;)
		if (profile->heaps.items[i].process == process)
			return &profile->heaps.items[i];
	return NULL;
}

int64_t profile_duration_ns(const struct profile *profile)
{
	int64_t total_ns = 0;

	VEC_EACH(span, &profile->spans)
		total_ns += span->end_ns - span->start_ns;
	return total_ns;
}

uint64_t profile_lost_samples(const struct profile *profile)
{
	uint64_t lost = 0;

	for (size_t reason = 0; reason < LOST_REASON_COUNT; reason++)
		lost += profile->counters[reason];
	return lost;
}
