#include "cli/source/feed.h"

#include "common/profile/chunk.h"

static int64_t generation_of(const struct source *source)
{
	return json_integer_value(json_object_get(source->recording, "generation"));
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
	VEC_EACH(piece, &feed->pieces)
		profile_deinit(piece);
	vec_deinit(&feed->pieces);
	profile_deinit(&feed->profile);
}

static bool take_chunk(void *context, const void *data, size_t bytes, struct error *err)
{
	struct feed *feed = context;
	struct profile piece;

	if (!feed->window_ns)
		return chunk_decode(data, bytes, &feed->profile, err);
	profile_init(&piece);
	if (!chunk_decode(data, bytes, &piece, err)) {
		profile_deinit(&piece);
		return false;
	}
	vec_push(&feed->pieces, piece);
	return true;
}

static void slide_window(struct feed *feed, struct time_range range)
{
	size_t kept = 0;

	profile_deinit(&feed->profile);
	profile_init(&feed->profile);
	VEC_EACH(piece, &feed->pieces) {
		if (time_range_overlaps(range, profile_extent(piece))) {
			profile_merge(&feed->profile, piece);
			feed->pieces.items[kept++] = *piece;
		} else {
			profile_deinit(piece);
		}
	}
	feed->pieces.len = kept;
}

static bool fetch_new(struct feed *feed, struct error *err)
{
	struct fetch fetch = { source_last(feed->source, feed->window_ns), feed->after, take_chunk,
			       feed };
	bool ok = source_fetch(feed->source, &fetch, err);

	feed->after = fetch.after;
	if (ok && feed->window_ns)
		slide_window(feed, source_last(feed->source, feed->window_ns));
	return ok;
}

bool feed_set_window(struct feed *feed, int64_t window_ns, struct error *err)
{
	AUTO(feed_deinit) struct feed other;

	feed_init(&other, feed->source, window_ns);
	if (!fetch_new(&other, err))
		return false;
	struct feed old = *feed;

	*feed = other;
	other = old;
	return true;
}

bool feed_poll(struct feed *feed, struct error *err)
{
	if (!fetch_new(feed, err))
		return false;
	// After a reset, what was fetched before it is no longer part of the recording.
	return feed->generation == generation_of(feed->source) ||
	       feed_set_window(feed, feed->window_ns, err);
}
