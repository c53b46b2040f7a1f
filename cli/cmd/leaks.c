#include "cli/query/leaks.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/heap_inquiry.h"
#include "cli/inquiry/selection.h"
#include "cli/query/facts.h"
#include "cli/view/summary.h"
#include "cli/view/tracebacks.h"
#include "common/base/clock.h"

#include <math.h>

#define USUAL_ROWS 10
#define DOUBTS_MAX 3
/* A line that is no leak is worth a note if it holds this share of all that grew. */
#define NOTEWORTHY_SHARE 0.1
#define ENOUGH_NS (15 * NS_PER_S)

static bool load(struct inquiry *inquiry, struct query query, struct leaks *leaks,
		 struct error *err)
{
	struct span all = period_of_recording(inquiry->source.recording);
	struct period period = query.period;

	if (!period_resolve(&period, query.last_ns, inquiry->source.recording, err))
		return false;
	inquiry->source.step_ns =
		leaks_step_ns((period.until_ns ? MIN(period.until_ns, all.end_ns) : all.end_ns) -
			      MAX(period.since_ns, all.start_ns));
	if (!selection_load(&inquiry->source, &query, &inquiry->profile, inquiry_add_to_leaks,
			    leaks, err) ||
	    !heap_inquiry_check(&inquiry->profile, inquiry->source.recording, COLUMN_ALLOC, err))
		return false;
	query.by = BY_STACK;
	query.sort = METRIC_GROWTH;
	heap_inquiry_answer(inquiry, &query);
	leaks_judge(leaks);
	return true;
}

/* The line's stack that grew most, with the sums of all its stacks. False if it has none. */
static bool row_of(const struct leak *leak, const struct table *table, struct table_row *out)
{
	bool found = false;

	VEC_EACH(row, &table->rows) {
		if (!leak_owns(leak, table->profile, row->stack))
			continue;
		if (found) {
			columns_add(out->sums.own, row->sums.own);
			columns_add(out->sums.total, row->sums.total);
		} else {
			*out = *row;
		}
		found = true;
	}
	return found;
}

static char *describe_doubt(const struct leak *leak, const char *place, bool is_live)
{
	struct short_text grown = units_bytes(flow_growth(&leak->trend.whole));

	if (leak->trend.kind == TREND_UNSURE)
		return xasprintf("%s grew by %s, and may leak: too few rises to tell. %s", place,
				 grown.text, is_live ? "Ask again later" : "Record for longer");
	if (leak->trend.kind == TREND_START_UP)
		return xasprintf("%s grew by %s, but only early in the life of each process", place,
				 grown.text);
	return xasprintf("%s grew by %s and has stopped, as a cache does", place, grown.text);
}

/* Returns whether a line that they name may yet prove to leak. */
static bool add_notes(struct answer *answer, const struct leaks *leaks)
{
	AUTO(map_deinit) struct map paths = { 0 };
	double all_bytes = 0;
	struct table_row row;
	size_t doubts = 0;
	bool unsure = false;

	VEC_EACH(leak, &leaks->lines)
		all_bytes += fmax(flow_growth(&leak->trend.whole), 0);
	VEC_EACH(leak, &leaks->lines) {
		if (leak->trend.kind == TREND_LEAK ||
		    flow_growth(&leak->trend.whole) <= NOTEWORTHY_SHARE * all_bytes ||
		    !row_of(leak, &answer->table, &row) || doubts++ >= DOUBTS_MAX)
			continue;
		AUTO(mem_release)
		char *place =
			rows_location(answer->profile, table_place(&answer->table, &row), &paths);

		unsure |= leak->trend.kind == TREND_UNSURE;
		vec_push(&answer->notes,
			 describe_doubt(leak, place, recording_is_live(answer->recording)));
	}
	if (leaks->judged_ns < ENOUGH_NS)
		vec_push(
			&answer->notes,
			xasprintf("only %s were judged: a slow leak does not show yet, and a cache "
				  "that still fills looks like one",
				  units_duration(leaks->judged_ns).text));
	return unsure;
}

static void print_json(const struct answer *answer, const struct leaks *leaks, size_t count)
{
	json_t *rows = json_array(), *envelope = envelope_create(answer, rows);
	struct table_row row;

	for (size_t i = 0; i < count; i++) {
		const struct leak *leak = &leaks->lines.items[i];
		const struct trend *trend = &leak->trend;

		if (!row_of(leak, &answer->table, &row))
			continue;
		json_t *object = envelope_row(answer, &row);

		json_object_update_new(
			object, json_pack("{s:o, s:i, s:o, s:f, s:o, s:o, s:o}", "file",
					  fact_string(leak->file), "line", leak->line, "function",
					  fact_string(leak->function), "leak_probability",
					  floor(trend->probability * 1e6) / 1e6, "leak_bytes_per_s",
					  heap_inquiry_json(trend->bytes_per_s), "sampled_count",
					  heap_inquiry_json(trend->judged.alloc_samples),
					  "sampled_freed_count",
					  heap_inquiry_json(trend->judged.freed_samples)));
		json_array_append_new(rows, object);
	}
	json_object_set_new(envelope, "by", json_string("line"));
	json_object_set_new(envelope, "judged_s", json_real((double)leaks->judged_ns / NS_PER_S));
	envelope_print(stdout, envelope);
}

static void draw_leaks(struct canvas *canvas, struct inquiry *inquiry, const struct leaks *leaks,
		       size_t count, size_t depth)
{
	AUTO(tracebacks_deinit)
	struct tracebacks view = { &inquiry->answer.table, &inquiry->code, .depth = depth };
	struct grid *grid = &view.grid;
	struct table_row row;

	grid_add_column(grid, (struct grid_column){ "GROWTH/s", .right = true, .sorted = true });
	grid_add_column(grid, (struct grid_column){ "PROB", .right = true });
	grid_add_column(grid, (struct grid_column){ "KEPT", .right = true, .min_width = 5 });
	grid_add_column(grid, (struct grid_column){ "FREED", .right = true, .spare = 2 });
	tracebacks_add_columns(&view);
	for (size_t i = 0; i < count; i++) {
		const struct trend *trend = &leaks->lines.items[i].trend;

		if (!row_of(&leaks->lines.items[i], view.table, &row))
			continue;
		grid_add(grid, STYLE_HOT, numbers_signed_bytes(trend->bytes_per_s).text);
		grid_take(grid, STYLE_PLAIN, xasprintf("%.0f%%", floor(100 * trend->probability)));
		grid_add(grid, STYLE_PLAIN, units_bytes(flow_growth(&trend->whole)).text);
		grid_take(grid, STYLE_PLAIN,
			  xasprintf("%.0f/%.0f", trend->judged.freed_samples,
				    trend->judged.alloc_samples));
		tracebacks_add(&view, &row);
	}
	tracebacks_draw(&view, canvas, &inquiry->answer.notes);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(leaks_deinit) struct leaks leaks = { .filter = &options->query.filter };
	size_t limit = options_limit(options, USUAL_ROWS), depth = TRACEBACK_USUAL_DEPTH;

	if (!options_depth(options, &depth, err) ||
	    !inquiry_open(&inquiry, options, options_argument(options, 0), err) ||
	    !load(&inquiry, options->query, &leaks, err))
		return false;
	size_t count = limit ? MIN(limit, leaks.found) : leaks.found;
	bool unsure = add_notes(&inquiry.answer, &leaks);

	if (options->given & FLAG(JSON)) {
		print_json(&inquiry.answer, &leaks, count);
	} else {
		summary_draw(&canvas, &inquiry.answer);
		canvas_line(&canvas, BAR_NONE);
		canvas_line(&canvas, BAR_NONE);
		if (leaks.found)
			canvas_printf(&canvas, STYLE_HOT, "%zu line%s", leaks.found,
				      leaks.found == 1 ? " leaks" : "s leak");
		else if (unsure)
			canvas_put(&canvas, STYLE_WARM, "No sure leak");
		else
			canvas_put(&canvas, STYLE_GOOD, "No leak found");
		canvas_printf(&canvas, STYLE_PLAIN, " in the %s after the warm-up%s",
			      units_duration(leaks.judged_ns).text,
			      count < leaks.found ? "; --limit 0 shows all" : "");
		draw_leaks(&canvas, &inquiry, &leaks, count, depth);
		canvas_print(&canvas, stdout);
	}
	inquiry_print_notes(&inquiry);
	return true;
}

const struct command leaks_command = {
	.name = "leaks",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAGS_FLEET | FLAGS_TIME | FLAGS_FILTER | FLAG(LIMIT) |
		 FLAG(DEPTH) | FLAG(JSON),
	.summary = "find the lines that keep ever more memory",
	.description =
		"Lists the lines that leak, the fastest first, each with its stack. It needs\n"
		"profd attach --heap. FREED is how many of the sampled blocks were freed, and\n"
		"PROB how sure the leak is. A temporary or a full cache is not listed.\n",
	.examples = "  sudo profd attach --heap 8597 && sleep 60 && profctl leaks\n"
		    "  profctl leaks web --last 1h --mine\n"
		    "  profctl leaks --json | jq '.rows[0].stack'\n",
	.run = run,
};
