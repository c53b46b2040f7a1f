#include "daemon/collect/chunks.h"

#include "daemon/collect/heaps.h"
#include "daemon/collect/memory.h"
#include "daemon/collect/model/poll.h"
#include "daemon/collect/watch.h"

/* Chores have no timer of their own: while anything runs, the polls wake the tracer. */
#define CHORES_EVERY_NS (45 * NS_PER_MS)
#define CHUNK_NS NS_PER_S

static void update_governor(struct chunks *chunks)
{
	struct sampling *sampling = chunks->family->members->sampling;
	struct peers *peers = &sampling->peers;
	int64_t cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);

	for (size_t i = 0; i < peers->link_count; i++)
		if (peers->links[i].state == LINK_READY)
			cpu_ns += CLAMP(atomic_load(&peers->links[i].ring.shared->reader_cpu_ns), 0,
					sampling->now_ns);
	governor_hold_fixed(&sampling->governor, sampling->heap_budget.spent_ns);
	sampling->heap_budget.spent_ns = 0;
	chunks->unreported_cost_ns +=
		governor_update(&sampling->governor, sampling->now_ns, cpu_ns);
	ways_review_rate(&chunks->family->members->ways);
}

static void do_chores(struct chunks *chunks)
{
	struct sampling *sampling = chunks->family->members->sampling;

	chunks->next_chores_ns = sampling->now_ns + CHORES_EVERY_NS;
	MAP_EACH(slot, &sampling->processes)
		if (((struct process *)slot->value)->awake_threads)
			memory_note_peak(slot->value);
	memory_step_round(sampling);
	heap_budget_pay(&sampling->heap_budget, sampling->governor.cap_ppm, sampling->now_ns,
			sampling->governor.sampled_ns);
	if (governor_due(&sampling->governor, sampling->now_ns))
		update_governor(chunks);
}

static void tell_readers(struct chunks *chunks, uint64_t flush_token)
{
	struct sampling *sampling = chunks->family->members->sampling;
	struct peers *peers = &sampling->peers;
	struct control status = { CONTROL_STATUS, .status = { sampling->governor.rate_hz,
							      sampling->governor.cost_ppm,
							      (uint32_t)sampling->threads.len } };

	if (!peers->unsent.len)
		peers_tell(peers, &status);
	for (struct link *link = peers->links; link < peers->links + peers->link_count; link++) {
		struct record_chunk_end end = {
			.header = { .type = RECORD_CHUNK_END },
			.time_ns = clock_wall_ns(),
			.flush_token = flush_token,
			.cost_ns = (uint64_t)chunks->unreported_cost_ns / peers->link_count,
			.overruns = link->overruns,
			.rate_hz = sampling->governor.rate_hz,
		};

		link->overruns = 0;
		link_write(link, &end.header, sizeof(end));
		link_wake(link, sampling->now_ns);
	}
	chunks->unreported_cost_ns = 0;
}

static void end_chunk(struct chunks *chunks, uint64_t flush_token)
{
	struct sampling *sampling = chunks->family->members->sampling;

	watch_review(chunks->family);
	heaps_step(sampling, true);
	MAP_EACH(slot, &sampling->threads) {
		struct thread *thread = slot->value;

		poll_charge_dormant(sampling, thread);
		thread_settle(sampling, thread, SETTLE_OVERDUE);
		if (flush_token && !thread->is_dormant)
			thread_settle(sampling, thread, SETTLE_NOW);
	}
	tell_readers(chunks, flush_token);
	chunks->next_end_ns = sampling->now_ns + CHUNK_NS;
}

void chunks_step(struct chunks *chunks)
{
	struct sampling *sampling = chunks->family->members->sampling;

	if (!chunks->next_end_ns)
		chunks->next_end_ns = sampling->now_ns + CHUNK_NS;
	if (sampling->now_ns >= chunks->next_chores_ns)
		do_chores(chunks);
	// An attach waits for a flush, and so for the heap agents.
	if (chunks->owed_flush_token && !heaps_are_starting(sampling)) {
		end_chunk(chunks, chunks->owed_flush_token);
		chunks->owed_flush_token = 0;
	} else if (sampling->now_ns >= chunks->next_end_ns) {
		end_chunk(chunks, 0);
	}
	for (size_t i = 0; i < sampling->peers.link_count; i++)
		link_wake_if_due(&sampling->peers.links[i], sampling->now_ns);
}

void chunks_finish(struct chunks *chunks)
{
	update_governor(chunks);
	tell_readers(chunks, chunks->owed_flush_token);
}
