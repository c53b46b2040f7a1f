#include "cli/inquiry/dump_series.h"

#include "cli/export/envelope.h"
#include "cli/export/output.h"
#include "cli/inquiry/cadence.h"
#include "cli/inquiry/heap_inquiry.h"
#include "cli/query/footprint.h"
#include "cli/query/moment.h"
#include "cli/view/numbers.h"
#include "cli/view/summary.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/proto/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "heap-"
#define SUFFIX ".profile"
#define BAR_WIDTH 20

struct writing {
	struct inquiry *inquiry;
	struct query query;
	struct export_job job;
	const char *folder;
	unsigned long next;
	size_t written;
};

static bool prepare_folder(struct writing *writing, struct error *err)
{
	if (mkdir(writing->folder, 0777) < 0 && errno != EEXIST)
		return fail_errno(err, "cannot make the folder %s", writing->folder);
	DIR *folder = access(writing->folder, W_OK) == 0 ? opendir(writing->folder) : NULL;

	if (!folder)
		return fail_errno(err, "cannot write in the folder %s", writing->folder);
	for (struct dirent *entry; (entry = readdir(folder));) {
		char *end;

		if (!text_starts_with(entry->d_name, PREFIX))
			continue;
		unsigned long number = strtoul(entry->d_name + strlen(PREFIX), &end, 10);

		if (text_equal(end, SUFFIX) && number < UINT32_MAX)
			writing->next = MAX(writing->next, number + 1);
	}
	closedir(folder);
	return true;
}

static void add_chunk(void *context, const struct profile *chunk)
{
	struct writing *writing = context;
	struct profile wanted = *chunk;

	wanted.steps.len = 0;
	profile_merge(&writing->inquiry->profile, &wanted);
}

static bool write_dump(struct writing *writing, struct error *err)
{
	struct inquiry *inquiry = writing->inquiry;
	AUTO(output_deinit) struct output output = { 0 };
	AUTO(mem_release)
	char *path = xasprintf("%s%s" PREFIX "%05lu" SUFFIX, writing->folder,
			       text_ends_with(writing->folder, "/") ? "" : "/", writing->next++);
	struct timespec then = clock_timespec(profile_extent(&inquiry->profile).end_ns);

	footprint_settle_keeping_last(&inquiry->profile);
	heap_inquiry_answer(inquiry, &writing->query);
	if (!output_open(&output, path, err) ||
	    !tracemalloc_render(output.file, &writing->job, err))
		return false;
	// A dump holds no time, so readers take the file's.
	if (fflush(output.file) == 0)
		futimens(fileno(output.file), (struct timespec[]){ then, then });
	if (!output_commit(&output, err))
		return false;
	puts(path);
	if (!writing->written++)
		inquiry_print_notes(inquiry);
	fflush(stdout);
	return true;
}

static bool end_period(void *context, struct error *err)
{
	struct writing *writing = context;
	struct inquiry *inquiry = writing->inquiry;
	const struct recording *recording = inquiry->source.recording;
	// The heap may have been switched on later than the recording.
	bool ok = heap_inquiry_check(&inquiry->profile, recording, COLUMN_LIVE, err)
			  ? write_dump(writing, err)
			  : err->kind == ERR_UNAVAILABLE;

	answer_deinit(&inquiry->answer);
	profile_deinit(&inquiry->profile);
	profile_init(&inquiry->profile);
	return ok;
}

bool dump_series_write(struct inquiry *inquiry, const struct options *options,
		       struct export_job job, struct error *err)
{
	struct writing writing = { inquiry,
				   { .filter = options->query.filter, .sort = COLUMN_LIVE },
				   job,
				   .folder = options->output };
	struct cadence cadence = { 0, add_chunk, end_period, &writing };
	const struct recording *recording = inquiry->source.recording;

	if (!cadence_parse(options, &cadence.every_ns, err))
		return false;
	if (!writing.folder || text_equal(writing.folder, "-"))
		return fail(err, ERR_USAGE, "--every writes many files. Name their folder: -o DIR");
	if (recording_is_live(recording) && !recording->heap && !options->query.period.until &&
	    !options->query.period.at)
		return heap_inquiry_check(&inquiry->profile, recording, COLUMN_LIVE, err);
	if (!prepare_folder(&writing, err))
		return false;
	if (recording_is_live(recording) && !(options->given & FLAGS_TIME))
		log_line("writing a snapshot every %s; Ctrl-C stops",
			 units_duration(cadence.every_ns).text);
	if (!cadence_run(&cadence, &inquiry->source, &options->query, err))
		return false;
	if (!writing.written)
		log_line("nothing was written: no period with a sampled heap came to an end");
	return true;
}

static void draw_bar(struct grid *grid, double share)
{
	struct buffer bar = { 0 };

	for (long i = lround(share * BAR_WIDTH); i > 0; i--)
		buffer_puts(&bar, "█");
	grid_take(grid, STYLE_PLACE, buffer_take(&bar));
}

typedef VEC(struct recording_dump) dump_vec;

static void draw_dumps(struct canvas *canvas, const dump_vec *dumps)
{
	AUTO(grid_deinit) struct grid grid = { 0 };
	double highest = 1;

	grid_add_column(&grid, (struct grid_column){ "SLOT", .right = true });
	grid_add_column(&grid, (struct grid_column){ .heading = "TIME" });
	grid_add_column(&grid, (struct grid_column){ "BLOCKS", .right = true, .spare = 2 });
	grid_add_column(&grid, (struct grid_column){ "CHANGE", .right = true, .min_width = 7 });
	grid_add_column(&grid, (struct grid_column){ "LIVE", .right = true, .min_width = 6 });
	grid_add_column(&grid, (struct grid_column){ "", .spare = 1 });
	grid_add_column(&grid, (struct grid_column){ "FILE", .keep_end = true, .narrowest = 10 });
	VEC_EACH(dump, dumps)
		highest = fmax(highest, (double)dump->live_bytes);
	VEC_EACH(dump, dumps) {
		double bytes = (double)dump->live_bytes;

		grid_take(&grid, STYLE_BOLD, xasprintf("%jd", (intmax_t)dump->slot));
		grid_add(&grid, STYLE_PLAIN, moment_text(dump->time_ns).text);
		grid_take(&grid, STYLE_PLAIN, xasprintf("%jd", (intmax_t)dump->live_count));
		grid_add(&grid, STYLE_PLAIN,
			 dump != dumps->items ? numbers_signed_bytes((double)(dump->live_bytes -
									      dump[-1].live_bytes))
							.text
					      : "");
		grid_add(&grid, STYLE_PLAIN, units_bytes(bytes).text);
		draw_bar(&grid, bytes / highest);
		grid_add(&grid, STYLE_DIM, text_basename(dump->file));
	}
	grid_draw(&grid, canvas, GRID_NO_CURSOR);
}

static void print_dumps(const struct inquiry *inquiry, bool json)
{
	const struct answer *answer = &inquiry->answer;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(json_release) json_t *rows = json_array();
	struct span extent = profile_extent(answer->whole);
	const struct recording_dump *previous = NULL;
	dump_vec shown = { 0 };

	VEC_EACH(dump, &answer->recording->dumps) {
		if (dump->time_ns <= extent.start_ns || dump->time_ns > extent.end_ns)
			continue;
		json_t *row = json_deep_copy(dump->json);

		if (previous)
			json_object_set_new(row, "growth_bytes",
					    json_integer(dump->live_bytes - previous->live_bytes));
		json_array_append_new(rows, row);
		vec_push(&shown, *dump);
		previous = dump;
	}
	if (json) {
		json_t *envelope = envelope_create(answer, json_incref(rows));

		json_object_set_new(envelope, "by", json_string("slot"));
		envelope_print(stdout, envelope);
	} else {
		summary_draw(&canvas, answer);
		canvas_line(&canvas, BAR_NONE);
		draw_dumps(&canvas, &shown);
		canvas_print(&canvas, stdout);
	}
	vec_deinit(&shown);
}

bool dump_series_print(struct inquiry *inquiry, const struct options *options, struct error *err)
{
	if (options->given & FLAG(LINE))
		return fail(err, ERR_USAGE,
			    "--line is for recordings. For dumps, try: profctl growth");
	if (!inquiry_load(inquiry, &options->query, err))
		return false;
	print_dumps(inquiry, options->given & FLAG(JSON));
	inquiry_print_notes(inquiry);
	return true;
}
