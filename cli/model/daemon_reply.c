#include "cli/model/daemon_reply.h"

static const struct shape_member text_shape[] = {
	{ .key = "", .kind = SHAPE_TEXT },
	{ 0 },
};

static const struct shape_member integer_shape[] = {
	{ .key = "", .kind = SHAPE_INTEGER },
	{ 0 },
};

static const struct shape_member subject_shape[] = {
	{ SHAPE_WHOLE(daemon_subject, json) },
	{ SHAPE_VALUE(daemon_subject, id) },
	{ SHAPE_VALUE(daemon_subject, name) },
	{ 0 },
};

static const struct shape_member listed_shape[] = {
	{ .key = "", .kind = SHAPE_JSON },
	{ 0 },
};

static const struct shape_member mark_shape[] = {
	{ SHAPE_VALUE(recording_event, name) },
	{ SHAPE_VALUE(recording_event, time_ns) },
	{ 0 },
};

static const struct shape_member window_shape[] = {
	{ SHAPE_VALUE(recording_event, name) },
	{ SHAPE_VALUE(recording_event, start_ns) },
	{ SHAPE_VALUE(recording_event, end_ns), .optional = true },
	{ 0 },
};

static const struct shape_member reply_shape[] = {
	{ SHAPE_WHOLE(daemon_reply, json) },
	{ SHAPE_STRUCT(daemon_reply, recording, subject_shape), .optional = true },
	{ SHAPE_VEC(daemon_reply, recordings, listed_shape), .optional = true },
	{ SHAPE_STRUCT(daemon_reply, mark, mark_shape), .optional = true },
	{ SHAPE_STRUCT(daemon_reply, window, window_shape), .optional = true },
	{ SHAPE_VEC(daemon_reply, notes, text_shape), .optional = true },
	{ SHAPE_VEC(daemon_reply, uids, integer_shape), .optional = true },
	{ SHAPE_HAS(daemon_reply, has_uids, "uids") },
	{ SHAPE_VALUE(daemon_reply, purging), .optional = true },
	{ 0 },
};

static const struct shape_member chunk_shape[] = {
	{ SHAPE_VALUE(daemon_chunk, id) },
	{ SHAPE_VALUE(daemon_chunk, first_id) },
	{ SHAPE_VALUE(daemon_chunk, uid) },
	{ SHAPE_VALUE(daemon_chunk, generation) },
	{ SHAPE_VALUE(daemon_chunk, start_ns) },
	{ SHAPE_VALUE(daemon_chunk, end_ns) },
	{ 0 },
};

static const struct shape_member snapshot_part_shape[] = {
	{ SHAPE_VALUE(daemon_snapshot_part, pid) },
	{ SHAPE_VALUE(daemon_snapshot_part, progress), .optional = true },
	{ SHAPE_HAS(daemon_snapshot_part, has_progress, "progress") },
	{ SHAPE_VALUE(daemon_snapshot_part, error), .optional = true },
	{ SHAPE_VALUE(daemon_snapshot_part, message), .optional = true },
	{ SHAPE_VALUE(daemon_snapshot_part, not_python), .optional = true },
	{ 0 },
};

/* These come beside the recording, and a saved file has them inside it. */
static void fold_into_recording(const struct daemon_reply *reply)
{
	static const char *const keys[] = { "marks", "windows", "windows_since_ns", "detail" };

	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		json_object_set(reply->recording.json, keys[i],
				json_object_get(reply->json, keys[i]));
}

bool daemon_reply_decode(json_t *json, struct daemon_reply *out, struct error *err)
{
	struct daemon_reply reply = { .json = json };

	if (!shape_decode(reply_shape, json, &reply, &reply.memory, err)) {
		daemon_reply_deinit(&reply);
		return wrap(err, "the daemon's reply");
	}
	fold_into_recording(&reply);
	*out = reply;
	return true;
}

void daemon_reply_deinit(struct daemon_reply *reply)
{
	shape_memory_deinit(&reply->memory);
	json_decref(reply->json);
	*reply = (struct daemon_reply){ 0 };
}

/* For a shape with no list, which needs no memory. A part that is no object has no member. */
static bool decode_part(const struct shape_member *shape, const json_t *part, void *out,
			struct error *err)
{
	return shape_decode(shape, part ? (json_t *)part : json_null(), out, NULL, err) ||
	       wrap(err, "the daemon's reply");
}

bool daemon_chunk_decode(const json_t *part, struct daemon_chunk *out, struct error *err)
{
	return decode_part(chunk_shape, part, out, err);
}

bool daemon_snapshot_part_decode(const json_t *part, struct daemon_snapshot_part *out,
				 struct error *err)
{
	return decode_part(snapshot_part_shape, part, out, err);
}
