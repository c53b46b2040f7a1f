/* The commands that tell a running daemon to let go: detach, pause, resume and stop. */
#include "daemon/cmd/attach.h"

#include "common/base/io.h"
#include "common/base/log.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define EXIT_PATIENCE_MS 20000

typedef void announce_fn(const json_t *reply);

static int call_each(struct client *client, const json_t *selectors, const char *method,
		     announce_fn *announce)
{
	int status = EXIT_SUCCESS;
	struct error err;

	for (size_t i = 0; i < json_array_size(selectors); i++) {
		AUTO(json_release) json_t *reply = NULL;

		if (client_call(client, method, json_copy(json_array_get(selectors, i)), &reply,
				&err))
			announce(reply);
		else
			status = command_failed(&err);
	}
	return status;
}

static bool select_live(struct client *client, json_t *selectors, struct error *err)
{
	AUTO(json_release) json_t *reply = NULL;
	json_t *recording;
	size_t i;

	if (!client_call(client, "List", NULL, &reply, err))
		return false;
	json_array_foreach(json_object_get(reply, "recordings"), i, recording)
		if (!json_object_get(recording, "end_ns"))
			json_array_append_new(
				selectors,
				json_pack("{s:O}", "id", json_object_get(recording, "id")));
	if (!json_array_size(selectors))
		log_line("nothing is being recorded");
	return true;
}

static int control(const struct arguments *arguments, const char *method, announce_fn *announce)
{
	AUTO(json_release) json_t *selectors = json_copy(arguments->selectors);
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	struct error err;

	if (!client_connect(&client, arguments->paths.socket, &err)) {
		if (err.kind != ERR_UNAVAILABLE)
			return command_failed(&err);
		log_line("%s, so nothing is being recorded", err.message);
		return arguments->all ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	if (arguments->all && !select_live(&client, selectors, &err))
		return command_failed(&err);
	return call_each(&client, selectors, method, announce);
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
	int process = maker.pid == daemon_pid ? (int)syscall(SYS_pidfd_open, maker.pid, 0) : -1;

	poll(&(struct pollfd){ .fd = process >= 0 ? process : socket, .events = POLLIN }, 1,
	     EXIT_PATIENCE_MS);
}

int command_stop(const struct arguments *arguments)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	AUTO(json_release) json_t *reply = NULL;
	struct error err;

	if (!client_connect(&client, arguments->paths.socket, &err)) {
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
