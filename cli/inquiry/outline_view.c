#include "cli/inquiry/outline_view.h"

#include "cli/view/branches.h"
#include "cli/view/numbers.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define HOT_SHARE 0.2
#define WARM_SHARE 0.05

static void add_amount(struct grid *grid, metric_id metric, uint64_t amount)
{
	enum column_unit unit = metric_info(metric)->unit;

	if (!amount)
		grid_add(grid, STYLE_DIM, "-");
	else if (unit == UNIT_BYTES)
		grid_add(grid, STYLE_PLAIN, units_bytes((double)amount).text);
	else if (unit == UNIT_NS)
		grid_take(grid, STYLE_PLAIN, xasprintf("%.3fs", (double)amount / NS_PER_S));
	else
		grid_take(grid, STYLE_PLAIN, xasprintf("%ju", (uintmax_t)amount));
}

/* An installed file's package, down to one folder inside it. The caller frees it. */
static char *package_of(const struct calltree *calls, uint32_t label)
{
	const char *file = calltree_string(calls, calltree_label(calls, label)->file);
	const char *path = filter_library_path(file) ?: text_basename(file);
	const char *first = strchrnul(path, '/'), *second = *first ? strchr(first + 1, '/') : NULL;

	return xasprintf("%.*s", (int)((second ?: first) - path), path);
}

static char *describe_fold(const struct calltree *calls, const struct outline_row *row,
			   const char *branch)
{
	AUTO(mem_release) char *first = package_of(calls, row->label);
	AUTO(mem_release) char *last = package_of(calls, row->last_label);
	bool is_one = text_equal(first, last);

	return xasprintf("%s… %u frames: %s%s%s", branch, row->folded, first, is_one ? "" : " to ",
			 is_one ? "" : last);
}

static void add_row(struct grid *grid, const struct outline_view *view,
		    const struct outline_row *row, const char *branch)
{
	const struct call_label *label = calltree_label(&view->calls, row->label);
	const char *file = calltree_string(&view->calls, label->file);
	double share = (double)(view->outline.inverted ? row->own : row->total) / view->whole;
	const char *path = filter_library_path(file) ?: text_basename(file);

	grid_take(grid,
		  share >= HOT_SHARE	? STYLE_HOT
		  : share >= WARM_SHARE ? STYLE_WARM
					: STYLE_PLAIN,
		  xasprintf("%s%%", numbers_percent(share).text));
	add_amount(grid, view->metric, row->total);
	add_amount(grid, view->metric, row->own);
	if (row->pruned || row->folded) {
		grid_take(grid, STYLE_DIM,
			  row->folded ? describe_fold(&view->calls, row, branch)
				      : xasprintf("%s… %u smaller", branch, row->pruned));
		grid_add(grid, STYLE_DIM, "");
		return;
	}
	grid_take(grid, label->installed || label->native ? STYLE_PLAIN : STYLE_BOLD,
		  xasprintf("%s%s", branch, calltree_string(&view->calls, label->name)));
	grid_take(grid, STYLE_PLACE,
		  label->line > 0 ? xasprintf("%s:%d", path, label->line) : xstrdup(path));
}

void outline_view_draw(const struct outline_view *view, struct canvas *canvas)
{
	size_t count = view->outline.rows.len;
	AUTO(mem_release) uint32_t *depths = xcalloc(count, sizeof(*depths));
	AUTO(grid_deinit) struct grid grid = { 0 };
	bool inverted = view->outline.inverted;

	for (size_t i = 0; i < count; i++)
		depths[i] = view->outline.rows.items[i].depth;
	AUTO(mem_release) char **branches = branches_of(depths, count, canvas->width);

	grid_add_column(&grid, (struct grid_column){ "SHARE", .right = true });
	grid_add_column(&grid,
			(struct grid_column){ "TOTAL", true, .sorted = !inverted, .min_width = 7 });
	grid_add_column(&grid,
			(struct grid_column){ "OWN", true, .sorted = inverted, .min_width = 7 });
	grid_add_column(&grid, (struct grid_column){
				       "FUNCTION",
				       .narrowest = MAX(40, branches_least_width(branches, count,
										 canvas->width)) });
	grid_add_column(&grid, (struct grid_column){ "WHERE", .keep_end = true, .narrowest = 14,
						     .spare = 1 });
	for (size_t i = 0; i < count; i++) {
		add_row(&grid, view, &view->outline.rows.items[i], branches[i]);
		free(branches[i]);
	}
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}

void outline_view_deinit(struct outline_view *view)
{
	calltree_deinit(&view->calls);
	outline_deinit(&view->outline);
}
