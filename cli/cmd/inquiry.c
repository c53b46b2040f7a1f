#include "cli/cmd/inquiry.h"

#include "cli/cmd/selection.h"
#include "cli/view/report.h"
#include "common/base/log.h"

#define DEFAULT_ROWS 25

bool inquiry_open(struct inquiry *inquiry, const struct options *options, const char *target,
		  struct error *err)
{
	struct selector selector;

	if (!options_selector(options, target, &selector, err) ||
	    !source_open(&inquiry->source, &selector, err))
		return false;
	profile_init(&inquiry->profile);
	inquiry->code.author = inquiry->source.author;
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
	return loaded && inquiry_answer(inquiry, &resolved, err);
}

bool inquiry_answer(struct inquiry *inquiry, const struct query *query, struct error *err)
{
	answer_init(&inquiry->answer, query, &inquiry->profile, inquiry->source.recording);
	return answer_check(&inquiry->answer, err);
}

void inquiry_print(struct inquiry *inquiry, const struct options *options, bool rates)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	size_t limit = options->given & FLAG(LIMIT) ? options->query.limit : DEFAULT_ROWS;
	struct answer *answer = &inquiry->answer;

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
	answer_deinit(&inquiry->answer);
	profile_deinit(&inquiry->profile);
	source_deinit(&inquiry->source);
}
