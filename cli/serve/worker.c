#include "cli/serve/worker.h"

#include "common/base/io.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define CLIENT_FD 3
#define LEDGER_FD 4
/* The body is then a struct error. */
#define EXIT_WITH_ERROR 100

/* Another client's socket would stay open for as long as this process had it. */
static bool keep_own_descriptors(struct request *request, int body_fd)
{
	int client = fcntl(request->client_fd, F_DUPFD, LEDGER_FD + 1);
	int ledger = fcntl(request->ledger_fd, F_DUPFD, LEDGER_FD + 1);
	bool moved = dup2(body_fd, STDOUT_FILENO) >= 0 && dup2(client, CLIENT_FD) >= 0 &&
		     dup2(ledger, LEDGER_FD) >= 0;

	closefrom(LEDGER_FD + 1);
	request->client_fd = CLIENT_FD;
	request->ledger_fd = LEDGER_FD;
	return moved;
}

static _Noreturn void work(const struct route *route, struct request request, int body_fd)
{
	struct error err = { 0 };
	sigset_t none;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (!keep_own_descriptors(&request, body_fd))
		_exit(EXIT_FAILURE);
	if (route->answer(&request, &err) &&
	    ((fflush(stdout) == 0 && !ferror(stdout)) || fail_errno(&err, "writing the answer")))
		_exit(EXIT_SUCCESS);
	_exit(pwrite(STDOUT_FILENO, &err, sizeof(err), 0) == sizeof(err) ? EXIT_WITH_ERROR
									 : EXIT_FAILURE);
}

bool worker_start(struct worker *out, const struct route *route, struct request request,
		  struct error *err)
{
	AUTO(fd_release) int body_fd = memfd_create("answer", MFD_CLOEXEC);
	pid_t pid = body_fd < 0 ? -1 : fork();

	if (pid < 0)
		return fail_errno(err, "starting a process");
	if (pid == 0)
		work(route, request, body_fd);
	*out = (struct worker){ pid, fd_take(&body_fd) };
	return true;
}

bool worker_result(const struct worker *worker, int wait_status, struct error *err)
{
	if (WIFSIGNALED(wait_status))
		return fail(err, ERR_SYSTEM, "the process that was answering died of signal %d",
			    WTERMSIG(wait_status));
	if (WEXITSTATUS(wait_status) == EXIT_SUCCESS)
		return true;
	if (WEXITSTATUS(wait_status) == EXIT_WITH_ERROR &&
	    pread(worker->body_fd, err, sizeof(*err), 0) == sizeof(*err))
		return false;
	return fail(err, ERR_SYSTEM, "the process that was answering exited with %d",
		    WEXITSTATUS(wait_status));
}
