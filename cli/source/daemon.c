#include "cli/source/daemon.h"

#include "cli/source/program.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/profile/chunk.h"
#include "common/proto/client.h"
#include "common/proto/places.h"

#include <sys/socket.h>
#include <sys/utsname.h>

/* One Fetch in progress. */
struct transfer {
	const struct source *source;
	struct fetch *fetch;
	recording_event_vec *damaged; /* the times of the chunks that could not be read */
	int64_t sum_id;		      /* unless 0, it fetches the parts of that damaged sum */
};

static bool call(const struct source *daemon, const char *method, json_t *parameters,
		 struct transfer *transfer, struct daemon_reply *out, struct error *err);

static bool is_damaged(const void *data, size_t bytes)
{
	AUTO(profile_deinit) struct profile profile;
	struct error why;

	profile_init(&profile);
	return !chunk_decode(data, bytes, &profile, &why) && why.kind == ERR_INVALID;
}

/* If the parts have expired, the sum itself comes again, and is then noted as damaged. */
static bool fetch_parts(const struct transfer *outer, const struct daemon_chunk *sum,
			struct error *err)
{
	struct transfer transfer = *outer;
	json_t *parameters = json_pack(
		"{s:I, s:I, s:I, s:I, s:I}", "id", (json_int_t)outer->source->recording->id, "uid",
		(json_int_t)sum->uid, "after", (json_int_t)sum->first_id - 1, "since_ns",
		(json_int_t)sum->start_ns, "until_ns", (json_int_t)sum->end_ns);

	transfer.sum_id = sum->id;
	return call(outer->source, "Fetch", parameters, &transfer, NULL, err);
}

static bool pass_chunk(void *context, const json_t *part, const void *data, size_t bytes,
		       struct error *err)
{
	struct transfer *transfer = context;
	struct fetch *fetch = transfer->fetch;
	struct daemon_chunk chunk;

	if (!daemon_chunk_decode(part, &chunk, err))
		return false;
	if (!fetch->on_chunk || (transfer->sum_id && chunk.id > transfer->sum_id))
		return true;
	if (!fetch->on_chunk(fetch->context, data, bytes, err)) {
		if (err->kind != ERR_INVALID || !is_damaged(data, bytes))
			return false;
		if (transfer->sum_id || chunk.first_id == chunk.id)
			vec_push(transfer->damaged,
				 (struct recording_event){ .start_ns = chunk.start_ns,
							   .end_ns = chunk.end_ns });
		else if (!fetch_parts(transfer, &chunk, err))
			return false;
	}
	// If the connection breaks now, the next fetch must not bring this chunk again.
	fetch->after = MAX(fetch->after, chunk.id);
	return true;
}

static bool stream(struct client *client, const struct source *daemon, const char *method,
		   json_t *parameters, struct transfer *transfer, struct daemon_reply *out,
		   struct error *err)
{
	struct timeval patience = { .tv_sec = daemon->patience_s };
	int64_t due_ns = clock_monotonic_ns() + daemon->patience_s * NS_PER_S * 9 / 10;
	json_t *json;

	if (daemon->patience_s)
		setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (client_stream(client, method, parameters, transfer ? pass_chunk : NULL, transfer,
			  out ? &json : NULL, err))
		return !out || daemon_reply_decode(json, out, err);
	if (daemon->patience_s && err->kind == ERR_SYSTEM && clock_monotonic_ns() >= due_ns)
		return fail(err, ERR_UNAVAILABLE, "the daemon has not answered for %d s",
			    daemon->patience_s);
	return false;
}

/* Takes over `parameters`. `transfer` is NULL for a method that sends no chunks. */
static bool call(const struct source *daemon, const char *method, json_t *parameters,
		 struct transfer *transfer, struct daemon_reply *out, struct error *err)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;

	if (client_connect(&client, daemon->path, err))
		return stream(&client, daemon, method, parameters, transfer, out, err);
	json_decref(parameters);
	if (err->kind == ERR_UNAVAILABLE && !places_named_socket(NULL) && places_own())
		return fail(err, ERR_UNAVAILABLE,
			    "%s. Start recording with: profd run -- python3 app.py, or sudo profd "
			    "attach PID",
			    err->message);
	if (err->kind == ERR_UNAVAILABLE)
		return fail(err, ERR_UNAVAILABLE,
			    "%s. Start recording with: sudo profd attach PID (or, for history "
			    "alone: sudo profd serve)",
			    err->message);
	return false;
}

/* Replaces the source's recording. Damage that earlier fetches met stays known. */
static bool take_recording(struct source *daemon, json_t *description,
			   const recording_event_vec *damaged, struct error *err)
{
	struct recording *decoded;
	struct utsname host;

	if (uname(&host) == 0)
		json_object_set_new(description, "host", protocol_text(host.nodename));
	VEC_EACH(span, &daemon->recording->damaged)
		recording_add_damage(description, span->start_ns, span->end_ns);
	VEC_EACH(span, damaged)
		recording_add_damage(description, span->start_ns, span->end_ns);
	if (!recording_decode(description, &decoded, err))
		return false;
	recording_release(&daemon->recording);
	daemon->recording = decoded;
	return true;
}

/* Takes over `parameters`. */
static bool call_fetch(struct source *daemon, json_t *parameters, struct fetch *fetch,
		       struct error *err)
{
	AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };
	recording_event_vec damaged = { 0 };
	struct transfer transfer = { .source = daemon, .fetch = fetch, .damaged = &damaged };
	bool ok = call(daemon, "Fetch", parameters, &transfer, &reply, err) &&
		  take_recording(daemon, reply.recording.json, &damaged, err);

	vec_deinit(&damaged);
	return ok;
}

json_t *daemon_parameters(const struct selector *selector)
{
	const char *target = selector->pid ? selector->pid : selector->target;
	json_t *parameters = json_object();

	if (target)
		json_object_set_new(parameters, "target", protocol_text(target));
	if (selector->id)
		json_object_set_new(parameters, "id", json_integer(selector->id));
	if (selector->unit)
		json_object_set_new(parameters, "unit", protocol_text(selector->unit));
	if (selector->container)
		json_object_set_new(parameters, "container", protocol_text(selector->container));
	if (selector->pod)
		json_object_set_new(parameters, "pod", protocol_text(selector->pod));
	return parameters;
}

static bool fetch_chunks(struct source *source, struct fetch *fetch, struct error *err)
{
	json_t *parameters = json_object();

	json_object_set_new(parameters, "id", json_integer(source->recording->id));
	json_object_set_new(parameters, "after", json_integer(fetch->after));
	if (source->step_ns)
		json_object_set_new(parameters, "step_ns", json_integer(source->step_ns));
	if (fetch->range.since_ns)
		json_object_set_new(parameters, "since_ns", json_integer(fetch->range.since_ns));
	if (fetch->range.until_ns)
		json_object_set_new(parameters, "until_ns", json_integer(fetch->range.until_ns));
	return call_fetch(source, parameters, fetch, err);
}

static bool add_version(void *versions, const json_t *part, const void *data, size_t bytes,
			struct error *err)
{
	return kept_version_add(versions, part, data, bytes, err);
}

static bool find_kept(const struct source *source, const char *file, struct span span,
		      kept_version_vec *out, struct error *err)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;

	return client_connect(&client, source->path, err) &&
	       client_stream(&client, "Source",
			     json_pack("{s:I, s:o, s:I, s:I}", "id",
				       (json_int_t)source->recording->id, "file",
				       protocol_text(file), "since_ns", (json_int_t)span.start_ns,
				       "until_ns", (json_int_t)span.end_ns),
			     add_version, out, NULL, err);
}

struct source daemon_listed(const struct selector *selector, const struct recording *recording)
{
	static const struct source_kind kind = { .fetch = fetch_chunks, .find_kept = find_kept };

	return (struct source){ .kind = &kind,
				.recording = recording_adopt(
					recording ? json_deep_copy(recording->json) : NULL),
				.path = places_main_socket(selector->socket),
				.fd = -1,
				.patience_s = selector->patience_s };
}

bool daemon_open(struct source *source, const struct selector *selector, struct error *err)
{
	struct source daemon = daemon_listed(selector, NULL);
	json_t *parameters = daemon_parameters(selector);
	struct fetch nothing = { 0 };

	daemon.path = daemon_choose(selector);
	json_object_set_new(parameters, "after", json_integer(AFTER_EVERY_CHUNK));
	json_object_set_new(parameters, "flush", json_true());
	if (!call_fetch(&daemon, parameters, &nothing, err)) {
		source_deinit(&daemon);
		return false;
	}
	*source = daemon;
	return true;
}

bool daemon_call(const char *socket_flag, const char *method, json_t *parameters,
		 struct daemon_reply *out, struct error *err)
{
	return call(&(struct source){ .path = places_main_socket(socket_flag) }, method, parameters,
		    NULL, out, err);
}

bool daemon_call_over(struct client *client, const char *method, json_t *parameters,
		      struct daemon_reply *out, struct error *err)
{
	return stream(client, &SOURCE_INIT, method, parameters, NULL, out, err);
}

static void add_listing(json_t *recordings, json_t *notes, const struct daemon_reply *reply,
			const char *socket)
{
	VEC_EACH(listed, &reply->recordings) {
		json_object_set_new(*listed, "socket", protocol_text(socket));
		json_array_append(recordings, *listed);
	}
	VEC_EACH(note, &reply->notes)
		json_array_append_new(notes, json_string(*note));
}

static bool list_at(const char *socket, int64_t since_ns, struct daemon_reply *out,
		    struct error *err)
{
	json_t *parameters = since_ns ? json_pack("{s:I}", "since_ns", (json_int_t)since_ns) : NULL;

	return daemon_call(socket, "List", parameters, out, err);
}

bool daemon_list(const char *socket_flag, int64_t since_ns, struct daemon_reply *out,
		 struct error *err)
{
	struct socket_list sockets = places_sockets(socket_flag);
	AUTO(json_release) json_t *recordings = json_array();
	AUTO(json_release) json_t *notes = json_array();
	AUTO(json_release) json_t *whole = NULL;

	if (sockets.count == 1)
		return list_at(sockets.paths[0], since_ns, out, err);
	for (size_t i = 0; i < sockets.count; i++) {
		AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };

		if (list_at(sockets.paths[i], since_ns, &reply, err)) {
			add_listing(recordings, notes, &reply, sockets.paths[i]);
			whole = whole ?: json_copy(reply.json);
		} else if (err->kind != ERR_UNAVAILABLE) {
			return false;
		}
	}
	if (!whole)
		return false;
	json_object_set(whole, "recordings", recordings);
	json_object_set(whole, "notes", notes);
	return daemon_reply_decode(json_incref(whole), out, err);
}

void daemon_wake(const char *socket_flag)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	const char *first = places_sockets(socket_flag).paths[0];
	struct error err;

	if (!places_named_socket(socket_flag) && places_own() && first == places_own()->socket &&
	    !client_connect(&client, first, &err) && err.kind == ERR_UNAVAILABLE)
		program_launch_daemon();
}

/* How well a daemon suits a selector. The later of two starts wins among equals. */
struct claim {
	bool is_live;
	int64_t start_ns; /* 0 if it has no such recording */
};

static struct claim claim_of(const char *socket, const struct selector *selector)
{
	AUTO(source_deinit)
	struct source daemon = daemon_listed(&(struct selector){ .socket = socket }, NULL);
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };
	AUTO(json_release) json_t *parameters = daemon_parameters(selector);
	struct claim claim = { 0 };
	struct error err;

	if (json_object_size(parameters)) {
		json_object_set_new(parameters, "after", json_integer(AFTER_EVERY_CHUNK));
		if (call_fetch(&daemon, json_incref(parameters), &(struct fetch){ 0 }, &err))
			claim = (struct claim){ recording_is_live(daemon.recording),
						daemon.recording->start_ns };
	} else if (daemon_recordings(socket, &recordings, &err)) {
		VEC_EACH(recording, &recordings)
			claim.start_ns = MAX(claim.start_ns, (*recording)->start_ns);
	}
	return claim;
}

const char *daemon_choose_awake(const struct selector *selector)
{
	struct socket_list sockets = places_sockets(selector->socket);

	if (sockets.count == 1)
		return sockets.paths[0];
	struct claim own = claim_of(sockets.paths[0], selector);
	struct claim system = claim_of(sockets.paths[1], selector);
	bool own_wins =
		own.is_live != system.is_live ? own.is_live : own.start_ns > system.start_ns;

	return sockets.paths[own_wins ? 0 : 1];
}

const char *daemon_choose(const struct selector *selector)
{
	daemon_wake(selector->socket);
	return daemon_choose_awake(selector);
}

bool daemon_recordings(const char *socket_flag, recording_vec *out, struct error *err)
{
	return daemon_recordings_since(socket_flag, 0, out, err);
}

bool daemon_recordings_since(const char *socket_flag, int64_t since_ns, recording_vec *out,
			     struct error *err)
{
	AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };
	struct recording *recording;

	if (!daemon_list(socket_flag, since_ns, &reply, err))
		return false;
	VEC_EACH(listed, &reply.recordings) {
		if (!recording_decode(*listed, &recording, err)) {
			recording_vec_deinit(out);
			return false;
		}
		vec_push(out, recording);
	}
	return true;
}

int32_t daemon_selected_pid(const struct selector *selector)
{
	const char *text = selector->pid ? selector->pid : selector->target;
	int32_t pid;

	return text && !text[strspn(text, "0123456789")] && units_parse_pid(text, &pid, NULL) ? pid
											      : 0;
}
