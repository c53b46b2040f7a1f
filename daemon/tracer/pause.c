#include "daemon/tracer/pause.h"

#include "common/base/io.h"
#include "daemon/ipc/packet.h"
#include "daemon/ipc/snapshot.h"
#include "daemon/tracer/glance.h"
#include "daemon/tracer/poll.h"
#include "daemon/tracer/target.h"

#include <sys/wait.h>

#define PAUSES_MAX 32
#define PACKETS_PER_TURN 8
#define STEP_NS (2 * NS_PER_MS)
/* How long a thread runs before its clock stops it. */
#define HURRIED_PERIOD_NS (100 * NS_PER_US)
/* In a larger process, long sleepers keep their clocks as they are. */
#define HURRIED_THREADS_MAX 1024

struct pause {
	struct control_add process;
	int socket;
	int64_t until_ns; /* 0 between pauses */
	int64_t first_held_ns, step_ns, not_before_ns;
	struct map held; /* by tid */
};

static struct target *target_of(const struct recording *rec, const struct pause *pause)
{
	struct target *target = map_get(&rec->targets, (uint64_t)pause->process.pid);

	return target && target->start_ticks == pause->process.start_ticks ? target : NULL;
}

/* A reader that does not listen loses its socket, and with it the pause. */
static void tell(struct pause *pause, struct pause_message message)
{
	if (packet_send(pause->socket, &message, sizeof(message), NULL, 0) != PACKET_OK)
		fd_release(&pause->socket);
}

static void hurry(struct recording *rec, struct target *target)
{
	MAP_EACH(slot, &target->threads) {
		struct thread *thread = slot->value;

		if (clocks_running(&thread->clocks) &&
		    thread->clocks.period_ns != HURRIED_PERIOD_NS &&
		    (!thread->dormant || target->threads.len <= HURRIED_THREADS_MAX))
			clocks_set_period(&thread->clocks, HURRIED_PERIOD_NS, rec->now_ns);
	}
}

static void calm(struct recording *rec, struct target *target)
{
	int64_t period_ns = governor_period_ns(&rec->governor);

	MAP_EACH(slot, &target->threads) {
		struct clocks *clocks = &((struct thread *)slot->value)->clocks;

		if (clocks_running(clocks) && clocks->period_ns == HURRIED_PERIOD_NS)
			clocks_set_period(
				clocks,
				governor_random(&rec->governor, period_ns / 2, period_ns * 3 / 2),
				rec->now_ns);
	}
}

static void end(struct recording *rec, struct pause *pause, enum pause_type how)
{
	struct target *target = target_of(rec, pause);

	if (!pause->until_ns)
		return;
	if (target)
		calm(rec, target);
	// This fails, harmlessly, for a thread that was killed meanwhile.
	MAP_EACH(slot, &pause->held) {
		if (rec->settings.snapshot)
			glance_let_go(rec, (pid_t)slot->key);
		else
			ptrace(PTRACE_CONT, (pid_t)slot->key, 0, 0);
	}
	int64_t now_ns = clock_monotonic_ns();
	int64_t held_ns = pause->held.len ? now_ns - pause->first_held_ns : 0;

	map_deinit(&pause->held);
	pause->until_ns = 0;
	pause->not_before_ns = now_ns + held_ns;
	tell(pause, (struct pause_message){ .type = how, .ns = held_ns });
}

static void begin(struct recording *rec, struct pause *pause, int64_t most_ns)
{
	struct target *target = target_of(rec, pause);
	bool may = target && !pause->until_ns && rec->now_ns >= pause->not_before_ns;

	if (may && rec->settings.snapshot)
		may = glance_seize(rec, target);
	if (!may || !target->sampling || !target->traced) {
		tell(pause, (struct pause_message){ .type = PAUSE_REFUSED });
		return;
	}
	rec->now_ns = clock_monotonic_ns();
	pause->until_ns = rec->now_ns + CLAMP(most_ns, 0, PAUSE_MAX_NS);
	pause->step_ns = rec->now_ns + STEP_NS;
	tell(pause, (struct pause_message){ .type = PAUSE_BEGUN });
	hurry(rec, target);
}

void pause_connect(struct recording *rec, const struct control_add *process, int socket)
{
	if (socket < 0 || rec->pauses.len >= PAUSES_MAX) {
		fd_release(&socket);
		return;
	}
	struct pause pause = { .process = *process, .socket = socket };

	link_watch_socket(socket);
	vec_push(&rec->pauses, xmemdup(&pause, sizeof(pause)));
}

static void hear(struct recording *rec, struct pause *pause)
{
	for (size_t turn = 0; turn < PACKETS_PER_TURN; turn++) {
		struct pause_message message;
		enum packet_result result =
			packet_receive(pause->socket, &message, sizeof(message), NULL, 0);

		if (result == PACKET_CLOSED)
			fd_release(&pause->socket);
		if (result != PACKET_OK)
			return;
		rec->now_ns = clock_monotonic_ns();
		if (message.type == PAUSE_BEGIN)
			begin(rec, pause, message.ns);
		else
			end(rec, pause, PAUSE_ENDED);
	}
	kill(getpid(), SIGIO);
}

void pause_serve(struct recording *rec)
{
	for (size_t i = rec->pauses.len; i-- > 0;) {
		struct pause *pause = rec->pauses.items[i];

		hear(rec, pause);
		if (pause->socket >= 0)
			continue;
		end(rec, pause, PAUSE_LAPSED);
		free(pause);
		vec_swap_remove(&rec->pauses, i);
	}
}

bool pause_keep(struct recording *rec, struct thread *thread, const struct registers *regs)
{
	VEC_EACH(it, &rec->pauses) {
		struct pause *pause = *it;
		siginfo_t info;

		if (rec->now_ns >= pause->until_ns || thread->target != target_of(rec, pause) ||
		    restart_is_active(&rec->restarts, thread->tid))
			continue;
		if (map_get(&pause->held, (uint64_t)thread->tid))
			return true;
		// Collected, the stop is not reported again. The signal that this drops is our own.
		waitid(P_PID, (id_t)thread->tid, &info, WSTOPPED | WNOHANG | __WALL);
		if (!pause->held.len)
			pause->first_held_ns = rec->now_ns;
		map_put(&pause->held, (uint64_t)thread->tid, pause);
		tell(pause, (struct pause_message){ .type = PAUSE_HELD,
						    .tid = thread->tid,
						    .registers = registers_for_unwinding(regs) });
		return true;
	}
	return false;
}

int64_t pause_due_ns(const struct recording *rec)
{
	int64_t due_ns = INT64_MAX;

	VEC_EACH(it, &rec->pauses)
		if ((*it)->until_ns)
			due_ns = MIN(due_ns, MIN((*it)->until_ns, (*it)->step_ns));
	return due_ns;
}

void pause_step(struct recording *rec)
{
	VEC_EACH(it, &rec->pauses) {
		struct pause *pause = *it;
		struct target *target = target_of(rec, pause);

		if (!target || pause->socket < 0 || rec->now_ns >= pause->until_ns)
			end(rec, pause, PAUSE_LAPSED);
		if (!pause->until_ns || rec->now_ns < pause->step_ns)
			continue;
		pause->step_ns = rec->now_ns + STEP_NS;
		rec->turn_is_fixed = true;
		// Samples put periods back, and threads are born.
		hurry(rec, target);
		if (target->clockless_threads && rec->last_poll_ns)
			poll_run(rec);
	}
}

void pause_end_due(struct recording *rec, int64_t by_ns)
{
	VEC_EACH(it, &rec->pauses)
		if ((*it)->until_ns <= by_ns)
			end(rec, *it, PAUSE_LAPSED);
}
