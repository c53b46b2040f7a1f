#include "daemon/tracer/leave.h"

#include "daemon/tracer/stops.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_STEPS 100
#define STEP_US 500

struct heir {
	pthread_t tracing_thread;
	int status;
};

/*
 * Whoever exits last frees the memory and the files, which takes milliseconds and comes before the
 * kernel lets go of what that thread traces.
 */
static void *outlive(void *context)
{
	const struct heir *heir = context;

	pthread_join(heir->tracing_thread, NULL);
	// The join returns early in that exit.
	usleep(STEP_US);
	_exit(heir->status);
}

static bool have_signals_on_the_way(const pid_vec *traced)
{
	struct proc_status status;

	VEC_EACH(pid, traced)
		if (procfs_status_of(*pid, &status) &&
		    status.pending_signals & ~status.blocked_signals)
			return true;
	return false;
}

_Noreturn void leave(struct recording *rec, const pid_vec *traced)
{
	static struct heir heir;
	pthread_t thread;

	heir = (struct heir){ pthread_self(), rec->failed ? EXIT_FAILURE : EXIT_SUCCESS };
	bool has_heir = traced->len && pthread_create(&thread, NULL, outlive, &heir) == 0;

	for (size_t step = 0; step < MOST_STEPS; step++) {
		// After a sleep, the scheduler is unlikely to interrupt what follows.
		usleep(STEP_US);
		bool waiting = have_signals_on_the_way(traced);

		stops_serve(rec, 0);
		if (!waiting)
			break;
	}
	if (has_heir)
		syscall(SYS_exit, heir.status);
	_exit(heir.status);
}
