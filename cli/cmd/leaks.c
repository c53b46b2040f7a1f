#include "cli/query/leaks.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/heap_inquiry.h"
#include "cli/inquiry/leak_holders.h"
#include "cli/inquiry/selection.h"
#include "cli/query/endpoints.h"
#include "cli/query/facts.h"
#include "cli/query/findings.h"
#include "cli/query/keepers.h"
#include "cli/query/whole_run.h"
#include "cli/view/summary.h"
#include "cli/view/tracebacks.h"
#include "common/base/clock.h"
#include "common/proto/protocol.h"

#include <math.h>

#define USUAL_ROWS 10
/* Of one leak's stacks the screen has this many, and none with less than this share. */
#define USUAL_STACKS 8
#define LEAST_STACK_SHARE 0.01
/* The rest is what happens to be in use at the moment. */
#define WHOLE_KEEPER_SHARE 0.9
#define DOUBTS_MAX 3
/* A line that is no leak is worth a note if it holds this share of all that grew. */
#define NOTEWORTHY_SHARE 0.1
#define ENOUGH_NS (15 * NS_PER_S)

/* An answer by stack, and the leaks that were found in the same chunks. */
struct verdict {
	struct answer *answer;
	struct leaks leaks;
	struct map rows; /* from the key of a stack to its row in the answer */
	snapshot_vec holders;
	struct keepers keepers;
};

static void verdict_deinit(struct verdict *verdict)
{
	leaks_deinit(&verdict->leaks);
	map_deinit(&verdict->rows);
	keepers_deinit(&verdict->keepers);
	snapshot_vec_deinit(&verdict->holders);
}

static const char *noun_of(const struct leaks *leaks)
{
	return grouping_names[leaks->filter->ends_in_endpoint ? BY_ENDPOINT : BY_LINE];
}

static void index_rows(struct verdict *verdict)
{
	const struct table *table = &verdict->answer->table;
	AUTO(mem_release) uint64_t *keys = leak_stacks_keys(table->profile);

	VEC_EACH(row, &table->rows)
		map_put(&verdict->rows, keys[row->stack], row);
}

static bool load(struct inquiry *inquiry, struct query query, struct verdict *verdict,
		 struct error *err)
{
	struct leaks *leaks = &verdict->leaks;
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
	query.filter = leaks_filter(&query.filter);
	heap_inquiry_answer(inquiry, &query);
	leaks->job_has_finished = whole_run_has_finished(&inquiry->answer);
	leaks_judge(leaks);
	index_rows(verdict);
	// The process knows which stack made each block, but not for which endpoint.
	if (!query.filter.ends_in_endpoint)
		leak_holders_ask(inquiry, leaks, &verdict->holders);
	keepers_init(&verdict->keepers, &verdict->holders, &query.filter);
	keepers_correct(&verdict->keepers, leaks, &verdict->rows, &inquiry->answer.notes);
	return true;
}

static const struct table_row *row_of_stack(const struct verdict *verdict,
					    const struct leak_stack *stack)
{
	return map_get(&verdict->rows, stack->key);
}

/* The line's stack that grew most, with the sums of all its stacks. False if it has none. */
static bool row_of(const struct verdict *verdict, const struct leak *leak, struct table_row *out)
{
	const struct table *table = &verdict->answer->table;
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
	// The table's order counts the warm-up, in which another stack may have filled a cache.
	if (found && leak->stacks.len)
		out->stack = row_of_stack(verdict, leak->stacks.items)->stack;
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
	if (leak->trend.kind == TREND_RESULTS)
		return xasprintf(
			"%s received %s of results from a pool's workers, and the job then "
			"finished: that is no leak",
			place, grown.text);
	return xasprintf("%s grew by %s and has stopped, as a cache does", place, grown.text);
}

/* Returns whether the lines that are no leak by themselves are one in sum. */
static bool note_rest(const struct leaks *leaks, struct answer *answer)
{
	double found_bytes_per_s = 0;

	for (size_t i = 0; i < leaks->found; i++)
		found_bytes_per_s += leaks->lines.items[i].trend.bytes_per_s;
	if (leaks->job_has_finished || leaks->rest.kind != TREND_LEAK ||
	    leaks->rest.bytes_per_s <= NOTEWORTHY_SHARE * found_bytes_per_s)
		return false;
	vec_push(&answer->notes,
		 xasprintf("%s/s%s is kept on lines that are too slow to judge one by one. %s",
			   units_bytes(leaks->rest.bytes_per_s).text, leaks->found ? " more" : "",
			   recording_is_live(answer->recording)
				   ? "Ask again later, or see: profctl holders"
				   : "See: profctl growth"));
	return true;
}

/* Returns whether a line that they name may yet prove to leak. */
static bool add_notes(const struct verdict *verdict)
{
	const struct leaks *leaks = &verdict->leaks;
	struct answer *answer = verdict->answer;
	AUTO(map_deinit) struct map paths = { 0 };
	double all_bytes = 0;
	struct table_row row;
	size_t doubts = 0;
	bool unsure = note_rest(leaks, answer);

	VEC_EACH(leak, &leaks->lines)
		all_bytes += fmax(flow_growth(&leak->trend.whole), 0);
	VEC_EACH(leak, &leaks->lines) {
		if (leak->trend.kind == TREND_LEAK ||
		    flow_growth(&leak->trend.whole) <= NOTEWORTHY_SHARE * all_bytes ||
		    !row_of(verdict, leak, &row) || doubts++ >= DOUBTS_MAX)
			continue;
		AUTO(mem_release)
		char *place =
			rows_location(answer->profile, table_place(&answer->table, &row), &paths);

		unsure |= leak->trend.kind == TREND_UNSURE;
		vec_push(&answer->notes,
			 describe_doubt(leak, place, recording_is_live(answer->recording)));
	}
	if (leaks->found && leaks->job_has_finished)
		vec_push(&answer->notes, xstrdup("a job's own results grow like this too, and are "
						 "no leak. It is one "
						 "if the job had no more use for that memory"));
	if (leaks->judged_ns < ENOUGH_NS)
		vec_push(
			&answer->notes,
			xasprintf("only %s were judged: a slow leak does not show yet, and a cache "
				  "that still fills looks like one",
				  units_duration(leaks->judged_ns).text));
	return unsure;
}

/* Takes over `object`, and returns it. */
static json_t *with_trend(json_t *object, const struct trend *trend)
{
	json_object_update_new(object,
			       json_pack("{s:o, s:o, s:o}", "leak_bytes_per_s",
					 heap_inquiry_json(trend->bytes_per_s), "sampled_count",
					 heap_inquiry_json(trend->judged.alloc_samples),
					 "sampled_freed_count",
					 heap_inquiry_json(trend->judged.freed_samples)));
	return object;
}

/* Takes over `object`, and returns it. */
static json_t *with_keepers(json_t *object, const struct verdict *verdict,
			    const struct leak_stack *stacks, size_t count)
{
	keeper_vec keepers = keepers_of(&verdict->keepers, stacks, count);
	AUTO(json_release) json_t *list = json_array();

	VEC_EACH(keeper, &keepers)
		json_array_append_new(list, json_pack("{s:s, s:f}", "path", keeper->path, "share",
						      keeper->share));
	if (keepers.len)
		json_object_set(object, "kept_by", list);
	vec_deinit(&keepers);
	return object;
}

static json_t *stacks_json(const struct verdict *verdict, const struct leak *leak)
{
	json_t *list = json_array();

	VEC_EACH(stack, &leak->stacks) {
		json_t *object = json_pack(
			"{s:f, s:o, s:o}", "share", stack->share, "growth_bytes",
			heap_inquiry_json(flow_growth(&stack->trend.whole)), "stack",
			envelope_stack(&verdict->answer->table, row_of_stack(verdict, stack)));

		json_array_append_new(
			list, with_keepers(with_trend(object, &stack->trend), verdict, stack, 1));
	}
	return list;
}

static void print_json(const struct verdict *verdict, size_t count)
{
	const struct leaks *leaks = &verdict->leaks;
	json_t *rows = json_array(), *envelope = envelope_create(verdict->answer, rows);
	struct table_row row;

	VEC_EACH(leak, &leaks->lines) {
		if (leak == leaks->lines.items + count)
			break;
		if (!row_of(verdict, leak, &row))
			continue;
		json_t *object = with_trend(envelope_row(verdict->answer, &row), &leak->trend);

		json_object_update_new(
			object,
			json_pack("{s:o, s:i, s:o, s:f, s:o}", "file", fact_string(leak->file),
				  "line", leak->line, "function", fact_string(leak->function),
				  "leak_probability", floor(leak->trend.probability * 1e6) / 1e6,
				  "stacks", stacks_json(verdict, leak)));
		if (leak->recycled_bytes != 0)
			json_object_update_new(
				object,
				json_pack("{s:o, s:o}", "growth_bytes",
					  heap_inquiry_json(flow_growth(&leak->trend.whole)),
					  "recycled_bytes",
					  heap_inquiry_json(leak->recycled_bytes)));
		if (leaks->filter->ends_in_endpoint)
			json_object_set_new(object, "endpoint",
					    fact_string(text_equal(leak->function, NO_ENDPOINT)
								? ""
								: leak->function));
		json_array_append_new(
			rows, with_keepers(object, verdict, leak->stacks.items, leak->stacks.len));
	}
	json_object_set_new(envelope, "by", json_string(noun_of(leaks)));
	json_object_set_new(envelope, "judged_s", json_real((double)leaks->judged_ns / NS_PER_S));
	json_object_set_new(envelope, "job_finished", json_boolean(leaks->job_has_finished));
	envelope_print(stdout, envelope);
}

/* How many of a leak's stacks are worth their room on the screen. */
static size_t count_shown(const struct leak *leak, bool shows_all)
{
	size_t count = MIN(leak->stacks.len, 1);

	while (count < leak->stacks.len &&
	       (shows_all ||
		(count < USUAL_STACKS && leak->stacks.items[count].share >= LEAST_STACK_SHARE)))
		count++;
	return count;
}

/* How many innermost frames the leak's first `count` stacks share, with one left over in each. */
static size_t count_shared(const struct verdict *verdict, const struct leak *leak, size_t count)
{
	const struct table *table = &verdict->answer->table;
	const struct table_row *first = row_of_stack(verdict, leak->stacks.items);
	size_t shared = SIZE_MAX;

	for (size_t i = 1; i < count; i++) {
		uint32_t ours = first->stack,
			 theirs = row_of_stack(verdict, &leak->stacks.items[i])->stack;
		size_t same = 0;

		for (;; same++) {
			struct place a = table_stack_place(table, first, ours),
				     b = table_stack_place(table, first, theirs);

			ours = profile_stack(table->profile, ours)->caller;
			theirs = profile_stack(table->profile, theirs)->caller;
			if (ours == NO_CALLER || theirs == NO_CALLER || a.line != b.line ||
			    !text_equal(a.file, b.file))
				break;
		}
		shared = MIN(shared, same);
	}
	return shared;
}

static void add_columns(struct tracebacks *view, bool has_shares)
{
	struct grid *grid = &view->grid;

	grid_add_column(grid, (struct grid_column){ "GROWTH/s", .right = true, .sorted = true });
	grid_add_column(grid, (struct grid_column){ "PROB", .right = true });
	if (has_shares)
		grid_add_column(grid, (struct grid_column){ "SHARE", .right = true });
	grid_add_column(grid, (struct grid_column){ "KEPT", .right = true, .min_width = 5 });
	grid_add_column(grid, (struct grid_column){ "FREED", .right = true, .spare = 2 });
	tracebacks_add_columns(view);
}

static void add_kept(struct grid *grid, const struct trend *trend)
{
	grid_add(grid, STYLE_PLAIN, units_bytes(flow_growth(&trend->whole)).text);
	grid_take(grid, STYLE_PLAIN,
		  xasprintf("%.0f/%.0f", trend->judged.freed_samples, trend->judged.alloc_samples));
}

static void add_keepers(struct tracebacks *view, const struct verdict *verdict,
			const struct leak_stack *stacks, size_t count, const char *indent)
{
	keeper_vec keepers = keepers_of(&verdict->keepers, stacks, count);

	VEC_EACH(keeper, &keepers)
		tracebacks_take_caption(view, STYLE_WARM,
					keeper->share >= WHOLE_KEEPER_SHARE
						? xasprintf("%skept by %s", indent, keeper->path)
						: xasprintf("%skept by %s (%.0f%%)", indent,
							    keeper->path, 100 * keeper->share));
	vec_deinit(&keepers);
}

static void add_branches(struct tracebacks *view, const struct verdict *verdict,
			 const struct leak *leak, size_t shown)
{
	size_t shared = count_shared(verdict, leak, shown);
	struct grid *grid = &view->grid;

	tracebacks_add_trunk(view, row_of_stack(verdict, leak->stacks.items), shared);
	for (const struct leak_stack *stack = leak->stacks.items; shown--; stack++) {
		grid_add(grid, STYLE_PLAIN, numbers_signed_bytes(stack->trend.bytes_per_s).text);
		grid_add(grid, STYLE_PLAIN, "");
		grid_take(grid, STYLE_WARM,
			  stack->share < LEAST_STACK_SHARE
				  ? xstrdup("<1%")
				  : xasprintf("%.0f%%", 100 * stack->share));
		add_kept(grid, &stack->trend);
		tracebacks_add_branch(view, row_of_stack(verdict, stack), shared);
		add_keepers(view, verdict, stack, 1, "  ");
	}
}

static void note_unshown(const struct verdict *verdict, const struct leak *leak, size_t shown)
{
	size_t more = leak->stacks.len - shown;
	AUTO(mem_release)
	char *place = *leak->file ? xasprintf("%s:%d", text_basename(leak->file), leak->line)
				  : xstrdup(leak->function);
	double share = 0;

	for (size_t i = shown; i < leak->stacks.len; i++)
		share += leak->stacks.items[i].share;
	if (share >= LEAST_STACK_SHARE)
		vec_push(&verdict->answer->notes,
			 xasprintf("%.0f%% of the leak at %s comes through %zu more stack%s; "
				   "--limit 0 shows all",
				   100 * share, place, more, more == 1 ? "" : "s"));
}

static void draw_leaks(struct canvas *canvas, struct tracebacks *view,
		       const struct verdict *verdict, size_t count, bool shows_all)
{
	const struct leak *leaks = verdict->leaks.lines.items;
	struct grid *grid = &view->grid;
	bool has_shares = false;
	struct table_row row;

	for (size_t i = 0; i < count; i++)
		has_shares |= count_shown(&leaks[i], shows_all) > 1;
	add_columns(view, has_shares);
	for (const struct leak *leak = leaks; count--; leak++) {
		size_t shown = count_shown(leak, shows_all);

		if (!row_of(verdict, leak, &row))
			continue;
		grid_add(grid, STYLE_HOT, numbers_signed_bytes(leak->trend.bytes_per_s).text);
		grid_take(grid, STYLE_PLAIN,
			  xasprintf("%.0f%%", floor(100 * leak->trend.probability)));
		if (has_shares)
			grid_add(grid, STYLE_PLAIN, "");
		add_kept(grid, &leak->trend);
		if (shown > 1) {
			add_branches(view, verdict, leak, shown);
		} else {
			tracebacks_add(view, &row);
			add_keepers(view, verdict, leak->stacks.items, leak->stacks.len, "");
		}
		note_unshown(verdict, leak, shown);
	}
	tracebacks_draw(view, canvas, &verdict->answer->notes);
}

static void draw_verdict(struct canvas *canvas, const struct leaks *leaks, bool unsure,
			 size_t count)
{
	bool is_one = leaks->found == 1;

	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	if (leaks->found && leaks->job_has_finished)
		canvas_printf(canvas, STYLE_WARM, "The job has finished. %zu %s%s kept ever more",
			      leaks->found, noun_of(leaks), is_one ? "" : "s");
	else if (leaks->found)
		canvas_printf(canvas, STYLE_HOT, "%zu %s%s", leaks->found, noun_of(leaks),
			      is_one ? " leaks" : "s leak");
	else if (unsure)
		canvas_put(canvas, STYLE_WARM, "No sure leak");
	else
		canvas_put(canvas, STYLE_GOOD, "No leak found");
	canvas_printf(canvas, STYLE_PLAIN, " in the %s after the warm-up%s",
		      units_duration(leaks->judged_ns).text,
		      count < leaks->found ? "; --limit 0 shows all" : "");
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	struct query query = options->query;
	AUTO(verdict_deinit)
	struct verdict verdict = { &inquiry.answer,
				   .leaks = { &query.filter, .wants_stacks = true } };
	AUTO(tracebacks_deinit)
	struct tracebacks view = { &inquiry.answer.table, &inquiry.code,
				   .depth = TRACEBACK_USUAL_DEPTH };
	size_t limit = options_limit(options, USUAL_ROWS);

	// As the last frame of each stack, an endpoint is judged as a line would be.
	query.filter.ends_in_endpoint = query.by == BY_ENDPOINT;
	if (!options_depth(options, &view.depth, err) ||
	    !inquiry_open(&inquiry, options, options_argument(options, 0), err) ||
	    !load(&inquiry, query, &verdict, err))
		return false;
	size_t count = limit ? MIN(limit, verdict.leaks.found) : verdict.leaks.found;
	bool unsure = add_notes(&verdict);

	answer_warn(&inquiry.answer, findings_outside_heap(&inquiry.answer));
	if (options->given & FLAG(JSON)) {
		print_json(&verdict, count);
	} else {
		summary_draw(&canvas, &inquiry.answer);
		draw_verdict(&canvas, &verdict.leaks, unsure, count);
		draw_leaks(&canvas, &view, &verdict, count, !limit);
		canvas_print(&canvas, stdout);
	}
	inquiry_print_notes(&inquiry);
	return true;
}

const struct command leaks_command = {
	.name = "leaks",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAGS_FLEET | FLAGS_TIME | FLAGS_FILTER | FLAG(BY_ENDPOINT) |
		 FLAG(LIMIT) | FLAG(DEPTH) | FLAG(JSON),
	.summary = "find the lines that keep ever more memory",
	.description =
		"Lists the lines that leak, the fastest first, each with the stacks that feed it\n"
		"and their SHARE. It needs profd attach --heap. FREED is how many of the sampled\n"
		"blocks were freed, and PROB how sure the leak is. A temporary or a full cache is\n"
		"not listed. If the process still runs and you may attach to it, each stack says\n"
		"what its memory is kept by.\n",
	.examples = "  sudo profd attach --heap 8597 && sleep 60 && profctl leaks\n"
		    "  profctl leaks web --last 1h --mine\n"
		    "  profctl leaks --json | jq '.rows[0].stack'\n",
	.run = run,
};
