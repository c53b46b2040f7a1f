#include "cli/cmd/command.h"
#include "cli/export/amount.h"
#include "cli/export/envelope.h"
#include "cli/export/outline.h"
#include "cli/inquiry/tree_trace.h"
#include "cli/view/branches.h"
#include "cli/view/rows.h"
#include "cli/view/summary.h"
#include "common/base/clock.h"

#include <math.h>

#define USUAL_SHARE 0.01
#define HOT_SHARE 0.2
#define WARM_SHARE 0.05
#define FLAGS_SUMS (FLAGS_GROUPING | FLAGS_MODE | FLAG(COLUMN) | FLAG(INVERTED) | FLAG(DUMP_SLOT))

struct tree {
	const struct answer *answer;
	metric_id metric;
	struct calltree calls;
	struct outline outline;
	double whole; /* before any filter */
};

static void tree_deinit(struct tree *tree)
{
	calltree_deinit(&tree->calls);
	outline_deinit(&tree->outline);
}

/* As in other rows: "cpu_s" and "cpu_total_s". */
static void set_amount(json_t *object, metric_id metric, bool total, uint64_t amount)
{
	enum column_unit unit = metric_info(metric)->unit;
	const char *name = metric_info(metric)->name;
	struct short_text stem = amount_name(metric);

	if (text_ends_with(stem.text, "_total"))
		stem.text[strlen(stem.text) - strlen("_total")] = '\0';
	AUTO(mem_release)
	char *key = xasprintf("%s%s%s", stem.text, total ? "_total" : "",
			      name + strlen(amount_name(metric).text));

	json_object_set_new(object, key,
			    unit == UNIT_NS ? json_real((double)amount / NS_PER_S)
					    : json_integer((json_int_t)MIN(amount, INT64_MAX)));
}

static void print_json(const struct tree *tree)
{
	json_t *rows = json_array(), *envelope = envelope_create(tree->answer, rows);

	VEC_EACH(row, &tree->outline.rows) {
		const struct call_label *label = calltree_label(&tree->calls, row->label);
		json_t *object = json_pack("{s:i}", "depth", (int)row->depth);

		json_object_update_new(
			object,
			row->pruned ? json_pack("{s:i}", "pruned", (int)row->pruned)
				    : json_pack("{s:s, s:s, s:i}", "function",
						calltree_string(&tree->calls, label->name), "file",
						calltree_string(&tree->calls, label->file), "line",
						label->line));
		set_amount(object, tree->metric, false, row->own);
		if (row->total)
			set_amount(object, tree->metric, true, row->total);
		json_array_append_new(rows, object);
	}
	json_object_set_new(envelope, "inverted", json_boolean(tree->outline.inverted));
	envelope_print(stdout, envelope);
}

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

static void add_row(struct grid *grid, const struct tree *tree, const struct outline_row *row,
		    const char *branch)
{
	const struct call_label *label = calltree_label(&tree->calls, row->label);
	const char *file = calltree_string(&tree->calls, label->file);
	double share = (double)(tree->outline.inverted ? row->own : row->total) / tree->whole;
	const char *library = filter_library_path(file);
	const char *path = library ?: text_basename(file);

	grid_take(grid,
		  share >= HOT_SHARE	? STYLE_HOT
		  : share >= WARM_SHARE ? STYLE_WARM
					: STYLE_PLAIN,
		  xasprintf("%s%%", numbers_percent(share).text));
	add_amount(grid, tree->metric, row->total);
	add_amount(grid, tree->metric, row->own);
	if (row->pruned) {
		grid_take(grid, STYLE_DIM, xasprintf("%s… %u smaller", branch, row->pruned));
		grid_add(grid, STYLE_DIM, "");
		return;
	}
	grid_take(grid, library || label->native ? STYLE_PLAIN : STYLE_BOLD,
		  xasprintf("%s%s", branch, calltree_string(&tree->calls, label->name)));
	grid_take(grid, STYLE_PLACE,
		  label->line > 0 ? xasprintf("%s:%d", path, label->line) : xstrdup(path));
}

static void draw(const struct tree *tree, struct canvas *canvas)
{
	size_t count = tree->outline.rows.len;
	AUTO(mem_release) uint32_t *depths = xcalloc(count, sizeof(*depths));
	AUTO(grid_deinit) struct grid grid = { 0 };
	bool inverted = tree->outline.inverted;

	summary_draw(canvas, tree->answer);
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		depths[i] = tree->outline.rows.items[i].depth;
	AUTO(mem_release) char **branches = branches_of(depths, count, canvas->width);

	grid_add_column(&grid, (struct grid_column){ "SHARE", .right = true });
	grid_add_column(&grid,
			(struct grid_column){ "TOTAL", true, .sorted = !inverted, .min_width = 7 });
	grid_add_column(&grid,
			(struct grid_column){ "OWN", true, .sorted = inverted, .min_width = 7 });
	grid_add_column(&grid, (struct grid_column){ "FUNCTION", .narrowest = 40 });
	grid_add_column(&grid, (struct grid_column){ "WHERE", .keep_end = true, .narrowest = 14,
						     .spare = 1 });
	for (size_t i = 0; i < count; i++) {
		add_row(&grid, tree, &tree->outline.rows.items[i], branches[i]);
		free(branches[i]);
	}
	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_DIM, "%s, with %s below", amount_title(tree->metric),
		      inverted ? "callers" : "callees");
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}

static bool check_flags(const struct options *options, struct error *err)
{
	bool trace = options->given & FLAG(TRACE);
	flag_set unused = options->given & (trace ? FLAGS_SUMS : FLAG(LIMIT));

	// Asking for what a trace shows anyway is no mistake.
	if (options->query.mode == MODE_WALL)
		unused &= ~FLAGS_MODE;
	if (options->query.by == BY_FUNCTION)
		unused &= ~FLAGS_GROUPING;
	if (options->query.sort == METRIC_WALL)
		unused &= ~FLAG(COLUMN);
	for (enum flag_id id = 0; id < FLAG_COUNT; id++)
		if (unused >> id & 1)
			return fail(err, ERR_USAGE, "--%s has no effect %s", flags[id].name,
				    trace ? "with --trace, which shows wall time by function"
					  : "on a tree. Try --prune-nodes 5 or --depth 10");
	if (options->query.by == BY_STACK)
		return fail(err, ERR_USAGE, "a tree is made of stacks. Try --by line");
	if (!(options->given & FLAG(COLUMN)))
		return true;
	if (options->given & FLAGS_MODE)
		return fail(err, ERR_USAGE,
			    "--column and --mode both say what to weigh by; give one");
	return metric_adds_up(options->query.sort) ||
	       fail(err, ERR_USAGE, "--column: %s does not add up. Try cpu, wall, alloc or live",
		    metric_info(options->query.sort)->name);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(tree_deinit) struct tree tree = { .answer = &inquiry.answer };
	double share = options->given & (FLAG(JSON) | FLAG(TRACE)) ? 0 : USUAL_SHARE;
	struct query query = options->query;

	if (!check_flags(options, err) || !options_share(options, FLAG_PRUNE_NODES, &share, err) ||
	    !options_depth(options, &tree.outline.max_depth, err) ||
	    !inquiry_open(&inquiry, options, options_argument(options, 0), err))
		return false;
	if (options->given & FLAG(TRACE))
		return tree_trace_print(&inquiry, options, share, tree.outline.max_depth, err);
	if (!(options->given & FLAGS_GROUPING))
		query.by = BY_FUNCTION;
	if (!inquiry_load(&inquiry, &query, err))
		return false;
	tree.metric = inquiry.answer.query.sort;
	tree.whole = fmax(metric_value(tree.metric, &inquiry.answer.whole_sums, 0), 1);
	calltree_init(&tree.calls, query.by, false);
	tree.calls.label = query.label;
	calltree_add(&tree.calls, inquiry.answer.profile, tree.metric, 0);
	tree.outline.inverted = options->given & FLAG(INVERTED);
	// Of what is shown, so that a filter does not prune all that it selects.
	tree.outline.least = (uint64_t)fmin(
		share * (double)tree.calls.nodes.items[CALLTREE_ROOT].total[0], 0x1p63);
	outline_fill(&tree.outline, &tree.calls);
	if (options->given & FLAG(JSON)) {
		print_json(&tree);
	} else {
		draw(&tree, &canvas);
		canvas_print(&canvas, stdout);
	}
	inquiry_print_notes(&inquiry);
	return true;
}

const struct command tree_command = {
	.name = "tree",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAGS_FLEET | FLAGS_TIME | FLAGS_FILTER | FLAGS_SUMS | FLAG(TRACE) |
		 FLAG(LIMIT) | FLAG(DEPTH) | FLAG(PRUNE_NODES) | FLAG(JSON),
	.summary = "print the call tree, or each call over time",
	.description =
		"Prints who calls whom, with total and own time; what is under 1% is added up.\n"
		"--trace needs profd attach --timeline, and prints the 200 longest calls.\n",
	.examples = "  profctl tree web --mode wall --mine\n"
		    "  profctl tree --inverted --depth 4         who calls the hottest functions\n"
		    "  profctl tree --exclude 'django/*' --prune-nodes 0.1\n"
		    "  profctl tree --trace --window checkout\n",
	.run = run,
};
