#include "daemon/cmd/launch.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/cmd/command.h"
#include "daemon/sys/spawn.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define LOG_FILE "profd.log"
#define LOG_MAX_BYTES (4 << 20)
#define WORDS_MAX 9
#define KNOCK_PERIOD_MS 5
#define START_PATIENCE_MS 30000

/* The daemon works in /. */
static char *absolute(const char *path)
{
	AUTO(mem_release) char *here = !path || *path == '/' ? NULL : get_current_dir_name();

	if (!path)
		return NULL;
	return here ? xasprintf("%s/%s", here, path) : xstrdup(path);
}

static bool fail_with_last_words(int log, off_t from, const char *log_path, struct error *err)
{
	char words[ERROR_MESSAGE_BYTES] = "";

	if (pread(log, words, sizeof(words) - 1, from) <= 0 || !text_starts_with(words, "profd: "))
		return fail(err, ERR_SYSTEM, "it exited; see %s", log_path);
	words[strcspn(words, "\n")] = '\0';
	return fail(err, ERR_SYSTEM, "%s", words + strlen("profd: "));
}

static bool start(struct client *client, const struct daemon_paths *paths, int log,
		  const char *log_path, struct error *err)
{
	AUTO(mem_release) char *socket_path = absolute(paths->socket);
	AUTO(mem_release) char *state_dir = absolute(paths->state_dir);
	AUTO(mem_release) char *config = absolute(paths->config);
	const char *words[WORDS_MAX] = { "profd", "serve", "--state-dir", state_dir };
	const char **end = words + 4;

	// A user's own daemon finds its sockets by itself, and thereby knows what it is.
	if (!paths->own) {
		*end++ = "--socket";
		*end++ = socket_path;
	}
	if (config) {
		*end++ = "--config";
		*end++ = config;
	}
	off_t log_start = lseek(log, 0, SEEK_END);
	int ends[2];
	pid_t pid;

	// The daemon never looks at its end of this pipe, which closes when it exits.
	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "making a pipe");
	AUTO(fd_release) int exit_notice = ends[0];
	struct spawn spawn = { words, { ends[1] }, 1, log, .detached = true };
	bool spawned = spawn_self(&spawn, &pid, err);

	close(ends[1]);
	for (int ms = 0; spawned && ms < START_PATIENCE_MS; ms += KNOCK_PERIOD_MS) {
		if (poll(&(struct pollfd){ .fd = exit_notice }, 1, KNOCK_PERIOD_MS) > 0)
			return fail_with_last_words(log, log_start, log_path, err);
		if (client_connect(client, paths->socket, NULL)) {
			log_line("started the daemon; its log is %s", log_path);
			return true;
		}
	}
	return spawned && fail(err, ERR_SYSTEM, "it does not answer; see %s", log_path);
}

/*
 * Whether a runtime has started this command among another container's processes, as `kubectl
 * debug` does. A daemon that it left behind would become a child of that container's first process.
 */
static bool is_guest_of_a_container(void)
{
	struct stat ours, first;

	return getppid() == 0 && stat("/proc/self/ns/mnt", &ours) == 0 &&
	       (stat("/proc/1/ns/mnt", &first) < 0 || first.st_ino != ours.st_ino);
}

static bool launch(struct client *client, const struct daemon_paths *paths, struct error *err)
{
	AUTO(mem_release) char *log_path = xasprintf("%s/" LOG_FILE, paths->state_dir);

	if (is_guest_of_a_container())
		return fail(err, ERR_UNSUPPORTED,
			    "it would become a child of another container's program. Make `profd "
			    "serve` this container's command; see profd-kubernetes(7)");
	if (!supervisor_make_folders(paths, err))
		return false;
	AUTO(fd_release)
	int log = open(log_path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (log < 0)
		return fail_errno(err, "opening %s", log_path);
	// Of several commands at once, one starts the daemon and the others then find it.
	flock(log, LOCK_EX);
	bool ok = client_connect(client, paths->socket, NULL);

	if (!ok && lseek(log, 0, SEEK_END) > LOG_MAX_BYTES && ftruncate(log, 0) < 0)
		log_debug("%s cannot be emptied", log_path);
	ok = ok || start(client, paths, log, log_path, err);
	flock(log, LOCK_UN);
	return ok;
}

/* A daemon outlives an upgrade, and the virtual environment whose libraries its roles need. */
static void warn_if_removed(const struct client *client)
{
	struct ucred daemon = { 0 };
	socklen_t bytes = sizeof(daemon);
	char program[PATH_MAX] = "";

	getsockopt(client->fd, SOL_SOCKET, SO_PEERCRED, &daemon, &bytes);
	AUTO(mem_release) char *link = xasprintf("/proc/%d/exe", daemon.pid);

	if (readlink(link, program, sizeof(program) - 1) > 0 &&
	    text_ends_with(program, "profd (deleted)"))
		log_line("the daemon's program has been removed or replaced. To start this one in "
			 "its place, first run: profd stop");
}

bool launch_connect_to_running(struct client *client, const struct daemon_paths *paths,
			       struct error *err)
{
	if (!client_connect(client, paths->socket, err))
		return false;
	warn_if_removed(client);
	return true;
}

bool launch_and_connect(struct client *client, const struct daemon_paths *paths, struct error *err)
{
	if (launch_connect_to_running(client, paths, err))
		return true;
	return err->kind == ERR_UNAVAILABLE &&
	       (launch(client, paths, err) ||
		wrap(err, "the daemon did not start, so nothing was touched"));
}

int launch_main(void)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	struct daemon_paths paths = { 0 };
	struct error err;

	arguments_complete_paths(&paths);
	return launch_and_connect(&client, &paths, &err) ? EXIT_SUCCESS : command_failed(&err);
}
