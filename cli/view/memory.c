#include "cli/view/memory.h"

#include "cli/query/moment.h"
#include "cli/view/rows.h"

#include <inttypes.h>

#define GAP "   "
#define NEAR_LIMIT_SHARE 0.9

static const char *short_command(const char *command)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));

	return slash ? slash + 1 : command;
}

static void draw_title(struct canvas *canvas, const snapshot_vec *processes)
{
	const struct snapshot *first = processes->items;

	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_BOLD, "%" PRId64, first->pid);
	if (processes->len > 1)
		canvas_printf(canvas, STYLE_BOLD, " +%zu", processes->len - 1);
	canvas_printf(canvas, STYLE_PLAIN, " (CPython %s)" GAP "%s" GAP, first->python,
		      moment_text(first->time_ns).text);
	canvas_put(canvas, STYLE_DIM, short_command(first->command));
}

static void draw_totals(struct canvas *canvas, const struct memory_account *account)
{
	const struct snapshot_cgroup *cgroup = account->cgroup;

	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_PLAIN, "PSS ");
	canvas_put(canvas, STYLE_BOLD, units_bytes(account->sums.pss_bytes).text);
	canvas_printf(canvas, STYLE_PLAIN, GAP "RSS %s", units_bytes(account->sums.rss_bytes).text);
	if (!cgroup)
		return;
	double used = (double)cgroup->used_bytes, limit = (double)cgroup->limit_bytes;

	if (!cgroup->limit_bytes) {
		canvas_put(canvas, STYLE_DIM, GAP "its cgroup has no limit");
		return;
	}
	canvas_printf(canvas, used > NEAR_LIMIT_SHARE * limit ? STYLE_HOT : STYLE_PLAIN,
		      GAP "cgroup limit %s, of which %s is used", units_bytes(limit).text,
		      units_bytes(used).text);
	canvas_put(canvas, STYLE_DIM, " with caches");
}

static void draw_parts(struct canvas *canvas, const struct memory_account *account)
{
	const struct memory_sums *sums = &account->sums;
	double all_bytes = sums->pss_bytes + sums->parts[PART_SWAP];
	AUTO(grid_deinit) struct grid grid = { 0 };

	grid_add_column(&grid, (struct grid_column){ "BYTES", .right = true, .min_width = 6 });
	grid_add_column(&grid, (struct grid_column){ "%", .right = true, .min_width = 5 });
	grid_add_column(&grid, (struct grid_column){ "PART", .narrowest = 12 });
	for (enum memory_part part = 0; part < PART_COUNT; part++) {
		double bytes = sums->parts[part];
		enum style style = part == memory_cause(account) ? STYLE_BOLD
				   : bytes > 0			 ? STYLE_PLAIN
								 : STYLE_DIM;

		if (bytes <= 0 && !memory_parts[part].always_shown)
			continue;
		grid_add(&grid, style, bytes > 0 ? units_bytes(bytes).text : "0");
		grid_add(&grid, style,
			 bytes > 0 ? numbers_percent(bytes / MAX(all_bytes, bytes)).text : "-");
		grid_add(&grid, style, memory_parts[part].label);
	}
	canvas_line(canvas, BAR_NONE);
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}

static void draw_writers(struct canvas *canvas, const struct memory_account *account,
			 struct code_cache *cache)
{
	const struct profile *profile = account->table->profile;
	AUTO(grid_deinit) struct grid grid = { 0 };
	AUTO(map_deinit) struct map paths = { 0 };

	grid_add_column(&grid, (struct grid_column){ "WROTE", .right = true, .min_width = 6 });
	grid_add_column(&grid, (struct grid_column){ "LINE", .keep_end = true, .narrowest = 16 });
	grid_add_column(&grid, (struct grid_column){ "FUNCTION", .keep_end = true, .narrowest = 14,
						     .spare = 2 });
	grid_add_column(&grid, (struct grid_column){ "SOURCE", .narrowest = 20, .spare = 1 });
	VEC_EACH(row, &account->writers) {
		struct place place = table_place(account->table, *row);

		grid_add(&grid, STYLE_PLAIN,
			 units_bytes((double)(*row)->sums.own[COLUMN_TOUCHED]).text);
		grid_take(&grid, STYLE_PLACE, rows_location(profile, place, &paths));
		grid_add(&grid, STYLE_PLAIN, *place_home(place) ? place.function : "");
		grid_add(&grid, STYLE_PLAIN, rows_source(profile, cache, place));
	}
	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_PLAIN, "Pages that the forked processes first wrote:");
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}

static void draw_processes(struct canvas *canvas, const snapshot_vec *processes)
{
	static const struct grid_column headings[] = {
		{ "PID", .right = true, .min_width = 6 },
		{ "PSS", .right = true, .min_width = 5 },
		{ "RSS", .right = true, .min_width = 5, .spare = 2 },
		{ "OBJECTS", .right = true },
		{ "FREED", .right = true },
		{ "UNSHARED", .right = true },
		{ "COMMAND", .narrowest = 12, .spare = 1 },
	};
	AUTO(grid_deinit) struct grid grid = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(headings); i++)
		grid_add_column(&grid, headings[i]);
	VEC_EACH(process, processes) {
		struct memory_sums sums = memory_sums_of(process);
		double cells[] = { sums.pss_bytes, sums.rss_bytes, sums.parts[PART_OBJECTS],
				   memory_allocator_free_bytes(&sums), sums.parts[PART_UNSHARED] };

		grid_take(&grid, STYLE_PLACE, xasprintf("%" PRId64, process->pid));
		for (size_t i = 0; i < ARRAY_LEN(cells); i++)
			grid_add(&grid, STYLE_PLAIN,
				 cells[i] > 0 ? units_bytes(cells[i]).text : "-");
		grid_add(&grid, STYLE_DIM, short_command(process->command));
	}
	canvas_line(canvas, BAR_NONE);
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}

void memory_draw(struct canvas *canvas, const struct memory_account *account,
		 struct code_cache *cache)
{
	draw_title(canvas, account->processes);
	draw_totals(canvas, account);
	draw_parts(canvas, account);
	if (account->writers.len)
		draw_writers(canvas, account, cache);
	if (account->processes->len > 1)
		draw_processes(canvas, account->processes);
}
