#include "daemon/sys/spawn.h"

#include "common/base/log.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_FD 3
#define EXIT_CANNOT_START 127

static const char *const kept_variables[] = {
	"PROFD_DEBUG=", "ASAN_OPTIONS=", "LSAN_OPTIONS=", "UBSAN_OPTIONS=", "ASAN_SYMBOLIZER_PATH=",
};

static const char *const folder_variables[] = {
	"HOME=",
	"XDG_CONFIG_HOME=",
	"XDG_RUNTIME_DIR=",
	"XDG_STATE_HOME=",
};

static bool arrange_descriptors(const struct spawn *spawn)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int sources[FIRST_FD + SPAWN_MAX_FDS] = { null, null, spawn->log_fd, spawn->fds[0],
						  spawn->fds[1] };
	int count = FIRST_FD + (int)MIN(spawn->fd_count, SPAWN_MAX_FDS);

	// Out of the way first, since one's source may be another's destination.
	for (int i = 0; i < count; i++)
		sources[i] = fcntl(sources[i], F_DUPFD, count);
	for (int i = 0; i < count; i++)
		if (dup2(sources[i], i) < 0)
			return false;
	closefrom(count);
	return true;
}

static void reset_signals(void)
{
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Appends the first entry of each of those variables, and returns the new end. */
static char **keep(char **end, const char *const *variables, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char **entry = environ;

		while (*entry && !text_starts_with(*entry, variables[i]))
			entry++;
		if (*entry)
			*end++ = *entry;
	}
	return end;
}

_Noreturn void spawn_become(const struct spawn *spawn, const char *program)
{
	char *environment[ARRAY_LEN(kept_variables) + ARRAY_LEN(folder_variables) + 1] = { 0 };
	char **end = keep(environment, kept_variables, ARRAY_LEN(kept_variables));

	if (spawn->detached) {
		keep(end, folder_variables, ARRAY_LEN(folder_variables));
		setsid();
		pid_t grandchild = fork();

		if (grandchild != 0)
			_exit(grandchild < 0);
	}
	setpgid(0, 0);
	reset_signals();
	if (arrange_descriptors(spawn) && chdir("/") == 0)
		execve(program, (char *const *)spawn->arguments, environment);
	log_line("starting profd %s: %s", spawn->arguments[1], strerror(errno));
	_exit(EXIT_CANNOT_START);
}

bool spawn_self(const struct spawn *spawn, pid_t *out_pid, struct error *err)
{
	pid_t pid = fork();

	if (pid < 0)
		return fail_errno(err, "starting a process");
	if (pid == 0)
		spawn_become(spawn, SPAWN_SELF);
	if (spawn->detached)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	*out_pid = spawn->detached ? 0 : pid;
	return true;
}
