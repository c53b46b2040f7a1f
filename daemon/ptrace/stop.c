#include "daemon/ptrace/stop.h"

#include "daemon/sys/perf.h"
#include "daemon/sys/procfs.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define GET_RSEQ_CONFIGURATION 0x420f
#define IGNORED_BY_DEFAULT \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))

static enum stop_kind kind_of(int signal, int event)
{
	switch (event) {
	case 0:
		return STOP_SIGNAL_COMING;
	case PTRACE_EVENT_STOP:
		return signal == SIGTRAP ? STOP_TRAP : STOP_JOB_CONTROL;
	case PTRACE_EVENT_EXEC:
		return STOP_EXEC;
	case PTRACE_EVENT_EXIT:
		return STOP_EXITING;
	default:
		return STOP_BIRTH;
	}
}

static bool is_at_event(pid_t tid, struct stop *out)
{
	siginfo_t info;

	if (!stop_signal_info(tid, &info) || info.si_signo != STOP_SIGNAL ||
	    info.si_code != POLL_IN)
		return false;
	*out = (struct stop){ STOP_EVENT, tid, STOP_SIGNAL, .event_fd = info.si_fd };
	return true;
}

struct stop stop_peek(pid_t tid)
{
	struct stop stop = { .kind = STOP_NONE };
	siginfo_t info = { 0 };
	unsigned long newborn = 0;

	// Nearly every stop is a sample's, and this tells it with one system call less.
	if (tid && is_at_event(tid, &stop))
		return stop;
	// A tracee's stops come without WSTOPPED, which would add those of a real child.
	if (waitid(tid ? P_PID : P_ALL, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) <
		    0 ||
	    !info.si_pid)
		return stop;
	stop = (struct stop){ STOP_GONE, info.si_pid, .signal = info.si_status & 0xff };
	stop.wait_status = info.si_code == CLD_EXITED ? W_EXITCODE(stop.signal, 0) : stop.signal;
	if (info.si_code == CLD_TRAPPED)
		stop.kind = kind_of(stop.signal, info.si_status >> 8);
	if (stop.kind == STOP_SIGNAL_COMING && stop.signal == STOP_SIGNAL)
		is_at_event(stop.tid, &stop);
	if (stop.kind == STOP_BIRTH && ptrace(PTRACE_GETEVENTMSG, stop.tid, 0, &newborn) == 0)
		stop.newborn = (pid_t)newborn;
	return stop;
}

void stop_collect(const struct stop *stop)
{
	siginfo_t info;

	waitid(P_PID, (id_t)stop->tid, &info,
	       (stop->kind == STOP_GONE ? WEXITED : WSTOPPED) | WNOHANG | __WALL);
}

bool stop_signal_is_ignored(const struct stop *stop)
{
	struct proc_status status;

	return procfs_status_of(stop->tid, &status) &&
	       (status.ignored_signals | (IGNORED_BY_DEFAULT & ~status.caught_signals)) &
		       SIGNAL_BIT(stop->signal);
}

bool stop_signal_info(pid_t tid, siginfo_t *out)
{
	return ptrace(PTRACE_GETSIGINFO, tid, 0, out) == 0;
}

int stop_exit_status(pid_t tid)
{
	unsigned long wait_status = 0;

	ptrace(PTRACE_GETEVENTMSG, tid, 0, &wait_status);
	return (int)wait_status;
}

uint64_t stop_rseq_area(pid_t tid)
{
	struct {
		uint64_t area;
		uint32_t bytes, signature, flags, padding;
	} rseq = { 0 };

	ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, tid, sizeof(rseq), &rseq);
	return rseq.area;
}

int stop_seccomp_filter(pid_t tid, unsigned index, struct sock_filter *out)
{
	long count = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, (unsigned long)index, out);

	return count < 0 && errno == ENOENT ? 0 : (int)count;
}
