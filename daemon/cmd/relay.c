#include "daemon/cmd/relay.h"

#include "common/base/io.h"
#include "daemon/sys/procfs.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define ANSWER_PATIENCE_MS 500
#define WATCH_PERIOD_MS 100
#define PARENT_IS_STOPPING 0
#define SIGNALLED_STATUS_BASE 128

/*
 * A signal sent to our process group has reached the child too; one sent to our pid has not. They
 * look alike, so a witness in the group is asked whether it got the signal. The kernel signals a
 * group's newest members first, so the witness has it before we do.
 */
struct witness {
	pid_t pid;
	int socket;
};

struct testimony {
	int number, received;
};

static bool is_stopped(pid_t pid)
{
	struct proc_stat stat;

	return procfs_stat_of(pid, &stat) && (stat.state == 'T' || stat.state == 't');
}

static _Noreturn void be_witness(int socket, pid_t parent, pid_t child)
{
	struct testimony testimony;

	// Under our name it would also get what is sent to every profd, and the child nothing.
	prctl(PR_SET_NAME, "signal-witness");
	dup2(socket, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	while (read(STDIN_FILENO, &testimony.number, sizeof(testimony.number)) > 0) {
		sigset_t asked;

		if (testimony.number == PARENT_IS_STOPPING) {
			// The child may be continued or killed alone, which its parent must not
			// miss.
			while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1,
				    WATCH_PERIOD_MS) == 0)
				if (!is_stopped(child))
					kill(parent, SIGCONT);
			continue;
		}
		sigemptyset(&asked);
		sigaddset(&asked, testimony.number);
		testimony.received = sigtimedwait(&asked, NULL, &(struct timespec){ 0 }) > 0;
		send(STDIN_FILENO, &testimony, sizeof(testimony), MSG_NOSIGNAL);
	}
	_exit(EXIT_SUCCESS);
}

static struct witness witness_start(pid_t child)
{
	pid_t parent = getpid();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return (struct witness){ -1, -1 };
	pid_t pid = fork();

	if (pid == 0) {
		close(ends[0]);
		be_witness(ends[1], parent, child);
	}
	close(ends[1]);
	return (struct witness){ pid, ends[0] };
}

static bool witness_received(const struct witness *witness, int number)
{
	struct pollfd answer = { .fd = witness->socket, .events = POLLIN };
	struct testimony testimony;

	if (send(witness->socket, &number, sizeof(number), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return false;
	while (poll(&answer, 1, ANSWER_PATIENCE_MS) > 0 &&
	       read(witness->socket, &testimony, sizeof(testimony)) > 0)
		if (testimony.number == number)
			return testimony.received;
	return false;
}

/* Has the signal's default effect on this process, now. */
static void suffer(int number)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	signal(number, SIG_DFL);
	kill(getpid(), number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	sigprocmask(SIG_BLOCK, &only, NULL);
}

static void pass_on(const struct witness *witness, pid_t child, const siginfo_t *info)
{
	bool to_group = witness_received(witness, info->si_signo);

	if (info->si_code == SI_USER && info->si_pid == witness->pid)
		return;
	if (to_group && getpgid(child) == getpgrp())
		return;
	if (info->si_code == SI_QUEUE)
		sigqueue(child, info->si_signo, info->si_value);
	else
		kill(child, info->si_signo);
}

static bool next_status(pid_t child, int keeper, int *out_status)
{
	return recv(keeper, out_status, sizeof(*out_status), MSG_DONTWAIT) > 0 ||
	       waitpid(child, out_status, WNOHANG | WUNTRACED) == child;
}

/* False once the child has ended. */
static bool mirror_child(const struct witness *witness, pid_t child, int keeper, int *out_status)
{
	int notice = PARENT_IS_STOPPING;

	while (next_status(child, keeper, out_status)) {
		if (!WIFSTOPPED(*out_status))
			return false;
		// A keeper that was stopped along with the child tells of it only afterwards.
		if (!is_stopped(child))
			continue;
		send(witness->socket, &notice, sizeof(notice), MSG_NOSIGNAL | MSG_DONTWAIT);
		suffer(WSTOPSIG(*out_status));
	}
	return true;
}

int relay_until_exit(pid_t child, int keeper)
{
	struct witness witness = witness_start(child);
	siginfo_t info;
	sigset_t all;
	int status = 0;

	sigfillset(&all);
	for (bool alive = mirror_child(&witness, child, keeper, &status); alive;) {
		if (sigwaitinfo(&all, &info) < 0)
			continue;
		if (info.si_signo == SIGCHLD)
			alive = mirror_child(&witness, child, keeper, &status);
		else
			pass_on(&witness, child, &info);
	}
	if (witness.pid > 0) {
		kill(witness.pid, SIGKILL);
		waitpid(witness.pid, NULL, 0);
	}
	fd_release(&witness.socket);
	return status;
}

int relay_exit_status(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);
	// Our own core would be of no use, and might replace the child's.
	prctl(PR_SET_DUMPABLE, 0);
	suffer(WTERMSIG(wait_status));
	return SIGNALLED_STATUS_BASE + WTERMSIG(wait_status);
}
