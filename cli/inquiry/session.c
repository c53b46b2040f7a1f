/* `profd attach` and `profd run` do the starting, since they know how to start a daemon. */
#include "cli/inquiry/session.h"

#include "cli/source/daemon.h"
#include "cli/source/program.h"
#include "cli/source/progress.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define POLL_NS (200 * NS_PER_MS)
#define START_POLL_NS (20 * NS_PER_MS)
#define GRACE_NS (3 * NS_PER_S)
#define TEXT_MAX_BYTES 65536
#define LABEL "record"

typedef VEC(char *) word_vec;

static void words_release(word_vec *words)
{
	VEC_EACH(word, words)
		free(*word);
	vec_deinit(words);
}

static word_vec profd_words(const struct session *session, const char *command)
{
	word_vec words = { 0 };

	vec_push(&words, program_find_profd());
	vec_push(&words, xstrdup(command));
	if (session->socket)
		vec_push(&words, xasprintf("--socket=%s", session->socket));
	return words;
}

static bool spawn(const struct session *session, word_vec *words, int errors, pid_t *out,
		  struct error *err)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	vec_push(words, NULL);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &session->old_mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	int failure =
		posix_spawnp(out, words->items[0], &actions, &attributes, words->items, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	errno = failure;
	return !failure || fail_errno(err, "running %s", words->items[0]);
}

static bool holds(const struct recording *recording, int32_t pid)
{
	const struct recording_process *python = recording_find_process(recording, pid);

	return python ? python->alive : recording->pid == pid;
}

/* The live recording that holds the process; or NULL. */
static struct recording *find_holder(const recording_vec *list, int32_t pid)
{
	VEC_EACH(recording, list)
		if (recording_is_live(*recording) && holds(*recording, pid))
			return *recording;
	return NULL;
}

static int32_t parent_of(int32_t pid)
{
	AUTO(mem_release) char *path = xasprintf("/proc/%d/status", pid);
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (!io_read_file(AT_FDCWD, path, TEXT_MAX_BYTES, &text, NULL) || !text.len)
		return 0;
	const char *line = strstr(text.data, "\nPPid:");

	return line ? (int32_t)strtol(line + strlen("\nPPid:"), NULL, 10) : 0;
}

static bool may_join_another(const recording_vec *list, int32_t pid)
{
	while (list && pid > 0 && !find_holder(list, pid))
		pid = parent_of(pid);
	return pid > 0;
}

/* Flags would change a recording that the process turns out to be in, so they follow later. */
static bool attach_plainly(const struct session *session, const recording_vec *list,
			   struct error *err)
{
	AUTO(words_release) word_vec words = profd_words(session, "attach");
	AUTO(fd_release) int errors = memfd_create("errors", MFD_CLOEXEC);
	AUTO(buffer_deinit) struct buffer said = { 0 };
	int status = -1;
	pid_t child;

	if (!may_join_another(list, session->pid) && !session->children)
		vec_push(&words, xstrdup("--no-children"));
	// Never stopping the process is a promise from the first sample.
	if (session->nonblocking && (!list || !may_join_another(list, session->pid)))
		vec_push(&words, xstrdup("--nonblocking"));
	vec_push(&words, xasprintf("%d", session->pid));
	if (!spawn(session, &words, errors, &child, err))
		return false;
	if (waitpid(child, &status, 0) == child && status == 0)
		return true;
	if (lseek(errors, 0, SEEK_SET) < 0 || !io_read_to_end(errors, TEXT_MAX_BYTES, &said, err) ||
	    !said.len)
		return fail(err, ERR_SYSTEM, "profd attach failed. See: profd doctor %d",
			    session->pid);
	buffer_truncate(&said, said.len - 1);
	return fail(err, ERR_SYSTEM, "%s",
		    said.data + (text_starts_with(said.data, "profd: ") ? strlen("profd: ") : 0));
}

/* Takes over `parameters`, and keeps the recording that the reply describes. */
static bool call(struct session *session, const char *method, json_t *parameters, struct error *err)
{
	AUTO(daemon_reply_deinit) struct daemon_reply reply = { 0 };
	struct recording *recording;

	json_object_set_new(parameters, "id", json_integer(session->recording->id));
	// An id means something only to the daemon that listed it.
	if (!session->listed_socket && *session->recording->socket)
		session->socket = session->listed_socket = xstrdup(session->recording->socket);
	if (!daemon_call(session->socket, method, parameters, &reply, err) ||
	    !recording_decode(reply.recording.json, &recording, err))
		return false;
	recording_release(&session->recording);
	session->recording = recording;
	return true;
}

static bool refresh(struct session *session, bool flush, struct error *err)
{
	return call(session, "Fetch",
		    json_pack("{s:I, s:b}", "after", (json_int_t)AFTER_EVERY_CHUNK, "flush", flush),
		    err);
}

static bool borrow(struct session *session, struct error *err)
{
	const char *name = session->recording->name;

	if (text_equal(session->recording->state, "paused"))
		return fail(err, ERR_UNAVAILABLE,
			    "%d is in the recording %s, which is paused. See: profd resume --help",
			    session->pid, name);
	if (session->timeline && !session->recording->timeline)
		return fail(err, ERR_UNSUPPORTED,
			    "%d is in the recording %s, which does not keep the order of samples. "
			    "Switch that on: sudo profd attach --timeline %d",
			    session->pid, name, session->pid);
	log_line("%d is in the recording %s, which stays as it is: %jd Hz, trigger %s%s",
		 session->pid, name, (intmax_t)session->recording->rate_hz,
		 session->recording->trigger, session->children ? ", all its processes" : "");
	if (session->native && !session->recording->native)
		log_line("--native: that recording has no native frames. See: profd attach --help");
	session->since_ns = clock_wall_ns();
	return refresh(session, true, err);
}

/* A process that cannot be recorded alone may be the launcher of one that can. */
static bool attach_alone_or_as_launcher(struct session *session, const recording_vec *list,
					struct error *err)
{
	struct error ignored;

	if (attach_plainly(session, list, err))
		return true;
	if (session->children)
		return false;
	session->children = true;
	return attach_plainly(session, list, &ignored);
}

static bool start_on_pid(struct session *session, struct error *err)
{
	AUTO(recording_vec_deinit) recording_vec before = { 0 };
	AUTO(recording_vec_deinit) recording_vec after = { 0 };
	int64_t began_ns = clock_wall_ns();
	bool has_daemon = daemon_recordings(session->socket, &before, err);

	if (!has_daemon && err->kind != ERR_UNAVAILABLE)
		return false;
	bool attaches = !find_holder(&before, session->pid);

	if (attaches && (!attach_alone_or_as_launcher(session, has_daemon ? &before : NULL, err) ||
			 !daemon_recordings(session->socket, &after, err)))
		return false;
	session->recording =
		recording_retain(find_holder(attaches ? &after : &before, session->pid));
	if (!session->recording)
		return fail(err, ERR_NOT_FOUND, "%d exited as sampling began", session->pid);
	session->children |= !recording_find_process(session->recording, session->pid);
	session->owned = attaches && session->recording->start_ns >= began_ns;
	if (!session->owned)
		return borrow(session, err);
	json_t *options =
		json_pack("{s:I, s:b, s:b}", "rate_hz", (json_int_t)session->rate_hz, "children",
			  session->children, "nonblocking", session->nonblocking);

	if (session->native)
		json_object_set_new(options, "native", json_true());
	if (session->timeline)
		json_object_set_new(options, "timeline", json_true());
	// The daemon keeps the time too, in case this program is killed.
	if (session->duration_ns)
		json_object_set_new(options, "duration_ns",
				    json_integer(session->duration_ns + GRACE_NS));
	return call(session, "Attach", json_pack("{s:o}", "options", options), err);
}

static bool runner_has_ended(struct session *session, int *out_status)
{
	if (session->runner && waitpid(session->runner, out_status, WNOHANG) != 0)
		session->runner = 0;
	return !session->runner;
}

static void find_labelled(struct session *session, const char *label)
{
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };
	struct error err;

	if (!daemon_recordings(session->socket, &recordings, &err))
		return;
	VEC_EACH(recording, &recordings)
		if (!session->recording && text_equal(recording_label(*recording, LABEL), label))
			session->recording = recording_retain(*recording);
}

static bool start_command(struct session *session, struct error *err)
{
	AUTO(words_release) word_vec words = profd_words(session, "run");
	AUTO(mem_release) char *label = xasprintf("%d-%jd", getpid(), (intmax_t)clock_wall_ns());
	struct timespec pause = clock_timespec(START_POLL_NS);
	int status = 0;

	vec_push(&words, xasprintf("--label=" LABEL "=%s", label));
	vec_push(&words, xasprintf("--rate=%jd", (intmax_t)session->rate_hz));
	if (!session->children)
		vec_push(&words, xstrdup("--no-children"));
	if (session->nonblocking)
		vec_push(&words, xstrdup("--nonblocking"));
	if (session->native)
		vec_push(&words, xstrdup("--native"));
	if (session->timeline)
		vec_push(&words, xstrdup("--timeline"));
	vec_push(&words, xstrdup("--"));
	for (char **word = session->command; *word; word++)
		vec_push(&words, xstrdup(*word));
	if (!spawn(session, &words, STDERR_FILENO, &session->runner, err))
		return false;
	while (!session->recording) {
		bool stopped = sigtimedwait(&session->stop_signals, NULL, &pause) > 0;
		bool ended = runner_has_ended(session, &status);

		find_labelled(session, label);
		if (!session->recording && (stopped || ended))
			return fail(err, ERR_SYSTEM,
				    "%s got no recording of its own, so nothing was written",
				    session->command[0]);
		if (stopped)
			session->duration_ns = 1;
	}
	session->pid = (int32_t)session->recording->pid;
	session->owned = true;
	return true;
}

bool session_start(struct session *session, struct error *err)
{
	sigemptyset(&session->stop_signals);
	sigaddset(&session->stop_signals, SIGINT);
	sigaddset(&session->stop_signals, SIGTERM);
	sigaddset(&session->stop_signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &session->stop_signals, &session->old_mask);
	signal(SIGCHLD, SIG_DFL);
	return session->command ? start_command(session, err) : start_on_pid(session, err);
}

static bool wait_for_end(struct session *session, struct error *err)
{
	AUTO(progress_deinit) struct progress progress = { 0 };
	int64_t began_ns = clock_monotonic_ns();
	int status;

	for (;;) {
		int64_t spent_ns = clock_monotonic_ns() - began_ns;
		int64_t left_ns = session->duration_ns ? session->duration_ns - spent_ns : POLL_NS;
		struct timespec pause = clock_timespec(CLAMP(left_ns, 0, POLL_NS));

		if (left_ns <= 0 || sigtimedwait(&session->stop_signals, NULL, &pause) > 0)
			return true;
		if (session->command) {
			if (runner_has_ended(session, &status))
				return true;
			continue; // the terminal is the command's
		}
		if (!refresh(session, false, err))
			return false;
		if (!recording_is_live(session->recording) ||
		    (!(session->owned && session->children) &&
		     !holds(session->recording, session->pid)))
			return true;
		progress_show(&progress, "recording: %s; Ctrl-C stops and writes the file",
			      units_duration(spent_ns).text);
	}
}

bool session_finish(struct session *session, struct error *err)
{
	if (!wait_for_end(session, err))
		return false;
	int64_t until_ns = clock_wall_ns();

	if (!refresh(session, true, err))
		return false;
	if (!session->owned) {
		session->until_ns = until_ns;
		return true;
	}
	// It may end by itself at any moment, and then there is nothing to detach.
	return call(session, "Detach", json_object(), err) ||
	       (refresh(session, false, NULL) && !recording_is_live(session->recording));
}

void session_deinit(struct session *session)
{
	struct timespec pause = clock_timespec(START_POLL_NS);
	int64_t due_ns = clock_monotonic_ns() + GRACE_NS;
	struct error err;
	int status;

	if (session->owned && recording_is_live(session->recording) &&
	    !call(session, "Detach", json_object(), &err))
		log_line("%d may still be recorded: %s", session->pid, err.message);
	if (!runner_has_ended(session, &status))
		kill(session->runner, SIGTERM);
	while (!runner_has_ended(session, &status) && clock_monotonic_ns() < due_ns)
		nanosleep(&pause, NULL);
	if (session->runner)
		log_line("%s ignores SIGTERM, and runs on", session->command[0]);
	recording_release(&session->recording);
	free(session->listed_socket);
}
