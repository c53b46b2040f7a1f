#include "cli/export/slow.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/outline_view.h"
#include "cli/inquiry/slow_inquiry.h"
#include "cli/query/facts.h"
#include "cli/view/rows.h"
#include "cli/view/slow.h"
#include "cli/view/summary.h"
#include "common/base/clock.h"

#define USUAL_ROWS 10
#define RANK_MAX 9999999

static const char *find_source(void *context, struct place place)
{
	struct inquiry *inquiry = context;

	return rows_source(inquiry->answer.profile, &inquiry->code, place);
}

static void print_json(struct inquiry *inquiry, const struct slow_list *list, size_t first,
		       bool has_stacks)
{
	json_t *rows = json_array(), *envelope = envelope_create(&inquiry->answer, rows);

	for (size_t i = first; i < list->entries.len; i++)
		json_array_append_new(rows, slow_entry_json(list, &list->entries.items[i],
							    has_stacks, find_source, inquiry));
	// Sums and counts are of samples, and none were read.
	json_object_del(envelope, "samples");
	json_object_del(envelope, "totals");
	json_object_update_new(envelope, json_pack("{s:s, s:s, s:f}", "by", "request", "mode",
						   mode_name(MODE_WALL), "shortest_s",
						   (double)REQUEST_SHORTEST_NS / NS_PER_S));
	envelope_print(stdout, envelope);
}

static void draw_tree(struct canvas *canvas, const struct slow_list *list,
		      const struct slow_entry *entry, struct outline outline)
{
	AUTO(outline_view_deinit)
	struct outline_view view = { .outline = outline,
				     .metric = COLUMN_WAIT,
				     .whole = (double)MAX(slow_whole_ns(entry), 1) };
	struct profile parts = *list->profile;

	// No column has all three kinds of time, so one of them stands for their sum.
	memset(&parts.rows, 0, sizeof(parts.rows));
	REQUEST_EACH_PART(part, list->profile, entry->request)
		vec_push(&parts.rows,
			 (struct row){ part->stack,
				       entry->request->thread,
				       { [COLUMN_WAIT] = slow_total_ns(slow_times_of(part)) } });
	calltree_init(&view.calls, BY_LINE, false);
	calltree_add(&view.calls, &parts, view.metric, 0);
	vec_deinit(&parts.rows);
	outline_fill(&view.outline, &view.calls);
	canvas_line(canvas, BAR_NONE);
	outline_view_draw(&view, canvas);
}

static bool has_mostly_waited(const struct slow_list *list)
{
	VEC_EACH(entry, &list->entries)
		if (entry->times.wait_ns > slow_total_ns(entry->times) / 2)
			return true;
	return false;
}

static void draw_list(struct canvas *canvas, struct inquiry *inquiry, const struct slow_list *list)
{
	summary_draw_selection(canvas, &inquiry->answer);
	if (!list->entries.len)
		return;
	canvas_line(canvas, BAR_NONE);
	slow_draw_list(canvas, list, &inquiry->code);
	if (has_mostly_waited(list))
		vec_push(
			&inquiry->answer.notes,
			xstrdup("a wait may be for a CPU or the GIL; report --mode wall says why"));
	vec_push(&inquiry->answer.notes,
		 xstrdup("to see one as a tree, add --open ID, or --open 1 for the first"));
}

/* What --open names is an id, or else a place in the list, which becomes the limit. */
static bool parse_choice(const char *text, struct slow_choice *choice, struct error *err)
{
	int64_t rank;

	if (strlen(text) == SLOW_ID_LENGTH && !text[strspn(text, "0123456789abcdef")]) {
		*choice = (struct slow_choice){ .id = text, .limit = 1 };
		return true;
	}
	if (!units_parse_integer(text, 1, RANK_MAX, &rank, NULL))
		return fail(
			err, ERR_USAGE,
			"--open: \"%s\" is neither an ID of the list nor a place in it, such as 1",
			text);
	choice->limit = (size_t)rank;
	return true;
}

static bool check_found(const struct slow_list *list, struct slow_choice choice, struct error *err)
{
	if (list->entries.len == choice.limit)
		return true;
	if (choice.id)
		return fail(err, ERR_NOT_FOUND,
			    "no request %s is selected. Once a minute is over, only its slowest "
			    "are kept",
			    choice.id);
	return fail(err, ERR_NOT_FOUND, "there is no request %zu: the list has %zu", choice.limit,
		    list->entries.len);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(slow_list_deinit) struct slow_list list = { 0 };
	struct slow_choice choice = { .limit = options_limit(options, USUAL_ROWS) };
	struct outline outline = { .folds = !(options->given & FLAG(UNFOLD)) };
	const char *opened = options->values[FLAG_OPEN];

	if (!opened && options->given & (FLAG(UNFOLD) | FLAG(DEPTH)))
		return fail(err, ERR_USAGE, "--depth and --unfold shape the tree of --open");
	if ((opened && !parse_choice(opened, &choice, err)) ||
	    !options_depth(options, &outline.max_depth, err) ||
	    !inquiry_open(&inquiry, options, options_argument(options, 0), err) ||
	    !slow_inquiry_load(&inquiry, options->query, choice, err))
		return false;
	slow_list_init(&list, inquiry.answer.profile, choice.limit);
	if (opened && !check_found(&list, choice, err))
		return false;
	size_t first = opened ? choice.limit - 1 : 0;

	if (options->given & FLAG(JSON)) {
		print_json(&inquiry, &list, first, opened);
	} else if (opened) {
		slow_draw_entry(&canvas, &list, &list.entries.items[first], &inquiry.code);
		draw_tree(&canvas, &list, &list.entries.items[first], outline);
		if (!options->query.filter.mine)
			vec_push(&inquiry.answer.notes,
				 xstrdup("--mine leaves only your frames in the tree"));
	} else {
		draw_list(&canvas, &inquiry, &list);
	}
	canvas_print(&canvas, stdout);
	inquiry_print_notes(&inquiry);
	return true;
}

const struct command slow_command = {
	.name = "slow",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAGS_FLEET | FLAGS_TIME | FLAGS_FILTER | FLAG(LIMIT) | FLAG(OPEN) |
		 FLAG(DEPTH) | FLAG(UNFOLD) | FLAG(JSON),
	.summary = "list the slowest single requests and tasks",
	.description =
		"Prints the 10 slowest web requests and queued tasks that ended in the chosen\n"
		"time, each with the lines of yours where its time went. History keeps the\n"
		"slowest of each minute, so the list is no count of slow requests.\n",
	.examples = "  profctl slow web --last 1h\n"
		    "  profctl slow web --open 1                 the slowest one as a tree\n"
		    "  profctl slow web --at 03:12 --endpoint '/orders/*'\n"
		    "  profctl slow --json | jq '.rows[0].lines[0]'\n",
	.run = run,
};
