#include "cli/inquiry/selection.h"

#include "cli/query/explain.h"
#include "cli/query/footprint.h"
#include "cli/query/moment.h"
#include "cli/query/openings.h"
#include "cli/query/origin.h"
#include "cli/query/window.h"
#include "cli/query/window_notes.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/profile/chunk.h"

/* The daemon files a merged chunk under its slot, which its samples overstep by less than this. */
#define OVERSTEP_NS (2 * NS_PER_S)

struct reading {
	const struct source *source;
	const struct period *period; /* NULL takes every chunk */
	piece_fn *on_piece;
	void *context;
	size_t taken;
	struct span passed; /* a chunk that overlaps the period, and belongs to another */
	bool has_others;    /* the window may be among those that had to go without a name */
};

struct loading {
	struct profile *into;
	struct rss_thinner thinner;
	piece_fn *on_piece;
	void *context;
};

static bool pass_window(struct reading *reading, const struct piece *piece, struct error *err)
{
	AUTO(buffer_deinit) struct buffer chunk = { 0 };
	AUTO(profile_deinit) struct profile part;

	profile_init(&part);
	if (!window_narrow(reading->period, reading->source->recording, piece->profile, &part)) {
		VEC_EACH(sum, &part.window_sums)
			reading->has_others |=
				text_equal(profile_string(&part, sum->name), WINDOW_OTHERS);
		return true;
	}
	reading->taken++;
	chunk_encode(&part, &chunk);
	return reading->on_piece(reading->context,
				 &(struct piece){ &part, chunk.data, chunk.len, piece->hosts },
				 err);
}

static bool take_piece(void *context, const struct piece *piece, struct error *err)
{
	struct reading *reading = context;
	struct span extent = profile_extent(piece->profile);

	if (reading->period && !period_takes(reading->period, extent)) {
		VEC_EACH(span, &piece->profile->spans)
			if (time_range_overlaps((struct time_range){ reading->period->since_ns,
								     reading->period->until_ns },
						*span))
				reading->passed = extent;
		return true;
	}
	if (reading->period && reading->period->window)
		return pass_window(reading, piece, err);
	reading->taken++;
	return reading->on_piece(reading->context, piece, err);
}

static bool add_spans(void *coverage, const struct piece *piece, struct error *err)
{
	(void)err;
	VEC_EACH(span, &piece->profile->spans)
		profile_add_span(coverage, *span);
	return true;
}

static bool fail_no_data(struct source *source, const struct period *period, struct span passed,
			 struct error *err)
{
	AUTO(mem_release) char *asked = period_describe(period);
	AUTO(profile_deinit) struct profile coverage;
	AUTO(mem_release) char *damage = explain_damage(source->recording, period);

	profile_init(&coverage);
	if (damage)
		return fail(err, ERR_INVALID, "%s", damage);
	if (passed.end_ns)
		return fail(err, ERR_NOT_FOUND,
			    "nothing %s is kept apart: %s to %s is stored as one piece. Widen the "
			    "range, or use --at",
			    asked, moment_text(passed.start_ns).text,
			    moment_text(passed.end_ns).text);
	if (!source_each(source, (struct time_range){ 0 }, add_spans, &coverage, err))
		return false;
	AUTO(mem_release) char *recorded = period_describe_recorded(&coverage, source->recording);

	return fail(err, ERR_NOT_FOUND, "no data %s; recorded %s", asked, recorded);
}

bool selection_read(struct source *source, struct query *query, piece_fn *on_piece, void *context,
		    struct error *err)
{
	struct period *period = &query->period;
	struct reading reading = { source, period, on_piece, .context = context };
	bool typed = period->since || period->until || period->at || period->window;

	if (!period_resolve(period, query->last_ns, source->recording, err))
		return false;
	struct time_range range = { period->since_ns, period->until_ns };

	if (period->window) {
		range.since_ns = MAX(range.since_ns - OVERSTEP_NS, 0);
		range.until_ns +=
			range.until_ns && range.until_ns < INT64_MAX / 2 ? OVERSTEP_NS : 0;
	}
	if (!source_each(source, range, take_piece, &reading, err))
		return false;
	// A moment is answered by the piece that holds it, however long that is.
	if (!reading.taken && reading.passed.end_ns && !period->window && (period->at || !typed)) {
		reading.period = NULL;
		return source_each(source, range, take_piece, &reading, err);
	}
	if (!reading.taken && reading.has_others)
		log_line(WINDOW_NOTE_OTHERS);
	if (!reading.taken && period->window && !reading.passed.end_ns &&
	    !recording_lists_windows(source->recording, period->asked.start_ns))
		return period_fail_no_window(period, source->recording, err);
	return reading.taken || !typed || fail_no_data(source, period, reading.passed, err);
}

static bool merge_piece(void *context, const struct piece *piece, struct error *err)
{
	struct loading *loading = context;

	profile_merge(loading->into, piece->profile);
	rss_thin(&loading->thinner, loading->into, profile_extent(piece->profile).start_ns);
	return !loading->on_piece || loading->on_piece(loading->context, piece, err);
}

bool selection_load(struct source *source, struct query *query, struct profile *into,
		    piece_fn *on_piece, void *context, struct error *err)
{
	struct loading loading = { .into = into, .on_piece = on_piece, .context = context };

	if (!selection_read(source, query, merge_piece, &loading, err))
		return false;
	origin_stamp(into, source->recording);
	footprint_settle_keeping_last(into);
	VEC_EACH(opening, &source->recording->windows)
		if (!query->period.window ||
		    period_shared_span(&query->period, opening, profile_extent(into)).end_ns)
			openings_add_unsummed(into, opening, profile_extent(into));
	source_add_marks(source,
			 (struct time_range){ query->period.since_ns, query->period.until_ns },
			 into);
	return true;
}
