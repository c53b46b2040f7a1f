/* Candidates that depend on what is running: processes and recordings. */
#include "common/complete/complete.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/container/finder.h"
#include "common/proto/client.h"
#include "common/proto/places.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>

#define COMMAND_SHOWN_BYTES 80
#define CGROUP_FILE_MAX_BYTES (64 << 10)

/* The link tells it for a program that has renamed itself, but only to its owner. */
static bool looks_like_python(int dir, const char *first_word)
{
	char program[PATH_MAX] = "";

	if (readlinkat(dir, "exe", program, sizeof(program) - 1) > 0)
		first_word = program;
	return text_starts_with(text_basename(first_word), "python");
}

static void offer_cgroup(struct completion *completion, int dir, enum process_key key)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (!io_read_file(dir, "cgroup", CGROUP_FILE_MAX_BYTES, &text, NULL))
		return;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		if (!text_starts_with(line, "0::"))
			continue;
		if (key == KEY_CGROUP)
			completion_offer(completion, line + strlen("0::"), NULL);
		else if (text_ends_with(line, ".service") && !strstr(line, "/user@"))
			completion_offer(completion, text_basename(line), NULL);
	}
}

static void offer_container(struct completion *completion, int dir, enum container_field field)
{
	AUTO(container_finder_deinit) struct container_finder finder = { 0 };
	const struct container *container;

	if (container_find(&finder, dir, false, &container) == CONTAINED &&
	    container->fields[field])
		completion_offer(completion, container->fields[field], NULL);
}

static void offer_process(struct completion *completion, const char *path, enum process_key key)
{
	AUTO(fd_release) int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO(fd_release) int fd = dir < 0 ? -1 : openat(dir, "cmdline", O_RDONLY | O_CLOEXEC);
	char command[PATH_MAX] = "";
	ssize_t bytes = fd < 0 ? 0 : read(fd, command, sizeof(command) - 1);

	if (bytes <= 0 || !looks_like_python(dir, command))
		return;
	if (key == KEY_CONTAINER || key == KEY_POD) {
		offer_container(completion, dir, key == KEY_POD ? CONTAINER_POD : CONTAINER_NAME);
		return;
	}
	if (key != KEY_PID) {
		offer_cgroup(completion, dir, key);
		return;
	}
	char *shown = command + (text_basename(command) - command);

	for (char *at = shown; at < command + bytes - 1; at++)
		if (!*at)
			*at = ' ';
	shown[strnlen(shown, COMMAND_SHOWN_BYTES)] = '\0';
	completion_offer(completion, text_basename(path), shown);
}

void completion_offer_processes(struct completion *completion, enum process_key key)
{
	AUTO(globfree) glob_t found = { 0 };

	if (glob("/proc/[1-9]*", 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		offer_process(completion, found.gl_pathv[i], key);
}

static void offer_recordings(struct completion *completion, const char *socket, const char *field,
			     bool only_live)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	AUTO(json_release) json_t *reply = NULL;
	json_t *recording;
	struct error err;
	size_t i;

	if (!client_connect(&client, socket, &err) ||
	    !client_call(&client, "List", NULL, &reply, &err))
		return;
	json_array_foreach(json_object_get(reply, "recordings"), i, recording) {
		const char *word = json_string_value(
			json_object_get(recording, field)
				?: json_object_get(json_object_get(recording, "labels"), field));
		const char *state = json_string_value(json_object_get(recording, "state"));

		if (word && state && !(only_live && text_equal(state, "ended")))
			completion_offer(completion, word, state);
	}
}

void completion_offer_recordings(struct completion *completion, const char *field, bool only_live)
{
	struct socket_list sockets = places_sockets(completion->socket);

	for (size_t i = 0; i < sockets.count; i++)
		offer_recordings(completion, sockets.paths[i], field, only_live);
}
