#include "cli/query/explain.h"

#include "cli/query/endpoints.h"
#include "cli/query/moment.h"
#include "common/base/clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define FEW_SAMPLES 20
#define IDLE_BELOW 0.1 /* of one core */
#define NOTEWORTHY_SHARE 0.01
#define NOTEWORTHY_NO_LINE_SHARE 0.1
#define NOTEWORTHY_GAP_NS (500 * NS_PER_MS)
#define NOTEWORTHY_EDGE_NS (2 * NS_PER_S)
/* In less time than this, even a busy process may have had no sample. */
#define JUST_STARTED_NS (250 * NS_PER_MS)

double explain_lost_share(const struct profile *profile)
{
	double lost = (double)profile_lost_samples(profile);

	return lost > 0 ? lost / (lost + (double)profile->counters[COUNTER_TAKEN]) : 0;
}

static char *describe_losses(const struct profile *profile)
{
	struct buffer text = { 0 };

	for (size_t reason = 0; reason < LOST_REASON_COUNT; reason++)
		if (profile->counters[reason])
			buffer_printf(&text, "%s%" PRIu64 " %s: %s", text.len ? "; " : "",
				      profile->counters[reason], counters[reason].name,
				      counters[reason].help);
	return buffer_take(&text);
}

static char *explain_no_time(const struct answer *answer)
{
	const struct recording *recording = answer->recording;
	const char *name = recording->name;
	bool has_older = recording->samples.taken > 0;

	if (recording->only_pid && has_older)
		return xasprintf("no samples of pid %" PRId64
				 " in that time. For all its recording, "
				 "name that: %s",
				 recording->only_pid, name);
	if (answer->query.period.until_ns) {
		AUTO(mem_release) char *asked = period_describe(&answer->query.period);

		return xasprintf("no data %s. See: profctl timeline", asked);
	}
	if (recording->is_fleet && answer->query.last_ns)
		return xasprintf("no samples in the last %s, and hosts send only finished minutes. "
				 "Try a longer --last",
				 units_duration(answer->query.last_ns).text);
	if (text_equal(recording->state, "paused"))
		return xasprintf("no samples: %s is paused. See: profctl status", name);
	if (text_equal(recording->state, "restarting"))
		return xasprintf("no samples: profd is restarting the sampler of %s. See: profctl "
				 "status",
				 name);
	if (answer->query.last_ns && has_older)
		return xasprintf("no samples in the last %s. Try a longer --last",
				 units_duration(answer->query.last_ns).text);
	if (recording_is_live(recording))
		return xasprintf("no samples yet: %s was only just %s. Try again in a few seconds",
				 name, recording->generation ? "reset" : "attached");
	return xasprintf("no samples: %s %s. Record again with: sudo profd attach PID", name,
			 recording->generation ? "has none since it was reset"
					       : "ended before any were taken");
}

static char *explain_few_samples(const struct answer *answer, uint64_t taken)
{
	int64_t duration_ns = profile_duration_ns(answer->whole);
	double busy = (double)mode_ns(MODE_CPU, answer->whole_sums.own) / (double)duration_ns;
	bool live = recording_is_live(answer->recording);
	char count[48] = "no CPU samples";

	if (taken)
		snprintf(count, sizeof(count), "only %" PRIu64 " CPU sample%s", taken,
			 taken == 1 ? "" : "s");
	if (busy < IDLE_BELOW && taken && answer_queued_ns(answer) > (uint64_t)duration_ns / 2)
		return xasprintf(
			"%s: the process got %.0f%% of a CPU, and seems to have waited for "
			"one. %s",
			count, busy * 100,
			answer->whole->counters[COUNTER_THROTTLED_PERIODS]
				? "Its cgroup's CPU quota ran out"
				: "Is the machine overloaded?");
	if (busy < IDLE_BELOW && duration_ns >= JUST_STARTED_NS)
		return xasprintf(
			"%s: the process was %.0f%% idle" EXPLAIN_TRY_WALL " (-i) to see where it "
			"waits%s",
			count, floor((1 - busy) * 100 + 0.05),
			answer->whole->measured & COLUMNS_ASYNC ? ", or: profctl tasks" : "");
	if (answer->query.last_ns && duration_ns >= answer->query.last_ns)
		return xasprintf("%s in the last %s. Try a longer --last", count,
				 units_duration(answer->query.last_ns).text);
	if (answer->query.period.window || (answer->query.period.until_ns && live))
		return xasprintf("%s: just %s is selected", count,
				 units_duration(duration_ns).text);
	if (live && duration_ns < NS_PER_S && !text_equal(answer->recording->state, "paused"))
		return xasprintf("%s so far: %s was only just %s. Try again in a few seconds",
				 count, answer->recording->name,
				 answer->recording->generation ? "reset" : "attached");
	return xasprintf("%s: just %s was recorded. %s", count, units_duration(duration_ns).text,
			 live ? "Try again in a few seconds"
			      : "Record for longer, or faster: sudo profd attach --rate 1000 PID");
}

static char *explain_unmatched(const struct answer *answer)
{
	const pattern_vec *patterns = &answer->query.filter.endpoints;

	return endpoints_explain_unmatched(answer->whole, patterns->items, patterns->len);
}

static char *explain_filter(const struct filter *filter)
{
	if (filter->owner)
		return xasprintf("no samples of this %s", grouping_names[filter->owner_by]);
	if (filter->pid)
		return xasprintf("no samples of this %s", filter->tid ? "thread" : "process");
	if (filter->endpoints.len)
		return xstrdup("no samples match --endpoint and the other filters");
	if (!filter->threads.len)
		return xstrdup(
			"no samples match --include and --exclude. See what there is: profctl "
			"report --by file");
	return xasprintf(
		"no samples match --thread%s. See what there is: profctl report --by thread",
		filter->include.len || filter->exclude.len ? " and the other filters" : "");
}

char *explain_emptiness(const struct answer *answer)
{
	const struct profile *whole = answer->whole;
	uint64_t taken = whole->counters[COUNTER_TAKEN], lost = profile_lost_samples(whole);

	if (!profile_duration_ns(whole))
		return whole->rows.len ? NULL : explain_no_time(answer);
	if (whole->rows.len && !answer->table.rows.len)
		return explain_unmatched(answer) ?: explain_filter(&answer->query.filter);
	if (taken < FEW_SAMPLES && lost > taken) {
		AUTO(mem_release) char *losses = describe_losses(whole);

		return xasprintf("%s CPU samples were lost (%s). See: profctl status",
				 taken ? "most" : "all", losses);
	}
	if (answer->query.sort == COLUMN_LIVE && answer->whole_sums.own[COLUMN_ALLOC] &&
	    !answer->whole_sums.own[COLUMN_LIVE] && !answer->rss.bytes)
		return xstrdup("nothing is live: the processes have ended. Try --sort at_peak, or: "
			       "profctl leaks");
	if (!whole->rows.len)
		return explain_few_samples(answer, taken);
	if (!(metric_info(answer->query.sort)->needs & ~(COLUMNS_CPU | COLUMN_BIT(COLUMN_GIL))) &&
	    taken < FEW_SAMPLES)
		return explain_few_samples(answer, taken);
	if (!answer->query.filter.mine && !filter_is_empty(&answer->query.filter) &&
	    !mode_ns(answer->query.mode, answer->table.sums.total) &&
	    answer->query.sort == COLUMN_CPU)
		return xstrdup("what the filters select used no CPU" EXPLAIN_TRY_WALL);
	return NULL;
}

char *explain_missing(const struct answer *answer, metric_id metric)
{
	const struct column *info = metric_info(metric);

	if (metric_available(metric, answer->whole->measured))
		return xasprintf("%s is known only for the line that allocates. Leave out --mine, "
				 "or try at_peak_bytes",
				 info->name);
	if (metric_is_heap(metric) && answer->recording->heap)
		return xasprintf("%s was not measured in this time, though --heap is on. See: "
				 "profctl status",
				 info->name);
	if (metric_is_heap(metric) &&
	    (!recording_is_live(answer->recording) || answer->recording->is_fleet))
		return xasprintf("%s was not measured in this recording. Record again with: sudo "
				 "profd attach --heap PID",
				 info->name);
	if (metric_is_heap(metric))
		return xasprintf(
			"%s was not measured in this recording. Sample the heap with: sudo "
			"profd attach --heap %" PRId64,
			info->name, answer->recording->pid);
	return xasprintf("%s was not measured in this recording%s", info->name,
			 info->needs & COLUMNS_GPU     ? ": no GPU was seen in use"
			 : info->needs & COLUMNS_ASYNC ? ": no asyncio loop was seen"
						       : ". See: profctl status");
}

/* From the first to the last of the damaged times that meet `within`; all zeroes for none. */
static struct span damage_in(const struct recording *recording, struct span within,
			     size_t *out_count)
{
	struct span all = { 0 };

	*out_count = 0;
	VEC_EACH(item, &recording->damaged) {
		struct span span = { item->start_ns, item->end_ns };

		if (span.end_ns <= within.start_ns ||
		    (within.end_ns && span.start_ns >= within.end_ns))
			continue;
		all.start_ns = (*out_count)++ ? MIN(all.start_ns, span.start_ns) : span.start_ns;
		all.end_ns = MAX(all.end_ns, span.end_ns);
	}
	return all;
}

char *explain_damage(const struct recording *recording, const struct period *period)
{
	size_t count;
	struct span all =
		damage_in(recording, (struct span){ period->since_ns, period->until_ns }, &count);

	if (!count)
		return NULL;
	return xasprintf("%s from %s to %s %s damaged%s",
			 count == 1 ? "the data" : "several pieces of the data",
			 moment_text(all.start_ns).text, moment_text(all.end_ns).text,
			 count == 1 ? "is" : "are",
			 *recording->file ? ", and left out"
					  : " in the store, and left out. See: sudo profd doctor");
}

static void explain_gaps(const struct answer *answer, note_vec *notes)
{
	const struct profile *profile = answer->whole;
	struct span longest = { 0 };
	size_t count = 0;

	for (size_t i = 1; i < profile->spans.len; i++) {
		struct span gap = { profile->spans.items[i - 1].end_ns,
				    profile->spans.items[i].start_ns };
		size_t damages;
		struct span damage = damage_in(answer->recording, gap, &damages);

		// Time that was recorded and is damaged has a note of its own.
		if (damages == 1 &&
		    damage.end_ns - damage.start_ns > gap.end_ns - gap.start_ns - NOTEWORTHY_GAP_NS)
			continue;
		count += gap.end_ns - gap.start_ns >= NOTEWORTHY_GAP_NS;
		if (gap.end_ns - gap.start_ns > longest.end_ns - longest.start_ns)
			longest = gap;
	}
	if (count)
		vec_push(notes,
			 xasprintf("nothing was recorded from %s to %s (%s)%s",
				   moment_text(longest.start_ns).text,
				   moment_text(longest.end_ns).text,
				   units_duration(longest.end_ns - longest.start_ns).text,
				   count > 1 ? ", nor in shorter gaps that --json lists" : ""));
}

/* Chunks are taken whole, and a range may start or end in a gap. */
static void explain_coverage(const struct answer *answer, note_vec *notes)
{
	const struct period *period = &answer->query.period;
	struct span got = profile_extent(answer->whole),
		    all = period_of_recording(answer->recording);
	// That a recording is younger than --last is no news.
	int64_t since_ns = period->since || period->at ? period->since_ns
						       : MAX(period->since_ns, all.start_ns);
	int64_t until_ns = period->until_ns
				   ? MIN(period->until_ns, MAX(clock_wall_ns(), all.end_ns))
				   : all.end_ns;

	if (!got.end_ns || !period_is_bounded(period) ||
	    (llabs(got.start_ns - since_ns) < NOTEWORTHY_EDGE_NS &&
	     llabs(got.end_ns - until_ns) < NOTEWORTHY_EDGE_NS))
		return;
	bool wider = got.start_ns <= since_ns - NOTEWORTHY_EDGE_NS ||
		     got.end_ns - NOTEWORTHY_EDGE_NS >= until_ns;
	AUTO(mem_release) char *asked = period_describe(period);

	vec_push(notes,
		 xasprintf("the data %s covers %s to %s: %s", asked, moment_text(got.start_ns).text,
			   moment_text(got.end_ns).text,
			   wider ? "older data is kept in longer pieces, which are taken whole"
				 : "the rest was not recorded, or is in a piece that lies mostly "
				   "outside"));
}

static bool only_library_code(const struct answer *answer)
{
	return answer->query.filter.mine && answer->table.rows.len == 1 &&
	       text_equal(table_place(&answer->table, answer->table.rows.items).function,
			  FRAME_LIBRARY);
}

static void explain_losses(const struct answer *answer, note_vec *notes)
{
	const struct profile *whole = answer->whole;
	uint64_t no_row_ns = whole->counters[COUNTER_LOST_CPU_NS];
	double lost = explain_lost_share(whole), no_line = answer_no_line_share(answer);

	if (lost >= NOTEWORTHY_SHARE && whole->counters[COUNTER_TAKEN] >= FEW_SAMPLES) {
		AUTO(mem_release) char *losses = describe_losses(whole);
		struct buffer note = { 0 };

		buffer_printf(&note, "%.0f%% of CPU samples were lost", 100 * lost);
		if (no_row_ns)
			buffer_printf(&note, ", and %s of their CPU time is in no row",
				      units_duration((int64_t)no_row_ns).text);
		buffer_printf(&note, " (%s)", losses);
		vec_push(notes, buffer_take(&note));
	}
	if (no_line >= NOTEWORTHY_NO_LINE_SHARE && answer_no_line_ns(answer) > no_row_ns &&
	    !metric_is_heap(answer->query.sort))
		vec_push(notes, xasprintf("%.0f%% of the CPU time found no line and counts as %s, "
					  "so other rows may show less than they took",
					  100 * no_line, FRAME_UNKNOWN));
}

void explain_caveats(const struct answer *answer, note_vec *notes)
{
	const struct profile *whole = answer->whole;
	const uint64_t *counts = whole->counters;

	char *damage = explain_damage(answer->recording, &answer->query.period);
	// With no rows at all, this is the reason why there are none.
	char *unmatched = answer->table.rows.len ? explain_unmatched(answer) : NULL;

	if (damage)
		vec_push(notes, damage);
	if (unmatched)
		vec_push(notes, unmatched);
	if (answer->table.by == BY_ENDPOINT && answer->table.rows.len && !endpoints_count(whole))
		vec_push(notes, xstrdup(ENDPOINTS_NONE_SEEN));
	explain_losses(answer, notes);
	if (counts[COUNTER_TAKEN] >= FEW_SAMPLES && !metric_is_heap(answer->query.sort) &&
	    counts[COUNTER_UNSTOPPED] > counts[COUNTER_TAKEN] / 2)
		vec_push(notes, xasprintf("%" PRIu64 " of %" PRIu64 " samples were read without "
					  "stopping the thread, which is less exact",
					  counts[COUNTER_UNSTOPPED], counts[COUNTER_TAKEN]));
	if (only_library_code(answer))
		vec_push(notes, xstrdup("all of this is library code. Say which is yours: --mine "
					"--include 'PACKAGE/*'"));
	explain_coverage(answer, notes);
	explain_gaps(answer, notes);
	VEC_EACH(note, &answer->recording->notes)
		if (**note)
			vec_push(notes, xstrdup(*note));
}
