#include "cli/inquiry/exit_search.h"

#include "cli/query/exits.h"
#include "cli/query/moment.h"
#include "cli/query/origin.h"
#include "cli/source/daemon.h"
#include "common/base/clock.h"
#include "common/base/log.h"

/* A death lies in the chunk that was open when it was noticed, which may begin a moment later. */
#define NOTICED_WITHIN_NS (2 * NS_PER_S)
#define LONGEST_CHUNK_NS (62 * NS_PER_S)

static bool is_within(struct time_range range, int64_t time_ns)
{
	return time_ns >= range.since_ns && (!range.until_ns || time_ns < range.until_ns);
}

static bool take_piece(void *context, const struct piece *piece, struct error *err)
{
	struct exit_search *search = context;
	const struct profile *chunk = piece->profile;
	struct profile part = { .strings = chunk->strings,
				.functions = chunk->functions,
				.frames = chunk->frames,
				.stacks = chunk->stacks,
				.processes = chunk->processes,
				.threads = chunk->threads,
				.spans = chunk->spans };

	(void)err;
	VEC_EACH(event, &chunk->events) {
		if (!is_within(search->range, event->time_ns))
			continue;
		if (exits_is_bad(chunk, event))
			search->bad_events++;
		else if (event->kind == EVENT_EXIT && event->value < 0)
			search->unknown++;
	}
	VEC_EACH(death, &chunk->deaths) {
		search->is_thinned |= death->left_out != 0;
		if (!is_within(search->range, death->time_ns))
			continue;
		vec_push(&part.deaths, *death);
		search->left_out += death->left_out;
	}
	if (part.deaths.len)
		profile_merge(search->into, &part);
	vec_deinit(&part.deaths);
	return true;
}

static bool read_chunks(struct exit_search *search, struct source *source, int64_t step_ns,
			struct error *err)
{
	struct time_range range = search->range;

	range.since_ns = MAX(range.since_ns - NOTICED_WITHIN_NS, 0);
	if (range.until_ns && range.until_ns < INT64_MAX / 2)
		range.until_ns += NOTICED_WITHIN_NS;
	*search = (struct exit_search){ search->range, .into = search->into };
	profile_deinit(search->into);
	profile_init(search->into);
	source->step_ns = step_ns;
	return source_each(source, range, take_piece, search, err);
}

bool exit_search_run(struct exit_search *search, struct source *source, struct error *err)
{
	if (!read_chunks(search, source, SOURCE_COARSEST_NS, err) ||
	    (search->is_thinned && source->fd < 0 && !read_chunks(search, source, 0, err)))
		return false;
	origin_stamp(search->into, source->recording);
	return true;
}

static void put_latest(struct buffer *out, const struct profile *profile)
{
	death_vec deaths = exits_list(profile);

	if (deaths.len) {
		const struct death *death = deaths.items[0];
		AUTO(mem_release) char *words = exits_describe(profile, death);

		buffer_printf(out, "; at %s, pid %d %s", moment_text(death->time_ns).text,
			      profile_process(profile, death->process)->pid, words);
	}
	vec_deinit(&deaths);
}

char *exit_search_summary(const struct source *whole)
{
	const struct recording *recording = whole->recording;
	int64_t last_ns = MIN(recording->last_bad_exit_ns, INT64_MAX / 2);
	AUTO(profile_deinit) struct profile profile;
	struct exit_search search = { { last_ns - NOTICED_WITHIN_NS, last_ns + LONGEST_CHUNK_NS },
				      .into = &profile };
	// A reading replaces the source's recording, and the count is not of one pid's family
	// alone.
	struct source source = *whole;
	struct buffer out = { 0 };
	struct error err;

	profile_init(&profile);
	if (!recording->bad_exits)
		return NULL;
	recording_retain(source.recording);
	source.narrow = NULL;
	if (!read_chunks(&search, &source, 0, &err))
		log_debug("reading the last bad exit of %s: %s", recording->name, err.message);
	recording_release(&source.recording);
	buffer_printf(&out, "%jd ended badly", (intmax_t)recording->bad_exits);
	put_latest(&out, &profile);
	buffer_printf(&out, ". See: profctl exits %s",
		      *recording->file ? recording->file : recording->name);
	return out.data;
}

char *exit_search_summary_of(const char *socket_flag, const struct recording *recording)
{
	struct selector selector = { .socket =
					     *recording->socket ? recording->socket : socket_flag };

	if (!recording->bad_exits)
		return NULL;
	AUTO(source_deinit) struct source source = daemon_listed(&selector, recording);

	return exit_search_summary(&source);
}
