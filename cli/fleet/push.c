/* The pusher: rounds over all recordings, and the waiting between them. It keeps no file. */
#include "cli/fleet/stream.h"
#include "cli/source/daemon.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/units.h"
#include "common/proto/places.h"
#include "common/proto/protocol.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <xxhash.h>

#define PATIENCE_S 120
/* A minute's last chunk is in the store this long after its end, and an ended recording's too. */
#define SETTLING_NS (3 * NS_PER_S)
#define ENDING_NS (60 * NS_PER_S)
/* What is known of the server is asked again this often, in case it has lost its tables. */
#define TRUST_NS (3600 * NS_PER_S)
#define FIRST_RETRY_NS (500 * NS_PER_MS)
#define LONGEST_RETRY_NS (300 * NS_PER_S)
#define TRIES_OF_ONCE 4
#define MACHINE_ID_MAX_BYTES 64

struct progress_of_stream {
	struct stream_cursor cursor;
	bool complete; /* its recording has ended, and all of it is sent */
};

struct pusher {
	const struct fleet_push *wish;
	char host[HOST_NAME_MAX + 1];
	uint64_t machine;
	struct server server;
	struct batch batch;

	int64_t trusted_until_ns; /* monotonic; for the three below, and what the batch knows */
	struct schema schema;
	struct map streams;
	int64_t sent_ns; /* all is sent of the recordings that ended before then */
};

static void forget(struct pusher *pusher)
{
	map_deinit_and_free(&pusher->streams);
	batch_deinit(&pusher->batch);
	pusher->trusted_until_ns = pusher->sent_ns = 0;
}

static void pusher_deinit(struct pusher *pusher)
{
	forget(pusher);
	server_deinit(&pusher->server);
}

/* Machines made from one image share its recordings. The host's name would do, but it changes. */
static uint64_t hash_machine(void)
{
	AUTO(buffer_deinit) struct buffer id = { 0 };

	return io_read_file(AT_FDCWD, "/etc/machine-id", MACHINE_ID_MAX_BYTES, &id, NULL)
		       ? XXH3_64bits(id.data, id.len)
		       : XXH3_64bits("", 0);
}

static uint64_t stream_of(const struct pusher *pusher, const struct recording *recording,
			  int64_t uid)
{
	const int64_t key[] = { recording->id, recording->start_ns, uid };
	uint64_t hash = XXH3_64bits_withSeed(key, sizeof(key), pusher->machine);

	return hash ? hash : 1;
}

static bool push_stream(struct pusher *pusher, const struct recording *recording, int64_t uid,
			struct error *err)
{
	int64_t now_ns = clock_wall_ns(), end_ns = recording->end_ns;
	struct stream_job job = {
		.batch = &pusher->batch,
		.socket = pusher->wish->selector.socket,
		.host = pusher->wish->host ? pusher->wish->host : pusher->host,
		.recording = recording,
		.stream = stream_of(pusher, recording, uid),
		.uid = uid,
		.dropped_s = pusher->schema.dropped_s,
		.until_ns = end_ns || !pusher->wish->every_ns ? INT64_MAX : now_ns - SETTLING_NS,
	};
	struct progress_of_stream *progress = map_get(&pusher->streams, job.stream);

	if (!progress) {
		progress = xcalloc(1, sizeof(*progress));
		map_put(&pusher->streams, job.stream, progress);
		if (!stream_find_cursor(&pusher->server, job.stream, &progress->cursor, err))
			return false;
	}
	if (progress->complete && end_ns)
		return true;
	progress->complete = end_ns && end_ns < now_ns - ENDING_NS;
	return stream_copy(&job, &progress->cursor, err);
}

static bool push_recording(struct pusher *pusher, const struct selector *selector,
			   struct error *err)
{
	json_t *parameters = daemon_parameters(selector);
	AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };
	AUTO(recording_release) struct recording *recording = NULL;

	json_object_set_new(parameters, "after", json_integer(AFTER_EVERY_CHUNK));
	json_object_set_new(parameters, "flush", json_boolean(!pusher->wish->every_ns));
	// No window lies that late, so none is listed.
	json_object_set_new(parameters, "since_ns", json_integer(INT64_MAX - 1));
	// One that was listed a moment ago may have expired since.
	if (!daemon_call(selector->socket, "Fetch", parameters, &reply, err))
		return selector->id && err->kind == ERR_NOT_FOUND;
	if (!reply.has_uids)
		return fail(err, ERR_UNSUPPORTED,
			    "the daemon is older than this profctl. Restart it: sudo systemctl "
			    "restart profd");
	if (!recording_decode(reply.recording.json, &recording, err))
		return false;
	VEC_EACH(uid, &reply.uids)
		if (!push_stream(pusher, recording, *uid, err))
			return false;
	return true;
}

static bool push_recordings(struct pusher *pusher, struct error *err)
{
	struct selector selector = pusher->wish->selector;
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };

	selector.socket = places_main_socket(selector.socket);
	if (selector.target || selector.pid || selector_is_service(&selector))
		return push_recording(pusher, &selector, err);
	if (!daemon_recordings_since(selector.socket, pusher->sent_ns, &recordings, err))
		return false;
	VEC_EACH(recording, &recordings) {
		selector.id = (*recording)->id;
		if (!push_recording(pusher, &selector, err))
			return false;
	}
	return true;
}

static bool run_round(struct pusher *pusher, struct error *err)
{
	if (clock_monotonic_ns() >= pusher->trusted_until_ns) {
		forget(pusher);
		if (!schema_read(&pusher->server, &pusher->schema, err))
			return false;
		pusher->trusted_until_ns = clock_monotonic_ns() + TRUST_NS;
	}
	int64_t start_ns = clock_wall_ns();

	if (push_recordings(pusher, err) && batch_send(&pusher->batch, err)) {
		pusher->sent_ns = start_ns - 2 * ENDING_NS;
		return true;
	}
	forget(pusher);
	return false;
}

/* ERR_SYSTEM is a daemon that went away in the middle of an answer, or a full /tmp. */
static bool may_pass(const struct error *err)
{
	return err->kind == ERR_UNAVAILABLE || err->kind == ERR_SYSTEM;
}

/* Between half of the time and one and a half times, so that hosts do not keep in step. */
static int64_t jitter(int64_t ns)
{
	return ns / 2 + (int64_t)((double)ns * arc4random() / UINT32_MAX);
}

static void pause_for(int64_t ns)
{
	struct timespec left = clock_timespec(ns);

	while (nanosleep(&left, &left) < 0)
		continue;
}

/* Repeats a round until it succeeds, fails for good or has had its tries. */
static bool insist(struct pusher *pusher, struct error *err)
{
	int64_t retry_ns = FIRST_RETRY_NS;

	for (int64_t tries = 1; !run_round(pusher, err); tries++) {
		int64_t wait_ns = jitter(retry_ns);

		if (!may_pass(err) || (!pusher->wish->every_ns && tries == TRIES_OF_ONCE))
			return false;
		log_line("%s; trying again in %s", err->message, units_duration(wait_ns).text);
		pause_for(wait_ns);
		retry_ns = MIN(2 * retry_ns, LONGEST_RETRY_NS);
	}
	if (pusher->wish->every_ns && retry_ns != FIRST_RETRY_NS)
		log_line("caught up");
	return true;
}

static void tell_sent(const struct pusher *pusher)
{
	const struct batch *batch = &pusher->batch;

	if (batch->slices)
		log_line("sent %" PRIu64 " slice%s with %" PRIu64 " samples (%s) to %s",
			 batch->slices, batch->slices == 1 ? "" : "s", batch->samples,
			 units_bytes((double)pusher->server.sent_bytes).text,
			 pusher->server.address.url);
	else if (!pusher->streams.len)
		log_line("there is nothing to send yet. Only root and the group profd see every "
			 "recording");
	else
		log_line("%s is up to date", pusher->server.address.url);
}

bool fleet_push(const struct fleet_push *push, struct error *err)
{
	AUTO(pusher_deinit) struct pusher pusher = { push, .machine = hash_machine() };

	if (gethostname(pusher.host, sizeof(pusher.host) - 1) < 0)
		return fail_errno(err, "finding this host's name");
	pusher.batch.server = &pusher.server;
	if (!server_init(&pusher.server, push->url, &push->access, err))
		return false;
	pusher.server.patience_s = PATIENCE_S;
	if (!insist(&pusher, err))
		return false;
	tell_sent(&pusher);
	if (!push->every_ns)
		return true;
	do
		pause_for(jitter(push->every_ns));
	while (insist(&pusher, err));
	return false;
}
