/* A fleet as a source: decides what to ask for the command's query, and describes the answer. */
#include "cli/fleet/pieces.h"
#include "cli/fleet/requests.h"
#include "cli/fleet/scope.h"
#include "cli/query/answer.h"
#include "cli/query/facts.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/profile/chunk.h"

#include <inttypes.h>

/* Names of files come from any user of any host, so root reads only what nobody could. */
#define NOBODY 65534
#define REFRESH_NS (15 * NS_PER_S)
/* For a command that is impatient because keys wait meanwhile. */
#define SCREEN_PATIENCE_S 30
#define PIECES_WANTED 120
/* A slice lies this close to its `time`, and its middle within the second distance. */
#define REACH_S 3600
#define MIDDLE_REACH_S 120
/* Slots start on round local times, and every time zone is a multiple of this from UTC. */
#define ZONE_GRAIN_S 900
#define NAMES_MAX 4096

struct fleet {
	struct server server;
	struct schema schema;
	struct scope scope;
	bool partial;
	uint64_t missing_shards;
};

struct survey {
	uint64_t hosts, measured;
	struct span extent;
	uint32_t rate_hz, cores;
};

/* Shards are left out only while that is known and said. */
static bool count_missing(struct fleet *fleet, struct error *err)
{
	AUTO(reply_deinit) struct reply reply = { 0 };
	uint64_t shards = fleet->schema.shards;

	if (!shards)
		return true;
	fleet->server.skip_shards = true;
	if (!server_ask(&fleet->server, &reply, err, "SELECT count() FROM `%s`.shards",
			fleet->server.address.database))
		return false;
	uint64_t answering = reply_number(&reply);

	fleet->missing_shards = shards - MIN(answering, shards);
	fleet->server.skip_shards = fleet->missing_shards;
	return reply_check(&reply, err) &&
	       (!fleet->missing_shards || fleet->partial ||
		fail(err, ERR_UNAVAILABLE,
		     "%" PRIu64 " of %" PRIu64 " shards did not answer, so the totals would be too "
		     "low. To see what the others have, add --partial",
		     fleet->missing_shards, shards));
}

static bool survey(const struct question *question, struct survey *out, struct error *err)
{
	AUTO(reply_deinit) struct reply reply = { 0 };
	enum column_id id;

	*out = (struct survey){ 0 };
	if (!ask_survey(question, &reply, err))
		return false;
	if (!reply_has_more(&reply))
		return true;
	out->hosts = reply_number(&reply);
	out->extent.start_ns = reply_time_ns(&reply);
	out->extent.end_ns = reply_time_ns(&reply);
	out->rate_hz = (uint32_t)reply_number(&reply);
	out->cores = (uint32_t)reply_number(&reply);
	for (size_t left = reply_count(&reply, NAMES_MAX); left; left--)
		if (column_find(reply_text(&reply), &id) && id < STORED_COLUMN_COUNT)
			out->measured |= COLUMN_BIT(id);
	return reply_check(&reply, err);
}

static uint32_t seconds_near(int64_t time_ns, int64_t offset_s)
{
	return (uint32_t)CLAMP(time_ns / NS_PER_S + offset_s, 0, INT32_MAX);
}

/* A slice belongs to the range that holds its middle, as a chunk does. The caller frees this. */
static char *narrow(struct question *question, const struct fleet *fleet, struct time_range range,
		    bool overlapping)
{
	int64_t until_ns = range.until_ns ? range.until_ns : INT64_MAX;
	int64_t reach_s = overlapping ? REACH_S : MIDDLE_REACH_S;
	const char *middle = "intDiv(start_ns + end_ns, 2)";
	char *condition = xasprintf("%s AND %s >= %" PRId64 " AND %s < %" PRId64,
				    fleet->scope.condition, overlapping ? "end_ns - 1" : middle,
				    range.since_ns, overlapping ? "start_ns" : middle, until_ns);

	question->first_s = seconds_near(range.since_ns, -reach_s);
	question->last_s = seconds_near(until_ns, reach_s);
	question->condition = condition;
	return condition;
}

static uint32_t choose_step_s(const struct source *source, struct span extent)
{
	static const uint32_t minutes[] = { 1, 2, 5, 10, 30, 60, 120, 240, 480, 1440, 10080 };
	int64_t length_ns = extent.end_ns - extent.start_ns;
	size_t at = 0;

	if (source->use == USE_TOTALS)
		return source->slot_ns % (ZONE_GRAIN_S * NS_PER_S) ? MINUTE_S : ZONE_GRAIN_S;
	if (source->step_ns == SOURCE_COARSEST_NS)
		return 0;
	while (at + 1 < ARRAY_LEN(minutes) &&
	       length_ns / PIECES_WANTED > (int64_t)minutes[at] * MINUTE_S * NS_PER_S)
		at++;
	return minutes[at] * MINUTE_S;
}

static bool is_of_hosts(enum grouping by)
{
	return by == BY_HOST || by == BY_LABEL;
}

/* Where the filter wants one group, all the others are a single one. The caller frees this. */
static char *choose_group(const struct query *query, struct pieces *pieces)
{
	const struct filter *filter = &query->filter;
	bool single = !is_of_hosts(query->by) && filter->owner && is_of_hosts(filter->owner_by);
	enum grouping by = single ? filter->owner_by : query->by;
	AUTO(buffer_deinit) struct buffer value = { 0 };
	AUTO(buffer_deinit) struct buffer wanted = { 0 };

	if (!is_of_hosts(by))
		return NULL;
	pieces->label = by == BY_HOST ? NULL : single ? filter->label : query->label;
	scope_put_label(&value, pieces->label ? pieces->label : "host");
	if (!single)
		return xasprintf("concat(%s, '')", value.data);
	wire_quote(&wanted, filter->owner);
	return xasprintf("if(%s = %s, %s, '%s')", value.data, wanted.data, wanted.data,
			 *filter->owner ? "" : "other");
}

/* The caller frees *out. */
static bool choose_stack(const struct source *source, const struct query *query,
			 struct pieces *pieces, char **out, struct error *err)
{
	AUTO(book_deinit) struct book book = { 0 };
	bool folded =
		source->use == USE_TOTALS || (source->use == USE_TABLE && is_of_hosts(query->by));

	pieces->coded = !folded || query->filter.include.len || query->filter.exclude.len;
	if (!folded || !pieces->coded) {
		*out = folded ? NULL : xstrdup("stack");
		return true;
	}
	if (!book_load(&book, &pieces->question, err))
		return false;
	*out = book_fold(&book, &query->filter);
	return true;
}

/* Replaces the description, as an answer may still refer to the old one. */
static void describe(struct source *source, const struct survey *found, const struct pieces *pieces)
{
	const struct fleet *fleet = source->state;
	json_t *notes = json_array(), *recording = json_copy(source->recording->json);
	AUTO(buffer_deinit) struct buffer note = { 0 };

	if (fleet->missing_shards) {
		buffer_printf(&note,
			      "PARTIAL ANSWER: %" PRIu64 " of %" PRIu64
			      " shards did not answer, and their hosts are missing",
			      fleet->missing_shards, fleet->schema.shards);
		json_array_append_new(notes, json_string(note.data));
	}
	if (pieces && pieces->hosts < pieces->most_hosts &&
	    found->extent.end_ns > clock_wall_ns() - PIECES_LAG_NS) {
		buffer_truncate(&note, 0);
		buffer_printf(&note,
			      "the latest minute has only %" PRIu64 " of %" PRIu64
			      " hosts so far, so rates are too low",
			      pieces->hosts, pieces->most_hosts);
		json_array_append_new(notes, json_string(note.data));
	}
	json_object_update_new(recording,
			       json_pack("{s:s, s:o, s:{s:I, s:I, s:I, s:b}}", "state",
					 fleet->missing_shards ? "partial" : "fleet", "notes",
					 notes, "fleet", "hosts", (json_int_t)found->hosts,
					 "shards", (json_int_t)MAX(fleet->schema.shards, 1),
					 "missing_shards", (json_int_t)fleet->missing_shards,
					 "partial", fleet->missing_shards > 0));
	if (found->rate_hz)
		json_object_set_new(recording, "rate_hz", json_integer(found->rate_hz));
	recording_release(&source->recording);
	source->recording = recording_adopt(recording);
}

static bool give_chunks(struct source *source, struct pieces *pieces, struct fetch *fetch,
			struct error *err)
{
	while (pieces_remain(pieces)) {
		AUTO(buffer_deinit) struct buffer chunk = { 0 };
		struct profile profile;

		profile_init(&profile);
		bool read = pieces_next(pieces, &profile, &source->hosts, err);

		if (read)
			chunk_encode(&profile, &chunk);
		profile_deinit(&profile);
		if (!read || !fetch->on_chunk(fetch->context, chunk.data, chunk.len, err))
			return false;
	}
	return reply_check(&pieces->minutes, err);
}

static bool give_requests(struct source *source, const struct question *question,
			  const struct survey *found, struct fetch *fetch, struct error *err)
{
	AUTO(buffer_deinit) struct buffer chunk = { 0 };
	AUTO(profile_deinit) struct profile profile;

	profile_init(&profile);
	profile_add_span(&profile, found->extent);
	if (!requests_load(question, source->query, &profile, err))
		return false;
	chunk_encode(&profile, &chunk);
	describe(source, found, NULL);
	if (profile.requests.len == FLEET_REQUESTS_MAX)
		log_line("only the %d slowest requests were looked at. Try a shorter time, or "
			 "--endpoint",
			 FLEET_REQUESTS_MAX);
	return fetch->on_chunk(fetch->context, chunk.data, chunk.len, err);
}

/* Keys of text slow a query down, so endpoints are asked for only where they may show. */
static bool needs_endpoints(const struct source *source, const struct query *query)
{
	const struct filter *filter = &query->filter;

	return query->by == BY_ENDPOINT || filter->endpoints.len || filter->mine || filter->owner ||
	       source->use == USE_COPY || source->use == USE_OWNERS ||
	       (source->use == USE_STACKS && source->step_ns == SOURCE_COARSEST_NS);
}

static bool needs_windows(const struct source *source, const struct query *query)
{
	return query->by == BY_WINDOW || query->period.window || source->use == USE_COPY ||
	       source->use == USE_OWNERS ||
	       (query->filter.owner && query->filter.owner_by == BY_WINDOW);
}

static bool answer(struct source *source, const struct question *question,
		   const struct survey *found, struct fetch *fetch, struct error *err)
{
	static const struct query by_line = { 0 };
	struct query wanted = source->query ? *source->query : by_line;
	const struct query *query = &wanted;

	// Those who follow the course of time look at code, or at totals.
	if (source->step_ns != SOURCE_COARSEST_NS && source->use != USE_COPY &&
	    is_of_hosts(wanted.by))
		wanted.by = BY_LINE;
	const struct fleet *fleet = source->state;
	AUTO(pieces_deinit)
	struct pieces pieces = { *question, fleet->scope.name, .start_ns = found->extent.start_ns,
				 .rate_hz = found->rate_hz, .cores = found->cores };
	AUTO(mem_release) char *group = choose_group(query, &pieces);
	AUTO(mem_release) char *stack = NULL;

	if (query->by == BY_THREAD || query->by == BY_PROCESS)
		return fail(err, ERR_USAGE,
			    "a fleet keeps no pids or thread ids. Try --by host, or --thread NAME");
	if (!choose_stack(source, query, &pieces, &stack, err))
		return false;
	pieces.question.group = group;
	pieces.question.stack = stack;
	pieces.question.step_s = choose_step_s(source, found->extent);
	pieces.question.measured = found->measured;
	pieces.question.births = pieces.question.step_s && source->use != USE_TOTALS &&
				 found->measured & COLUMN_BIT(COLUMN_ALLOC);
	// An event loop's time is that of its thread.
	pieces.question.threads = query->filter.threads.len || source->use == USE_OWNERS ||
				  found->measured & COLUMN_BIT(COLUMN_LOOP_BLOCK);
	pieces.question.tasks =
		query->by == BY_TASK || query->filter.owner || found->measured & COLUMNS_ASYNC;
	pieces.question.endpoints = fleet->schema.has_endpoints && needs_endpoints(source, query);
	pieces.question.windows = fleet->schema.has_windows && needs_windows(source, query);
	if (!pieces_ask(&pieces, err) || !give_chunks(source, &pieces, fetch, err))
		return false;
	describe(source, found, &pieces);
	return true;
}

static bool fetch_sums(struct source *source, struct fetch *fetch, struct error *err)
{
	struct fleet *fleet = source->state;
	struct question question = { &fleet->server, .schema = &fleet->schema };
	struct survey found = { 0 };

	fleet->server.patience_s = source->patience_s ? SCREEN_PATIENCE_S : 0;
	if (!count_missing(fleet, err))
		return false;
	// A range inside of a slice gets that slice, and the caller decides what to make of it.
	// Requests have times of their own, so every slice that may hold one counts.
	for (int overlapping = source->use == USE_REQUESTS; overlapping <= true; overlapping++) {
		AUTO(mem_release)
		char *condition = narrow(&question, fleet, fetch->range, overlapping);

		if (!survey(&question, &found, err))
			return false;
		if (found.hosts && source->use == USE_REQUESTS)
			return give_requests(source, &question, &found, fetch, err);
		if (found.hosts)
			return answer(source, &question, &found, fetch, err);
	}
	describe(source, &found, NULL);
	return true;
}

static void close_fleet(struct source *source)
{
	struct fleet *fleet = source->state;

	server_deinit(&fleet->server);
	scope_deinit(&fleet->scope);
	free(fleet);
}

/* Whether there are slices, and when the first begins. FINAL would change neither. */
static bool find_start(struct source *source, struct error *err)
{
	struct fleet *fleet = source->state;
	AUTO(reply_deinit) struct reply reply = { 0 };

	if (!server_ask(&fleet->server, &reply, err,
			"SELECT count(), min(start_ns), max(rate_hz) FROM `%s`.slices WHERE %s",
			fleet->server.address.database, fleet->scope.condition))
		return false;
	if (!reply_has_more(&reply) || !reply_number(&reply))
		return fail(err, ERR_NOT_FOUND,
			    "%s has nothing for %s%s. See what it has: profctl report --fleet URL "
			    "--by label:service",
			    fleet->server.address.url, fleet->scope.name,
			    fleet->missing_shards ? " in the shards that answer" : "");
	json_t *recording = json_pack("{s:o, s:I}", "name", fact_string(fleet->scope.name),
				      "start_ns", (json_int_t)reply_time_ns(&reply));

	json_object_set_new(recording, "rate_hz", json_integer((uint32_t)reply_number(&reply)));
	source->recording = recording_adopt(recording);
	return reply_check(&reply, err);
}

bool fleet_open(struct source *source, const struct fleet_choice *choice, struct error *err)
{
	static const struct source_kind kind = { .fetch = fetch_sums, .close = close_fleet };
	struct fleet *fleet = xcalloc(1, sizeof(*fleet));
	AUTO(source_deinit)
	struct source opened = { &kind,		 .fd = -1,   .author = NOBODY,
				 .state = fleet, .hosts = 1, .refresh_ns = REFRESH_NS };

	fleet->partial = choice->partial;
	if (!scope_init(&fleet->scope, choice, err) ||
	    !server_init(&fleet->server, choice->url, &choice->access, err) ||
	    !schema_read(&fleet->server, &fleet->schema, err) ||
	    !schema_find_columns(&fleet->server, &fleet->schema, err) ||
	    !count_missing(fleet, err) || !find_start(&opened, err))
		return false;
	opened.path = fleet->server.address.url;
	describe(&opened, &(struct survey){ 0 }, NULL);
	*source = opened;
	opened = SOURCE_INIT;
	return true;
}
