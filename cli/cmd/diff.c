#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/export/flame.h"
#include "cli/export/output.h"
#include "cli/inquiry/comparison.h"
#include "cli/query/endpoints.h"
#include "cli/query/facts.h"
#include "cli/query/gate.h"
#include "cli/query/moment.h"
#include "cli/query/openings.h"
#include "cli/view/changes.h"
#include "cli/view/summary.h"
#include "common/base/clock.h"
#include "common/base/log.h"

#include <math.h>

#define DEFAULT_ROWS 25

static json_t *json_rate(const struct contrast *contrast, double rate)
{
	return json_real(metric_info(contrast->query.sort)->unit == UNIT_NS ? rate / NS_PER_S
									    : rate);
}

static json_t *change_json(const struct contrast *contrast, const struct change *change)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:b}", "before",
			 json_rate(contrast, change->rates[SIDE_BEFORE]), "after",
			 json_rate(contrast, change->rates[SIDE_AFTER]), "noise",
			 json_rate(contrast, change->noise), "change",
			 isinf(change->ratio) ? json_null() : json_real(change->ratio),
			 "significant", change->significant);
}

static json_t *names_json(const struct contrast *contrast, const struct contrast_row *row)
{
	const char *name = contrast_function(contrast, row);

	if (contrast->query.by == BY_ENDPOINT)
		return json_pack("{s:o}", "endpoint",
				 fact_string(text_equal(name, NO_ENDPOINT) ? "" : name));
	if (contrast->query.by == BY_WINDOW)
		return json_pack("{s:o}", "window",
				 fact_string(text_equal(name, NO_WINDOW) ? "" : name));
	json_t *object = json_pack("{s:o}", "file", fact_string(contrast_file(contrast, row)));

	if (contrast->query.by != BY_FILE)
		json_object_set_new(object, "line", json_integer(row->line));
	if (*name)
		json_object_set_new(object, "function", fact_string(name));
	return object;
}

static json_t *row_json(const struct comparison *comparison, const struct contrast_row *row)
{
	const struct contrast *contrast = &comparison->contrast;
	const struct profile *after = &comparison->sides[SIDE_AFTER].inquiry.profile;
	json_t *object = names_json(contrast, row);

	for (metric_id metric = 0; metric < METRIC_COUNT; metric++)
		if (metric_available(metric, after->measured))
			envelope_set_metric(
				object, metric,
				metric_value(metric, &row->sides[SIDE_AFTER].sums, after->cores));
	json_object_update_new(object, change_json(contrast, &row->change));
	return object;
}

static json_t *causes_json(const struct comparison *comparison)
{
	const struct contrast *contrast = &comparison->contrast;
	json_t *rows = json_array();

	VEC_EACH(row, &contrast->causes)
		json_array_append_new(rows, row_json(comparison, row));
	return json_pack("{s:s, s:o}", "column", metric_info(contrast->causes_metric)->name, "rows",
			 rows);
}

static json_t *openings_json(const struct contrast *contrast)
{
	json_t *list = json_array();

	VEC_EACH(window, &contrast->windows) {
		json_t *object =
			json_pack("{s:o, s:I, s:I}", "window", fact_string(window->name),
				  "count_before", (json_int_t)window->lengths[SIDE_BEFORE].count,
				  "count_after", (json_int_t)window->lengths[SIDE_AFTER].count);

		if (window->elapsed.rates[SIDE_AFTER] > 0)
			json_object_set_new(object, "elapsed",
					    change_json(contrast, &window->elapsed));
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *gate_json(const struct gate *gate)
{
	json_t *object = json_pack("{s:s}", "outcome", gate_outcome_names[gate->outcome]);

	if (gate->seconds_needed > 0)
		json_object_set_new(object, "needed_s", json_real(gate->seconds_needed));
	return object;
}

/* `gate` is NULL without --fail-above. */
static void print_json(const struct comparison *comparison, const struct gate *gate)
{
	const struct contrast *contrast = &comparison->contrast;
	json_t *rows = json_array();
	json_t *envelope = envelope_create(&comparison->sides[SIDE_AFTER].inquiry.answer, rows);

	VEC_EACH(row, &contrast->rows)
		if (!contrast->query.limit || json_array_size(rows) < contrast->query.limit)
			json_array_append_new(rows, row_json(comparison, row));
	envelope_add_totals(envelope, change_json(contrast, &contrast->total.change));
	json_object_set_new(envelope, "per", json_string(per_names[contrast->per]));
	if (contrast->has_elapsed)
		json_object_set_new(envelope, "elapsed", change_json(contrast, &contrast->elapsed));
	if (contrast->per == PER_WINDOW)
		json_object_set_new(envelope, "openings", openings_json(contrast));
	if (contrast->causes.len)
		json_object_set_new(envelope, "causes", causes_json(comparison));
	if (gate)
		json_object_set_new(envelope, "gate", gate_json(gate));
	json_object_set_new(envelope, "column",
			    json_string(metric_info(contrast->query.sort)->name));
	json_t *before =
		envelope_create(&comparison->sides[SIDE_BEFORE].inquiry.answer, json_array());

	json_object_del(before, "rows");
	json_object_set_new(envelope, "before", before);
	envelope_print(stdout, envelope);
}

static void draw_heading(struct canvas *canvas, const struct comparison *comparison, enum side side)
{
	const struct operand *operand = &comparison->sides[side];
	const struct profile *profile = &operand->inquiry.profile;
	AUTO(mem_release) char *hosts = summary_hosts(operand->inquiry.source.recording);

	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_DIM, "%-8s", side_names[side]);
	canvas_put(canvas, STYLE_BOLD, operand->label);
	canvas_printf(canvas, STYLE_PLAIN, "   %s from %s, %ju samples",
		      units_duration(profile_duration_ns(profile)).text,
		      moment_text(profile_extent(profile).start_ns).text,
		      (uintmax_t)profile->counters[COUNTER_TAKEN]);
	if (comparison->contrast.per == PER_WINDOW)
		canvas_printf(canvas, STYLE_PLAIN, ", %.0f opening%s",
			      comparison->contrast.lengths[side].count,
			      comparison->contrast.lengths[side].count == 1 ? "" : "s");
	if (*hosts)
		canvas_printf(canvas, STYLE_PLAIN, ", %s", hosts);
}

static void print_table(const struct comparison *comparison, const struct options *options)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	const struct contrast *contrast = &comparison->contrast;
	const struct column *info = metric_info(contrast->query.sort);
	size_t changed = 0, len = contrast->rows.len;

	VEC_EACH(row, &contrast->rows)
		changed += row->change.significant;
	size_t count = !(options->given & FLAG(LIMIT)) ? MIN(changed, DEFAULT_ROWS)
		       : options->query.limit	       ? MIN(options->query.limit, len)
						       : len;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		draw_heading(&canvas, comparison, side);
	canvas_line(&canvas, BAR_NONE);
	canvas_printf(&canvas, STYLE_DIM, "%s%s%s; ~ is within noise", info->name,
		      options->given & FLAG(FLEET) && contrast->per != PER_WINDOW &&
				      (metric_is_flow(contrast->query.sort) ||
				       metric_adds_up(contrast->query.sort))
			      ? " per host"
			      : "",
		      !metric_is_flow(contrast->query.sort) ? ""
		      : contrast->per == PER_RUN	    ? " per run"
		      : contrast->per == PER_WINDOW	    ? " per window"
		      : info->unit == UNIT_NS ? " per second, where 100% is one core or thread"
					      : " per second");
	canvas_line(&canvas, BAR_NONE);
	changes_draw(&canvas, contrast, count);
	canvas_print(&canvas, stdout);
	fflush(stdout);
	log_line("%zu of %zu %ss changed beyond noise%s%s", changed, len,
		 grouping_names[contrast->query.by],
		 contrast->causes.len ? ", not counting callees" : "",
		 count < len ? "; --limit 0 shows all" : "");
}

static bool write_flame(const struct comparison *comparison, const char *path, struct error *err)
{
	AUTO(output_deinit) struct output output = { 0 };
	const struct contrast *contrast = &comparison->contrast;
	AUTO(profile_deinit) struct profile before;
	AUTO(profile_deinit) struct profile after;
	struct profile *weighed[] = { &before, &after };
	struct flame_side sides[SIDE_COUNT];

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct answer *answer = &comparison->sides[side].inquiry.answer;

		int64_t ns = metric_is_heap(answer->query.sort)
				     ? answer->whole_sums.basis.heap_ns
				     : profile_duration_ns(answer->whole);

		sides[side] = (struct flame_side){
			comparison->sides[side].label, answer, answer->profile,
			(double)ns / NS_PER_S * contrast_hosts(&comparison->contrast, side, answer)
		};
		profile_init(weighed[side]);
		if (contrast->per == PER_WINDOW) {
			per_window_weigh(contrast, side, answer, weighed[side]);
			sides[side].profile = weighed[side];
			sides[side].seconds = contrast->openings[side];
		}
	}
	if (!output_open(&output, path, err))
		return false;
	flame_write_diff(output.file, sides[SIDE_BEFORE], sides[SIDE_AFTER], contrast->query.sort,
			 contrast->per == PER_RUN ? NULL : per_names[contrast->per]);
	return output_commit(&output, err);
}

static bool parse_limit(const char *text, double *out, struct error *err)
{
	if (!units_parse_percent(text, out, err))
		return wrap(err, "--fail-above");
	*out /= 100;
	return strchr(text, '%') || *out >= 0.01 || *out == 0 ||
	       fail(err, ERR_USAGE, "--fail-above: \"%s\" is ambiguous. Write %s%% or %g%%", text,
		    text, *out * 1e4);
}

static bool check_options(const struct options *options, const struct query *query,
			  struct error *err)
{
	const char *path = options->output;

	if (options->given & FLAG(MARK) ? options->arguments.len > 1 : options->arguments.len != 2)
		return fail(err, ERR_USAGE,
			    "give two things to compare, or one and --mark NAME. See: profctl diff "
			    "--help");
	if (query->by != BY_FUNCTION && query->by != BY_LINE && query->by != BY_FILE &&
	    query->by != BY_ENDPOINT && query->by != BY_WINDOW)
		return fail(err, ERR_USAGE,
			    "diff matches functions, lines, files, endpoints or windows, and not "
			    "--by %s",
			    grouping_names[query->by]);
	if (metric_is_of_openings(query->sort))
		return fail(err, ERR_USAGE,
			    "diff cannot compare %s. For the mean lengths, try --per window",
			    metric_info(query->sort)->name);
	if (options->format && options->format != exporter_named("flamegraph"))
		return fail(err, ERR_USAGE,
			    "diff writes only -f flamegraph. For the numbers, use --json");
	if (options->format && !path)
		return fail(err, ERR_USAGE, "say where the flame graph goes: -o diff.svg");
	if (path && !options->format && !text_equal(path, "-") &&
	    exporter_for_path(path) != exporter_named("flamegraph"))
		return fail(err, ERR_USAGE, "-o writes a flame graph, so end its name in .svg");
	if (path && !metric_adds_up(query->sort))
		return fail(err, ERR_USAGE, "a flame graph cannot show %s. Try --sort %s",
			    metric_info(query->sort)->unit == UNIT_RATIO
				    ? "a ratio"
				    : metric_info(query->sort)->name,
			    metric_is_heap(query->sort) ? "live" : "cpu");
	return true;
}

/* Why the sides may not be what the user takes them for; or NULL. The caller frees it. */
static char *find_mismatch(const struct comparison *comparison, const struct options *options)
{
	const struct operand *before = &comparison->sides[SIDE_BEFORE];
	const struct operand *after = &comparison->sides[SIDE_AFTER];

	if (options->given & FLAG(PER))
		return NULL;
	if (before->run.is_whole != after->run.is_whole)
		return xasprintf(
			"%s is a whole run and %s is not, so rates are compared, in which "
			"a longer run does not show. Choose with --per second or --per run",
			(before->run.is_whole ? before : after)->label,
			(before->run.is_whole ? after : before)->label);
	if (before->run.status != after->run.status && after->run.status > 0)
		return xasprintf("%s exited with %d, so it may not have done the same work. To "
				 "compare it all the same, give --per run",
				 after->label, after->run.status);
	return NULL;
}

/* Everything runs under a script's <module>, so that is named only for want of a function. */
static const struct contrast_row *find_cause(const struct contrast *contrast)
{
	const struct contrast_row *found = NULL;

	VEC_EACH(cause, &contrast->causes)
		if (cause->change.significant &&
		    (!found || text_equal(contrast_function(contrast, found), "<module>")))
			found = cause;
	return found;
}

static void log_rise(const struct contrast *contrast, const struct gate *gate, double limit)
{
	const struct contrast_row *cause = gate->row ? NULL : find_cause(contrast);
	AUTO(mem_release)
	char *subject =
		gate->rise == &contrast->elapsed ? xstrdup("the elapsed time")
		: gate->window
			? xasprintf("the elapsed time of %s", gate->window)
			: xasprintf("%s of %s", metric_info(contrast->query.sort)->name,
				    gate->row ? contrast_title(contrast, gate->row) : "the total");

	log_line("%s is above the limit of %g%%: %s%s%s", subject, 100 * limit,
		 changes_relative(gate->rise).text, cause ? ", under " : "",
		 cause ? contrast_title(contrast, cause) : "");
}

static void log_doubt(const struct contrast *contrast, const struct gate *gate, double limit)
{
	struct short_text length =
		units_duration((int64_t)fmin(gate->seconds_needed * NS_PER_S, 0x1p62));
	AUTO(mem_release)
	char *advice = contrast->load_explains ? xstrdup("One side waited longer for a CPU; try "
							 "again on a quieter machine")
		       : gate->seconds_needed <= 0 ? xstrdup("Raise the limit")
		       : contrast->per == PER_RUN
			       ? xasprintf("Give each run work for about %s", length.text)
			       : xasprintf("Record about %s on each side", length.text);

	log_line("the data can neither show nor rule out a rise of %g%%. %s", 100 * limit, advice);
}

static bool has_note(const struct operand *operand, const char *text)
{
	VEC_EACH(note, &operand->inquiry.answer.notes)
		if (text_equal(*note, text))
			return true;
	return false;
}

/* A note that both sides have is given once, with no label. */
static void print_notes(const struct comparison *comparison)
{
	const struct operand *before = &comparison->sides[SIDE_BEFORE];
	const struct operand *after = &comparison->sides[SIDE_AFTER];

	VEC_EACH(note, &before->inquiry.answer.notes)
		if (has_note(after, *note))
			log_line("%s", *note);
		else
			log_line("%s: %s", before->label, *note);
	VEC_EACH(note, &after->inquiry.answer.notes)
		if (!has_note(before, *note))
			log_line("%s: %s", after->label, *note);
}

static void print_results(const struct comparison *comparison, const struct options *options,
			  const struct gate *gate)
{
	if (!options->output || !text_equal(options->output, "-"))
		options->given &FLAG(JSON) ? print_json(comparison, gate)
					   : print_table(comparison, options);
	fflush(stdout);
	print_notes(comparison);
}

static enum finding conclude(const struct comparison *comparison, const struct options *options,
			     double limit)
{
	const struct contrast *contrast = &comparison->contrast;
	AUTO(mem_release) char *mismatch = find_mismatch(comparison, options);
	bool gated = options->given & FLAG(FAIL_ABOVE);
	struct gate gate = gated ? gate_judge(contrast, limit) : (struct gate){ 0 };

	if (mismatch && gate.outcome != GATE_FAILED)
		gate = (struct gate){ .outcome = GATE_UNDECIDED };
	print_results(comparison, options, gated ? &gate : NULL);
	if (mismatch)
		log_line("%s", mismatch);
	if (!gated || gate.outcome == GATE_PASSED)
		return FOUND_NOTHING;
	if (gate.outcome == GATE_FAILED) {
		log_rise(contrast, &gate, limit);
		return FOUND_SOMETHING;
	}
	if (!mismatch)
		log_doubt(contrast, &gate, limit);
	return FOUND_TOO_LITTLE_DATA;
}

static bool judge(const struct options *options, enum finding *out_found, struct error *err)
{
	AUTO(comparison_deinit)
	struct comparison comparison = { .sides = { { .inquiry = INQUIRY_INIT },
						    { .inquiry = INQUIRY_INIT } },
					 .contrast.query = options->query };
	struct contrast *contrast = &comparison.contrast;
	double limit = INFINITY;

	if (!(options->given & FLAGS_GROUPING))
		contrast->query.by = BY_FUNCTION;
	if (contrast->query.sort == SORT_BY_MODE)
		contrast->query.sort = mode_metric(contrast->query.mode);
	// A rate is its flow, compared per second.
	if (contrast->query.sort == METRIC_ALLOC_RATE || contrast->query.sort == METRIC_GROWTH_RATE)
		contrast->query.sort =
			contrast->query.sort == METRIC_ALLOC_RATE ? COLUMN_ALLOC : METRIC_GROWTH;
	if (!check_options(options, &contrast->query, err) ||
	    (options->given & FLAG(FAIL_ABOVE) &&
	     !parse_limit(options->values[FLAG_FAIL_ABOVE], &limit, err)) ||
	    !comparison_load(&comparison, options, err))
		return false;
	if (options->output && !write_flame(&comparison, options->output, err))
		return false;
	*out_found = conclude(&comparison, options, limit);
	return true;
}

const struct command diff_command = {
	.name = "diff",
	.arguments = "BEFORE AFTER",
	.max_arguments = 2,
	.flags = (FLAGS_QUERY & ~FLAG(THREADS)) | FLAG(MARK) | FLAG(PER) | FLAG(FAIL_ABOVE) |
		 FLAG(FORMAT) | FLAG(OUTPUT) | FLAG(JSON) | FLAGS_FLEET,
	.summary = "show what changed between two profiles",
	.description =
		"Compares one column (--sort), and lists the functions that changed by more\n"
		"than sampling noise. Two whole runs are compared by their totals and elapsed\n"
		"time, and all else per second. With --per window, more traffic is no change\n"
		"and a slower request is. Each side is a TARGET, TARGET@WINDOW,\n"
		"TARGET@TIME or TARGET@START..END, where START and END are times or marks and\n"
		"may be left out. -o FILE.svg also writes a flame graph: red grew, blue shrank.\n",
	.examples = "  profctl diff web --mark deploy --last 10m    ten minutes on each side\n"
		    "  profctl diff web@02:00..03:00 web@03:00..04:00 --sort touched\n"
		    "  profctl diff web --mark deploy --per window --window '/orders*'\n"
		    "  profctl diff train@step-1 train@step-7 -o steps.svg\n"
		    "  profctl diff --fleet URL web,track!=canary web,track=canary --last 1h\n"
		    "  profctl diff main.profd branch.profd --fail-above 10%\n",
	.judge = judge,
};
