#include "cli/cmd/command.h"
#include "cli/export/amount.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/outline_view.h"
#include "cli/inquiry/tree_trace.h"
#include "cli/view/summary.h"
#include "common/base/clock.h"

#include <math.h>

#define USUAL_SHARE 0.01
#define FLAGS_SUMS                                                                    \
	(FLAGS_GROUPING | FLAGS_MODE | FLAG(COLUMN) | FLAG(INVERTED) | FLAG(UNFOLD) | \
	 FLAG(DUMP_SLOT))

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

static void print_json(const struct answer *answer, const struct outline_view *tree)
{
	json_t *rows = json_array(), *envelope = envelope_create(answer, rows);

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

static void draw(struct answer *answer, const struct outline_view *tree)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	bool has_folds = false;

	summary_draw(&canvas, answer);
	if (tree->outline.rows.len) {
		canvas_line(&canvas, BAR_NONE);
		canvas_line(&canvas, BAR_NONE);
		canvas_printf(&canvas, STYLE_DIM, "%s, with %s below", amount_title(tree->metric),
			      tree->outline.inverted ? "callers" : "callees");
		outline_view_draw(tree, &canvas);
	}
	canvas_print(&canvas, stdout);
	VEC_EACH(row, &tree->outline.rows)
		has_folds |= row->folded > 0;
	if (has_folds)
		vec_push(&answer->notes,
			 xstrdup("--unfold shows the library frames that only pass a call on"));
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
	AUTO(outline_view_deinit)
	struct outline_view tree = { .outline.folds =
					     !(options->given & (FLAG(JSON) | FLAG(UNFOLD))) };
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
	calltree_init(&tree.calls, query.by, false);
	tree.calls.label = query.label;
	calltree_add(&tree.calls, inquiry.answer.profile, tree.metric, 0);
	// A tree has no row that is set aside, so its roots may be more than a table's rows share.
	tree.whole = fmax(metric_value(tree.metric, &inquiry.answer.share_sums, 0),
			  fmax((double)tree.calls.nodes.items[CALLTREE_ROOT].total[0], 1));
	tree.outline.inverted = options->given & FLAG(INVERTED);
	// Of what is shown, so that a filter does not prune all that it selects.
	tree.outline.least = (uint64_t)fmin(
		share * (double)tree.calls.nodes.items[CALLTREE_ROOT].total[0], 0x1p63);
	outline_fill(&tree.outline, &tree.calls);
	if (options->given & FLAG(JSON))
		print_json(&inquiry.answer, &tree);
	else
		draw(&inquiry.answer, &tree);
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
		"A chain of library frames that only pass a call on is folded into one row.\n"
		"--trace needs profd attach --timeline, and prints the 200 longest calls.\n",
	.examples = "  profctl tree web --mode wall --mine\n"
		    "  profctl tree --inverted --depth 4         who calls the hottest functions\n"
		    "  profctl tree --exclude 'django/*' --prune-nodes 0.1\n"
		    "  profctl tree --trace --window checkout\n",
	.run = run,
};
