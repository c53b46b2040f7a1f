#include "daemon/sys/wakeup.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/sys/perf.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NICENESS (-10)
#define SLICE_NS (100 * NS_PER_US)

/*
 * Many kernels share the CPUs among sessions first, and niceness then counts only within one. So
 * this process starts a session, for which it must first give up the lead of its process group.
 */
static void raise_priority(void)
{
	if (setpriority(PRIO_PROCESS, 0, NICENESS) < 0 || setpgid(0, getpgid(getppid())) < 0 ||
	    setsid() < 0)
		return;
	AUTO(fd_release) int group = open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);

	if (group >= 0)
		dprintf(group, "%d", NICENESS);
}

static void ask_for_prompt_wake_ups(void)
{
	raise_priority();

	// The C library has no struct sched_attr. From Linux 6.12, a short slice preempts sooner.
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = { sizeof(attr), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
		   .runtime_ns = SLICE_NS };

	if (sched_getscheduler(0) == SCHED_OTHER)
		syscall(SYS_sched_setattr, 0, &attr, 0);
}

bool wakeup_init(struct wakeup *wakeup, struct error *err)
{
	struct sigevent alarm = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM };
	int wanted[] = { SIGCHLD, SIGIO, SIGALRM, SIGTERM, SIGINT, SIGHUP, SIGPIPE, NOTICE_SIGNAL };
	struct rlimit files;

	*wakeup = (struct wakeup){ 0 };
	sigemptyset(&wakeup->signals);
	for (size_t i = 0; i < ARRAY_LEN(wanted); i++)
		sigaddset(&wakeup->signals, wanted[i]);
	sigprocmask(SIG_SETMASK, &wakeup->signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	ask_for_prompt_wake_ups();
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	wakeup->signal_fd = signalfd(-1, &wakeup->signals, SFD_CLOEXEC);
	if (wakeup->signal_fd < 0 || timer_create(CLOCK_MONOTONIC, &alarm, &wakeup->timer) < 0)
		return fail_errno(err, "preparing to wait for signals");
	return true;
}

int wakeup_wait(struct wakeup *wakeup, int64_t now_ns, int64_t due_ns, struct pollfd *fds,
		size_t fd_count, siginfo_t *out)
{
	static const struct timespec at_once = { 0 };
	bool may_sleep = due_ns > now_ns;

	if (may_sleep && due_ns != wakeup->timer_ns) {
		struct itimerspec when = { .it_value = clock_timespec(due_ns) };

		timer_settime(wakeup->timer, TIMER_ABSTIME, &when, NULL);
		wakeup->timer_ns = due_ns;
	}
	if (may_sleep && fd_count) {
		fds[fd_count] = (struct pollfd){ .fd = wakeup->signal_fd, .events = POLLIN };
		if (poll(fds, fd_count + 1, -1) < 0 || !fds[fd_count].revents)
			return 0;
	}
	int signal = sigtimedwait(&wakeup->signals, out, may_sleep && !fd_count ? NULL : &at_once);

	if (signal == SIGALRM)
		wakeup->timer_ns = 0;
	return MAX(signal, 0);
}
