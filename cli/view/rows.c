#include "cli/view/rows.h"

#include "cli/view/badge.h"
#include "common/base/text.h"

/* Makes `tail`, which points into `path`, one folder longer. */
static const char *widen(const char *path, const char *tail)
{
	const char *slash = tail > path ? memrchr(path, '/', (size_t)(tail - 1 - path)) : NULL;

	return slash && slash > path ? slash + 1 : path;
}

static bool ends_with_parts(const char *path, const char *tail)
{
	size_t len = strlen(path), tail_len = strlen(tail);

	return len > tail_len && path[len - tail_len - 1] == '/' && text_ends_with(path, tail);
}

static const char *short_path(const struct profile *profile, const char *path)
{
	const char *library = filter_library_path(path), *tail = text_basename(path);

	if (library || path[0] == '<')
		return library ? library : path;
	if (text_starts_with(tail, "__"))
		tail = widen(path, tail);
	for (uint32_t id = 0; id < intern_count(&profile->functions); id++) {
		const char *other = profile_string(profile, profile_function(profile, id)->file);

		while (other != path && tail != path && ends_with_parts(other, tail) &&
		       !filter_library_path(other))
			tail = widen(path, tail);
	}
	return tail;
}

/* An extension's name, or a symbol made of it, without the tag that all extensions share. */
static char *without_abi_tag(const char *name)
{
	const char *tag = strstr(name, ".cpython-"), *end = tag ? strstr(tag, ".so") : NULL;

	return end ? xasprintf("%.*s%s", (int)(tag - name), name, end) : xstrdup(name);
}

char *rows_location(const struct profile *profile, struct place place, struct map *memo)
{
	if (!*place.file)
		return without_abi_tag(*place.library ? text_basename(place.library)
						      : place.function);
	const char *path = map_get(memo, (uintptr_t)place.file);

	if (!path) {
		path = short_path(profile, place.file);
		map_put(memo, (uintptr_t)place.file, (void *)path);
	}
	return place.line > 0 ? xasprintf("%s:%d", path, place.line) : xstrdup(path);
}

const char *rows_source(const struct profile *profile, struct code_cache *cache, struct place place)
{
	return code_statement(code_get(cache, profile, place.file, place.process), place.line);
}

static bool has_source(enum grouping by)
{
	return by == BY_LINE || by == BY_OPCODE || by == BY_STACK;
}

static bool holds(const struct table *table, struct code_cache *cache, const struct table_row *row,
		  const char *search)
{
	struct place place = table_place(table, row);
	AUTO(mem_release) char *text = NULL;

	if (grouping_is_owner(table->by))
		text = table_owner_title(table->profile, row->thread, table->by, table->label);
	else if (table->by == BY_THREAD)
		text = xasprintf("%d\n%d\n%s", place.process->pid, place.tid, place.thread_name);
	else if (table->by == BY_PROCESS)
		text = xasprintf("%d\n%s", place.process->pid,
				 profile_string(table->profile, place.process->command));
	else
		text = xasprintf("%s:%d\n%s\n%s\n%s", place_home(place), place.line,
				 table->by == BY_FILE ? "" : place.function,
				 table->by == BY_OPCODE ? place.opcode : "",
				 has_source(table->by) ? rows_source(table->profile, cache, place)
						       : "");
	return strcasestr(text, search) != NULL;
}

size_t rows_select(const struct answer *answer, struct code_cache *cache, const char *search,
		   size_t limit, row_vec *out)
{
	const struct table *table = &answer->table;
	size_t more = 0;

	VEC_EACH(row, &table->rows) {
		bool marked = answer->query.sort == COLUMN_CPU && *badge_of(answer, row);

		if (!(marked || numbers_matter(answer, &row->sums)) ||
		    (*search && !holds(table, cache, row, search)))
			continue;
		if (limit && out->len >= limit)
			more++;
		else
			vec_push(out, row);
	}
	return more;
}

static void add_name_columns(struct grid *grid, enum grouping by, bool rates)
{
	const struct grid_column pid = { "PID", .right = true, .min_width = 7 };
	// Amounts come with one more column, SHARE.
	const struct grid_column line = { "LINE", .keep_end = true, .min_width = 12,
					  .narrowest = rates ? 16 : 12 };

	if (by == BY_THREAD) {
		grid_add_column(grid,
				(struct grid_column){ "PID", true, .min_width = 7, .spare = 30 });
		grid_add_column(grid, (struct grid_column){ "TID", true, .min_width = 7 });
		grid_add_column(grid, (struct grid_column){ "THREAD", .narrowest = 16 });
	} else if (by == BY_PROCESS) {
		grid_add_column(grid, pid);
		grid_add_column(grid, (struct grid_column){ "COMMAND", .narrowest = 24 });
	} else if (grouping_is_owner(by)) {
		struct grid_column owner = { .narrowest = by == BY_ENDPOINT ? 36 : 24 };

		snprintf(owner.heading, sizeof(owner.heading), "%s",
			 by == BY_TASK	     ? "TASK"
			 : by == BY_ENDPOINT ? "ENDPOINT"
			 : by == BY_WINDOW   ? "WINDOW"
			 : by == BY_HOST     ? "HOST"
					     : "LABEL");
		grid_add_column(grid, owner);
	} else if (by == BY_STACK) {
		grid_add_column(grid, line);
		grid_add_column(grid, (struct grid_column){ "CALLED FROM", .narrowest = 24 });
	} else if (by == BY_FILE) {
		grid_add_column(grid,
				(struct grid_column){ "FILE", .keep_end = true, .narrowest = 24 });
	} else if (by == BY_FUNCTION) {
		grid_add_column(grid, (struct grid_column){ "FUNCTION", .keep_end = true,
							    .narrowest = 20 });
		grid_add_column(grid, line);
	} else {
		grid_add_column(grid, line);
		if (by == BY_OPCODE)
			grid_add_column(grid,
					(struct grid_column){ "OFFSET OPCODE", .narrowest = 20 });
		grid_add_column(grid,
				(struct grid_column){ "FUNCTION", .keep_end = true, .min_width = 14,
						      .narrowest = 14, .spare = 30 });
		grid_add_column(grid, (struct grid_column){ "SOURCE", .min_width = 20,
							    .narrowest = 20, .spare = 2 });
	}
}

static void add_line_cells(struct grid *grid, const struct table *table, struct code_cache *cache,
			   struct place place, struct map *paths)
{
	const char *source = rows_source(table->profile, cache, place);
	AUTO(mem_release) char *function = without_abi_tag(place.function);

	// An endpoint's name is too long for this column, so it stands in for the source.
	grid_take(grid, STYLE_PLACE,
		  filter_names_endpoint(place) ? xstrdup(FRAME_LIBRARY)
					       : rows_location(table->profile, place, paths));
	if (table->by == BY_OPCODE && place.offset == NO_OFFSET)
		grid_add(grid, STYLE_DIM, "     -");
	else if (table->by == BY_OPCODE)
		grid_take(grid, STYLE_PLAIN, xasprintf("%6d %s", place.offset, place.opcode));
	grid_add(grid, STYLE_PLAIN, *place_home(place) ? function : "");
	// A narrow screen has no column of functions, and this row would have no words at all.
	if (!*source && *place_home(place))
		grid_take(grid, STYLE_DIM, xasprintf("(in %s)", function));
	else if (!*source && filter_names_endpoint(place))
		grid_take(grid, STYLE_DIM, xasprintf("for %s", place.endpoint));
	else
		grid_add(grid, STYLE_PLAIN, source);
}

static char *describe_callers(const struct table *table, const struct table_row *row,
			      struct map *paths)
{
	struct buffer text = { 0 };

	for (uint32_t id = row->stack;
	     (id = profile_stack(table->profile, id)->caller) != NO_CALLER;) {
		struct place place = table_stack_place(table, row, id);
		AUTO(mem_release) char *location = rows_location(table->profile, place, paths);

		buffer_printf(&text, "%s%s", text.len ? " < " : "",
			      *place.file ? location : place.function);
	}
	return buffer_take(&text);
}

static void add_name_cells(struct grid *grid, const struct table *table, struct code_cache *cache,
			   const struct table_row *row, struct map *paths)
{
	struct place place = table_place(table, row);

	if (grouping_is_owner(table->by)) {
		grid_take(grid, STYLE_PLACE,
			  table_owner_title(table->profile, row->thread, table->by, table->label));
		return;
	}
	if (!grouping_is_code(table->by))
		grid_take(grid, STYLE_PLACE, xasprintf("%d", place.process->pid));
	if (table->by == BY_THREAD) {
		grid_take(grid, STYLE_PLACE, xasprintf("%d", place.tid));
		grid_add(grid, STYLE_PLAIN, place.thread_name);
	} else if (table->by == BY_PROCESS) {
		grid_add(grid, STYLE_PLAIN, profile_string(table->profile, place.process->command));
	} else if (table->by == BY_FILE) {
		grid_add(grid, STYLE_PLACE,
			 *place_home(place) ? place_home(place) : place.function);
	} else if (table->by == BY_STACK) {
		grid_take(grid, STYLE_PLACE,
			  *place.file ? rows_location(table->profile, place, paths)
				      : without_abi_tag(place.function));
		grid_take(grid, STYLE_PLAIN, describe_callers(table, row, paths));
	} else if (table->by == BY_FUNCTION) {
		grid_take(grid, STYLE_PLAIN, without_abi_tag(place.function));
		grid_take(grid, STYLE_PLACE,
			  *place_home(place) ? rows_location(table->profile, place, paths)
					     : xstrdup(""));
	} else {
		add_line_cells(grid, table, cache, place, paths);
	}
}

void rows_draw(struct canvas *canvas, const struct numbers *numbers, struct code_cache *cache,
	       const row_vec *rows, struct viewport viewport)
{
	const struct table *table = &numbers->answer->table;
	AUTO(grid_deinit) struct grid grid = { 0 };
	AUTO(map_deinit) struct map paths = { 0 };

	numbers_add_columns(numbers, &grid);
	add_name_columns(&grid, table->by, numbers->rates);
	for (size_t i = viewport.first; i < rows->len && i - viewport.first < viewport.height;
	     i++) {
		numbers_add_cells(numbers, &grid, &rows->items[i]->sums);
		add_name_cells(&grid, table, cache, rows->items[i], &paths);
		grid_add_badge(&grid, badge_of(numbers->answer, rows->items[i]));
	}
	grid_draw(&grid, canvas, viewport.cursor - viewport.first);
}
