#include "cli/fleet/stream.h"

#include "cli/model/daemon_reply.h"
#include "cli/query/footprint.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/profile/chunk.h"
#include "common/proto/client.h"
#include "common/proto/places.h"

#include <inttypes.h>

/* A version is the epoch above the last id. */
#define EPOCH_SHIFT 48
/* Each withdrawal goes back by a sum, and only marks keep that from being the last. */
#define WITHDRAWALS_MAX 1000

struct copying {
	const struct stream_job *job;
	struct stream_cursor *cursor;
	struct slice slice; /* its first_id is 0 until it has a chunk */
	int64_t generation;
	uint64_t clash_id; /* unless 0, the start of a slice that overlaps those on the server */
};

bool stream_find_cursor(struct server *server, uint64_t stream, struct stream_cursor *out,
			struct error *err)
{
	AUTO(reply_deinit) struct reply reply = { 0 };

	*out = (struct stream_cursor){ 0 };
	if (!server_ask(server, &reply, err,
			"SELECT max(version), max(last_id), argMax(first_id, last_id), "
			"toUInt64(argMax(time, last_id)) FROM `%s`.slices FINAL WHERE stream = "
			"%" PRIu64,
			server->address.database, stream))
		return false;
	if (!reply_has_more(&reply))
		return true;
	out->epoch = reply_number(&reply) >> EPOCH_SHIFT;
	out->last_id = reply_number(&reply);
	if (out->last_id) {
		out->first_id = reply_number(&reply);
		out->time_s = (uint32_t)reply_number(&reply);
	}
	return reply_check(&reply, err);
}

/* Should this stop half-way, the same clash is met again, or the cursor lies before it. */
static bool withdraw(const struct stream_job *job, struct stream_cursor *cursor, uint64_t from_id,
		     struct error *err)
{
	struct server *server = job->batch->server;
	const char *database = server->address.database;

	return batch_send(job->batch, err) &&
	       server_ask(server, NULL, err,
			  "INSERT INTO `%s`.slices (time, stream, first_id, version) SELECT time, "
			  "stream, first_id, toUInt64(%" PRIu64 ") FROM `%s`.slices FINAL WHERE "
			  "stream = %" PRIu64 " AND last_id >= %" PRIu64,
			  database, (cursor->epoch + 1) << EPOCH_SHIFT, database, job->stream,
			  from_id) &&
	       stream_find_cursor(server, job->stream, cursor, err);
}

static bool has_heap_state(const struct profile *sum, int32_t pid)
{
	VEC_EACH(heap, &sum->heaps)
		if (profile_process(sum, heap->process)->pid == pid)
			return true;
	return false;
}

/* Events are not sent, so a process that has ended must say itself that nothing is live. */
static void close_heaps(struct profile *sum)
{
	footprint_settle(sum);
	VEC_EACH(event, &sum->events)
		for (uint32_t id = 0; id < intern_count(&sum->processes); id++)
			if (event->kind != EVENT_START &&
			    profile_process(sum, id)->pid == event->pid &&
			    !has_heap_state(sum, event->pid))
				vec_push(&sum->heaps,
					 (struct heap_state){ id, NO_CALLER, event->time_ns,
							      .time_ns = event->time_ns });
}

static bool offer_slice(struct copying *copying, struct error *err)
{
	const struct stream_job *job = copying->job;
	const struct slice *slice = &copying->slice;
	struct stream_cursor *cursor = copying->cursor;
	bool same_key = slice->first_id == cursor->first_id && slice->time_s == cursor->time_s;

	if (slice->last_id <= cursor->last_id || slice->time_s < job->dropped_s)
		return true;
	if (slice->first_id <= cursor->last_id && !same_key) {
		copying->clash_id = slice->first_id;
		return fail(err, ERR_UNAVAILABLE, "the history is being rolled up");
	}
	close_heaps(&copying->slice.sum);
	*cursor = (struct stream_cursor){ slice->first_id, slice->last_id, slice->time_s,
					  cursor->epoch };
	return batch_add(job->batch, slice, cursor->epoch << EPOCH_SHIFT | slice->last_id,
			 job->host, job->recording, err);
}

/* As the store reckons it, so that a minute's sum and its parts make the same slice. */
static uint32_t minute_of(struct span span)
{
	int64_t middle_s = (span.start_ns / 2 + span.end_ns / 2) / NS_PER_S;

	return (uint32_t)MIN(middle_s, INT32_MAX) / MINUTE_S * MINUTE_S;
}

static bool take_chunk(void *context, const json_t *part, const void *data, size_t bytes,
		       struct error *err)
{
	struct copying *copying = context;
	struct slice *slice = &copying->slice;
	struct daemon_chunk chunk;
	struct error why;

	if (!daemon_chunk_decode(part, &chunk, err))
		return false;
	struct span filed = { chunk.start_ns, chunk.end_ns };

	if (!slice->first_id || minute_of(filed) != slice->time_s ||
	    chunk.generation != copying->generation) {
		if (!offer_slice(copying, err))
			return false;
		profile_deinit(&slice->sum);
		profile_init(&slice->sum);
		slice->first_id = (uint64_t)chunk.first_id;
		slice->time_s = minute_of(filed);
		copying->generation = chunk.generation;
	}
	slice->last_id = (uint64_t)chunk.id;
	if (!chunk_decode(data, bytes, &slice->sum, &why)) {
		if (why.kind != ERR_INVALID)
			return fail(err, why.kind, "%s", why.message);
		// It will never be readable, and must not hold up all that follows.
		if (slice->last_id > copying->cursor->last_id)
			log_line("%s: left out a %s", copying->job->recording->name, why.message);
	}
	if (!slice->sum.spans.len)
		profile_add_span(&slice->sum, filed);
	slice->sum.steps.len = 0;
	profile_keep_slowest_requests(&slice->sum);
	return true;
}

/* Reads from the start of the latest slice, which may have grown. */
static bool read_store(struct copying *copying, struct error *err)
{
	const struct stream_job *job = copying->job;
	AUTO(client_deinit) struct client client = CLIENT_INIT;

	if (!client_connect(&client, places_main_socket(job->socket), err))
		return false;
	json_t *parameters =
		json_pack("{s:I, s:I, s:I, s:b, s:I, s:I}", "id", (json_int_t)job->recording->id,
			  "uid", (json_int_t)job->uid, "after",
			  (json_int_t)CLAMP(copying->cursor->first_id, 1, INT64_MAX) - 1, "whole",
			  true, "step_ns", (json_int_t)(MINUTE_S * NS_PER_S), "since_ns",
			  (json_int_t)job->dropped_s * NS_PER_S);

	if (!client_stream(&client, "Fetch", parameters, take_chunk, copying, NULL, err))
		return !copying->slice.first_id &&
		       err->kind == ERR_NOT_FOUND; // it has just expired
	return (copying->slice.time_s + MINUTE_S) * NS_PER_S > job->until_ns ||
	       offer_slice(copying, err);
}

bool stream_copy(const struct stream_job *job, struct stream_cursor *cursor, struct error *err)
{
	for (int withdrawals = 0; withdrawals < WITHDRAWALS_MAX; withdrawals++) {
		struct copying copying = { job, cursor, .slice.stream = job->stream };
		bool copied = read_store(&copying, err);

		profile_deinit(&copying.slice.sum);
		if (!copying.clash_id)
			return copied;
		if (!withdraw(job, cursor, copying.clash_id, err))
			return false;
	}
	return false;
}
