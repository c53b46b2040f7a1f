/* /debug/pprof/, as Go's net/http/pprof has it. */
#include "cli/export/export.h"
#include "cli/inquiry/inquiry.h"
#include "cli/inquiry/selection.h"
#include "cli/query/evaluate.h"
#include "cli/query/footprint.h"
#include "cli/query/origin.h"
#include "cli/serve/route.h"
#include "cli/source/daemon.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

#include <poll.h>

#define USUAL_SECONDS 30
#define MOST_SECONDS 3600

struct scrape {
	const struct request *request;
	struct query query;
	int64_t id; /* of the one recording that was named, or 0 */

	struct pprof_style style;
	struct profile sum;
	struct recording *recording; /* the last that was added */
	size_t count;
};

static void scrape_deinit(struct scrape *scrape)
{
	filter_deinit(&scrape->query.filter);
	profile_deinit(&scrape->sum);
	recording_release(&scrape->recording);
}

static bool wants(const struct scrape *scrape, const struct recording *recording)
{
	int64_t since_ns = scrape->query.period.since_ns;

	if (scrape->id)
		return recording->id == scrape->id;
	if (scrape->query.sort != COLUMN_CPU && !recording->heap)
		return false;
	return recording_is_live(recording) || (since_ns && recording->end_ns > since_ns);
}

static bool add(struct scrape *scrape, struct source *source, struct error *err)
{
	AUTO(profile_deinit) struct profile part;
	AUTO(family_deinit) struct family family = { 0 };
	struct query query = scrape->query;

	profile_init(&part);
	inquiry_narrow_to_pid(source, &family, request_pid(scrape->request));
	source->step_ns = query.period.since_ns ? 0 : SOURCE_COARSEST_NS;
	if (!selection_read(source, &query, piece_merge, &part, err))
		return false;
	// The label tells the samples of several recordings apart.
	json_object_set_new(source->recording->labels, "recording",
			    json_string(source->recording->name));
	origin_stamp(&part, source->recording);
	footprint_settle(&part);
	profile_merge(&scrape->sum, &part);
	recording_release(&scrape->recording);
	scrape->recording = recording_retain(source->recording);
	scrape->count++;
	return true;
}

/* Opening a recording ends its chunk in progress, so the stretch begins and ends at a cut. */
static bool open_each(struct scrape *scrape, bool adds, struct error *err)
{
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };
	int64_t since_ns = scrape->id ? 0 : scrape->query.period.since_ns ?: INT64_MAX;

	if (!daemon_recordings_since(scrape->request->socket, since_ns, &recordings, err))
		return false;
	VEC_EACH(recording, &recordings) {
		AUTO(source_deinit) struct source source = SOURCE_INIT;
		struct selector selector = { .id = (*recording)->id,
					     .socket = scrape->request->socket,
					     .patience_s = ROUTE_PATIENCE_S };

		if (wants(scrape, *recording) &&
		    !(daemon_open(&source, &selector, err) &&
		      (!adds || add(scrape, &source, err))) &&
		    (scrape->id || err->kind != ERR_NOT_FOUND))
			return false;
	}
	return true;
}

static bool collect_for(struct scrape *scrape, int64_t seconds, struct error *err)
{
	struct pollfd client = { scrape->request->client_fd, .events = POLLRDHUP };
	int64_t end_ns = clock_monotonic_ns() + seconds * NS_PER_S;

	scrape->query.period.since_ns = clock_wall_ns();
	if (!open_each(scrape, false, err))
		return false;
	for (int64_t left_ns; (left_ns = end_ns - clock_monotonic_ns()) > 0;) {
		struct timespec left = clock_timespec(left_ns);

		if (ppoll(&client, 1, &left, NULL) > 0)
			return fail(err, ERR_USAGE, "the client hung up");
	}
	scrape->query.period.until_ns = clock_wall_ns();
	return true;
}

static bool read_parameters(struct scrape *scrape, int64_t *seconds, struct error *err)
{
	const char *text = request_parameter(scrape->request, "seconds");
	const char *debug = request_parameter(scrape->request, "debug");
	const char *threads = request_parameter(scrape->request, "threads");
	const char *endpoint = request_parameter(scrape->request, "endpoint");
	AUTO(source_deinit) struct source source = SOURCE_INIT;

	// A store makes a series of each set of labels, and ids and thread names never run out.
	if (threads && !text_equal(threads, "0") && !text_equal(threads, "1"))
		return fail(err, ERR_USAGE, "threads: give 1 or 0");
	scrape->style.thread_labels = threads && text_equal(threads, "1");
	if (endpoint)
		vec_push(&scrape->query.filter.endpoints, endpoint);
	if (text && !units_parse_integer(text, 1, MOST_SECONDS, seconds, err))
		return wrap(err, "seconds");
	if (debug && !text_equal(debug, "0"))
		return fail(err, ERR_USAGE, "debug: there is no text form. See the report at /");
	if (!request_names_recording(scrape->request))
		return true;
	if (!request_open(scrape->request, &source, err))
		return false;
	if (*seconds && !recording_is_live(source.recording))
		return fail(err, ERR_NOT_FOUND, "%s has ended. See its report at /",
			    source.recording->name);
	scrape->id = source.recording->id;
	return true;
}

/* With no `seconds` it is of all that is stored, so that allocations only ever add up. */
static bool answer_with(const struct request *request, metric_id column, int64_t seconds,
			struct error *err)
{
	AUTO(scrape_deinit) struct scrape scrape = { request, .query.sort = column };
	AUTO(recording_release)
	struct recording *several =
		recording_adopt(json_pack("{s:s, s:s}", "name", "this host", "state", "recording"));
	AUTO(answer_deinit) struct answer answer = { 0 };

	profile_init(&scrape.sum);
	if (!read_parameters(&scrape, &seconds, err) ||
	    (seconds && !collect_for(&scrape, seconds, err)) || !open_each(&scrape, true, err))
		return false;
	if (!scrape.count && column != COLUMN_CPU)
		return fail(
			err, ERR_NOT_FOUND,
			"no recording samples the heap. Start with: sudo profd attach --heap PID");
	evaluate_query(&answer, &scrape.query, &scrape.sum,
		       scrape.count == 1 ? scrape.recording : several);
	if (!evaluate_check(&answer, err))
		return false;
	// As in Go, a heap profile is of the moment of the scrape.
	scrape.style.time_ns = seconds ? scrape.query.period.since_ns : clock_wall_ns();
	scrape.style.duration_ns =
		seconds ? scrape.query.period.until_ns - scrape.style.time_ns : 0;
	pprof_write_as(stdout, &answer, scrape.style);
	return true;
}

static bool answer_profile(const struct request *request, struct error *err)
{
	return answer_with(request, COLUMN_CPU, USUAL_SECONDS, err);
}

static bool answer_heap(const struct request *request, struct error *err)
{
	return answer_with(request, COLUMN_LIVE, 0, err);
}

static bool answer_allocs(const struct request *request, struct error *err)
{
	return answer_with(request, COLUMN_ALLOC, 0, err);
}

/* Go's "gc" asks for a collection first, which profd never makes a target do. */
static const char *const names[] = { "recording", "id",	   "seconds", "endpoint",
				     "threads",	  "debug", "gc",      NULL };

#define BINARY "application/octet-stream"

const struct route profile_route = { "/debug/pprof/profile", BINARY, names, 64, answer_profile };
const struct route heap_route = { "/debug/pprof/heap", BINARY, names, 16, answer_heap };
const struct route allocs_route = { "/debug/pprof/allocs", BINARY, names, 16, answer_allocs };
