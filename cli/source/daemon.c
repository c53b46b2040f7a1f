#include "cli/source/daemon.h"

#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/profile/chunk.h"
#include "common/proto/client.h"

#include <sys/socket.h>
#include <sys/utsname.h>

/* One Fetch in progress. */
struct transfer {
	const struct source *source;
	struct fetch *fetch;
	json_t *damaged; /* the times of the chunks that could not be read */
	int64_t sum_id;	 /* unless 0, it fetches the parts of that damaged sum */
};

static bool call(const struct source *daemon, const char *method, json_t *parameters,
		 struct transfer *transfer, json_t **out_reply, struct error *err);

static json_int_t number_in(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static bool is_damaged(const void *data, size_t bytes)
{
	AUTO(profile_deinit) struct profile profile;
	struct error why;

	profile_init(&profile);
	return !chunk_decode(data, bytes, &profile, &why) && why.kind == ERR_INVALID;
}

static void note_damage(json_t *damaged, const json_t *part)
{
	AUTO(json_release)
	json_t *span = json_pack("{s:I, s:I}", "start_ns", number_in(part, "start_ns"), "end_ns",
				 number_in(part, "end_ns"));

	for (size_t i = 0; i < json_array_size(damaged); i++)
		if (json_equal(span, json_array_get(damaged, i)))
			return;
	json_array_append(damaged, span);
}

/* If the parts have expired, the sum itself comes again, and is then noted as damaged. */
static bool fetch_parts(const struct transfer *outer, const json_t *sum, struct error *err)
{
	struct transfer transfer = *outer;
	AUTO(json_release) json_t *reply = NULL;
	json_t *parameters = json_pack(
		"{s:I, s:I, s:I, s:I, s:I}", "id", (json_int_t)outer->source->recording->id, "uid",
		number_in(sum, "uid"), "after", number_in(sum, "first_id") - 1, "since_ns",
		number_in(sum, "start_ns"), "until_ns", number_in(sum, "end_ns"));

	transfer.sum_id = number_in(sum, "id");
	return call(outer->source, "Fetch", parameters, &transfer, &reply, err);
}

static bool pass_chunk(void *context, const json_t *part, const void *data, size_t bytes,
		       struct error *err)
{
	struct transfer *transfer = context;
	struct fetch *fetch = transfer->fetch;
	int64_t id = number_in(part, "id");

	if (!fetch->on_chunk || (transfer->sum_id && id > transfer->sum_id))
		return true;
	if (!fetch->on_chunk(fetch->context, data, bytes, err)) {
		if (err->kind != ERR_INVALID || !is_damaged(data, bytes))
			return false;
		if (transfer->sum_id || number_in(part, "first_id") == id)
			note_damage(transfer->damaged, part);
		else if (!fetch_parts(transfer, part, err))
			return false;
	}
	// If the connection breaks now, the next fetch must not bring this chunk again.
	fetch->after = MAX(fetch->after, id);
	return true;
}

static bool stream(struct client *client, const struct source *daemon, const char *method,
		   json_t *parameters, struct transfer *transfer, json_t **out_reply,
		   struct error *err)
{
	struct timeval patience = { .tv_sec = daemon->patience_s };
	int64_t due_ns = clock_monotonic_ns() + daemon->patience_s * NS_PER_S * 9 / 10;

	if (daemon->patience_s)
		setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (client_stream(client, method, parameters, transfer ? pass_chunk : NULL, transfer,
			  out_reply, err))
		return true;
	if (daemon->patience_s && err->kind == ERR_SYSTEM && clock_monotonic_ns() >= due_ns)
		return fail(err, ERR_UNAVAILABLE, "the daemon has not answered for %d s",
			    daemon->patience_s);
	return false;
}

/* Takes over `parameters`. `transfer` is NULL for a method that sends no chunks. */
static bool call(const struct source *daemon, const char *method, json_t *parameters,
		 struct transfer *transfer, json_t **out_reply, struct error *err)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;

	if (client_connect(&client, daemon->path, err))
		return stream(&client, daemon, method, parameters, transfer, out_reply, err);
	json_decref(parameters);
	if (err->kind == ERR_UNAVAILABLE)
		return fail(err, ERR_UNAVAILABLE,
			    "%s. Start recording with: sudo profd attach PID (or, for history "
			    "alone: sudo profd serve)",
			    err->message);
	return false;
}

/* Takes over `parameters`, and replaces the source's recording with that of the reply. */
static bool call_fetch(struct source *daemon, json_t *parameters, struct fetch *fetch,
		       struct error *err)
{
	AUTO(json_release)
	json_t *damaged =
		json_copy(json_object_get(daemon->recording->json, "damaged")) ?: json_array();
	AUTO(json_release) json_t *reply = NULL;
	struct transfer transfer = { .source = daemon, .fetch = fetch, .damaged = damaged };
	struct recording *decoded;
	struct utsname host;

	if (!call(daemon, "Fetch", parameters, &transfer, &reply, err))
		return false;
	json_t *found = json_object_get(reply, "recording");

	if (json_array_size(json_object_get(reply, "marks")))
		json_object_set(found, "marks", json_object_get(reply, "marks"));
	if (json_array_size(json_object_get(reply, "windows")))
		json_object_set(found, "windows", json_object_get(reply, "windows"));
	json_object_set(found, "windows_since_ns", json_object_get(reply, "windows_since_ns"));
	if (uname(&host) == 0)
		json_object_set_new(found, "host", protocol_text(host.nodename));
	if (json_array_size(damaged))
		json_object_set(found, "damaged", damaged);
	if (!recording_decode(found, &decoded, err))
		return false;
	recording_release(&daemon->recording);
	daemon->recording = decoded;
	return true;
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

struct source daemon_listed(const struct selector *selector, const struct recording *recording)
{
	static const struct source_kind kind = { .fetch = fetch_chunks };

	return (struct source){ .kind = &kind,
				.recording = recording_adopt(
					recording ? json_deep_copy(recording->json) : NULL),
				.path = protocol_socket_path(selector->socket),
				.fd = -1,
				.patience_s = selector->patience_s };
}

bool daemon_open(struct source *source, const struct selector *selector, struct error *err)
{
	struct source daemon = daemon_listed(selector, NULL);
	json_t *parameters = daemon_parameters(selector);
	struct fetch nothing = { 0 };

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
		 json_t **out_reply, struct error *err)
{
	return call(&(struct source){ .path = protocol_socket_path(socket_flag) }, method,
		    parameters, NULL, out_reply, err);
}

bool daemon_list(const char *socket_flag, json_t **out_reply, struct error *err)
{
	return daemon_call(socket_flag, "List", NULL, out_reply, err);
}

bool daemon_recordings(const char *socket_flag, recording_vec *out, struct error *err)
{
	AUTO(json_release) json_t *reply = NULL;
	struct recording *recording;
	json_t *description;
	size_t index;

	if (!daemon_list(socket_flag, &reply, err))
		return false;
	json_array_foreach(json_object_get(reply, "recordings"), index, description) {
		if (!recording_decode(description, &recording, err)) {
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
