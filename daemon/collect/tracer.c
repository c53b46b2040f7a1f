#include "daemon/collect/tracer.h"

#include "common/base/log.h"
#include "daemon/collect/heaps.h"
#include "daemon/collect/model/poll.h"
#include "daemon/collect/requests.h"
#include "daemon/collect/stops.h"
#include "daemon/collect/watch.h"
#include "daemon/collect/windows.h"
#include "daemon/ipc/template.h"
#include "daemon/sys/wakeup.h"

#include <malloc.h>
#include <sys/resource.h>

struct tracer {
	struct wakeup wakeup;
	struct sampling sampling;
	struct members members;
	struct family family;
	struct chunks chunks;
	struct pauses pauses;
	struct requests requests;
	int64_t heaps_due_ns;
	bool has_packets, is_ending, has_failed;
};

static void on_notice(struct sampling *sampling, int fd)
{
	struct thread *thread = map_get(&sampling->events, (uint64_t)fd);

	if (!thread)
		return;
	if (!poll_take_notice(thread, fd))
		thread->trigger->on_notice(sampling, thread, fd);
	poll_note_running(sampling, thread);
}

static void work(struct tracer *tracer)
{
	struct sampling *sampling = &tracer->sampling;

	ways_step(&tracer->members.ways);
	family_step(&tracer->family);
	if (tracer->members.ways.kernel)
		kernel_capture_fit_ring(tracer->members.ways.kernel);
	watch_step(&tracer->family);
	if (poll_is_due(sampling))
		watch_find_births(&tracer->family);
	poll_step(sampling);
	tracer->heaps_due_ns = heaps_step(sampling, false);
	chunks_step(&tracer->chunks);
	pauses_step(&tracer->pauses, sampling->now_ns);
	ways_step(&tracer->members.ways);
}

static bool has_nothing_left(struct tracer *tracer)
{
	const struct sampling *sampling = &tracer->sampling;

	if (!tracer->requests.has_had_processes || sampling->processes.len ||
	    sampling->settings.keep_alive)
		return false;
	// The last process may have left a child, and another may be waiting to be added.
	family_step(&tracer->family);
	tracer->has_packets = requests_serve(&tracer->requests);
	return !tracer->has_packets && !sampling->processes.len && !tracer->family.births.len;
}

static void consider_ending(struct tracer *tracer)
{
	struct sampling *sampling = &tracer->sampling;

	tracer->has_failed = peers_are_lost(&sampling->peers);
	tracer->is_ending =
		tracer->has_failed || tracer->requests.asks_to_stop || has_nothing_left(tracer);
	if (!tracer->is_ending)
		return;
	pauses_close(&tracer->pauses);
	ways_leave_hold(&tracer->members.ways, "the recording has ended");
	hold_end(&sampling->hold, sampling->now_ns);
}

/* When there is work next. It also fills in the descriptors that may bring some sooner. */
static int64_t work_due_ns(struct tracer *tracer)
{
	struct sampling *sampling = &tracer->sampling;
	struct members *members = &tracer->members;
	int64_t poll_ns = poll_due_ns(sampling), family_ns = family_due_ns(&tracer->family);
	int64_t pauses_ns = pauses_due_ns(&tracer->pauses);

	if (members->ways.kernel && !sampling->hold.lasting_pid) {
		if (poll_ns == INT64_MAX || sampling->awaits_samples)
			kernel_capture_ask_for_wake_up(members->ways.kernel);
		vec_push(&members->changes.wakers,
			 (struct pollfd){ kernel_capture_seat(members->ways.kernel)->ring_fd,
					  .events = POLLIN });
	}
	return MIN(MIN(MIN(poll_ns, family_ns), MIN(pauses_ns, tracer->heaps_due_ns)),
		   tracer->chunks.rest_end_ns
			   ?: MIN(members->next_look_ns, tracer->chunks.next_end_ns));
}

static int wait_for_work(struct tracer *tracer, bool may_work, siginfo_t *out)
{
	struct changes *changes = &tracer->members.changes;
	int64_t due_ns = hold_due_ns(&tracer->sampling.hold);

	changes->wakers.len = 0;
	if (may_work && tracer->requests.is_configured) {
		int64_t work_ns = work_due_ns(tracer);

		due_ns = MIN(due_ns, work_ns);
	}
	if (may_work && tracer->has_packets)
		due_ns = 0;
	vec_reserve(&changes->wakers, changes->wakers.len + 1);
	return wakeup_wait(&tracer->wakeup, tracer->sampling.now_ns, due_ns, changes->wakers.items,
			   changes->wakers.len, out);
}

/* See hold_run. */
static bool run(void *context)
{
	struct tracer *tracer = context;
	struct sampling *sampling = &tracer->sampling;
	struct hold *hold = &sampling->hold;
	siginfo_t info = { 0 };

	for (int signal = 0;;) {
		sampling->now_ns = clock_monotonic_ns();
		chunks_catch_up(&tracer->chunks);
		tracer->has_packets |= signal == SIGIO;
		tracer->requests.asks_to_stop |= signal == SIGTERM;
		if (signal == NOTICE_SIGNAL)
			on_notice(sampling, info.si_fd);
		// A timer comes before SIGCHLD, and might keep doing so while a thread waits at its
		// stop.
		if (signal == SIGCHLD || hold->missed.len || hold->let_go_ns || hold->check_ns)
			stops_serve(&tracer->members, &tracer->pauses,
				    signal == SIGCHLD ? info.si_pid : 0);
		// A process may be parked until the hold has let go, so all else waits for that.
		if (!tracer->is_ending && !hold->ends_lasting) {
			if (tracer->has_packets)
				tracer->has_packets = requests_serve(&tracer->requests);
			if (tracer->requests.is_configured)
				work(tracer);
			consider_ending(tracer);
		}
		// A paused thread would keep the hold from letting go.
		if (hold->ends_lasting)
			pauses_step(&tracer->pauses, INT64_MAX);
		sampling->now_ns = clock_monotonic_ns();
		hold_step(hold, sampling->now_ns);
		if (hold_must_let_go(hold, sampling->now_ns))
			return true;
		if (tracer->is_ending && !hold->let_go_ns)
			return false;
		windows_end_round(sampling);
		signal = wait_for_work(tracer, !tracer->is_ending && !hold->ends_lasting, &info);
	}
}

static void finish(struct tracer *tracer)
{
	struct sampling *sampling = &tracer->sampling;

	if (!tracer->requests.is_configured)
		return;
	watch_find_exits(&tracer->family);
	watch_review(&tracer->family);
	for (struct map_slot *slot; (slot = map_next(&sampling->processes, NULL));)
		members_remove(&tracer->members, slot->value);
	if (tracer->members.ways.kernel)
		seat_leave(kernel_capture_seat(tracer->members.ways.kernel));
	chunks_finish(&tracer->chunks);
	peers_send_unsent(&sampling->peers);
}

static bool prepare(struct tracer *tracer, struct error *err)
{
	struct sampling *sampling = &tracer->sampling;
	struct timespec tick = { 0 };
	struct rlimit files = { 0 };

	if (!wakeup_init(&tracer->wakeup, err) || !hold_init(&sampling->hold, true, err))
		return false;
	getrlimit(RLIMIT_NOFILE, &files);
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	sampling->spare_fds = files.rlim_cur / 8 * 5;
	sampling->scheduler_tick_ns = tick.tv_nsec;
	sampling->copy = stack_copy_create();
	tracer->members.sampling = tracer->members.ways.sampling = sampling;
	tracer->family.members = &tracer->members;
	tracer->chunks.family = &tracer->family;
	tracer->pauses =
		(struct pauses){ &sampling->hold, stops_list_for_pause, .context = sampling };
	tracer->requests = (struct requests){ sampling, &tracer->family, &tracer->chunks,
					      .pauses = &tracer->pauses };
	tracer->has_packets = true;
	link_watch_socket(CONTROL_FD);
	return true;
}

static int trace(struct tracer *tracer)
{
	struct error err;

	if (!prepare(tracer, &err)) {
		log_line("%s", err.message);
		return EXIT_FAILURE;
	}
	hold_run(&tracer->sampling.hold, run, tracer);
	finish(tracer);
	return tracer->has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int tracer_run(void)
{
	struct tracer tracer = { 0 };

	ways_prepare(&tracer.members.ways);
	return trace(&tracer);
}

int tracer_main(void)
{
	struct tracer tracer = { 0 };

	// Only one thread runs at a time, so a second arena would only take more pages.
	mallopt(M_ARENA_MAX, 1);
	template_serve(ways_prepare, &tracer.members.ways);
	// The process's end frees everything, and no exit handler has anything to do.
	_exit(trace(&tracer));
}
