#include "cli/inquiry/inquiry.h"

#include "cli/inquiry/selection.h"
#include "cli/query/evaluate.h"
#include "cli/query/whole_run.h"
#include "cli/query/window_notes.h"
#include "cli/source/daemon.h"
#include "cli/source/file.h"
#include "cli/source/open.h"
#include "cli/view/report.h"
#include "common/base/log.h"

#define DEFAULT_ROWS 25

/* In a fleet, --pod and --container choose by the labels of those names. */
static char *fleet_target(const struct selector *selector)
{
	struct buffer terms = { 0 };
	const char *pod = selector->pod ? text_basename(selector->pod) : NULL;

	if (pod && pod != selector->pod)
		buffer_printf(&terms, "namespace=%.*s,", (int)(pod - selector->pod - 1),
			      selector->pod);
	if (pod)
		buffer_printf(&terms, "pod=%s%s", pod, selector->container ? "," : "");
	if (selector->container)
		buffer_printf(&terms, "container=%s", selector->container);
	return terms.data;
}

static bool open_fleet(struct source *source, const struct options *options, const char *target,
		       struct error *err)
{
	AUTO(mem_release) char *by_labels = fleet_target(&options->selector);
	struct fleet_choice choice = { options->values[FLAG_FLEET], options->access,
				       target ?: by_labels, &options->labels,
				       options->given & FLAG(PARTIAL) };
	flag_set local = FLAG(PID) | FLAG(UNIT) | FLAG(MARK);

	for (enum flag_id id = 0; id < FLAG_COUNT; id++)
		if ((options->given & (choice.url ? local : FLAGS_FLEET)) >> id & 1)
			return fail(err, ERR_USAGE, "--%s %s. See: man profd-fleet", flags[id].name,
				    choice.url ? "is for one host, and not for --fleet"
					       : "needs --fleet URL");
	if (!fleet_open(source, &choice, err))
		return false;
	source->query = &options->query;
	return true;
}

static bool narrow_to_family(void *family, const struct profile *from, struct profile *into)
{
	return family_narrow(family, from, into);
}

void inquiry_narrow_to_pid(struct source *source, struct family *family, int32_t pid)
{
	if (!pid || source->fd >= 0 || recording_is_all_of(source->recording, pid))
		return;
	source->only_pid = family->root_pid = pid;
	source->narrow = narrow_to_family;
	source->narrow_context = family;
}

static void find_kept(void *context, const char *file, struct span span, kept_version_vec *out)
{
	const struct source *source = context;
	struct error err;

	if (source->kind->find_kept(source, file, span, out, &err))
		return;
	log_debug("asking for the kept text of %s: %s", file, err.message);
	kept_version_vec_deinit(out);
}

struct code_cache inquiry_code_cache(struct source *source)
{
	return (struct code_cache){ .author = source->author,
				    .find_kept = source->kind->find_kept ? find_kept : NULL,
				    .context = source };
}

bool inquiry_open(struct inquiry *inquiry, const struct options *options, const char *target,
		  struct error *err)
{
	struct selector selector;

	if (!options_selector(options, target, &selector, err) ||
	    !(options->given & FLAGS_FLEET ? open_fleet(&inquiry->source, options, target, err)
					   : source_open(&inquiry->source, &selector, err)))
		return false;
	if (options->given & FLAG(DUMP_SLOT) &&
	    (!target || !inquiry->source.recording->is_dumps || file_is_saved(target)))
		return fail(err, ERR_USAGE,
			    "--slot chooses among tracemalloc dumps. For a time, use --at");
	if (!(options->given & FLAGS_FLEET))
		inquiry_narrow_to_pid(&inquiry->source, &inquiry->family,
				      daemon_selected_pid(&selector));
	profile_init(&inquiry->profile);
	inquiry->code = inquiry_code_cache(&inquiry->source);
	return true;
}

bool inquiry_load(struct inquiry *inquiry, const struct query *query, struct error *err)
{
	return inquiry_load_each(inquiry, query, NULL, NULL, err);
}

bool inquiry_load_each(struct inquiry *inquiry, const struct query *query, piece_fn *on_piece,
		       void *context, struct error *err)
{
	struct query resolved = *query;

	// Only the sum is wanted, unless someone looks at the pieces.
	inquiry->source.step_ns = on_piece ? 0 : SOURCE_COARSEST_NS;
	bool loaded = selection_load(&inquiry->source, &resolved, &inquiry->profile, on_piece,
				     context, err);

	inquiry->source.step_ns = 0;
	if (!loaded)
		return false;
	evaluate_query(&inquiry->answer, &resolved, &inquiry->profile, inquiry->source.recording);
	return evaluate_check(&inquiry->answer, err);
}

bool inquiry_load_steps(struct inquiry *inquiry, const struct query *query, struct error *err)
{
	struct query resolved = *query;

	inquiry->source.step_ns = 0;
	if (!selection_load(&inquiry->source, &resolved, &inquiry->profile, NULL, NULL, err))
		return false;
	resolved.mode = MODE_WALL;
	evaluate_query(&inquiry->answer, &resolved, &inquiry->profile, inquiry->source.recording);
	answer_drop_emptiness(&inquiry->answer);
	return true;
}

bool inquiry_reread(const struct inquiry *inquiry, int64_t step_ns, piece_fn *on_piece,
		    void *context, struct error *err)
{
	struct span extent = profile_extent(&inquiry->profile);
	const struct period *period = &inquiry->answer.query.period;
	// A live recording has gone on since, and a chunk that only overlaps belongs elsewhere.
	struct span bounds =
		period->window ? period->asked
			       : (struct span){ period->since_ns,
						MIN(period->until_ns ?: INT64_MAX, extent.end_ns) };
	struct query again = { .period = { .window = period->window,
					   .since_ns = bounds.start_ns,
					   .until_ns = bounds.end_ns } };
	// The answer refers to the recording as it was, and a reading replaces that.
	struct source source = inquiry->source;

	if (!extent.end_ns)
		return true;
	recording_retain(source.recording);
	source.step_ns = step_ns;
	bool ok = selection_read(&source, &again, on_piece, context, err);

	recording_release(&source.recording);
	return ok;
}

bool inquiry_add_to_leaks(void *leaks, const struct piece *piece, struct error *err)
{
	(void)err;
	leaks_add(leaks, piece->profile);
	return true;
}

bool inquiry_find_leaks(struct inquiry *inquiry, struct error *err)
{
	// For a fleet that is a far heavier query than the one that was asked.
	if ((inquiry->profile.measured & COLUMNS_LEAKS) != COLUMNS_LEAKS ||
	    inquiry->source.refresh_ns)
		return true;
	inquiry->leaks.filter = &inquiry->answer.query.filter;
	if (!inquiry_reread(inquiry, leaks_step_ns(profile_duration_ns(&inquiry->profile)),
			    inquiry_add_to_leaks, &inquiry->leaks, err))
		return false;
	inquiry->leaks.job_has_finished = whole_run_has_finished(&inquiry->answer);
	leaks_judge(&inquiry->leaks);
	evaluate_leaks(&inquiry->answer, &inquiry->leaks);
	return true;
}

void inquiry_print(struct inquiry *inquiry, const struct options *options, bool rates)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	size_t limit = options->given & FLAG(LIMIT) ? options->query.limit : DEFAULT_ROWS;
	struct answer *answer = &inquiry->answer;

	window_notes_qualify(answer, &answer->notes);
	if (options->given & FLAG(JSON)) {
		envelope_write(stdout, answer);
	} else {
		report_draw(&canvas, answer, &inquiry->code, limit, rates, &answer->notes);
		canvas_print(&canvas, stdout);
	}
	inquiry_print_notes(inquiry);
}

void inquiry_print_notes(const struct inquiry *inquiry)
{
	fflush(stdout);
	VEC_EACH(note, &inquiry->answer.notes)
		log_line("%s", *note);
}

void inquiry_deinit(struct inquiry *inquiry)
{
	code_cache_deinit(&inquiry->code);
	family_deinit(&inquiry->family);
	leaks_deinit(&inquiry->leaks);
	answer_deinit(&inquiry->answer);
	profile_deinit(&inquiry->profile);
	source_deinit(&inquiry->source);
}
