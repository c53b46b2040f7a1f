#include "cli/inquiry/cadence.h"

#include "cli/source/daemon.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/profile/chunk.h"
#include "common/proto/protocol.h"

#include <signal.h>

#define POLL_NS NS_PER_S
#define LONGEST_NS (366 * SOURCE_COARSEST_NS)
/* A daemon that is restarted is back sooner than this. */
#define PATIENCE_NS (60 * NS_PER_S)

struct beat {
	const struct cadence *cadence;
	struct source *source;
	struct period period;
	struct fetch fetch;
	int64_t due_ns; /* the end of the current period; 0 until a chunk starts the first */
	bool has_chunks, had_any, failed;
};

bool cadence_parse(const struct options *options, int64_t *out_ns, struct error *err)
{
	*out_ns = 0;
	if (!(options->given & FLAG(EVERY)))
		return true;
	if (!units_parse_duration(options->values[FLAG_EVERY], out_ns, err))
		return wrap(err, "--every");
	if (*out_ns < NS_PER_S || *out_ns > LONGEST_NS)
		return fail(err, ERR_USAGE, "--every: give from a second to a year, such as 60s");
	return !options->query.period.window ||
	       fail(err, ERR_USAGE, "--every and --window both cut up time; give one");
}

/* Ends the current period, and goes on to the one that holds `time_ns`. */
static bool turn(struct beat *beat, int64_t time_ns, struct error *err)
{
	int64_t every_ns = beat->cadence->every_ns;

	beat->due_ns += ((time_ns - beat->due_ns) / every_ns + 1) * every_ns;
	if (!beat->has_chunks)
		return true;
	beat->has_chunks = false;
	beat->failed = !beat->cadence->on_period(beat->cadence->context, err);
	return !beat->failed;
}

static bool take_chunk(void *context, const void *data, size_t bytes, struct error *err)
{
	struct beat *beat = context;
	AUTO(profile_deinit) struct profile chunk;

	profile_init(&chunk);
	if (!chunk_decode(data, bytes, &chunk, err))
		return false;
	struct span extent = profile_extent(&chunk);
	int64_t middle_ns = extent.start_ns + (extent.end_ns - extent.start_ns) / 2;

	if (!extent.end_ns || extent.end_ns > INT64_MAX / 2 || !period_takes(&beat->period, extent))
		return true;
	// A dump is of the moment at which its chunk ends, and the first one is a period by itself.
	if (!beat->due_ns && beat->source->recording->is_dumps)
		beat->due_ns = extent.end_ns;
	if (!beat->due_ns)
		beat->due_ns = extent.start_ns + beat->cadence->every_ns;
	if (middle_ns >= beat->due_ns && !turn(beat, middle_ns, err))
		return false;
	beat->cadence->on_chunk(beat->cadence->context, &chunk);
	beat->has_chunks = beat->had_any = true;
	return true;
}

static bool poll_source(struct beat *beat, bool flush, struct error *err)
{
	if (flush &&
	    !daemon_call(beat->source->path, "Fetch",
			 json_pack("{s:I, s:I, s:b}", "id", (json_int_t)beat->source->recording->id,
				   "after", (json_int_t)AFTER_EVERY_CHUNK, "flush", true),
			 NULL, err))
		return false;
	return source_fetch(beat->source, &beat->fetch, err);
}

static bool goes_on(const struct beat *beat, int64_t now_ns)
{
	return beat->source->fd < 0 && recording_is_live(beat->source->recording) &&
	       (!beat->period.until_ns || now_ns < beat->period.until_ns);
}

static bool follow(struct beat *beat, bool *out_stopped, struct error *err)
{
	int64_t now_ns = clock_wall_ns(), heard_ns = clock_monotonic_ns();
	sigset_t stop_signals;

	// Taken only between periods, so that no report or file is left half written.
	sigemptyset(&stop_signals);
	sigaddset(&stop_signals, SIGINT);
	sigaddset(&stop_signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop_signals, NULL);
	while (goes_on(beat, now_ns)) {
		int64_t left_ns = beat->due_ns > now_ns ? beat->due_ns - now_ns : POLL_NS;
		struct timespec pause = clock_timespec(MIN(left_ns, POLL_NS));

		*out_stopped = sigtimedwait(&stop_signals, NULL, &pause) > 0;
		if (*out_stopped)
			return true;
		now_ns = clock_wall_ns();
		if (poll_source(beat, now_ns >= beat->due_ns || !goes_on(beat, now_ns), err))
			heard_ns = clock_monotonic_ns();
		else if (beat->failed || err->kind != ERR_UNAVAILABLE ||
			 clock_monotonic_ns() - heard_ns > PATIENCE_NS)
			return false;
		if (beat->due_ns && now_ns >= beat->due_ns && !turn(beat, now_ns, err))
			return false;
	}
	return true;
}

bool cadence_run(const struct cadence *cadence, struct source *source, const struct query *query,
		 struct error *err)
{
	struct beat beat = { cadence, source, .period = query->period };
	bool stopped = false;

	if (!period_resolve(&beat.period, query->last_ns, source->recording, err))
		return false;
	if (!beat.period.since_ns && goes_on(&beat, clock_wall_ns())) {
		beat.period.since_ns = clock_wall_ns();
		beat.due_ns = beat.period.since_ns + cadence->every_ns;
	}
	beat.fetch = (struct fetch){ { beat.period.since_ns, beat.period.until_ns },
				     .on_chunk = take_chunk,
				     .context = &beat };
	if (!poll_source(&beat, false, err) || !follow(&beat, &stopped, err))
		return false;
	if (stopped)
		return true;
	return turn(&beat, beat.due_ns, err) &&
	       (beat.had_any || fail(err, ERR_NOT_FOUND, "nothing was recorded at that time"));
}
