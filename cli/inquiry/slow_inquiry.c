#include "cli/inquiry/slow_inquiry.h"

#include "cli/inquiry/selection.h"
#include "cli/query/endpoints.h"
#include "cli/query/evaluate.h"
#include "cli/query/origin.h"
#include "cli/query/slow.h"
#include "common/base/clock.h"

/* The end of a request is noticed at a later look, so it may lie in a chunk that begins after it.
 */
#define NOTICED_WITHIN_NS (5 * NS_PER_S)
/* Requests past the limit are dropped in batches of at least this many. */
#define SPARE_REQUESTS 1000

struct loading {
	struct profile *into;
	const struct query *query;
	struct slow_choice choice;
};

static struct span bounds_of(const struct period *period)
{
	return (struct span){ period->since_ns, period->until_ns ?: INT64_MAX };
}

static bool is_wanted(const struct loading *loading, const struct profile *chunk,
		      const struct slow_request *request)
{
	struct span bounds = bounds_of(&loading->query->period);

	// A window is on the request's thread, and may have closed before the request ended.
	if (!loading->query->period.window &&
	    (request->end_ns < bounds.start_ns || request->end_ns >= bounds.end_ns))
		return false;
	return filter_takes_thread(&loading->query->filter, chunk, request->thread) &&
	       (!loading->choice.id ||
		text_equal(loading->choice.id, slow_id(chunk, request).text));
}

static bool take_piece(void *context, const struct piece *piece, struct error *err)
{
	const struct loading *loading = context;
	const struct profile *chunk = piece->profile;
	struct span bounds = bounds_of(&loading->query->period);
	struct profile wanted = { .strings = chunk->strings,
				  .functions = chunk->functions,
				  .frames = chunk->frames,
				  .stacks = chunk->stacks,
				  .processes = chunk->processes,
				  .threads = chunk->threads,
				  .request_parts = chunk->request_parts,
				  .rate_hz = chunk->rate_hz };
	size_t limit = loading->choice.limit;

	(void)err;
	VEC_EACH(request, &chunk->requests)
		if (is_wanted(loading, chunk, request))
			vec_push(&wanted.requests, *request);
	profile_merge(loading->into, &wanted);
	vec_deinit(&wanted.requests);
	VEC_EACH(span, &chunk->spans)
		profile_add_span(loading->into, (struct span){ MAX(span->start_ns, bounds.start_ns),
							       MIN(span->end_ns, bounds.end_ns) });
	if (limit && loading->into->requests.len > 2 * limit + SPARE_REQUESTS)
		slow_keep(loading->into, limit);
	return true;
}

static bool read_pieces(struct source *source, struct query *query, struct loading *loading,
			struct error *err)
{
	struct query resolved = *query;

	if (!query->period.window) {
		if (!period_resolve(&query->period, query->last_ns, source->recording, err))
			return false;
		struct time_range range = { query->period.since_ns, query->period.until_ns };

		if (range.until_ns && range.until_ns < INT64_MAX / 2)
			range.until_ns += NOTICED_WITHIN_NS;
		if (!source_each(source, range, take_piece, loading, err))
			return false;
		if (loading->into->spans.len)
			return true;
		// The usual reading finds nothing either, and knows how to say so.
		loading->into->requests.len = 0;
		*query = resolved;
	}
	return selection_read(source, query, take_piece, loading, err);
}

static void add_notes(struct answer *answer)
{
	const pattern_vec *patterns = &answer->query.filter.endpoints;
	char *unmatched =
		endpoints_explain_unmatched(answer->whole, patterns->items, patterns->len);
	struct short_text shortest = units_duration(REQUEST_SHORTEST_NS);

	if (answer->whole->spans.len)
		answer_drop_emptiness(answer);
	answer_warn(answer, unmatched);
	if (answer->profile->requests.len)
		vec_push(&answer->notes,
			 xasprintf("a duration is from the first sample to the last. Requests "
				   "under %s are not seen, and only each minute's slowest are kept",
				   shortest.text));
	else if (!unmatched && endpoints_count(answer->whole))
		answer_warn(answer,
			    xasprintf("no request was seen to last %s, and shorter ones are not "
				      "kept. For their sums: profctl report --by endpoint",
				      shortest.text));
	else if (!unmatched && !answer->why_empty)
		answer_warn(answer, xstrdup(ENDPOINTS_NONE_SEEN));
}

bool slow_inquiry_load(struct inquiry *inquiry, struct query query, struct slow_choice choice,
		       struct error *err)
{
	struct loading loading = { &inquiry->profile, &query, choice };
	struct source *source = &inquiry->source;
	const struct query *asked = source->query;

	if (source->recording->is_dumps)
		return fail(err, ERR_UNSUPPORTED, "tracemalloc dumps hold no requests");
	query.limit = choice.id ? 0 : choice.limit;
	source->use = USE_REQUESTS;
	source->query = &query;
	source->step_ns = SOURCE_COARSEST_NS;
	bool loaded = read_pieces(source, &query, &loading, err);

	source->query = asked;
	if (!loaded)
		return false;
	origin_stamp(&inquiry->profile, source->recording);
	evaluate_query(&inquiry->answer, &query, &inquiry->profile, source->recording);
	add_notes(&inquiry->answer);
	return true;
}
