#include "daemon/cmd/probe.h"

#include "daemon/supervisor/roles/inspection.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static bool await_verdict(sd_event *loop, struct inspection *probe, struct error *err)
{
	for (struct round round = round_begin(); !inspection_step(probe, &round);
	     round = round_begin()) {
		errno = -sd_event_run(loop, round_timeout_us(&round));
		if (errno > 0)
			return fail_errno(err, "waiting for events");
	}
	return probe->answered || fail(err, probe->failure.kind, "%s", probe->failure.message);
}

bool probe_process(struct identity process, enum trigger_choice trigger_choice,
		   struct control_process *out, struct error *err)
{
	struct inspection_order order = { .process = process,
					  .only_uid = geteuid() == 0 ? ANY_UID : geteuid(),
					  .trigger_choice = trigger_choice };
	AUTO(sd_event_unrefp) sd_event *loop = NULL;
	struct inspection probe;
	sigset_t blocked;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	errno = -sd_event_new(&loop);
	if (!loop)
		return fail_errno(err, "making the event loop");
	if (!inspection_start(&probe, loop, &order, err))
		return false;
	bool ok = await_verdict(loop, &probe, err);

	if (ok)
		*out = probe.verdict;
	inspection_deinit(&probe);
	return ok;
}
