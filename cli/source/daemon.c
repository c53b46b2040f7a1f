#include "cli/source/daemon.h"

#include "common/base/clock.h"
#include "common/proto/client.h"

#include <sys/socket.h>
#include <sys/utsname.h>

static bool pass_chunk(void *context, const json_t *part, const void *data, size_t bytes,
		       struct error *err)
{
	struct fetch *fetch = context;

	if (!fetch->on_chunk || !fetch->on_chunk(fetch->context, data, bytes, err))
		return !fetch->on_chunk;
	// If the connection breaks now, the next fetch must not bring this chunk again.
	fetch->after = MAX(fetch->after, json_integer_value(json_object_get(part, "id")));
	return true;
}

static bool stream(struct client *client, const struct source *daemon, const char *method,
		   json_t *parameters, struct fetch *fetch, json_t **out_reply, struct error *err)
{
	struct timeval patience = { .tv_sec = daemon->patience_s };
	int64_t due_ns = clock_monotonic_ns() + daemon->patience_s * NS_PER_S * 9 / 10;

	if (daemon->patience_s)
		setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (client_stream(client, method, parameters, fetch ? pass_chunk : NULL, fetch, out_reply,
			  err))
		return true;
	if (daemon->patience_s && err->kind == ERR_SYSTEM && clock_monotonic_ns() >= due_ns)
		return fail(err, ERR_UNAVAILABLE, "the daemon has not answered for %d s",
			    daemon->patience_s);
	return false;
}

/* Takes over `parameters`. `fetch` is NULL for a method that sends no chunks. */
static bool call(const struct source *daemon, const char *method, json_t *parameters,
		 struct fetch *fetch, json_t **out_reply, struct error *err)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;

	if (client_connect(&client, daemon->path, err))
		return stream(&client, daemon, method, parameters, fetch, out_reply, err);
	json_decref(parameters);
	if (err->kind == ERR_UNAVAILABLE)
		return fail(err, ERR_UNAVAILABLE,
			    "%s. Start recording with: sudo profd attach PID (or, for history "
			    "alone: sudo profd serve)",
			    err->message);
	return false;
}

static bool call_for_recording(const struct source *daemon, const char *method, json_t *parameters,
			       struct fetch *fetch, json_t **recording, struct error *err)
{
	AUTO(json_release) json_t *reply = NULL;
	struct utsname host;

	if (!call(daemon, method, parameters, fetch, &reply, err))
		return false;
	json_t *found = json_object_get(reply, "recording");

	if (!json_is_object(found))
		return fail(err, ERR_INVALID, "the daemon's reply describes no recording");
	if (json_array_size(json_object_get(reply, "marks")))
		json_object_set(found, "marks", json_object_get(reply, "marks"));
	if (json_array_size(json_object_get(reply, "windows")))
		json_object_set(found, "windows", json_object_get(reply, "windows"));
	json_object_set(found, "windows_since_ns", json_object_get(reply, "windows_since_ns"));
	if (uname(&host) == 0)
		json_object_set_new(found, "host", protocol_text(host.nodename));
	json_decref(*recording);
	*recording = json_incref(found);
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

	json_object_set(parameters, "id", json_object_get(source->recording, "id"));
	json_object_set_new(parameters, "after", json_integer(fetch->after));
	if (source->step_ns)
		json_object_set_new(parameters, "step_ns", json_integer(source->step_ns));
	if (fetch->range.since_ns)
		json_object_set_new(parameters, "since_ns", json_integer(fetch->range.since_ns));
	if (fetch->range.until_ns)
		json_object_set_new(parameters, "until_ns", json_integer(fetch->range.until_ns));
	return call_for_recording(source, "Fetch", parameters, fetch, &source->recording, err);
}

struct source daemon_listed(const struct selector *selector, const json_t *recording)
{
	static const struct source_kind kind = { .fetch = fetch_chunks };

	return (struct source){ .kind = &kind,
				.recording = json_deep_copy(recording),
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
	if (!call_for_recording(&daemon, "Fetch", parameters, &nothing, &daemon.recording, err))
		return false;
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

bool daemon_reset(const struct selector *selector, json_t **out_recording, struct error *err)
{
	*out_recording = NULL;
	return call_for_recording(
		&(struct source){ .path = protocol_socket_path(selector->socket) }, "Reset",
		daemon_parameters(selector), NULL, out_recording, err);
}
