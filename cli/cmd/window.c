#include "cli/args/naming.h"
#include "cli/cmd/command.h"
#include "cli/export/output.h"
#include "cli/inquiry/inquiry.h"
#include "cli/source/daemon.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/proto/client.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FLAGS_ON_CLOSING (FLAG(LOCATION) | FLAG(COPY_COMMAND) | FLAG(LOG))
#define USAGE "window start|stop [TARGET] ID, or: profctl window [TARGET] ID -- CMD..."
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/*
 * Gives a wait status. A request to end is passed on, unless it is the terminal's, which the child
 * has had too.
 */
static int run_program(char *const *words)
{
	static const int passed[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCHLD };
	posix_spawnattr_t attributes;
	sigset_t blocked, before;
	siginfo_t info;
	int status = 0;
	pid_t pid;

	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_LEN(passed); i++)
		sigaddset(&blocked, passed[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &blocked, &before);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &before);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	fflush(stdout);
	int failure = posix_spawnp(&pid, words[0], NULL, &attributes, words, environ);

	posix_spawnattr_destroy(&attributes);
	if (failure) {
		log_line("running %s: %s", words[0], strerror(failure));
		status = W_EXITCODE(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, 0);
	}
	for (bool running = !failure; running;) {
		int number = sigwaitinfo(&blocked, &info);

		if (number == SIGCHLD)
			running = waitpid(pid, &status, WNOHANG) == 0;
		else if (number > 0 && info.si_code != SI_KERNEL)
			kill(pid, number);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return status;
}

static _Noreturn void exit_as(int status)
{
	fflush(stdout);
	if (WIFSIGNALED(status)) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		signal(WTERMSIG(status), SIG_DFL);
		raise(WTERMSIG(status));
		exit(128 + WTERMSIG(status));
	}
	exit(WEXITSTATUS(status));
}

/* With "./" before a relative one, so that no copy command takes it for a flag or a host. */
static char *folder_for(const char *location)
{
	return xasprintf("%s%s%sprofile", strchr("/.", *location) ? "" : "./", location,
			 text_ends_with(location, "/") ? "" : "/");
}

/* Comes before the window is touched, so that a mistake here loses nothing. */
static bool prepare_closing(const struct options *options, struct error *err)
{
	const char *location = options->values[FLAG_LOCATION];

	if (!location)
		return !(options->given & FLAG(COPY_COMMAND)) ||
		       fail(err, ERR_USAGE,
			    "--copy-command needs a file to copy; add --location DIR");
	AUTO(mem_release) char *folder = folder_for(location);

	for (char *slash = folder; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(folder, 0777);
		*slash = '/';
	}
	return ((mkdir(folder, 0777) == 0 || errno == EEXIST) &&
		access(folder, W_OK | X_OK) == 0) ||
	       fail_errno(err, "nothing was changed, as %s cannot be written to", folder);
}

/* Never that of a file that exists. */
static char *path_for(const char *location, const struct recording_event *window)
{
	AUTO(mem_release) char *folder = folder_for(location);
	AUTO(mem_release) char *name = xstrdup(window->name);
	time_t closed = window->end_ns / NS_PER_S;
	struct stat status;
	struct tm local;
	char stamp[32];

	for (char *slash; (slash = strchr(name, '/'));)
		*slash = '_';
	strftime(stamp, sizeof(stamp), "%Y-%m-%d_%H_%M_%S", localtime_r(&closed, &local));
	char *path = xasprintf("%s/%s-%s", folder, stamp, name);

	for (unsigned copy = 2; lstat(path, &status) == 0; copy++) {
		free(path);
		path = xasprintf("%s/%s-%s.%u", folder, stamp, name, copy);
	}
	return path;
}

/* The shell gets the path as an argument, so nothing in a window's name is ever run. */
static bool copy_file(const char *command, const char *path, struct error *err)
{
	bool placed = strstr(command, "$1") || strstr(command, "${1") || strstr(command, "$@");
	AUTO(mem_release) char *script = xasprintf("%s%s", command, placed ? "" : " \"$1\"");

	return run_program((char *[]){ "/bin/sh", "-c", script, "sh", (char *)path, NULL }) == 0 ||
	       fail(err, ERR_SYSTEM, "the copy command failed; the file is still at %s", path);
}

static bool save(const struct options *options, const struct recording_event *window,
		 const struct answer *answer, struct error *err)
{
	AUTO(mem_release) char *path = path_for(options->values[FLAG_LOCATION], window);
	AUTO(output_deinit) struct output output = { 0 };
	const char *copy_command = options->values[FLAG_COPY_COMMAND];

	if (!output_open(&output, path, err))
		return false;
	pstats_write(output.file, answer);
	if (!output_commit(&output, err))
		return false;
	log_line("wrote %s", path);
	return !copy_command || copy_file(copy_command, path, err);
}

static bool finish(const struct options *options, const char *socket,
		   const struct daemon_reply *reply, struct error *err)
{
	const struct recording_event *window = &reply->window;
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	struct selector selector = { .socket = socket, .id = reply->recording.id };
	struct query query = { .by = BY_FUNCTION,
			       .sort = COLUMN_CPU_TOTAL,
			       .period = { .window = window->name,
					   .opening_ns = window->start_ns } };

	log_line("closed the window \"%s\" of %s after %s", query.period.window,
		 reply->recording.name, units_duration(window->end_ns - window->start_ns).text);
	if (!(options->given & FLAGS_ON_CLOSING))
		return true;
	profile_init(&inquiry.profile);
	if (!daemon_open(&inquiry.source, &selector, err) || !inquiry_load(&inquiry, &query, err))
		return false;
	inquiry.code = inquiry_code_cache(&inquiry.source);
	// The file comes first, since printing into a closed pipe ends this process.
	bool ok = !(options->given & FLAG(LOCATION)) || save(options, window, &inquiry.answer, err);

	if (options->given & FLAG(LOG))
		inquiry_print(&inquiry, options, false);
	else
		inquiry_print_notes(&inquiry);
	return ok;
}

/* The window belongs to the connection, so it closes even if this process is killed. */
static bool run_within(const struct options *options, int *out_status, struct error *err)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	AUTO(json_release) json_t *parameters = NULL;
	AUTO(daemon_reply_deinit) struct daemon_reply opened = { 0 };
	AUTO(daemon_reply_deinit) struct daemon_reply closed = { 0 };
	size_t first = options->before_dashes, count = options->arguments.len - first;
	const char *socket;

	if (!count)
		return fail(err, ERR_USAGE, "expected a command after --");
	if (!naming_parameters(options, options->arguments.items, first, USAGE, &socket,
			       &parameters, err) ||
	    !prepare_closing(options, err))
		return false;
	json_object_set_new(parameters, "handle", json_integer(1));
	if (!client_connect(&client, socket, err) ||
	    !daemon_call_over(&client, "OpenWindow", json_incref(parameters), &opened, err))
		return wrap(err, "the command was not run");
	AUTO(mem_release) char **words = xcalloc(count + 1, sizeof(*words));
	json_int_t id = opened.recording.id;

	memcpy(words, options->arguments.items + first, count * sizeof(*words));
	*out_status = run_program(words);
	if (!daemon_call_over(&client, "CloseWindow",
			      json_pack("{s:I, s:i}", "id", id, "handle", 1), &closed, err))
		return wrap(err, "the window may have closed before the command ended");
	return finish(options, socket, &closed, err);
}

static bool start_or_stop(const struct options *options, struct error *err)
{
	const char *verb = options_argument(options, 0), *socket;
	AUTO(json_release) json_t *parameters = NULL;
	AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };

	if (!verb || (!text_equal(verb, "start") && !text_equal(verb, "stop")))
		return fail(err, ERR_USAGE, "expected: profctl " USAGE);
	bool starting = text_equal(verb, "start");

	if (starting && options->given & FLAGS_ON_CLOSING)
		return fail(err, ERR_USAGE,
			    "--location, --copy-command and --log act when a window closes; give "
			    "them to: profctl window stop");
	if (!naming_parameters(options, options->arguments.items + 1, options->arguments.len - 1,
			       USAGE, &socket, &parameters, err) ||
	    !prepare_closing(options, err) ||
	    !daemon_call(socket, starting ? "OpenWindow" : "CloseWindow", json_incref(parameters),
			 &reply, err))
		return false;
	if (!starting)
		return finish(options, socket, &reply, err);
	log_line("opened the window \"%s\" of %s", reply.window.name, reply.recording.name);
	return true;
}

static bool run(const struct options *options, struct error *err)
{
	int status = 0;

	if (!options->has_dashes)
		return start_or_stop(options, err);
	bool ok = run_within(options, &status, err);

	if (!status)
		return ok;
	if (!ok)
		log_line("%s", err->message);
	exit_as(status);
}

const struct command window_command = {
	.name = "window",
	.arguments = "start|stop [TARGET] ID | [TARGET] ID -- CMD...",
	.max_arguments = SIZE_MAX,
	.flags = FLAGS_TARGET | FLAGS_ON_CLOSING,
	.summary = "name a stretch of time, for --window",
	.description =
		"Opens or closes a window on a live recording, or holds one open while CMD runs\n"
		"and then exits as CMD does. Windows may nest and overlap. Flags go before --.\n",
	.examples = "  profctl window web load --log -- ./load-test\n"
		    "  profctl window start train step-7\n"
		    "  profctl window stop train step-7 --location out --copy-command 'scp \"$1\" "
		    "host:'\n"
		    "  profctl report train --window step-7\n",
	.run = run,
};
