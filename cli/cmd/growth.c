#include "cli/query/growth.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/export/output.h"
#include "cli/inquiry/cadence.h"
#include "cli/inquiry/heap_inquiry.h"
#include "cli/inquiry/selection.h"
#include "cli/query/moment.h"
#include "cli/query/origin.h"
#include "cli/view/summary.h"
#include "cli/view/tracebacks.h"
#include "common/base/log.h"

#include <math.h>

#define USUAL_ROWS 40

struct watch {
	const struct options *options;
	struct query query;
	struct inquiry inquiry;
	struct growth growth;
	struct output output;
	size_t depth, periods;
	struct intern said; /* notes, which are not repeated with each report */
};

static void watch_deinit(struct watch *watch)
{
	inquiry_deinit(&watch->inquiry);
	growth_deinit(&watch->growth);
	output_deinit(&watch->output);
	intern_deinit(&watch->said);
}

static json_t *with_growth(json_t *object, const struct sums *sums)
{
	json_object_set_new(object, "growth_bytes", heap_inquiry_json(growth_bytes(sums->own)));
	json_object_set_new(object, "growth_count", heap_inquiry_json(growth_count(sums->own)));
	return object;
}

static void print_json(const struct watch *watch, const row_vec *rows)
{
	const struct answer *answer = &watch->inquiry.answer;
	struct growth_totals totals = growth_totals_of(&answer->table);
	json_t *list = json_array(), *envelope = envelope_create(answer, list);

	VEC_EACH(row, rows)
		json_array_append_new(list, with_growth(envelope_row(answer, *row), &(*row)->sums));
	envelope_add_totals(envelope, with_growth(json_object(), &answer->table.sums));
	envelope_add_totals(envelope,
			    json_pack("{s:o, s:o, s:o, s:o}", "acquired_bytes",
				      heap_inquiry_json(totals.acquired_bytes), "acquired_count",
				      heap_inquiry_json(totals.acquired_count), "released_bytes",
				      heap_inquiry_json(totals.released_bytes), "released_count",
				      heap_inquiry_json(totals.released_count)));
	if (watch->options->given & FLAG(EVERY)) {
		json_dumpf(envelope, watch->output.file,
			   JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
		fputc('\n', watch->output.file);
		json_decref(envelope);
	} else {
		envelope_print(watch->output.file, envelope);
	}
}

static void draw_totals(struct canvas *canvas, const struct answer *answer)
{
	struct growth_totals totals = growth_totals_of(&answer->table);
	struct span extent = profile_extent(answer->whole);

	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_PLAIN, "Growth ");
	canvas_put(canvas, STYLE_BOLD,
		   numbers_signed_bytes(totals.acquired_bytes - totals.released_bytes).text);
	canvas_printf(canvas, STYLE_PLAIN, " from %s to %s", moment_text(extent.start_ns).text,
		      moment_text(extent.end_ns).text);
	if (answer_memory(answer)->max_bytes)
		canvas_printf(canvas, STYLE_PLAIN, ", max %s %s", answer_memory(answer)->name,
			      units_bytes((double)answer_memory(answer)->max_bytes).text);
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_PLAIN, "Acquired %s in %.0f blocks, released %s in %.0f",
		      units_bytes(totals.acquired_bytes).text, totals.acquired_count,
		      units_bytes(totals.released_bytes).text, totals.released_count);
}

static void draw(struct watch *watch, const row_vec *rows)
{
	struct answer *answer = &watch->inquiry.answer;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(watch->output.file);
	AUTO(tracebacks_deinit)
	struct tracebacks view = { &answer->table, &watch->inquiry.code, .depth = watch->depth };
	struct grid *grid = &view.grid;

	summary_draw(&canvas, answer);
	draw_totals(&canvas, answer);
	grid_add_column(grid, (struct grid_column){ "GROWTH", .right = true, .sorted = true });
	grid_add_column(grid, (struct grid_column){ "BLOCKS", .right = true, .min_width = 7 });
	grid_add_column(grid,
			(struct grid_column){ "LIVE", .right = true, .min_width = 6, .spare = 2 });
	tracebacks_add_columns(&view);
	VEC_EACH(row, rows) {
		const uint64_t *own = (*row)->sums.own;

		grid_add(grid, growth_bytes(own) > 0 ? STYLE_WARM : STYLE_GOOD,
			 numbers_signed_bytes(growth_bytes(own)).text);
		grid_take(grid, STYLE_PLAIN, xasprintf("%+.0f", growth_count(own)));
		grid_add(grid, STYLE_PLAIN, units_bytes((double)own[COLUMN_LIVE]).text);
		tracebacks_add(&view, *row);
	}
	tracebacks_draw(&view, &canvas, &answer->notes);
	if (watch->options->given & FLAG(EVERY))
		canvas_line(&canvas, BAR_NONE);
	canvas_print(&canvas, watch->output.file);
}

static bool report(struct watch *watch, struct error *err)
{
	const struct options *options = watch->options;
	struct inquiry *inquiry = &watch->inquiry;
	struct answer *answer = &inquiry->answer;
	size_t limit = options_limit(options, USUAL_ROWS), more = 0;
	row_vec rows = { 0 };

	answer_deinit(answer);
	profile_deinit(&inquiry->profile);
	profile_init(&inquiry->profile);
	double import_bytes =
		growth_result(&watch->growth, options->given & FLAG(IMPORTS), &inquiry->profile);

	origin_stamp(&inquiry->profile, inquiry->source.recording);
	heap_inquiry_answer(inquiry, &watch->query);
	VEC_EACH(row, &answer->table.rows) {
		if (growth_bytes(row->sums.own) == 0 && growth_count(row->sums.own) == 0)
			continue;
		if (limit && rows.len == limit)
			more++;
		else
			vec_push(&rows, row);
	}
	if (more && !(options->given & FLAG(LIMIT)))
		vec_push(&answer->notes, xstrdup("more tracebacks changed; --limit 0 shows all"));
	if (fabs(import_bytes) >= 1)
		vec_push(&answer->notes,
			 xasprintf("%s of the import machinery is left out; --imports shows it",
				   numbers_signed_bytes(import_bytes).text));
	if (options->given & FLAG(JSON))
		print_json(watch, &rows);
	else
		draw(watch, &rows);
	vec_deinit(&rows);
	if (!output_commit(&watch->output, err))
		return false;
	VEC_EACH(note, &answer->notes) {
		uint32_t known = intern_count(&watch->said);

		if (intern_add(&watch->said, *note, strlen(*note)) == known)
			log_line("%s", *note);
	}
	return true;
}

static void add_chunk(void *context, const struct profile *chunk)
{
	growth_add(&((struct watch *)context)->growth, chunk);
}

static bool add_piece(void *watch, const struct piece *piece, struct error *err)
{
	(void)err;
	add_chunk(watch, piece->profile);
	return true;
}

static bool end_period(void *context, struct error *err)
{
	struct watch *watch = context;
	const struct recording *recording = watch->inquiry.source.recording;

	// The heap may have been switched on later than the recording.
	if (!watch->growth.before.measured &&
	    !heap_inquiry_check(&watch->growth.sum, recording, COLUMN_LIVE, err)) {
		growth_restart(&watch->growth);
		return recording->heap && err->kind == ERR_UNAVAILABLE;
	}
	if (watch->periods++ && !report(watch, err))
		return false;
	if (watch->periods == 1 || !(watch->options->given & FLAG(BASELINE)))
		growth_restart(&watch->growth);
	return true;
}

static bool repeat(struct watch *watch, int64_t every_ns, struct error *err)
{
	const struct cadence cadence = { every_ns, add_chunk, end_period, watch };
	const struct recording *recording = watch->inquiry.source.recording;
	struct query query = watch->query;

	if (recording_is_live(recording) && !recording->heap && !query.period.until &&
	    !query.period.at)
		return heap_inquiry_check(&watch->growth.sum, recording, COLUMN_LIVE, err);
	if (recording_is_live(recording) && !(watch->options->given & FLAGS_TIME))
		log_line("the first %s are warm-up, so the first report comes in %s; Ctrl-C stops",
			 units_duration(every_ns).text, units_duration(2 * every_ns).text);
	// Each report is about its own period, whatever the range of them all.
	watch->query.period = (struct period){ 0 };
	watch->query.last_ns = 0;
	if (!cadence_run(&cadence, &watch->inquiry.source, &query, err))
		return false;
	if (watch->periods < 2)
		log_line("no report: the heap was not sampled for longer than the warm-up of %s",
			 units_duration(every_ns).text);
	return true;
}

static bool once(struct watch *watch, struct error *err)
{
	struct source *source = &watch->inquiry.source;

	source->step_ns = SOURCE_COARSEST_NS;
	if (!selection_read(source, &watch->query, add_piece, watch, err))
		return false;
	if (watch->growth.before.measured && !watch->growth.sum.measured)
		return fail(err, ERR_NOT_FOUND,
			    "growth needs two dumps, and this is one. Give their folder, or see "
			    "what one holds: profctl report %s",
			    source->path);
	return heap_inquiry_check(&watch->growth.sum, source->recording, COLUMN_LIVE, err) &&
	       report(watch, err);
}

/* Reports that repeat are a log, so they are added to the file as they come. */
static bool open_output(struct output *output, const char *path, bool repeats, struct error *err)
{
	if (!repeats || text_equal(path, "-"))
		return output_open(output, path, err);
	*output = (struct output){ .file = fopen(path, "ae"), .path = xstrdup(path) };
	return output->file || fail_errno(err, "cannot write %s", path);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(watch_deinit)
	struct watch watch = { options, options->query, INQUIRY_INIT,
			       .depth = TRACEBACK_USUAL_DEPTH };
	const char *path = options->output ?: "-";
	struct options paired = *options;
	int64_t every_ns;

	growth_init(&watch.growth);
	watch.query.by = options->given & FLAG(BY_ENDPOINT) ? BY_ENDPOINT : BY_STACK;
	watch.query.sort = METRIC_GROWTH;
	paired.selector.slot_beside =
		options->given & FLAG(BASELINE) ? BESIDE_FIRST : BESIDE_PREVIOUS;
	if (options->given & FLAG(BASELINE) && !(options->given & (FLAG(EVERY) | FLAG(DUMP_SLOT))))
		return fail(err, ERR_USAGE, "--baseline needs --every, or --slot for dumps");
	if (!options_depth(options, &watch.depth, err) || !cadence_parse(options, &every_ns, err) ||
	    !inquiry_open(&watch.inquiry, &paired, options_argument(options, 0), err))
		return false;
	if (source_reads(&watch.inquiry.source, path))
		return fail(err, ERR_USAGE, "%s is the file being read. Give -o another name",
			    path);
	return open_output(&watch.output, path, every_ns, err) &&
	       (every_ns ? repeat(&watch, every_ns, err) : once(&watch, err));
}

const struct command growth_command = {
	.name = "growth",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAGS_TIME | FLAGS_FILTER | FLAG(BY_ENDPOINT) | FLAG(LIMIT) |
		 FLAG(DEPTH) | FLAG(EVERY) | FLAG(BASELINE) | FLAG(IMPORTS) | FLAG(DUMP_SLOT) |
		 FLAG(OUTPUT) | FLAG(JSON),
	.summary = "list the tracebacks that grew between two times",
	.description =
		"Prints the 40 tracebacks whose memory grew most. It needs profd attach --heap,\n"
		"or a folder of tracemalloc dumps. With --every, the first period is warm-up,\n"
		"and each report is against the one before.\n",
	.examples = "  profctl growth web --since 02:00 --until 03:00\n"
		    "  profctl growth web --every 60s --baseline -o growth.log\n"
		    "  profctl growth dumps/ --slot 7      the dump 7 against the dump 6\n",
	.run = run,
};
