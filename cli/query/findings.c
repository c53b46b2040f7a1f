#include "cli/query/findings.h"

#include "cli/query/footprint.h"
#include "cli/query/moment.h"
#include "cli/query/throttling.h"
#include "common/base/clock.h"

#include <inttypes.h>

#define BLOCKERS_NAMED 3
#define NOTEWORTHY_SHARE 0.01
/* Waits for the GIL are worth a note from this part of the time recorded. */
#define CONTENDED_SHARE 0.1
#define STALE_AFTER_NS (5 * NS_PER_S)
/* Memory keeps rising if it rose in each quarter of this much time, and by this much in all. */
#define RISING_PARTS 4
#define RISING_NEEDS_NS (4 * NS_PER_S)
#define RISING_NEEDS_BYTES (1 << 20)
#define RISING_NEEDS_SHARE 0.005
/* Growth outside the heap is worth a note from this much. */
#define OUTSIDE_NEEDS_BYTES (16 << 20)
#define OUTSIDE_NEEDS_SHARE 0.05

static char *name_line(const char *file, int32_t line, const char *function)
{
	if (!*file)
		return xstrdup(text_equal(function, FRAME_NO_PYTHON)
				       ? "native code with no Python caller"
				       : function);
	return xasprintf("%s:%d", filter_library_path(file) ?: text_basename(file), line);
}

static char *describe_blocker(const struct blocker *blocker)
{
	const struct sums *sums = &blocker->row.sums;
	struct place place = blocker->place;
	AUTO(mem_release) char *line = name_line(place.file, place.line, place.function);
	double percent = 100 * metric_value(METRIC_LOOP_SHARE, sums, 0);
	char share[24] = "under 0.1";

	if (percent >= 0.1)
		snprintf(share, sizeof(share), "%.*f", percent < 10, percent);
	return xasprintf(
		"%s blocks the event loop: %s%% of the time, up to %s at once", line, share,
		units_duration((int64_t)MIN(sums->own[COLUMN_LONGEST_BLOCK], INT64_MAX)).text);
}

void findings_warn(const struct answer *answer, note_vec *notes)
{
	const struct profile *whole = answer->whole;
	struct footprint heap = footprint_of(whole);
	double unwound_badly = (double)whole->counters[COUNTER_FAILED_UNWINDS] /
			       (double)MAX(whole->counters[COUNTER_TAKEN], 1);
	char *starved = throttling_rule_out(answer);

	if (starved)
		vec_push(notes, starved);
	for (size_t i = 0; i < MIN(answer->blockers.len, BLOCKERS_NAMED); i++)
		vec_push(notes, describe_blocker(&answer->blockers.items[i]));
	if (heap.live_bytes && !footprint_is_final(whole) &&
	    heap.sampled.end_ns < profile_extent(whole).end_ns - STALE_AFTER_NS)
		vec_push(notes, xasprintf("heap sampling stopped at %s; live bytes are as of then",
					  moment_text(heap.sampled.end_ns).text));
	if (heap.anew_ns)
		vec_push(notes, xasprintf("heap sampling began anew at %s, as after a pause or a "
					  "restart: older blocks left the heap's figures there, "
					  "though they were not freed",
					  moment_text(heap.anew_ns).text));
	if (whole->counters[COUNTER_HEAP_LOST])
		vec_push(notes, xasprintf("%" PRIu64
					  " heap samples were lost, so heap figures are less exact",
					  whole->counters[COUNTER_HEAP_LOST]));
	if (metric_is_heap(answer->query.sort) &&
	    (answer->table.by == BY_TASK ||
	     (answer->query.filter.owner && answer->query.filter.owner_by == BY_TASK)))
		vec_push(notes,
			 xstrdup("the heap is not kept by task: all of it is under [no task]"));
	if ((answer->query.sort == COLUMN_LIVE || answer->query.sort == COLUMN_AT_PEAK) &&
	    answer->table.by != BY_PROCESS && whole->heaps.len > 1 && answer->heap.max_bytes &&
	    answer->whole_sums.own[COLUMN_AT_PEAK] / 2 > answer->heap.max_bytes)
		vec_push(notes, xasprintf("ATPEAK adds up %zu processes, each at its own peak. For "
					  "one moment: profctl peak",
					  whole->heaps.len));
	if (unwound_badly >= NOTEWORTHY_SHARE && !metric_is_heap(answer->query.sort))
		vec_push(notes, xasprintf("%.0f%% of CPU samples could not be unwound, and lack "
					  "native frames",
					  100 * MIN(unwound_badly, 1)));
	if (whole->counters[COUNTER_GPU_DEVICE_WIDE])
		vec_push(notes, xstrdup("GPU figures are device-wide: they include other programs' "
					"work and memory"));
	if (whole->counters[COUNTER_GPU_LOST_NS])
		vec_push(
			notes,
			xasprintf("the GPU's driver gave no reading for %s, so GPU time is too low",
				  units_duration((int64_t)MIN(whole->counters[COUNTER_GPU_LOST_NS],
							      INT64_MAX))
					  .text));
}

static bool shows(const struct answer *answer, uint64_t family)
{
	return answer->whole->measured & family &&
	       (answer->sort_by_mode || metric_info(answer->query.sort)->needs & family);
}

static char *describe_filters(const struct answer *answer)
{
	AUTO(mem_release) char *filters = answer_describe_filters(answer);
	bool has_sizes = answer->rss.points.len && answer_is_narrowed(answer);

	if (!*filters)
		return NULL;
	if (!has_sizes)
		return xasprintf("this is only what %s selects", filters);
	return xasprintf("this is only what %s selects; %s %s not filtered", filters,
			 answer_memory(answer)->name,
			 answer->heap.points.len ? "and the heap's size and peak are" : "is");
}

static char *describe_rate(const struct answer *answer)
{
	struct lowered_rate lowered = answer_lowered_rate(answer);
	double cap = answer->recording->max_overhead_percent;
	int64_t asked_hz = answer->recording->rate_hz;

	if (lowered.hz <= 0)
		return NULL;
	if (lowered.is_present)
		return xasprintf("the rate is lowered to %.0f Hz since sampling cost more than "
				 "--max-overhead %g; it rises while the cost stays below that",
				 lowered.hz, cap);
	return xasprintf("the mean rate was %.0f Hz, not %" PRId64 ": for some of this time %sa "
			 "lower rate was asked for, or threads ran in long system calls",
			 lowered.hz, asked_hz, cap > 0 ? "--max-overhead lowered it, " : "");
}

void findings_qualify(const struct answer *answer, note_vec *notes)
{
	struct footprint heap = footprint_of(answer->whole);
	char *filters = describe_filters(answer), *rate = describe_rate(answer);

	if (filters)
		vec_push(notes, filters);
	if (rate)
		vec_push(notes, rate);
	if (shows(answer, COLUMNS_HEAP) && heap.live_bytes && footprint_is_final(answer->whole))
		vec_push(notes, xasprintf("live bytes are as of the exit at %s",
					  moment_text(heap.sampled.end_ns).text));
	if (shows(answer, COLUMNS_HEAP) && heap.interval_bytes > 1)
		vec_push(notes, xasprintf("heap figures are estimates (a sample per %s) of blocks "
					  "allocated since %s",
					  units_bytes((double)heap.interval_bytes).text,
					  moment_text(heap.since_ns).text));
	if (answer->table.by == BY_LINE && answer->table.rows.len && !answer->query.filter.mine &&
	    *table_place(&answer->table, answer->table.rows.items).library)
		vec_push(notes, xstrdup("native frames have rows of their own; --mine charges them "
					"to your lines"));
	if (answer->sort_by_mode && answer->query.mode != MODE_CPU &&
	    (double)answer->whole_sums.own[COLUMN_GIL_BLOCK] >
		    CONTENDED_SHARE * (double)profile_duration_ns(answer->whole))
		vec_push(notes,
			 xstrdup("for the lines that kept others from the GIL: --sort gil_block"));
	if (shows(answer, COLUMNS_GPU))
		vec_push(notes,
			 xstrdup("GPU figures for lines are estimates: the driver's readings "
				 "are coarse"));
}

char *findings_leak(const struct leaks *leaks, bool job_has_finished)
{
	if (!leaks->found)
		return NULL;
	const struct leak *worst = leaks->lines.items;
	AUTO(mem_release) char *line = name_line(worst->file, worst->line, worst->function);
	char more[48] = "";

	if (job_has_finished)
		return xasprintf(
			"%s kept ever more until the job finished, %s in all. See: profctl "
			"leaks",
			line, units_bytes(flow_growth(&worst->trend.whole)).text);
	if (leaks->found > 1)
		snprintf(more, sizeof(more), ", and %zu more line%s", leaks->found - 1,
			 leaks->found == 2 ? " leaks" : "s leak");
	return xasprintf("%s leaks about %s/s%s. See: profctl leaks", line,
			 units_bytes(worst->trend.bytes_per_s).text, more);
}

static bool keeps_rising(const struct rss *rss)
{
	size_t len = rss->points.len;

	if (len <= RISING_PARTS)
		return false;
	const struct rss_point *points = rss->points.items, *last = points + len - 1;

	for (size_t part = 0; part < RISING_PARTS; part++)
		if (points[(part + 1) * (len - 1) / RISING_PARTS].bytes <=
		    points[part * (len - 1) / RISING_PARTS].bytes)
			return false;
	// The first part may hold the start-up.
	uint64_t gain = last->bytes - points[(len - 1) / RISING_PARTS].bytes;

	return last->time_ns - points->time_ns >= RISING_NEEDS_NS && gain >= RISING_NEEDS_BYTES &&
	       (double)gain >= RISING_NEEDS_SHARE * (double)last->bytes;
}

/* The latest point up to that time, or else the first. */
static const struct rss_point *point_at(const struct rss *rss, int64_t time_ns)
{
	const struct rss_point *point = rss->points.items;

	while (point + 1 < rss->points.items + rss->points.len && point[1].time_ns <= time_ns)
		point++;
	return point;
}

static double growth_between(const struct rss *rss, struct span span)
{
	return (double)point_at(rss, span.end_ns)->bytes -
	       (double)point_at(rss, span.start_ns)->bytes;
}

/* The caller frees it. */
static char *memory_command_for(const struct answer *answer)
{
	const struct recording *recording = answer->recording;

	if (!recording_is_live(recording) || recording->is_fleet)
		return xstrdup("profctl memory, while it runs");
	if (recording->only_pid || !recording_is_service(recording))
		return xasprintf("sudo profctl memory %" PRId64,
				 recording->only_pid ?: recording->pid);
	return xasprintf("sudo profctl memory %s", recording->name);
}

char *findings_outside_heap(const struct answer *answer)
{
	const struct rss *memory = answer_memory(answer);
	// Without a heap, RSS stands in for it: pages that are unshared add to PSS alone.
	const struct rss *inner = answer->heap.points.len ? &answer->heap : &answer->rss;

	if (inner == memory || !memory->points.len || !inner->points.len)
		return NULL;
	const struct rss_point *last = memory->points.items + memory->points.len - 1;
	int64_t start_ns = MAX(inner->points.items->time_ns, footprint_of(answer->whole).anew_ns);

	while (last > memory->points.items && !last->bytes)
		last--;
	struct span span = { start_ns, last->time_ns };

	if (inner == &answer->heap)
		span.end_ns = MIN(span.end_ns, footprint_of(answer->whole).sampled.end_ns - 1);
	// The first part may hold the start-up, which maps libraries.
	span.start_ns += (span.end_ns - span.start_ns) / RISING_PARTS;
	double grown = growth_between(memory, span), inner_grown = growth_between(inner, span);

	if (span.end_ns <= span.start_ns || grown < OUTSIDE_NEEDS_BYTES ||
	    grown < OUTSIDE_NEEDS_SHARE * (double)last->bytes || inner_grown > grown / 2)
		return NULL;
	AUTO(mem_release) char *command = memory_command_for(answer);

	return xasprintf("%s grew by %s, and %s %s. See: %s", memory->name, units_bytes(grown).text,
			 inner == &answer->heap ? "the heap" : "RSS",
			 inner_grown > grown / 10 ? "by far less" : "did not", command);
}

char *findings_rising(const struct answer *answer)
{
	const struct rss *memory = answer_memory(answer);
	char *outside = findings_outside_heap(answer);

	if (outside || answer->whole->measured & COLUMNS_HEAP || !keeps_rising(memory) ||
	    answer->recording->heap)
		return outside;
	if (!recording_is_live(answer->recording) || answer->recording->is_fleet)
		return xasprintf("%s keeps rising. To see which lines keep it, record with --heap",
				 memory->name);
	return xasprintf("%s keeps rising. To see why: profctl memory, or sudo profd attach --heap "
			 "%" PRId64,
			 memory->name, answer->recording->pid);
}
