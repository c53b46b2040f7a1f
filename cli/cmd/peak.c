#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/heap_inquiry.h"
#include "cli/query/footprint.h"
#include "cli/query/moment.h"
#include "cli/view/summary.h"
#include "cli/view/tracebacks.h"
#include "common/base/clock.h"

#include <math.h>

#define USUAL_ROWS 15

/* The peak of the worker that TARGET names, or else the highest of all. */
static const struct heap_state *choose_heap(const struct profile *profile,
					    const struct recording *recording, const char *target)
{
	const struct heap_state *best = NULL;
	int64_t pid;

	if (!target || !units_parse_integer(target, 1, INT32_MAX, &pid, NULL) ||
	    pid == recording->pid)
		return footprint_of(profile).highest;
	VEC_EACH(heap, &profile->heaps)
		if (profile_process(profile, heap->process)->pid == pid &&
		    (!best || heap->peak_bytes > best->peak_bytes))
			best = heap;
	return best ?: footprint_of(profile).highest;
}

/* Other processes had their peaks at other moments, so their heap rows must not be added. */
static void keep_heap_of(struct profile *profile, uint32_t process)
{
	VEC_EACH(row, &profile->rows)
		if (profile_thread(profile, row->thread)->process != process)
			memset(row->values + COLUMN_ALLOC, 0,
			       (COLUMN_AT_PEAK + 1 - COLUMN_ALLOC) * sizeof(*row->values));
}

/* A table of one row: the stack that set the peak. It has none if that is not known. */
static void find_setter(const struct answer *answer, const struct heap_state *heap,
			struct table *out)
{
	const struct profile *profile = answer->profile;

	*out = (struct table){ .profile = profile, .by = BY_STACK };
	for (uint32_t id = 0; id < intern_count(&profile->threads) && !out->rows.len; id++)
		if (heap->peak_stack != NO_CALLER &&
		    profile_thread(profile, id)->process == heap->process)
			vec_push(&out->rows,
				 (struct table_row){
					 .frame = profile_stack(profile, heap->peak_stack)->frame,
					 .thread = id,
					 .stack = heap->peak_stack });
}

static json_t *peak_json(const struct answer *answer, const struct heap_state *heap,
			 const struct table *setter)
{
	json_t *peak =
		setter->rows.len ? envelope_names(setter, setter->rows.items) : json_object();

	json_object_set_new(peak, "bytes", heap_inquiry_json((double)heap->peak_bytes));
	json_object_set_new(peak, "time_ns", json_integer(heap->peak_ns));
	if (answer->recording->is_dumps)
		return peak;
	json_object_set_new(peak, "pid",
			    json_integer(profile_process(answer->whole, heap->process)->pid));
	json_object_set_new(peak, "python_bytes",
			    heap_inquiry_json((double)heap->python_peak_bytes));
	if (heap->peak_bytes)
		json_object_set_new(peak, "python_share",
				    json_real(round(1e6 * (double)heap->python_peak_bytes /
						    (double)heap->peak_bytes) /
					      1e6));
	return peak;
}

static void draw_headline(struct canvas *canvas, const struct answer *answer,
			  const struct heap_state *heap)
{
	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	if (!heap->peak_bytes) {
		canvas_put(canvas, STYLE_PLAIN,
			   "No peak: no block was sampled. For objects from before the attach: "
			   "profctl census");
		return;
	}
	canvas_put(canvas, STYLE_PLAIN, "Peak ");
	canvas_put(canvas, STYLE_HOT, units_bytes((double)heap->peak_bytes).text);
	canvas_printf(canvas, STYLE_PLAIN, " at %s.%03d", moment_text(heap->peak_ns).text,
		      (int)(heap->peak_ns % NS_PER_S / NS_PER_MS));
	if (answer->recording->is_dumps)
		return;
	double python = (double)heap->python_peak_bytes / (double)MAX(heap->peak_bytes, 1);

	canvas_printf(canvas, STYLE_PLAIN, " in pid %d: %.0f%% Python, %.0f%% native",
		      profile_process(answer->whole, heap->process)->pid, round(100 * python),
		      100 - round(100 * python));
}

static void draw(struct inquiry *inquiry, const struct heap_state *heap, const struct table *setter,
		 const row_vec *rows, size_t depth)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(tracebacks_deinit) struct tracebacks view = { setter, &inquiry->code, .depth = depth };
	struct answer *answer = &inquiry->answer;
	struct numbers numbers = { .answer = answer, .metrics = { COLUMN_AT_PEAK }, .count = 1 };

	summary_draw(&canvas, answer);
	draw_headline(&canvas, answer, heap);
	tracebacks_add_columns(&view);
	strcpy(view.grid.columns.items[0].heading, "SET BY");
	VEC_EACH(row, &setter->rows)
		tracebacks_add(&view, row);
	tracebacks_draw(&view, &canvas, &answer->notes);
	if (grouping_has_callees(answer->query.by))
		numbers.metrics[numbers.count++] = METRIC_AT_PEAK_TOTAL;
	if (rows->len) {
		canvas_line(&canvas, BAR_NONE);
		canvas_line(&canvas, BAR_NONE);
		canvas_put(&canvas, STYLE_PLAIN, "Live at that moment:");
		rows_draw(&canvas, &numbers, &inquiry->code, rows,
			  (struct viewport){ .height = rows->len, .cursor = GRID_NO_CURSOR });
	}
	canvas_print(&canvas, stdout);
}

static void print_json(const struct answer *answer, const struct heap_state *heap,
		       const struct table *setter, const row_vec *rows)
{
	json_t *list = json_array(), *envelope = envelope_create(answer, list);

	VEC_EACH(row, rows)
		json_array_append_new(list, envelope_row(answer, *row));
	json_object_set_new(envelope, "peak", peak_json(answer, heap, setter));
	envelope_print(stdout, envelope);
}

static void present(struct inquiry *inquiry, const struct options *options,
		    const struct heap_state *heap, size_t depth)
{
	struct answer *answer = &inquiry->answer;
	size_t limit = options_limit(options, USUAL_ROWS), more = 0;
	AUTO(table_deinit) struct table setter;
	row_vec rows = { 0 };

	find_setter(answer, heap, &setter);
	VEC_EACH(row, &answer->table.rows) {
		if (row->sums.own[COLUMN_AT_PEAK] && limit && rows.len == limit)
			more++;
		else if (row->sums.own[COLUMN_AT_PEAK])
			vec_push(&rows, row);
	}
	if (more && !(options->given & FLAG(LIMIT)))
		vec_push(&answer->notes, xasprintf("%zu more; --limit 0 shows all", more));
	if (answer->recording->is_dumps)
		vec_push(&answer->notes, xstrdup("this is the largest dump; a peak between two is "
						 "not seen"));
	if (answer->whole->heaps.len > 1)
		vec_push(&answer->notes,
			 xasprintf("this is one of %zu processes, whose heaps together reached %s. "
				   "For another: profctl peak PID",
				   answer->whole->heaps.len,
				   units_bytes(fmax((double)answer->heap.max_bytes,
						    (double)footprint_of(answer->whole)
							    .highest->peak_bytes))
					   .text));
	if (options->given & FLAG(JSON))
		print_json(answer, heap, &setter, &rows);
	else
		draw(inquiry, heap, &setter, &rows, depth);
	vec_deinit(&rows);
	inquiry_print_notes(inquiry);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	const char *target = options_argument(options, 0);
	size_t depth = TRACEBACK_USUAL_DEPTH;
	struct query query = options->query;

	if (!options_depth(options, &depth, err) || !inquiry_open(&inquiry, options, target, err) ||
	    !heap_inquiry_load(&inquiry, &query, COLUMN_AT_PEAK, err))
		return false;
	const struct heap_state *heap = choose_heap(&inquiry.profile, inquiry.source.recording,
						    target ?: options->selector.pid);

	if (!heap)
		return fail(err, ERR_NOT_FOUND, "no process had its heap sampled at that time");
	keep_heap_of(&inquiry.profile, heap->process);
	query.sort = COLUMN_AT_PEAK;
	heap_inquiry_answer(&inquiry, &query);
	// The filtered profile has the peak's stack as the filter leaves it.
	present(&inquiry, options, profile_find_heap(inquiry.answer.profile, heap->process), depth);
	return true;
}

const struct command peak_command = {
	.name = "peak",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAGS_TIME | FLAGS_FILTER | FLAG(BY) | FLAG(FUNCTION) |
		 FLAG(LIMIT) | FLAG(DEPTH) | FLAG(JSON),
	.summary = "show the heap at its highest, however brief",
	.description =
		"Prints the highest that one process's heap has been, when, the line that set it\n"
		"and what was live then. It needs profd attach --heap. The pid of a worker as\n"
		"TARGET chooses that worker.\n",
	.examples = "  sudo profd run --heap --name job -- python job.py; profctl peak job\n"
		    "  profctl peak web --at 03:12 --mine\n"
		    "  profctl peak --json | jq .peak.bytes\n",
	.run = run,
};
