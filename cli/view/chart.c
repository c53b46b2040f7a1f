#include "cli/view/chart.h"
#include "cli/query/exits.h"
#include "cli/query/footprint.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <math.h>

#define BAD_EXITS_SHOWN 2
#define BAR_MIN 4
#define BAR_MAX 30
#define TEXT_WIDTH 44 /* the time, the numbers and room for an event */
#define NUMBER_WIDTH 6
#define WINDOWS_SHOWN 3
#define NOTEWORTHY_GAP_NS (500 * NS_PER_MS)

struct chart {
	int64_t heap_anew_ns;
	struct canvas *canvas;
	const struct slots *slots;
	const struct profile *profile;
	const struct window_slots *windows;
	size_t next_window;
	double full_cpu, full_bytes; /* what a whole bar stands for */
	int bar_width, time_width, events_column;
	bool has_heap, has_gpu;
	char day[32];
};

static void put_cells(struct canvas *canvas, enum style style, const char *cell, long count)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };

	for (long i = 0; i < count; i++)
		buffer_puts(&text, cell);
	if (text.len)
		canvas_put(canvas, style, text.data);
}

static void draw_cpu(const struct chart *chart, const struct slot *slot)
{
	const struct {
		uint64_t through_ns;
		enum style style;
		const char *cell;
	} parts[] = {
		{ slot->python_ns, STYLE_GOOD, "█" },
		{ slot->python_ns + slot->native_ns, STYLE_WARM, "▓" },
		{ slot->python_ns + slot->native_ns + slot->system_ns, STYLE_HOT, "▒" },
		{ slot->cpu_ns, STYLE_DIM, "░" },
	};
	double cells_per_ns = chart->bar_width / chart->full_cpu / (double)slot->recorded_ns;
	long drawn = 0;

	canvas_printf(chart->canvas, STYLE_PLAIN, " %s%4.0f%% ", slot->averaged ? "~" : " ",
		      100 * (double)slot->cpu_ns / (double)slot->recorded_ns);
	int end = canvas_column(chart->canvas) + chart->bar_width;

	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		long through =
			lround(fmin((double)parts[i].through_ns * cells_per_ns, chart->bar_width));

		put_cells(chart->canvas, parts[i].style, parts[i].cell, through - drawn);
		drawn = through;
	}
	canvas_pad(chart->canvas, end);
}

static uint64_t resident_bytes(const struct chart *chart, const struct slot *slot)
{
	return slots_lead_with_pss(chart->slots) ? slot->max_pss_bytes : slot->max_rss_bytes;
}

static const char *resident_name(const struct chart *chart)
{
	return slots_lead_with_pss(chart->slots) ? "PSS" : "RSS";
}

/* The heap is the solid part of the bar, and the rest of resident memory is shaded. */
static void draw_heap(const struct chart *chart, const struct slot *slot)
{
	double cells_per_byte = chart->bar_width / chart->full_bytes;
	long heap = lround((double)slot->max_heap_bytes * cells_per_byte);
	long rss = slots_are_narrowed(chart->slots)
			   ? 0
			   : lround((double)resident_bytes(chart, slot) * cells_per_byte);

	canvas_printf(chart->canvas, STYLE_PLAIN, " %5s %5s ",
		      resident_bytes(chart, slot)
			      ? units_bytes((double)resident_bytes(chart, slot)).text
			      : "-",
		      slot->has_heap ? units_bytes((double)slot->max_heap_bytes).text : "-");
	put_cells(chart->canvas, STYLE_PLACE, "█", heap);
	put_cells(chart->canvas, STYLE_DIM, "░", rss - heap);
}

static void draw_memory(const struct chart *chart, const struct slot *slot)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	double bytes = (double)resident_bytes(chart, slot);
	long length = lround(8 * chart->bar_width * bytes / chart->full_bytes);

	canvas_printf(chart->canvas, STYLE_PLAIN, " %5s ",
		      resident_bytes(chart, slot) ? units_bytes(bytes).text : "-");
	put_cells(chart->canvas, STYLE_PLACE, "█", length / 8);
	put_cells(chart->canvas, STYLE_PLACE, eighths[length % 8], length % 8 > 0);
}

/* Takes over the text. What does not fit goes on a line of its own. */
static void put_event(const struct chart *chart, enum style style, char *text)
{
	struct canvas *canvas = chart->canvas;
	int column = MAX(canvas_column(canvas) + 2, chart->events_column),
	    width = canvas_measure(text);

	if (column + width > canvas->width) {
		canvas_line(canvas, BAR_NONE);
		column = MAX(MIN(chart->events_column, canvas->width - width), 0);
	}
	canvas_pad(canvas, column);
	canvas_put(canvas, style, text);
	free(text);
}

static bool holds(struct span span, int64_t time_ns)
{
	return time_ns >= span.start_ns && time_ns < span.end_ns;
}

static void draw_workers(const struct chart *chart, struct span span, enum event_kind kind)
{
	static const char *const verbs[EVENT_KIND_COUNT] = {
		[EVENT_START] = "started", [EVENT_EXEC] = "ran exec", [EVENT_EXIT] = "exited"
	};
	const struct event *last = NULL;
	size_t count = 0;

	VEC_EACH(event, &chart->profile->events) {
		if (event->kind == kind && holds(span, event->time_ns) &&
		    !exits_is_bad(chart->profile, event)) {
			last = event;
			count++;
		}
	}
	if (count > 1)
		put_event(chart, STYLE_PLAIN, xasprintf("%zu processes %s", count, verbs[kind]));
	else if (last)
		put_event(chart, STYLE_PLAIN, xasprintf("pid %d %s", last->pid, verbs[kind]));
}

static void draw_bad_exits(const struct chart *chart, struct span span)
{
	const struct profile *profile = chart->profile;
	size_t count = 0;

	VEC_EACH(event, &profile->events) {
		if (!holds(span, event->time_ns) || !exits_is_bad(profile, event) ||
		    ++count > BAD_EXITS_SHOWN)
			continue;
		const struct death *death = exits_find(profile, event);
		AUTO(mem_release)
		char *words = death ? exits_describe(profile, death) : exits_describe_event(event);

		put_event(chart, STYLE_HOT, xasprintf("pid %d %s", event->pid, words));
	}
	if (count > BAD_EXITS_SHOWN)
		put_event(chart, STYLE_HOT,
			  xasprintf("%zu more ended badly", count - BAD_EXITS_SHOWN));
}

static char *describe_window(const struct window_slot *window)
{
	if (window->closed > 1)
		return xasprintf("[%s ×%" PRIu64 "]", window->name, window->closed);
	return xasprintf("%s%s%s", window->began_before ? "" : "[", window->name,
			 window->stays_open ? "" : "]");
}

/* Those of the slots before `end_slot` that are not yet drawn. */
static void draw_windows(struct chart *chart, size_t end_slot)
{
	const struct window_slots *windows = chart->windows;
	size_t count = 0;

	for (; chart->next_window < windows->all.len &&
	       windows->all.items[chart->next_window].slot < end_slot;
	     chart->next_window++)
		if (count++ < WINDOWS_SHOWN)
			put_event(chart, STYLE_KEY,
				  describe_window(&windows->all.items[chart->next_window]));
	if (count > WINDOWS_SHOWN)
		put_event(chart, STYLE_DIM, xasprintf("and %zu more", count - WINDOWS_SHOWN));
}

static void draw_events(struct chart *chart, size_t end_slot, struct span span)
{
	const struct profile *profile = chart->profile;

	VEC_EACH(mark, &profile->marks)
		if (holds(span, mark->time_ns))
			put_event(chart, STYLE_KEY,
				  xasprintf("◆ %s", profile_string(profile, mark->name)));
	draw_windows(chart, end_slot);
	for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
		draw_workers(chart, span, kind);
	draw_bad_exits(chart, span);
	if (chart->heap_anew_ns && holds(span, chart->heap_anew_ns))
		put_event(chart, STYLE_WARM, xstrdup("heap sampled anew"));
}

static void draw_time(struct chart *chart, int64_t time_ns)
{
	time_t then = time_ns / NS_PER_S;
	char day[sizeof(chart->day)] = "", clock[16] = "";
	struct tm local = { 0 };

	localtime_r(&then, &local);
	strftime(day, sizeof(day), "%F %a %Z", &local);
	strftime(clock, sizeof(clock), "%T", &local);
	if (!text_equal(day, chart->day)) {
		canvas_line(chart->canvas, BAR_NONE);
		canvas_put(chart->canvas, STYLE_BOLD, day);
		memcpy(chart->day, day, sizeof(day));
	}
	canvas_line(chart->canvas, BAR_NONE);
	canvas_printf(chart->canvas, STYLE_PLAIN, "%.*s", chart->time_width, clock);
}

/* Draws one slot, or a run of empty ones, and gives the index of the next. */
static size_t draw_slot(struct chart *chart, size_t index)
{
	const struct slots *slots = chart->slots;
	const struct slot *slot = &slots->all.items[index];
	struct span span = slots_span(slots, index), extent = profile_extent(chart->profile);
	size_t next = index + 1;

	draw_time(chart, span.start_ns);
	if (slot->recorded_ns) {
		int64_t missing_ns = MIN(span.end_ns, extent.end_ns) -
				     MAX(span.start_ns, extent.start_ns) - slot->recorded_ns;

		draw_cpu(chart, slot);
		if (chart->has_gpu)
			canvas_printf(chart->canvas, STYLE_PLAIN, " %4.0f%%",
				      100 * (double)slot->gpu_ns / (double)slot->recorded_ns);
		if (chart->has_heap)
			draw_heap(chart, slot);
		else
			draw_memory(chart, slot);
		if (missing_ns >= NOTEWORTHY_GAP_NS)
			put_event(chart, STYLE_WARM,
				  xasprintf("%s not recorded", units_duration(missing_ns).text));
	} else {
		while (next < slots->all.len && !slots->all.items[next].recorded_ns)
			span.end_ns = slots_span(slots, next++).end_ns;
		canvas_printf(chart->canvas, STYLE_WARM, "  ··· not recorded for %s",
			      units_duration(span.end_ns - span.start_ns).text);
	}
	// What happened just outside the samples, such as the last exit, goes to the nearest slot.
	draw_events(chart, next,
		    (struct span){ index ? span.start_ns : 0,
				   next < slots->all.len ? span.end_ns : INT64_MAX });
	return next;
}

static void draw_legend(const struct chart *chart, bool averaged)
{
	struct canvas *canvas = chart->canvas;

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_GOOD, "█ Python  ");
	canvas_put(canvas, STYLE_WARM, "▓ native  ");
	canvas_put(canvas, STYLE_HOT, "▒ system  ");
	canvas_printf(canvas, STYLE_DIM, "░ unsplit   a line is %s%s",
		      units_duration(chart->slots->slot_ns).text,
		      averaged ? "; ~ a longer average" : "");
	if (!chart->has_heap)
		return;
	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_PLACE, "█ heap, estimated  ");
	if (!slots_are_narrowed(chart->slots))
		canvas_printf(canvas, STYLE_DIM, "░ other %s  ", resident_name(chart));
	canvas_put(canvas, STYLE_DIM, " sizes are the highest of each line");
}

void chart_draw(struct canvas *canvas, const struct slots *slots,
		const struct window_slots *windows, const struct profile *profile)
{
	struct chart chart = {
		.canvas = canvas,
		.slots = slots,
		.profile = profile,
		.windows = windows,
		.heap_anew_ns = footprint_of(profile).anew_ns,
		.full_cpu = 1,
		.full_bytes = 1,
		.has_heap = slots->measured & COLUMN_BIT(COLUMN_LIVE),
		.has_gpu = slots->measured & COLUMN_BIT(COLUMN_GPU),
		.time_width = slots->slot_ns % (60 * NS_PER_S) ? 8 : 5,
	};
	int extra_width = NUMBER_WIDTH * (chart.has_heap + chart.has_gpu);

	chart.bar_width = CLAMP((canvas->width - TEXT_WIDTH - extra_width) / 2, BAR_MIN, BAR_MAX);
	int numbers_width = (int)strlen(" ~ 100% "),
	    memory_column = chart.time_width + numbers_width + chart.bar_width;
	bool averaged = false;

	chart.events_column = memory_column + numbers_width + extra_width + chart.bar_width + 1;
	VEC_EACH(slot, &slots->all) {
		if (slot->recorded_ns)
			chart.full_cpu = fmax(chart.full_cpu,
					      (double)slot->cpu_ns / (double)slot->recorded_ns);
		if (!slots_are_narrowed(slots) || !chart.has_heap)
			chart.full_bytes =
				fmax(chart.full_bytes, (double)resident_bytes(&chart, slot));
		chart.full_bytes = fmax(chart.full_bytes, (double)slot->max_heap_bytes);
		averaged |= slot->averaged;
	}
	canvas_line(canvas, BAR_HEADING);
	canvas_printf(canvas, STYLE_HEADING, "%-*s    CPU", chart.time_width, "TIME");
	canvas_pad(canvas, memory_column);
	canvas_printf(canvas, STYLE_HEADING, "%s   %s %s", chart.has_gpu ? "   GPU" : "",
		      resident_name(&chart), chart.has_heap ? " HEAP" : "max");
	canvas_pad(canvas, chart.events_column);
	canvas_put(canvas, STYLE_HEADING, "EVENTS");
	for (size_t index = 0; index < slots->all.len;)
		index = draw_slot(&chart, index);
	draw_legend(&chart, averaged);
}
