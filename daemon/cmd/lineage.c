#include "daemon/cmd/lineage.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/ipc/control.h"
#include "daemon/sys/kernel.h"
#include "daemon/sys/procfs.h"
#include "daemon/sys/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

pid_t lineage_needed_by(int daemon_socket)
{
	struct ucred maker = { 0 };
	socklen_t bytes = sizeof(maker);
	struct proc_stat stat;

	// The socket's maker may be systemd, which must not be named as a tracer.
	return kernel_yama_allows_only_ancestors() &&
			       getsockopt(daemon_socket, SOL_SOCKET, SO_PEERCRED, &maker, &bytes) ==
				       0 &&
			       maker.uid == geteuid() && procfs_stat_of(maker.pid, &stat) &&
			       text_equal(stat.name, "profd")
		       ? maker.pid
		       : 0;
}

/* It runs the daemon's own program, which may be older than this one, and writes to its log. */
static _Noreturn void be_ancestor(int socket, pid_t daemon)
{
	char *program = xasprintf("/proc/%d/exe", daemon);
	AUTO(mem_release) char *log_path = xasprintf("/proc/%d/fd/2", daemon);

	setsid();
	int log = open(log_path, O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK);

	spawn_become(&(struct spawn){ (const char *[]){ "profd", ROLE_FLAG_ANCESTOR, NULL },
				      { socket, socket },
				      2,
				      .log_fd = log >= 0 ? log : open("/dev/null", O_WRONLY) },
		     program);
}

static int wait_status_of(const siginfo_t *info)
{
	if (info->si_code == CLD_STOPPED)
		return W_STOPCODE(info->si_status);
	return info->si_code == CLD_EXITED ? W_EXITCODE(info->si_status, 0) : info->si_status;
}

static _Noreturn void be_keeper(int socket, pid_t command)
{
	siginfo_t info;

	prctl(PR_SET_NAME, "command-keeper");
	// It may outlive the command, and must keep no pipe open and no folder busy.
	dup2(socket, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	if (chdir("/") < 0 || send(STDIN_FILENO, &command, sizeof(command), MSG_NOSIGNAL) < 0)
		_exit(EXIT_FAILURE);
	while (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOWAIT) == 0) {
		bool is_stop = info.si_code == CLD_STOPPED;
		int status = wait_status_of(&info);

		if (info.si_pid == command)
			send(STDIN_FILENO, &status, sizeof(status), MSG_NOSIGNAL);
		// The pid stays taken until the relay has hung up, and so sends it no more signals.
		if (info.si_pid == command && !is_stop) {
			recv(STDIN_FILENO, &status, sizeof(status), 0);
			command = 0;
		}
		waitid(P_PID, (id_t)info.si_pid, &info, (is_stop ? WSTOPPED : WEXITED) | WNOHANG);
	}
	_exit(EXIT_SUCCESS);
}

/* Runs in the ancestor, and returns only in the command. */
static void descend(int ancestor_socket, int keeper_socket, pid_t daemon)
{
	pid_t pid = fork();

	if (pid > 0)
		be_ancestor(ancestor_socket, daemon);
	if (pid < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || (pid = fork()) < 0)
		_exit(EXIT_FAILURE);
	if (pid > 0)
		be_keeper(keeper_socket, pid);
	// This lets dump and census in too. No child inherits it.
	prctl(PR_SET_PTRACER, daemon);
}

static bool make_socket(int *out_ours, int *out_theirs, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "making a socket");
	*out_ours = ends[0];
	*out_theirs = ends[1];
	return true;
}

bool lineage_fork(struct lineage *lineage, pid_t daemon, pid_t *out_pid, struct error *err)
{
	AUTO(lineage_deinit) struct lineage theirs = LINEAGE_INIT;

	if (!make_socket(&lineage->ancestor, &theirs.ancestor, err) ||
	    !make_socket(&lineage->keeper, &theirs.keeper, err))
		return false;
	// Should the keeper be killed, the command becomes our own child.
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	*out_pid = fork();
	if (*out_pid < 0)
		return fail_errno(err, "starting a process");
	if (*out_pid == 0) {
		lineage_deinit(lineage);
		descend(theirs.ancestor, theirs.keeper, daemon);
		return true;
	}
	lineage_deinit(&theirs);
	if (!io_read_exactly(lineage->keeper, out_pid, sizeof(*out_pid), NULL))
		return fail(err, ERR_SYSTEM, "no process could be started");
	return (fcntl(lineage->keeper, F_SETOWN, getpid()) == 0 &&
		fcntl(lineage->keeper, F_SETSIG, SIGCHLD) == 0 &&
		fcntl(lineage->keeper, F_SETFL, O_ASYNC) == 0) ||
	       fail_errno(err, "watching the command");
}

void lineage_deinit(struct lineage *lineage)
{
	fd_release(&lineage->ancestor);
	fd_release(&lineage->keeper);
}
