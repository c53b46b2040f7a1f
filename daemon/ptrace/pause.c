#include "daemon/ptrace/pause.h"

#include "common/base/io.h"
#include "daemon/ipc/packet.h"
#include "daemon/ipc/snapshot.h"
#include "daemon/ptrace/registers.h"

#include <signal.h>

#define PAUSES_MAX 32
#define PACKETS_PER_TURN 8
#define STEP_NS (2 * NS_PER_MS)

struct pause {
	struct control_add process;
	int socket;
	int64_t until_ns; /* 0 between pauses */
	int64_t first_held_ns, step_ns, not_before_ns;
	struct map asked, held; /* by tid */
};

/* A reader that does not listen loses its socket, and with it the pause. */
static void tell(struct pause *pause, struct pause_message message)
{
	if (packet_send(pause->socket, &message, sizeof(message), NULL, 0) != PACKET_OK)
		fd_release(&pause->socket);
}

static bool ask_threads(struct pauses *pauses, struct pause *pause, bool begins)
{
	pid_vec tids = { 0 };
	bool may = pauses->list_threads(pauses->context, &pause->process, begins, &tids);
	int64_t now_ns = clock_monotonic_ns();

	for (size_t i = 0; may && i < tids.len; i++)
		if (hold_ask(pauses->hold, tids.items[i], STOP_FOR_PAUSE, now_ns))
			map_put(&pause->asked, (uint64_t)tids.items[i], pause);
	pause->step_ns = now_ns + STEP_NS;
	vec_deinit(&tids);
	return may;
}

static void end(struct pauses *pauses, struct pause *pause, enum pause_type how)
{
	if (!pause->until_ns)
		return;
	MAP_EACH(slot, &pause->held)
		hold_resume(pauses->hold, (pid_t)slot->key, 0);

	int64_t now_ns = clock_monotonic_ns();
	int64_t held_ns = pause->held.len ? now_ns - pause->first_held_ns : 0;

	// Another pause that is under way asks for its own threads again at its next step.
	hold_withdraw(pauses->hold, STOP_FOR_PAUSE, now_ns);
	map_deinit(&pause->held);
	map_deinit(&pause->asked);
	pause->until_ns = 0;
	pause->not_before_ns = now_ns + held_ns;
	tell(pause, (struct pause_message){ .type = how, .ns = held_ns });
}

static void begin(struct pauses *pauses, struct pause *pause, int64_t most_ns)
{
	if (pause->until_ns || clock_monotonic_ns() < pause->not_before_ns ||
	    !ask_threads(pauses, pause, true)) {
		tell(pause, (struct pause_message){ .type = PAUSE_REFUSED });
		return;
	}
	pause->until_ns = clock_monotonic_ns() + CLAMP(most_ns, 0, PAUSE_MAX_NS);
	tell(pause, (struct pause_message){ .type = PAUSE_BEGUN });
}

void pauses_connect(struct pauses *pauses, const struct control_add *process, int socket)
{
	struct pause pause = { .process = *process, .socket = socket };

	if (socket < 0 || pauses->all.len >= PAUSES_MAX)
		fd_release(&socket);
	else
		vec_push(&pauses->all, xmemdup(&pause, sizeof(pause)));
}

static void hear(struct pauses *pauses, struct pause *pause)
{
	for (size_t turn = 0; turn < PACKETS_PER_TURN; turn++) {
		struct pause_message message;
		enum packet_result result =
			packet_receive(pause->socket, &message, sizeof(message), NULL, 0);

		if (result == PACKET_CLOSED)
			fd_release(&pause->socket);
		if (result != PACKET_OK)
			return;
		if (message.type == PAUSE_BEGIN)
			begin(pauses, pause, message.ns);
		else
			end(pauses, pause, PAUSE_ENDED);
	}
	// There may be more, and everything else gets a turn first.
	kill(getpid(), SIGIO);
}

void pauses_serve(struct pauses *pauses)
{
	for (size_t i = pauses->all.len; i-- > 0;) {
		struct pause *pause = pauses->all.items[i];

		if (pause->socket >= 0)
			hear(pauses, pause);
		if (pause->socket >= 0)
			continue;
		end(pauses, pause, PAUSE_LAPSED);
		free(pause);
		vec_swap_remove(&pauses->all, i);
	}
}

void pauses_close(struct pauses *pauses)
{
	VEC_EACH(it, &pauses->all) {
		end(pauses, *it, PAUSE_LAPSED);
		fd_release(&(*it)->socket);
	}
	pauses_serve(pauses);
}

bool pauses_keep(struct pauses *pauses, const struct stop *stop, int64_t now_ns)
{
	VEC_EACH(it, &pauses->all) {
		struct pause *pause = *it;
		struct registers regs;

		if (!(stop->purposes & STOP_FOR_PAUSE) || now_ns >= pause->until_ns ||
		    !map_get(&pause->asked, (uint64_t)stop->tid) ||
		    !registers_get(stop->tid, &regs))
			continue;
		hold_keep(pauses->hold, stop);
		if (!pause->held.len)
			pause->first_held_ns = now_ns;
		map_put(&pause->held, (uint64_t)stop->tid, pause);
		tell(pause, (struct pause_message){ .type = PAUSE_HELD,
						    .tid = stop->tid,
						    .registers = registers_for_unwinding(&regs) });
		return true;
	}
	return false;
}

int64_t pauses_due_ns(const struct pauses *pauses)
{
	int64_t due_ns = INT64_MAX;

	VEC_EACH(it, &pauses->all)
		if ((*it)->until_ns)
			due_ns = MIN(due_ns, MIN((*it)->until_ns, (*it)->step_ns));
	return due_ns;
}

void pauses_step(struct pauses *pauses, int64_t now_ns)
{
	VEC_EACH(it, &pauses->all) {
		struct pause *pause = *it;

		if (pause->socket < 0 || now_ns >= pause->until_ns ||
		    (now_ns >= pause->step_ns && !ask_threads(pauses, pause, false)))
			end(pauses, pause, PAUSE_LAPSED);
	}
}
