#include "cli/source/source.h"

#include "cli/source/progress.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/profile/chunk.h"

#include <sys/stat.h>

bool source_reads(const struct source *source, const char *path)
{
	struct stat read, other;

	// Dumps are converted, so their descriptor is of a copy.
	return source->fd >= 0 && stat(path, &other) == 0 &&
	       (source->recording->is_dumps ? stat(source->path, &read)
					    : fstat(source->fd, &read)) == 0 &&
	       read.st_dev == other.st_dev && read.st_ino == other.st_ino;
}

void source_deinit(struct source *source)
{
	if (source->kind && source->kind->close)
		source->kind->close(source);
	recording_release(&source->recording);
	fd_release(&source->fd);
	*source = SOURCE_INIT;
}

struct narrowing {
	const struct source *source;
	struct fetch *fetch;
};

static bool pass_narrowed(void *context, const void *data, size_t bytes, struct error *err)
{
	const struct narrowing *narrowing = context;
	const struct source *source = narrowing->source;
	struct fetch *fetch = narrowing->fetch;
	AUTO(buffer_deinit) struct buffer chunk = { 0 };
	AUTO(profile_deinit) struct profile whole;
	AUTO(profile_deinit) struct profile part;

	profile_init(&whole);
	profile_init(&part);
	if (!chunk_decode(data, bytes, &whole, err))
		return false;
	if (!source->narrow(source->narrow_context, &whole, &part))
		return fetch->on_chunk(fetch->context, data, bytes, err);
	if (!part.spans.len)
		return true;
	chunk_encode(&part, &chunk);
	return fetch->on_chunk(fetch->context, chunk.data, chunk.len, err);
}

bool source_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
	if (!source->narrow || !fetch->on_chunk)
		return source->kind->fetch(source, fetch, err);
	struct narrowing narrowing = { source, fetch };
	struct fetch inner = { fetch->range, fetch->after, pass_narrowed, &narrowing };
	bool ok = source->kind->fetch(source, &inner, err);

	fetch->after = inner.after;
	source->recording->only_pid = source->only_pid;
	json_object_set_new(source->recording->json, "only_pid", json_integer(source->only_pid));
	return ok;
}

struct walk {
	const struct source *source;
	piece_fn *on_piece;
	void *context;
	struct span expected;
	struct progress progress;
};

bool piece_merge(void *profile, const struct piece *piece, struct error *err)
{
	(void)err;
	profile_merge(profile, piece->profile);
	return true;
}

static bool pass_piece(void *context, const void *data, size_t bytes, struct error *err)
{
	struct walk *walk = context;
	AUTO(profile_deinit) struct profile profile;

	profile_init(&profile);
	if (!chunk_decode(data, bytes, &profile, err))
		return false;
	double done = (double)(profile_extent(&profile).end_ns - walk->expected.start_ns) /
		      (double)MAX(walk->expected.end_ns - walk->expected.start_ns, 1);

	progress_show(&walk->progress, "reading: %.0f%%", 100 * CLAMP(done, 0, 1));
	return walk->on_piece(walk->context,
			      &(struct piece){ &profile, data, bytes, walk->source->hosts }, err);
}

bool source_each(struct source *source, struct time_range range, piece_fn *on_piece, void *context,
		 struct error *err)
{
	int64_t end_ns = range.until_ns ? range.until_ns : source->recording->end_ns;
	struct walk walk = {
		.source = source,
		.on_piece = on_piece,
		.context = context,
		.expected = { MAX(range.since_ns, source->recording->start_ns),
			      end_ns ? end_ns : clock_wall_ns() },
	};
	bool ok = source_fetch(source, &(struct fetch){ range, 0, pass_piece, &walk }, err);

	progress_deinit(&walk.progress);
	return ok;
}

void source_add_marks(const struct source *source, struct time_range range, struct profile *into)
{

	VEC_EACH(item, &source->recording->marks) {
		int64_t time_ns = item->time_ns;

		if (time_ns >= range.since_ns && (!range.until_ns || time_ns < range.until_ns))
			profile_add_mark(into, (struct mark){ time_ns, profile_add_string(
									       into, item->name) });
	}
	VEC_EACH(item, &source->recording->windows) {
		int64_t start_ns = item->start_ns, end_ns = item->end_ns;

		if (time_range_overlaps(range,
					(struct span){ start_ns, end_ns ? end_ns : INT64_MAX }))
			profile_add_window(into,
					   (struct window){ start_ns, end_ns,
							    profile_add_string(into, item->name) });
	}
}

struct time_range source_last(const struct source *source, int64_t last_ns)
{
	int64_t end_ns = source->recording->end_ns;

	if (!last_ns)
		return (struct time_range){ 0 };
	if (!end_ns)
		end_ns = clock_wall_ns();
	return (struct time_range){ .since_ns = MAX(end_ns - last_ns, 0) };
}
