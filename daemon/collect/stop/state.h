/* What the stop trigger keeps of each thread and process. */
#pragma once

#include "daemon/collect/model/thread.h"
#include "daemon/collect/stop/clocks.h"
#include "daemon/collect/stop/faults.h"
#include "daemon/collect/stop/sites.h"

struct stop_thread {
	struct clocks clocks;
	struct faults faults;
	struct sites sites;
	bool stops; /* its user-side events stop it, as against telling the tracer */

	bool began_blocking; /* it had STOP_SIGNAL blocked when its clocks were opened */
	uint32_t ticks_on_period;
	int64_t carried_ns;  /* to add to the weight of its next tick */
	int64_t measured_ns; /* when a tick last read the scheduler's count */
};

/* What threads that have ended leave to the next one of their process. */
struct stop_process {
	struct owed left_sites[SITES_MAX];
	size_t left_site_count;
	uint64_t left_touched_bytes;
};

static inline struct stop_thread *stop_thread_of(const struct thread *thread)
{
	return thread->trigger_state;
}

static inline struct stop_process *stop_process_of(const struct thread *thread)
{
	return thread->process->trigger_state;
}
