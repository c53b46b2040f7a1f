#include "cli/cmd/inquiry.h"

#include "common/base/log.h"

bool inquiry_open(struct inquiry *inquiry, const struct options *options, const char *target,
		  struct error *err)
{
	struct selector selector;

	if (!options_selector(options, target, &selector, err) ||
	    !source_open(&inquiry->source, &selector, err))
		return false;
	profile_init(&inquiry->profile);
	return true;
}

bool inquiry_load(struct inquiry *inquiry, const struct query *query, struct error *err)
{
	struct source *source = &inquiry->source;

	return source_load(source, source_last(source, query->last_ns), &inquiry->profile, err) &&
	       inquiry_answer(inquiry, query, err);
}

bool inquiry_answer(struct inquiry *inquiry, const struct query *query, struct error *err)
{
	answer_init(&inquiry->answer, query, &inquiry->profile, inquiry->source.recording);
	return answer_check(&inquiry->answer, err);
}

void inquiry_print_notes(const struct inquiry *inquiry)
{
	fflush(stdout);
	VEC_EACH(note, &inquiry->answer.notes)
		log_line("%s", *note);
}

void inquiry_deinit(struct inquiry *inquiry)
{
	answer_deinit(&inquiry->answer);
	profile_deinit(&inquiry->profile);
	source_deinit(&inquiry->source);
}
