/* The commands that tell a running daemon to let go: detach, pause, resume and stop. */
#include "daemon/cmd/attach.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/sys/pidfd.h"

#include <poll.h>
#include <sys/socket.h>

#define EXIT_PATIENCE_MS 20000

typedef void announce_fn(const json_t *reply);

/* Returns the user's own daemon, unless only the system's answers. */
static const char *socket_of(const struct daemon_paths *paths)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;

	return paths->own && !client_connect(&client, paths->socket, NULL) &&
			       access(PLACES_SYSTEM_SOCKET, F_OK) == 0
		       ? PLACES_SYSTEM_SOCKET
		       : paths->socket;
}

static const char *socket_for(const struct daemon_paths *paths, const json_t *selector)
{
	return paths->own && !attach_is_recorded_at(paths->socket, selector) &&
			       attach_is_recorded_at(PLACES_SYSTEM_SOCKET, selector)
		       ? PLACES_SYSTEM_SOCKET
		       : socket_of(paths);
}

static int call_one(const char *socket, json_t *selector, const char *method, announce_fn *announce)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	AUTO(json_release) json_t *reply = NULL;
	struct error err;

	if (!client_connect(&client, socket, &err)) {
		if (err.kind != ERR_UNAVAILABLE)
			return command_failed(&err);
		log_line("%s, so nothing is being recorded", err.message);
		return EXIT_FAILURE;
	}
	if (!client_call(&client, method, json_copy(selector), &reply, &err))
		return command_failed(&err);
	announce(reply);
	return EXIT_SUCCESS;
}

static int call_all(const char *socket, const char *method, announce_fn *announce)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	AUTO(json_release) json_t *reply = NULL;
	int status = EXIT_SUCCESS;
	size_t i, live = 0;
	json_t *recording;
	struct error err;

	if (!client_connect(&client, socket, &err) && err.kind == ERR_UNAVAILABLE) {
		log_line("%s, so nothing is being recorded", err.message);
		return EXIT_SUCCESS;
	}
	if (client.fd < 0 || !client_call(&client, "List", NULL, &reply, &err))
		return command_failed(&err);
	json_array_foreach(json_object_get(reply, "recordings"), i, recording) {
		if (json_object_get(recording, "end_ns"))
			continue;
		AUTO(json_release)
		json_t *selector = json_pack("{s:O}", "id", json_object_get(recording, "id"));

		live++;
		status = call_one(socket, selector, method, announce) ?: status;
	}
	if (!live)
		log_line("nothing is being recorded");
	return status;
}

static int control(const struct arguments *arguments, const char *method, announce_fn *announce)
{
	const struct daemon_paths *paths = &arguments->paths;
	int status = EXIT_SUCCESS;
	json_t *selector;
	size_t i;

	if (arguments->all)
		return call_all(socket_of(paths), method, announce);
	json_array_foreach(arguments->selectors, i, selector)
		status =
			call_one(socket_for(paths, selector), selector, method, announce) ?: status;
	return status;
}

static void announce_detach(const json_t *reply)
{
	reply_log_result(reply, "ended");
}

static void announce_pause(const json_t *reply)
{
	AUTO(mem_release) char *quoted = reply_name_quoted(reply);

	log_line("paused %s; its processes are free. Go on with: profd resume %s",
		 reply_name(reply), quoted);
}

static void announce_resume(const json_t *reply)
{
	log_line("resumed %s", reply_name(reply));
	reply_log_notes(reply);
}

int command_detach(const struct arguments *arguments)
{
	return control(arguments, "Detach", announce_detach);
}

int command_pause(const struct arguments *arguments)
{
	return control(arguments, "Pause", announce_pause);
}

int command_resume(const struct arguments *arguments)
{
	return control(arguments, "Resume", announce_resume);
}

/* The socket's maker is the daemon, unless it is systemd; then the hang-up has to do. */
static void await_exit(int socket, json_int_t daemon_pid)
{
	struct ucred maker = { 0 };
	socklen_t bytes = sizeof(maker);

	getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &maker, &bytes);
	AUTO(fd_release)
	int process = maker.pid == daemon_pid ? pidfd_create(maker.pid) : -1;

	poll(&(struct pollfd){ .fd = process >= 0 ? process : socket, .events = POLLIN }, 1,
	     EXIT_PATIENCE_MS);
}

int command_stop(const struct arguments *arguments)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	AUTO(json_release) json_t *reply = NULL;
	struct error err;

	if (!client_connect(&client, socket_of(&arguments->paths), &err)) {
		log_line("%s", err.message);
		return err.kind == ERR_UNAVAILABLE ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	if (!client_call(&client, "Stop", NULL, &reply, &err))
		return command_failed(&err);
	await_exit(client.fd, json_integer_value(json_object_get(reply, "pid")));
	json_int_t suspended = json_integer_value(json_object_get(reply, "suspended"));

	if (suspended)
		log_line("stopped the daemon; %lld recording%s will go on when it next starts",
			 suspended, suspended == 1 ? "" : "s");
	else
		log_line("stopped the daemon");
	json_int_t lost = json_integer_value(json_object_get(reply, "lost_chunks"));

	if (lost)
		log_line("its last %lld chunks, of about a second each, could not be written",
			 lost);
	return lost ? EXIT_FAILURE : EXIT_SUCCESS;
}
