#include "daemon/supervisor/api/fetch.h"

#include "common/proto/protocol.h"
#include "daemon/store/levels.h"

static uint32_t visible_uid(const struct call *call)
{
	return registry_allows(call->registry, call->peer, ACTION_SEE_ALL, call->recording)
		       ? STORE_ANY_UID
		       : call->peer->uid;
}

/* Takes over `reply`. */
static bool reply_with_marks(struct call *call, json_t *reply, struct error *err)
{
	if (marks_describe(&call->recording->marks, visible_uid(call), call->request.since_ns,
			   call->request.until_ns, reply, err))
		return call_reply_recording(call, reply);
	json_decref(reply);
	return false;
}

/* Unless it is asked for, a chunk with any sample that the client has already is not the next. */
static bool peek(struct call *call, struct lane *lane, struct chunk_row *out, struct error *err)
{
	struct store *store = call->registry->store;
	struct chunk_filter *filter = &lane->filter;

	filter->after = MAX(filter->after, call->recording->forgotten_through);
	for (;; filter->after = out->last_id) {
		if (!store_next_chunk(store, filter, out, err))
			return false;
		if (!out->id)
			return true;
		if (out->first_id <= lane->sent)
			return fail(err, ERR_UNAVAILABLE,
				    "the history of %s was rolled up while it was being read; try "
				    "again",
				    call->recording->options.name);
		if (out->first_id > call->request.after || call->request.whole)
			break;
	}
	filter->after = out->first_id - 1;
	return store_widen_chunk(store, filter, out, err);
}

/* Of all users' next chunks, the one that ends first. *out_lane is NULL when none is left. */
static bool choose(struct call *call, struct lane **out_lane, struct chunk_row *out,
		   struct error *err)
{
	*out_lane = NULL;
	for (size_t i = 0; i < call->lanes.len;) {
		struct chunk_row next;

		if (!peek(call, &call->lanes.items[i], &next, err))
			return false;
		if (!next.id) {
			vec_swap_remove(&call->lanes, i);
			continue;
		}
		if (!*out_lane || next.last_id < out->last_id) {
			*out_lane = &call->lanes.items[i];
			*out = next;
		}
		i++;
	}
	return true;
}

static json_t *describe_chunk(const struct call *call, const struct chunk_row *chunk, size_t bytes)
{
	return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "id", (json_int_t)chunk->last_id,
			 "uid", (json_int_t)chunk->uid, "bytes", (json_int_t)bytes, "first_id",
			 (json_int_t)chunk->first_id, "start_ns", (json_int_t)chunk->start_ns,
			 "end_ns", (json_int_t)chunk->end_ns, "generation",
			 (json_int_t)call->recording->generation);
}

static json_t *describe_end(const struct call *call)
{
	uint32_t visible = visible_uid(call);
	json_t *uids = json_array();

	VEC_EACH(share, &call->recording->shares)
		if (visible == STORE_ANY_UID || visible == share->headline.uid)
			json_array_append_new(uids, json_integer(share->headline.uid));
	return json_pack("{s:I, s:o}", "last", (json_int_t)call->last, "uids", uids);
}

/* Reads from the store only as fast as the client reads from the socket. */
static bool send_chunks(struct call *call, struct round *round, struct error *err)
{
	(void)round;
	while (call->output->len < OUTPUT_HIGH_WATER_BYTES) {
		AUTO(buffer_deinit) struct buffer data = { 0 };
		struct chunk_row chunk = { 0 };
		struct lane *lane;

		if (!choose(call, &lane, &chunk, err))
			return false;
		if (!lane)
			return reply_with_marks(call, describe_end(call), err);
		if (!store_read_chunk(call->registry->store, chunk.id, &data, err))
			return false;
		AUTO(json_release)
		json_t *part = json_pack("{s:b, s:o}", "continues", true, "parameters",
					 describe_chunk(call, &chunk, data.len));

		protocol_append_frame(call->output, part);
		if (data.len)
			buffer_append(call->output, data.data, data.len);
		lane->sent = lane->filter.after = chunk.last_id;
		call->last = MAX(call->last, chunk.last_id);
	}
	return true;
}

/* A recording that rests has yet to make the chunks that a client expects to be there. */
static bool is_behind(const struct call *call)
{
	const struct recording *recording = call->recording;

	return recording->pipeline && pipeline_status(recording->pipeline).is_resting &&
	       recording->seen_ns < MIN(call->request.until_ns, clock_wall_ns() - NS_PER_S);
}

bool method_fetch(struct call *call, struct round *round, struct error *err)
{
	const struct request *request = &call->request;
	struct chunk_filter filter = { .recording = call->recording->id,
				       .after = request->after,
				       .through = store_last_chunk_id(call->registry->store),
				       .since_ns = request->since_ns,
				       .until_ns = request->until_ns,
				       .step_ns = request->step_ns };
	uint32_t visible = visible_uid(call);

	(void)err;
	call->request.flush |= is_behind(call);
	if (request->flush && !call_flushed(call, round))
		return true;
	VEC_EACH(share, &call->recording->shares) {
		filter.uid = share->headline.uid;
		if ((visible == STORE_ANY_UID || visible == filter.uid) &&
		    (request->uid < 0 || request->uid == filter.uid))
			vec_push(&call->lanes, (struct lane){ .filter = filter });
	}
	call->last = request->after;
	return call_then(call, send_chunks);
}

static bool reply_with_coverage(struct call *call, struct round *round, struct error *err)
{
	const struct recording *recording = call->recording;
	struct coverage coverage;

	(void)round;
	if (!levels_coverage(call->registry->store, recording->id, visible_uid(call),
			     recording->forgotten_through, &coverage, err))
		return false;
	json_t *detail = json_array();

	for (int level = LEVEL_HOUR; level >= LEVEL_SECOND; level--) {
		json_int_t start_ns = coverage.start_ns[level];
		json_int_t end_ns = level ? coverage.start_ns[level - 1] : coverage.end_ns;

		if (start_ns < end_ns)
			json_array_append_new(detail,
					      json_pack("{s:I, s:I, s:I}", "start_ns", start_ns,
							"end_ns", end_ns, "step_ns",
							(json_int_t)level_lengths_ns[level]));
	}
	return reply_with_marks(call, json_pack("{s:o}", "detail", detail), err);
}

bool method_history(struct call *call, struct round *round, struct error *err)
{
	(void)err;
	return !call_flushed(call, round) || call_then(call, reply_with_coverage);
}
