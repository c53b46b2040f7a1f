#include "daemon/collect/chunks.h"

#include "daemon/collect/deaths.h"
#include "daemon/collect/heaps.h"
#include "daemon/collect/memory.h"
#include "daemon/collect/model/poll.h"
#include "daemon/collect/throttling.h"
#include "daemon/collect/watch.h"
#include "daemon/collect/windows.h"

#include <malloc.h>

/* Chores have no timer of their own: while anything runs, the polls wake the tracer. */
#define CHORES_EVERY_NS (45 * NS_PER_MS)
#define CHUNK_NS NS_PER_S
#define REST_AFTER_NS (12 * NS_PER_S)
#define LONGEST_REST_NS (60 * NS_PER_S)
/* A minute of these threads' records fits a reader's ring. */
#define MOST_RESTING_THREADS 512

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

static void tell_status(const struct chunks *chunks)
{
	struct sampling *sampling = chunks->family->members->sampling;
	struct control status = {
		CONTROL_STATUS, .status = { sampling->governor.rate_hz, sampling->governor.cost_ppm,
					    (uint32_t)sampling->threads.len,
					    .is_resting = chunks->rest_end_ns != 0 }
	};

	if (!sampling->peers.unsent.len)
		peers_tell(&sampling->peers, &status);
}

static void tell_readers(struct chunks *chunks, uint64_t flush_token, int64_t wall_ns)
{
	struct sampling *sampling = chunks->family->members->sampling;
	struct peers *peers = &sampling->peers;

	windows_charge(sampling, wall_ns);
	for (struct link *link = peers->links; link < peers->links + peers->link_count; link++) {
		struct record_chunk_end end = {
			.header = { .type = RECORD_CHUNK_END },
			.time_ns = wall_ns,
			.flush_token = flush_token,
			.cost_ns = (uint64_t)chunks->unreported_cost_ns / peers->link_count,
			.overruns = link->overruns,
			.rate_hz = sampling->governor.rate_hz,
			.begins_rest = chunks->rest_end_ns != 0,
		};

		link->overruns = 0;
		link_write(link, &end.header, sizeof(end));
		link_wake(link, sampling->now_ns);
	}
	chunks->unreported_cost_ns = 0;
}

/* Whether the tracer would be woken by anything that happens, and has nothing to do until then. */
static bool may_rest(const struct chunks *chunks)
{
	const struct sampling *sampling = chunks->family->members->sampling;
	const struct peers *peers = &sampling->peers;

	if (sampling->now_ns - chunks->active_ns < REST_AFTER_NS || sampling->clockless_threads ||
	    sampling->heap_samplers || sampling->hold.lasting_pid || sampling->settings.timeline ||
	    sampling->threads.len > MOST_RESTING_THREADS || sampling->pss_rounds.is_under_way ||
	    peers->unsent.len)
		return false;
	for (size_t i = 0; i < peers->link_count; i++)
		if (peers->links[i].state == LINK_READY &&
		    atomic_load(&peers->links[i].ring.shared->reader_watches_tasks))
			return false;
	MAP_EACH(slot, &sampling->processes) {
		const struct process *process = slot->value;

		// Another program may yet load an interpreter, which only a look would show.
		if (!process->is_followed ||
		    (!process->is_sampled &&
		     sampling->now_ns - process->discovery.since_ns < LONGEST_REST_NS))
			return false;
	}
	return true;
}

static void end_chunk(struct chunks *chunks, uint64_t flush_token)
{
	struct sampling *sampling = chunks->family->members->sampling;

	watch_review(chunks->family);
	throttling_review(sampling);
	deaths_review(&chunks->family->members->ways);
	heaps_step(sampling, true);
	MAP_EACH(slot, &sampling->threads) {
		struct thread *thread = slot->value;

		poll_charge_dormant(sampling, thread);
		thread_settle(sampling, thread, SETTLE_OVERDUE);
		if (flush_token && !thread->is_dormant)
			thread_settle(sampling, thread, SETTLE_NOW);
	}
	int64_t wall_ns = clock_wall_ns();

	// A minute of history that is one chunk needs no roll-up.
	if (may_rest(chunks))
		chunks->rest_end_ns =
			sampling->now_ns + LONGEST_REST_NS - wall_ns % LONGEST_REST_NS;
	tell_status(chunks);
	tell_readers(chunks, flush_token, wall_ns);
	chunks->next_end_ns = sampling->now_ns + CHUNK_NS;
	if (chunks->rest_end_ns)
		malloc_trim(0);
}

void chunks_catch_up(struct chunks *chunks)
{
	struct sampling *sampling = chunks->family->members->sampling;
	int64_t now_ns = sampling->now_ns, rest_end_ns = chunks->rest_end_ns;

	if (!rest_end_ns)
		return;
	int64_t wall_minus_monotonic_ns = clock_wall_ns() - now_ns;

	chunks->rest_end_ns = 0;
	for (; chunks->next_end_ns <= now_ns; chunks->next_end_ns += CHUNK_NS) {
		int64_t wall_ns = chunks->next_end_ns + wall_minus_monotonic_ns;

		MAP_EACH(slot, &sampling->processes) {
			struct process *process = slot->value;

			if (process->is_sampled)
				memory_record_unchanged(process, 0, wall_ns);
			process->has_run = true;
		}
		if (now_ns >= rest_end_ns)
			continue;
		sampling->now_ns = chunks->next_end_ns;
		MAP_EACH(slot, &sampling->threads)
			poll_charge_dormant(sampling, slot->value);
		tell_readers(chunks, 0, wall_ns);
	}
	sampling->now_ns = now_ns;
	if (now_ns >= rest_end_ns)
		chunks->next_end_ns = now_ns;
}

void chunks_step(struct chunks *chunks)
{
	struct sampling *sampling = chunks->family->members->sampling;

	if (!chunks->next_end_ns)
		chunks->next_end_ns = sampling->now_ns + CHUNK_NS;
	if (sampling->awake.len || !chunks->active_ns)
		chunks->active_ns = sampling->now_ns;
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
	tell_status(chunks);
	tell_readers(chunks, chunks->owed_flush_token, clock_wall_ns());
}
