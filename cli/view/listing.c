#include "cli/view/listing.h"

#include "cli/view/badge.h"
#include "common/base/text.h"

#define CONTEXT_LINES 3

static int compare_lines(const void *a_pointer, const void *b_pointer)
{
	const struct listing_line *a = a_pointer, *b = b_pointer;

	return (a->number > b->number) - (a->number < b->number);
}

/* Adds the file's lines from `first` to `last`, but for those that the listing is past. */
static void add_plain_lines(struct listing *listing, int64_t first, int64_t last)
{
	int64_t done = listing->lines.len ? listing->lines.items[listing->lines.len - 1].number : 0;

	first = MAX(first, MAX(done, 0) + 1);
	for (int64_t number = first; number <= MIN(last, (int64_t)listing->code->lines.len);
	     number++)
		vec_push(&listing->lines, (struct listing_line){ .number = (int32_t)number });
}

static void interleave(struct listing *listing, const struct listing *sampled, int64_t context)
{
	int64_t previous = 0;

	VEC_EACH(line, &sampled->lines) {
		if (previous)
			add_plain_lines(listing, previous + 1,
					MIN(previous + context, line->number - 1));
		if (previous && listing->code->lines.len &&
		    line->number - previous > 2 * context + 1)
			vec_push(&listing->lines, (struct listing_line){ .number = LISTING_GAP });
		add_plain_lines(listing, line->number - context, line->number - 1);
		vec_push(&listing->lines, *line);
		previous = line->number;
	}
	add_plain_lines(listing, previous + 1, previous + context);
}

void listing_init(struct listing *listing, const struct answer *answer, struct code_cache *cache,
		  const char *file, bool excerpt)
{
	AUTO(listing_deinit) struct listing sampled = { 0 };
	const struct table *table = &answer->table;

	*listing = (struct listing){ 0 };
	VEC_EACH(row, &table->rows) {
		struct place place = table_place(table, row);

		if (!text_equal(place.file, file))
			continue;
		if (!listing->code)
			listing->code = code_get(cache, table->profile, place.file, place.process);
		vec_push(&sampled.lines, (struct listing_line){ MAX(place.line, 0), row });
	}
	if (!sampled.lines.len)
		return;
	qsort(sampled.lines.items, sampled.lines.len, sizeof(*sampled.lines.items), compare_lines);
	interleave(listing, &sampled, excerpt ? CONTEXT_LINES : INT32_MAX);
}

void listing_deinit(struct listing *listing)
{
	vec_deinit(&listing->lines);
}

static void add_source_cell(struct grid *grid, const struct listing *listing,
			    const struct answer *answer, const struct listing_line *line)
{
	const char *text = code_line(listing->code, line->number);

	if (!*text && line->row)
		grid_take(grid, STYLE_DIM,
			  xasprintf("(in %s)", table_place(&answer->table, line->row).function));
	else if (line->row && numbers_heat(answer, &line->row->sums) != STYLE_PLAIN)
		grid_add(grid, STYLE_BOLD, text);
	else
		grid_add(grid,
			 *code_statement(listing->code, line->number) == '#' ? STYLE_DIM
									     : STYLE_PLAIN,
			 text);
}

void listing_draw(struct canvas *canvas, const struct listing *listing,
		  const struct numbers *numbers, struct viewport viewport)
{
	AUTO(grid_deinit) struct grid grid = { 0 };

	numbers_add_columns(numbers, &grid);
	grid_add_column(&grid, (struct grid_column){ "LINE", .right = true, .min_width = 5 });
	grid_add_column(&grid, (struct grid_column){ "SOURCE", .min_width = 42, .narrowest = 42 });
	for (size_t i = viewport.first;
	     i < listing->lines.len && i - viewport.first < viewport.height; i++) {
		const struct listing_line *line = &listing->lines.items[i];

		numbers_add_cells(numbers, &grid, line->row ? &line->row->sums : NULL);
		if (line->number > 0)
			grid_take(&grid, line->row ? STYLE_PLACE : STYLE_DIM,
				  xasprintf("%d", line->number));
		else
			grid_add(&grid, STYLE_DIM, line->row ? "?" : "...");
		add_source_cell(&grid, listing, numbers->answer, line);
		grid_add_badge(&grid, badge_of(numbers->answer, line->row));
	}
	grid_draw(&grid, canvas, viewport.cursor - viewport.first);
}
