#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/inquiry.h"
#include "cli/query/facts.h"
#include "cli/source/file.h"
#include "cli/view/listing.h"
#include "cli/view/summary.h"
#include "common/profile/saved.h"

#include <math.h>

/* Without FILE, so many of the hottest files are shown, if they have this share. */
#define HOT_FILES_MAX 5
#define HOT_FILE_SHARE 0.01

typedef VEC(struct place) place_vec;

static bool is_surely_target(const char *word)
{
	return !word[strspn(word, "0123456789")] || text_equal(word, "-") ||
	       text_ends_with(word, SAVED_SUFFIX) || file_is_saved(word);
}

/*
 * One word alone is TARGET or FILE. A recording is usually named after its script, and then the
 * word is both: *out_maybe_file says that it is FILE only if the profile has such a file.
 */
static bool open_target(struct inquiry *inquiry, const struct options *options,
			const char **out_file, bool *out_maybe_file, struct error *err)
{
	const char *first = options_argument(options, 0);

	*out_file = options_argument(options, 1);
	if (!first || *out_file || (is_surely_target(first) && !(options->given & FLAGS_TARGET)))
		return inquiry_open(inquiry, options, first, err);
	*out_file = first;
	if (options->given & FLAGS_TARGET || strchr(first, '/'))
		return inquiry_open(inquiry, options, NULL, err);
	*out_maybe_file = inquiry_open(inquiry, options, first, err);
	return *out_maybe_file || inquiry_open(inquiry, options, NULL, err);
}

/* How many whole parts two paths share at their ends. */
static size_t common_parts(const char *a, const char *b)
{
	const char *a_at = a + strlen(a), *b_at = b + strlen(b);
	size_t parts = 0;

	while (a_at > a && b_at > b && *--a_at == *--b_at)
		parts += (a_at == a || a_at[-1] == '/') && (b_at == b || b_at[-1] == '/');
	return parts;
}

/* For a copy of the source somewhere else, such as a checkout beside a saved file. */
static void choose_by_copy(struct inquiry *inquiry, const struct table *files, const char *local,
			   place_vec *chosen)
{
	struct place best = { 0 };
	size_t most = 0;

	VEC_EACH(row, &files->rows) {
		struct place place = table_place(files, row);

		if (common_parts(place.file, local) > most) {
			most = common_parts(place.file, local);
			best = place;
		}
	}
	if (!most)
		return;
	code_substitute(&inquiry->code, files->profile, best.file, best.process, local);
	vec_push(chosen, best);
}

static void choose_named(struct inquiry *inquiry, const struct table *files, const char *name,
			 place_vec *chosen)
{
	AUTO(mem_release) char *local = realpath(name, NULL);

	VEC_EACH(row, &files->rows) {
		struct place place = table_place(files, row);

		if (*place.file && filter_path_matches(name, place.file))
			vec_push(chosen, place);
	}
	// A path, unlike the end of one, says which file on this host is meant.
	if (chosen->len == 1 && local && (name[0] == '/' || text_starts_with(name, "./")) &&
	    code_get(&inquiry->code, files->profile, chosen->items->file, chosen->items->process)
		    ->problem)
		chosen->len = 0;
	if (!chosen->len && local)
		choose_by_copy(inquiry, files, local, chosen);
}

static double own_in_source(const struct answer *answer, const char *file)
{
	struct sums sums = { .basis = answer->table.sums.basis };

	VEC_EACH(row, &answer->table.rows)
		if (table_place(&answer->table, row).file == file)
			columns_add(sums.own, row->sums.own);
	return metric_value(answer->query.sort, &sums, answer->profile->cores);
}

static void choose_hottest(const struct answer *answer, const struct table *files,
			   struct code_cache *cache, place_vec *chosen)
{
	metric_id metric = answer->query.sort;
	double least = HOT_FILE_SHARE * metric_value(metric, &files->sums, files->profile->cores);

	VEC_EACH(row, &files->rows) {
		struct place place = table_place(files, row);
		double value = table_value(files, row, metric);

		// A file whose time is all in the native code that it calls has none of its own.
		if (!*place.library)
			value = fmax(value, own_in_source(answer, place.file));
		if (*place.file && value > 0 && value >= least && chosen->len < HOT_FILES_MAX &&
		    (!*place.library ||
		     code_get(cache, files->profile, place.file, place.process)->lines.len))
			vec_push(chosen, place);
	}
}

static void draw_file(struct canvas *canvas, const struct answer *answer,
		      const struct listing *listing, const char *file)
{
	struct numbers numbers = numbers_for(answer, false);
	AUTO(mem_release) char *title = canvas_fit(file, canvas->width, true);

	canvas_line(canvas, BAR_NONE);
	canvas_line(canvas, BAR_NONE);
	canvas_put(canvas, STYLE_PLACE, title);
	listing_draw(canvas, listing, &numbers,
		     (struct viewport){ .height = listing->lines.len, .cursor = GRID_NO_CURSOR });
}

static void add_rows(json_t *rows, const struct answer *answer, const struct listing *listing)
{
	VEC_EACH(line, &listing->lines) {
		if (!line->row)
			continue;
		json_t *row = envelope_row(answer, line->row);
		const char *text = code_line(listing->code, line->number);

		if (*text)
			json_object_set_new(row, "source", fact_string(text));
		json_array_append_new(rows, row);
	}
}

static void print_files(struct inquiry *inquiry, const place_vec *chosen, bool excerpt, bool json)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	struct answer *answer = &inquiry->answer;
	json_t *rows = json ? json_array() : NULL;

	summary_draw(&canvas, answer);
	VEC_EACH(place, chosen) {
		AUTO(listing_deinit) struct listing listing;

		listing_init(&listing, answer, &inquiry->code, place->file, excerpt && !json);
		if (listing.code && listing.code->problem)
			vec_push(&answer->notes, xstrdup(listing.code->problem));
		if (json)
			add_rows(rows, answer, &listing);
		else
			draw_file(&canvas, answer, &listing, place->file);
	}
	if (json)
		envelope_print(stdout, envelope_create(answer, rows));
	else
		canvas_print(&canvas, stdout);
	inquiry_print_notes(inquiry);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(table_deinit) struct table files = { 0 };
	const struct answer *answer = &inquiry.answer;
	struct query query = options->query;
	place_vec chosen = { 0 };
	bool maybe_file = false;
	const char *file;

	query.by = BY_SOURCE_LINE;
	if (!open_target(&inquiry, options, &file, &maybe_file, err) ||
	    !inquiry_load(&inquiry, &query, err) || !inquiry_find_leaks(&inquiry, err))
		return false;
	table_init(&files, answer->profile, BY_FILE);
	table_sort(&files, answer->query.sort, query.mode);
	if (file)
		choose_named(&inquiry, &files, file, &chosen);
	bool excerpt = !chosen.len;

	if (file && !chosen.len && !maybe_file && files.rows.len)
		return fail(err, ERR_NOT_FOUND,
			    "%s has no samples in %s. See its files: profctl report --by file",
			    file, answer->recording->name);
	if (excerpt)
		choose_hottest(answer, &files, &inquiry.code, &chosen);
	print_files(&inquiry, &chosen, excerpt, options->given & FLAG(JSON));
	vec_deinit(&chosen);
	return true;
}

const struct command annotate_command = {
	.name = "annotate",
	.arguments = "[TARGET] [FILE]",
	.max_arguments = 2,
	.flags = FLAGS_TARGET | FLAGS_TIME | FLAG(SORT) | FLAGS_MODE | FLAGS_FILTER | FLAG(JSON),
	.summary = "print source code with the numbers beside it",
	.description =
		"Prints FILE with each line's time and memory. FILE is the end of a path, a glob,\n"
		"or your own copy of the file. Without it, prints the hot parts of the hottest\n"
		"files. A file that has changed since the process started is shown only if "
		"named.\n",
	.examples = "  profctl annotate\n"
		    "  profctl annotate web shop/cart.py --mine\n"
		    "  profctl annotate slow.profd ./src/app.py | less\n",
	.run = run,
};
