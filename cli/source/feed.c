#include "cli/source/feed.h"

#include "common/base/clock.h"
#include "common/profile/chunk.h"

/* A long window moves in steps, so that its cost each second does not grow with its length. */
#define STEPS_PER_WINDOW 60
#define SHORTEST_STEP_NS (2 * NS_PER_S)

static int64_t generation_of(const struct source *source)
{
	return source->recording->generation;
}

void feed_init(struct feed *feed, struct source *source, int64_t window_ns)
{
	*feed = (struct feed){
		.source = source,
		.window_ns = window_ns,
		.generation = generation_of(source),
	};
	profile_init(&feed->profile);
}

void feed_deinit(struct feed *feed)
{
	VEC_EACH(chunk, &feed->kept)
		free(chunk->data);
	vec_deinit(&feed->kept);
	profile_deinit(&feed->profile);
}

static bool decode(const struct feed *feed, const void *data, size_t bytes, struct profile *piece,
		   struct error *err)
{
	profile_init(piece);
	if (!chunk_decode(data, bytes, piece, err))
		return false;
	piece->steps.len = piece->requests.len = 0;
	if (feed->prepare)
		feed->prepare(feed, piece);
	return true;
}

static bool take_chunk(void *context, const void *data, size_t bytes, struct error *err)
{
	struct feed *feed = context;
	AUTO(profile_deinit) struct profile piece;

	if (!decode(feed, data, bytes, &piece, err))
		return false;
	struct span extent = profile_extent(&piece);
	int64_t middle_ns = extent.start_ns + (extent.end_ns - extent.start_ns) / 2;

	if (!feed->overlapping && (middle_ns < feed->range.since_ns ||
				   (feed->range.until_ns && middle_ns >= feed->range.until_ns)))
		return true;
	profile_merge(&feed->profile, &piece);
	if (feed->compact)
		feed->compact(feed->context, &feed->profile, extent.start_ns);
	if (feed->window_ns)
		vec_push(&feed->kept, (struct kept_chunk){ extent, xmemdup(data, bytes), bytes });
	return true;
}

/* Nothing can be taken out of a profile, so it is built again from the chunks that stay. */
static bool slide_window(struct feed *feed, struct error *err)
{
	struct time_range range = source_last(feed->source, feed->window_ns);
	int64_t step_ns = feed->window_ns / STEPS_PER_WINDOW;
	size_t staying = 0;
	bool ok = true;

	if (!feed->kept.len || feed->kept.items[0].span.end_ns >
				       range.since_ns - (step_ns < SHORTEST_STEP_NS ? 0 : step_ns))
		return true;
	profile_deinit(&feed->profile);
	profile_init(&feed->profile);
	VEC_EACH(chunk, &feed->kept) {
		if (time_range_overlaps(range, chunk->span)) {
			AUTO(profile_deinit) struct profile piece = { 0 };

			ok = ok && decode(feed, chunk->data, chunk->bytes, &piece, err);
			if (ok)
				profile_merge(&feed->profile, &piece);
			feed->kept.items[staying++] = *chunk;
		} else {
			free(chunk->data);
		}
	}
	feed->kept.len = staying;
	return ok;
}

static bool fetch_new(struct feed *feed, struct error *err)
{
	struct fetch fetch = { feed->window_ns ? source_last(feed->source, feed->window_ns)
					       : feed->range,
			       feed->after, take_chunk, feed };
	bool ok = source_fetch(feed->source, &fetch, err);

	feed->after = fetch.after;
	return ok && slide_window(feed, err);
}

bool feed_set_window(struct feed *feed, int64_t window_ns, struct time_range range,
		     struct error *err)
{
	AUTO(feed_deinit) struct feed other;

	feed_init(&other, feed->source, window_ns);
	other.range = range;
	other.compact = feed->compact;
	other.context = feed->context;
	other.prepare = feed->prepare;
	other.wanted = feed->wanted;
	if (!fetch_new(&other, err))
		return false;
	// A range that lies inside one long chunk shows that chunk.
	if (range.until_ns && !other.profile.spans.len) {
		other.overlapping = true;
		other.after = 0;
		if (!fetch_new(&other, err))
			return false;
	}
	struct feed old = *feed;

	*feed = other;
	other = old;
	return true;
}

bool feed_poll(struct feed *feed, struct error *err)
{
	if (feed->source->refresh_ns)
		return feed_set_window(feed, feed->window_ns, feed->range, err);
	if (!fetch_new(feed, err))
		return false;
	// After a reset, what was fetched before it is no longer part of the recording.
	return feed->generation == generation_of(feed->source) ||
	       feed_set_window(feed, feed->window_ns, feed->range, err);
}
