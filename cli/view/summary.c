#include "cli/view/summary.h"

#include "cli/query/explain.h"
#include "cli/query/moment.h"
#include "cli/query/throttling.h"
#include "cli/view/numbers.h"
#include "common/base/clock.h"

#include <inttypes.h>
#include <math.h>

#define GAP "   "
/* From this width, the GIL and the collector stand beside the CPU. */
#define WIDE_COLUMNS 110
/* From this width, RSS stands beside PSS. */
#define WIDER_COLUMNS 130
#define SPARK_MIN 4
#define SPARK_MAX 24
/* The sparkline spans at least this part of the maximum, so that noise looks flat. */
#define SPARK_LEAST_RANGE 0.1
#define NO_LINE_SHOWN_SHARE 0.02
#define LOST_WARNING_SHARE 0.01

char *summary_hosts(const struct recording *recording)
{
	int64_t hosts = recording->fleet.hosts;

	return !recording->is_fleet
		       ? xstrdup("")
		       : xasprintf("%" PRId64 " host%s%s", hosts, hosts == 1 ? "" : "s",
				   recording->fleet.missing_shards ? ", SHARDS MISSING" : "");
}

static char *describe_processes(const struct answer *answer)
{
	AUTO(mem_release) char *hosts = summary_hosts(answer->recording);
	AUTO(intern_deinit) struct intern pids = { 0 };
	const char *python = answer->recording->python;
	struct buffer text = { 0 };

	if (*hosts)
		return xasprintf(" (%s)", hosts);
	for (uint32_t id = 0; id < intern_count(&answer->whole->processes); id++)
		intern_add(&pids, &profile_process(answer->whole, id)->pid, sizeof(int32_t));
	buffer_printf(&text, " (pid %" PRId64,
		      answer->recording->only_pid ?: answer->recording->pid);
	if (intern_count(&pids) > 1)
		buffer_printf(&text, " +%u", intern_count(&pids) - 1);
	buffer_printf(&text, "%s%s", *python ? ", CPython " : "", python);
	for (const char *const *key = (const char *const[]){ "pod", "container", NULL }; *key;
	     key++)
		if (!strstr(answer->recording->name, recording_label(answer->recording, *key)))
			buffer_printf(&text, ", %s %s", *key,
				      recording_label(answer->recording, *key));
	buffer_puts(&text, ")");
	return buffer_take(&text);
}

static char *describe_time(const struct answer *answer)
{
	int64_t duration_ns = profile_duration_ns(answer->whole);

	if (!duration_ns)
		return xstrdup("");
	if (answer->query.period.until_ns ||
	    (answer->query.period.since_ns && !answer->query.last_ns)) {
		struct span extent = profile_extent(answer->whole);
		struct short_text start = moment_text(extent.start_ns),
				  end = moment_text(extent.end_ns);
		size_t date_len = strcspn(start.text, " ") + 1;

		return xasprintf(GAP "%s from %s to %s", units_duration(duration_ns).text,
				 start.text,
				 end.text + (strncmp(start.text, end.text, date_len) != 0 ||
							     !strchr(end.text, ' ')
						     ? 0
						     : date_len));
	}
	return xasprintf(GAP "%s %s to %s", answer->query.last_ns ? "last" : "all",
			 units_duration(duration_ns).text,
			 moment_text(profile_extent(answer->whole).end_ns).text);
}

static void draw_title(struct canvas *canvas, const struct answer *answer)
{
	AUTO(mem_release) char *processes = describe_processes(answer);
	AUTO(mem_release) char *time = describe_time(answer);
	const char *name = answer->recording->name;
	const char *state =
		text_equal(answer->recording->state, "recording") ? "" : answer->recording->state;
	int room = canvas->width - canvas_measure(time) - (*state ? canvas_measure(state) + 3 : 0);
	AUTO(mem_release) char *fitted = canvas_fit(name, MAX(room, canvas->width / 3), false);

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_BOLD, fitted);
	if (canvas_column(canvas) + canvas_measure(processes) <= room)
		canvas_put(canvas, STYLE_PLAIN, processes);
	if (*state)
		canvas_printf(canvas, STYLE_WARM, GAP "%s", state);
	canvas_put(canvas, STYLE_PLAIN, time);
}

static void draw_sparkline(struct canvas *canvas, const struct rss *rss, size_t width)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const size_t top = ARRAY_LEN(bars) - 1;
	size_t len = rss->points.len - !rss->bytes;
	AUTO(buffer_deinit) struct buffer line = { 0 };
	double low = INFINITY, high = 0;

	for (size_t i = 0; i < len; i++) {
		low = fmin(low, (double)rss->points.items[i].bytes);
		high = fmax(high, (double)rss->points.items[i].max_bytes);
	}
	width = MIN(width, len);
	// Cells are of equal time, as points crowd wherever samples were flushed.
	for (size_t cell = 0, next = 0; cell < width; cell++) {
		const struct rss_point *points = rss->points.items;
		double cell_ns =
			(double)(points[len - 1].time_ns - points->time_ns) / (double)width;
		size_t first = next;
		double bytes = low;

		for (; next < len &&
		       (cell == width - 1 || (double)(points[next].time_ns - points->time_ns) <=
						     cell_ns * (double)(cell + 1));
		     next++)
			bytes = fmax(bytes, (double)points[next].max_bytes);
		if (next == first)
			bytes = (double)points[next - 1].bytes;
		double level = (bytes - low) / fmax(high - low, high * SPARK_LEAST_RANGE + 1);

		buffer_puts(&line, bars[lround(level * (double)top)]);
	}
	if (width > 1)
		canvas_printf(canvas, STYLE_GOOD, " %s", line.data);
}

/* `after` is the width of what is to follow on the line. */
static void draw_memory(struct canvas *canvas, const struct answer *answer, const struct rss *rss,
			int after)
{
	AUTO(buffer_deinit) struct buffer rest = { 0 };
	double growth = rss->growth_bytes_per_s;

	if (!rss->points.len)
		return;
	buffer_printf(&rest, " max %s", units_bytes((double)rss->max_bytes).text);
	if (!isnan(growth))
		buffer_printf(&rest, " %s/s", numbers_signed_bytes(growth).text);
	if (rss == &answer->pss && rss->bytes && canvas->width >= WIDER_COLUMNS)
		buffer_printf(&rest, " (RSS %s)", units_bytes((double)answer->rss.bytes).text);
	canvas_printf(canvas, STYLE_PLAIN, "%s%s%s%s", canvas_column(canvas) ? GAP : "",
		      answer_is_narrowed(answer) ? "unfiltered " : "", rss->name,
		      rss == &answer->heap ? " (est.)" : "");
	if (rss->bytes)
		canvas_printf(canvas, STYLE_BOLD, " %s", units_bytes((double)rss->bytes).text);
	int room = canvas->width - canvas_column(canvas) - (int)rest.len - after - 1;

	if (room >= SPARK_MIN)
		draw_sparkline(canvas, rss, (size_t)MIN(room, SPARK_MAX));
	canvas_put(canvas, STYLE_PLAIN, rest.data);
}

static char *describe_sampling(const struct answer *answer)
{
	double asked_hz = (double)answer->recording->rate_hz;
	struct lowered_rate lowered = answer_lowered_rate(answer);
	struct buffer text = { 0 };

	if (lowered.hz > 0)
		buffer_printf(&text, "%s %.0f/", lowered.is_present ? "capped" : "mean",
			      lowered.hz);
	buffer_printf(&text, "%.0f Hz, ", asked_hz);
	if (!isnan(answer_cost(answer)))
		buffer_printf(&text, "cost %s%%, ", numbers_percent(answer_cost(answer)).text);
	return buffer_take(&text);
}

/* The shares are of the samples that were lost, and of the CPU time that found no line. */
static char *describe_losses(double lost, double no_line)
{
	struct buffer text = { 0 };

	buffer_printf(&text, "lost %s%%", lost > 0 ? numbers_percent(lost).text : "0");
	if (no_line >= NO_LINE_SHOWN_SHARE)
		buffer_printf(&text, ", no line %.0f%%", 100 * no_line);
	return buffer_take(&text);
}

/* A time as a share of what was recorded, as the CPU's is. */
static void draw_share(struct canvas *canvas, const struct answer *answer, const char *label,
		       enum column_id column)
{
	double duration_ns = (double)profile_duration_ns(answer->whole);
	double ns = (double)answer->whole_sums.own[column];

	if (!column_available(column, answer->whole->measured) || !(duration_ns > 0))
		return;
	canvas_printf(canvas, STYLE_PLAIN, "%s%s ", canvas_column(canvas) ? GAP : "", label);
	canvas_printf(canvas, STYLE_BOLD, "%.*f%%", ns > 0 && ns < duration_ns / 10,
		      100 * ns / duration_ns);
}

static void draw_interpreter(struct canvas *canvas, const struct answer *answer)
{
	draw_share(canvas, answer, "GIL wait", COLUMN_GIL_WAIT);
	draw_share(canvas, answer, "GC", COLUMN_GC);
}

/* A line for what not every recording has. */
static void draw_extras(struct canvas *canvas, const struct answer *answer)
{
	uint64_t measured = answer->whole->measured;
	uint64_t gpu_bytes = answer->whole_sums.own[COLUMN_MAX_GPU_BYTES];
	bool narrow = canvas->width < WIDE_COLUMNS;

	if (!answer->heap.points.len && !(measured & COLUMNS_GPU) &&
	    !(narrow && measured & (COLUMN_BIT(COLUMN_GIL_WAIT) | COLUMN_BIT(COLUMN_GC))))
		return;
	canvas_line(canvas, BAR_NONE);
	if (narrow)
		draw_interpreter(canvas, answer);
	const char *gpu = answer->whole->counters[COUNTER_GPU_DEVICE_WIDE] ? "whole GPU" : "GPU";

	draw_share(canvas, answer, gpu, COLUMN_GPU);
	if (gpu_bytes && !(measured & COLUMN_BIT(COLUMN_GPU)))
		canvas_printf(canvas, STYLE_PLAIN, "%s%s", canvas_column(canvas) ? GAP : "", gpu);
	if (gpu_bytes)
		canvas_printf(canvas, STYLE_PLAIN, " max %s", units_bytes((double)gpu_bytes).text);
	draw_memory(canvas, answer, &answer->heap, 0);
}

static void draw_throttling(struct canvas *canvas, const struct answer *answer)
{
	const struct profile *whole = answer->whole;

	if (!whole->counters[COUNTER_THROTTLED_PERIODS])
		return;
	canvas_line(canvas, BAR_NONE);
	draw_share(canvas, answer, "CPU wait", COLUMN_CPU_WAIT);
	canvas_printf(canvas, STYLE_WARM, "%sthrottled in %s%% of periods by a quota of %.3g CPU",
		      canvas_column(canvas) ? GAP : "",
		      numbers_percent(throttling_share(whole)).text, throttling_quota_cores(whole));
}

static void draw_figures(struct canvas *canvas, const struct answer *answer)
{
	const struct profile *whole = answer->whole;
	double duration_ns = (double)profile_duration_ns(whole), lost = explain_lost_share(whole);
	double cpu_ns = (double)answer_cpu_ns(answer), no_line = answer_no_line_share(answer);
	AUTO(mem_release) char *sampling = describe_sampling(answer);
	AUTO(mem_release) char *losses = describe_losses(lost, no_line);
	const char *label = canvas->width >= 90 ? GAP "profd: " : GAP;

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_PLAIN, "CPU ");
	if (duration_ns > 0)
		canvas_printf(canvas, STYLE_BOLD, "%.*f%%", cpu_ns < duration_ns / 10,
			      100 * cpu_ns / duration_ns);
	else
		canvas_put(canvas, STYLE_DIM, "-");
	if (canvas->width >= WIDE_COLUMNS)
		draw_interpreter(canvas, answer);
	draw_memory(canvas, answer, answer_memory(answer),
		    (int)(strlen(label) + strlen(sampling) + strlen(losses)));
	canvas_put(canvas, STYLE_DIM, label);
	if (canvas_column(canvas) + (int)(strlen(sampling) + strlen(losses)) <= canvas->width)
		canvas_put(canvas, STYLE_DIM, sampling);
	canvas_put(canvas, fmax(lost, no_line) >= LOST_WARNING_SHARE ? STYLE_WARM : STYLE_DIM,
		   losses);
}

static void draw_dumps(struct canvas *canvas, const struct answer *answer)
{
	const uint64_t *own = answer->whole_sums.own;

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_BOLD, answer->recording->name);
	canvas_printf(canvas, STYLE_PLAIN,
		      " (tracemalloc)" GAP "%s live in %" PRIu64 " blocks at %s",
		      units_bytes((double)own[COLUMN_LIVE]).text, own[COLUMN_LIVE_COUNT],
		      moment_text(profile_extent(answer->whole).end_ns).text);
}

/* The CPU time above is that of all rows, so this line gives what the filters leave of it. */
static void draw_filters(struct canvas *canvas, const struct answer *answer)
{
	AUTO(mem_release) char *filters = answer_describe_filters(answer);
	uint64_t all_ns = mode_ns(MODE_CPU, answer->whole_sums.own);
	uint64_t kept_ns = mode_ns(MODE_CPU, answer->table.sums.own);

	if (!*filters)
		return;
	AUTO(mem_release) char *fitted = canvas_fit(filters, canvas->width * 2 / 3, false);

	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_KEY, "only %s", fitted);
	if (kept_ns < all_ns)
		canvas_printf(canvas, STYLE_PLAIN, ": %.0f%% of that CPU",
			      100 * (double)kept_ns / (double)all_ns);
}

void summary_draw(struct canvas *canvas, const struct answer *answer)
{
	if (answer->recording->is_dumps) {
		draw_dumps(canvas, answer);
		return;
	}
	draw_title(canvas, answer);
	draw_figures(canvas, answer);
	draw_extras(canvas, answer);
	draw_throttling(canvas, answer);
	draw_filters(canvas, answer);
}

void summary_draw_selection(struct canvas *canvas, const struct answer *answer)
{
	draw_title(canvas, answer);
	draw_filters(canvas, answer);
}
