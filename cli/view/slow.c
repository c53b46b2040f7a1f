#include "cli/view/slow.h"

#include "cli/query/moment.h"
#include "cli/view/rows.h"
#include "common/base/clock.h"

/* The list has so many lines for each request, and after the first none with a smaller share. */
#define MAIN_LINES 3
#define MAIN_SHARE 0.1
#define MILLISECONDS_BELOW_NS (10 * NS_PER_S)

static struct short_text spell_time(uint64_t ns)
{
	struct short_text out;

	if (ns >= MILLISECONDS_BELOW_NS)
		return units_duration((int64_t)MIN(ns, INT64_MAX));
	snprintf(out.text, sizeof(out.text), "%.0f ms", (double)ns / NS_PER_MS);
	return out;
}

static const char *main_state(struct slow_times times)
{
	if (times.cpu_ns >= MAX(times.wait_ns, times.await_ns))
		return "CPU";
	return times.wait_ns >= times.await_ns ? "wait" : "await";
}

static const char *endpoint_of(const struct slow_list *list, const struct slow_entry *entry)
{
	return profile_string(list->profile,
			      profile_thread(list->profile, entry->request->thread)->endpoint);
}

static const struct process *process_of(const struct slow_list *list,
					const struct slow_entry *entry)
{
	return profile_process(list->profile,
			       profile_thread(list->profile, entry->request->thread)->process);
}

/* Where the source cannot be read, the function stands in for it. The caller frees it. */
static char *source_of(const struct profile *profile, struct code_cache *cache, struct place place)
{
	const char *source = rows_source(profile, cache, place);

	return *source || !*place.file ? xstrdup(source) : xasprintf("(in %s)", place.function);
}

static size_t count_main_lines(const struct slow_entry *entry)
{
	size_t count = MIN(entry->lines.len, 1);

	while (count < MIN(entry->lines.len, MAIN_LINES) &&
	       (double)slow_total_ns(entry->lines.items[count].times) >=
		       MAIN_SHARE * (double)slow_whole_ns(entry))
		count++;
	return count;
}

/* The longest that it can have taken, if that is known. */
static struct short_text spell_bound(const struct slow_request *request)
{
	if (request->flags & (REQUEST_CUT_SHORT | REQUEST_BEGAN_UNSEEN))
		return (struct short_text){ "?" };
	return spell_time((uint64_t)request_duration_ns(request) + (uint64_t)request->unseen_ns);
}

/* At a low rate, a request can be seen at both ends and yet little be known of its middle. */
static void draw_unexplained(struct canvas *canvas, const struct slow_entry *entry)
{
	uint64_t whole_ns = slow_whole_ns(entry), rest_ns = whole_ns - slow_total_ns(entry->times);

	if (!rest_ns || (double)rest_ns < MAIN_SHARE * (double)whole_ns)
		return;
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_DIM, "%11s found no line", spell_time(rest_ns).text);
}

struct layout {
	int time_width, place_width;
	bool has_hosts;
	struct map paths;
};

static void measure(struct layout *layout, const struct slow_list *list, int width)
{
	VEC_EACH(entry, &list->entries) {
		layout->has_hosts |= process_of(list, entry)->host !=
				     process_of(list, list->entries.items)->host;
		layout->time_width = MAX(layout->time_width,
					 (int)strlen(moment_text(entry->request->start_ns).text));
		for (size_t i = 0; i < count_main_lines(entry); i++) {
			AUTO(mem_release)
			char *location = rows_location(
				list->profile, slow_place(list, entry, entry->lines.items[i].frame),
				&layout->paths);

			layout->place_width =
				CLAMP(canvas_measure(location), layout->place_width, width / 3);
		}
	}
}

static void draw_main_line(struct canvas *canvas, struct layout *layout,
			   const struct profile *profile, struct code_cache *cache,
			   struct place place, struct slow_times times)
{
	AUTO(mem_release) char *location = rows_location(profile, place, &layout->paths);
	AUTO(mem_release) char *fitted = canvas_fit(location, layout->place_width, true);
	AUTO(mem_release) char *source = source_of(profile, cache, place);

	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_PLAIN, "%11s ", spell_time(slow_total_ns(times)).text);
	canvas_printf(canvas, STYLE_DIM, "%-6s ", main_state(times));
	int source_column = canvas_column(canvas) + layout->place_width + 2;
	AUTO(mem_release) char *cut = canvas_fit(source, canvas->width - source_column, false);

	canvas_put(canvas, STYLE_PLACE, fitted);
	canvas_pad(canvas, source_column);
	canvas_put(canvas, STYLE_PLAIN, cut);
}

void slow_draw_list(struct canvas *canvas, const struct slow_list *list, struct code_cache *cache)
{
	const struct profile *profile = list->profile;
	struct layout layout = { 0 };

	measure(&layout, list, canvas->width);
	canvas_line(canvas, BAR_HEADING);
	canvas_printf(canvas, STYLE_SORTED, "%7s", "TOOK");
	canvas_printf(canvas, STYLE_HEADING, " %7s  %-*s  %-*s  ENDPOINT", "UP TO", SLOW_ID_LENGTH,
		      "ID", layout.time_width, "STARTED");
	VEC_EACH(entry, &list->entries) {
		const struct slow_request *request = entry->request;
		const struct process *process = process_of(list, entry);

		canvas_line(canvas, BAR_NONE);
		canvas_printf(canvas, STYLE_WARM, "%7s",
			      spell_time((uint64_t)request_duration_ns(request)).text);
		canvas_printf(canvas, STYLE_DIM, " %7s  %s  ", spell_bound(request).text,
			      slow_id(profile, request).text);
		canvas_printf(canvas, STYLE_PLAIN, "%-*s  ", layout.time_width,
			      moment_text(request->start_ns).text);
		AUTO(mem_release)
		char *endpoint = canvas_fit(endpoint_of(list, entry),
					    canvas->width - canvas_column(canvas), false);

		canvas_put(canvas, STYLE_BOLD, endpoint);
		if (layout.has_hosts)
			canvas_printf(canvas, STYLE_DIM, "  on %s",
				      profile_string(profile, process->host));
		for (const struct slow_line *line = entry->lines.items;
		     line < entry->lines.items + count_main_lines(entry); line++)
			draw_main_line(canvas, &layout, profile, cache,
				       slow_place(list, entry, line->frame), line->times);
		draw_unexplained(canvas, entry);
		if (request->flags & (REQUEST_CUT_SHORT | REQUEST_BEGAN_UNSEEN)) {
			canvas_line(canvas, BAR_NONE);
			canvas_printf(canvas, STYLE_HOT, "%11s (%s)", "",
				      request->flags & REQUEST_CUT_SHORT ? "cut short"
									 : "start not seen");
		}
	}
	map_deinit(&layout.paths);
}

static void draw_facts(struct canvas *canvas, const struct slow_list *list,
		       const struct slow_entry *entry)
{
	const struct slow_request *request = entry->request;
	const struct thread *thread = profile_thread(list->profile, request->thread);
	const struct process *process = process_of(list, entry);
	uint64_t seen_ns = (uint64_t)request_duration_ns(request);

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_BOLD, endpoint_of(list, entry));
	canvas_put(canvas, STYLE_PLAIN, " took ");
	canvas_put(canvas, STYLE_WARM, spell_time(seen_ns).text);
	if (request->flags & REQUEST_CUT_SHORT)
		canvas_put(canvas, STYLE_HOT, ", and was cut short");
	else if (request->flags & REQUEST_BEGAN_UNSEEN)
		canvas_put(canvas, STYLE_HOT, " or more");
	else if (request->unseen_ns >= NS_PER_MS)
		canvas_printf(canvas, STYLE_PLAIN, " to %s", spell_bound(request).text);
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_DIM, "%s, from %s.%03d in pid %d",
		      slow_id(list->profile, request).text, moment_text(request->start_ns).text,
		      (int)(request->start_ns % NS_PER_S / NS_PER_MS), process->pid);
	if (process->host)
		canvas_printf(canvas, STYLE_DIM, " on %s",
			      profile_string(list->profile, process->host));
	if (thread->name)
		canvas_printf(canvas, STYLE_DIM, ", %s",
			      profile_string(list->profile, thread->name));
}

static void add_time(struct grid *grid, uint64_t ns)
{
	grid_add(grid, ns ? STYLE_PLAIN : STYLE_DIM, ns ? spell_time(ns).text : "-");
}

void slow_draw_entry(struct canvas *canvas, const struct slow_list *list,
		     const struct slow_entry *entry, struct code_cache *cache)
{
	AUTO(grid_deinit) struct grid grid = { 0 };
	AUTO(map_deinit) struct map paths = { 0 };

	draw_facts(canvas, list, entry);
	grid_add_column(&grid, (struct grid_column){ "CPU", .right = true, .min_width = 7 });
	grid_add_column(&grid, (struct grid_column){ "WAIT", .right = true, .min_width = 7 });
	grid_add_column(&grid, (struct grid_column){ "AWAIT", .right = true, .min_width = 7 });
	grid_add_column(&grid, (struct grid_column){ "LINE", .keep_end = true, .narrowest = 20 });
	grid_add_column(&grid, (struct grid_column){ "SOURCE", .narrowest = 32 });
	grid_add_column(&grid, (struct grid_column){ "MOSTLY IN", .keep_end = true, .narrowest = 20,
						     .spare = 1 });
	VEC_EACH(line, &entry->lines) {
		struct place place = slow_place(list, entry, line->frame);

		add_time(&grid, line->times.cpu_ns);
		add_time(&grid, line->times.wait_ns);
		add_time(&grid, line->times.await_ns);
		grid_take(&grid, STYLE_PLACE, rows_location(list->profile, place, &paths));
		grid_take(&grid, STYLE_PLAIN, source_of(list->profile, cache, place));
		grid_add(&grid, STYLE_DIM, slow_place(list, entry, line->leaf).function);
	}
	canvas_line(canvas, BAR_NONE);
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
	draw_unexplained(canvas, entry);
}
