#include "daemon/collect/windows.h"

#include "daemon/collect/heaps.h"
#include "daemon/collect/model/poll.h"
#include "daemon/heap/sampler.h"

#define HOUR_NS (3600 * NS_PER_S)
/* Edges that lie further apart cost too little to be measured. */
#define BUSY_NS (100 * NS_PER_MS)
/* By then the reader may well have charged the samples around an edge. */
#define LATE_NS (100 * NS_PER_MS)
/* About what the reader spends on one. */
#define READER_EDGE_NS 500

static void tell(const struct process *process, const struct control_window *window)
{
	struct record_window record = { { .type = RECORD_WINDOW, .image = process->target.image },
					*window };

	link_write(process->target.link, &record.header, sizeof(record));
}

/* What is owed so far belongs to the side of the edge that it came from. */
static void settle(struct sampling *sampling, struct thread *thread)
{
	poll_charge_dormant(sampling, thread);
	if (!thread->is_dormant)
		thread_settle(sampling, thread, SETTLE_IF_CHEAP);
}

void windows_tell_heap(const struct sampling *sampling, const struct process *process)
{
	bool follows_tasks = false;

	if (!process->heap)
		return;
	MAP_EACH(slot, &sampling->windows) {
		const struct control_window *window = slot->value;

		follows_tasks |= window->pid == process->target.pid &&
				 (window->frame_end || window->context);
	}
	heap_sampler_on_window(process->heap, follows_tasks);
}

static void pass_on(struct sampling *sampling, struct process *process,
		    const struct control_window *window)
{
	if (!process || !process->is_sampled)
		return;
	struct thread *only = map_get(&process->threads, (uint64_t)window->inner_tid);

	heaps_drain(sampling, process);
	windows_tell_heap(sampling, process);
	if (only)
		settle(sampling, only);
	if (!window->inner_tid)
		MAP_EACH(slot, &process->threads)
			settle(sampling, slot->value);
	tell(process, window);
	link_wake_if_due(process->target.link, sampling->now_ns);
}

/* The process whose reader counts the window, so that a shared one counts once; or NULL. */
static const struct process *find_counter(const struct sampling *sampling,
					  const struct control_window *window)
{
	const struct process *process = map_get(&sampling->processes, (uint64_t)window->pid);

	if (window->pid)
		return process && process->is_sampled ? process : NULL;
	MAP_EACH(slot, &sampling->processes)
		if (((const struct process *)slot->value)->is_sampled)
			return slot->value;
	return NULL;
}

/* An open window's `time_ns` is how far it has been counted. */
static void charge(const struct sampling *sampling, struct control_window *window, int64_t until_ns,
		   enum opening_flag flags)
{
	const struct process *process = find_counter(sampling, window);

	if (process && (window->counts || window->lost)) {
		struct record_opening record = {
			{ .type = RECORD_OPENING, .image = process->target.image },
			window->start_ns,
			window->time_ns,
			until_ns,
			flags | (window->pid ? 0 : OPENING_SHARED) |
				(window->counts ? OPENING_COUNTS : 0),
			.lost = window->lost,
		};

		memcpy(record.name, window->name, sizeof(record.name));
		link_write(process->target.link, &record.header, sizeof(record));
	}
	window->time_ns = until_ns;
	window->lost = 0;
}

void windows_charge(struct sampling *sampling, int64_t wall_ns)
{
	MAP_EACH(slot, &sampling->windows)
		charge(sampling, slot->value, wall_ns, 0);
}

/* Each name stays in every roll-up, and a program may name its windows after its users. */
static void limit_name(struct window_state *state, struct control_window *window)
{
	struct intern *seen = &state->names[window->pid != 0];
	size_t len = strnlen(window->name, sizeof(window->name));
	int64_t hour = clock_wall_ns() / HOUR_NS;
	uint32_t id;

	for (size_t i = 0; i < ARRAY_LEN(state->names) && hour != state->hour; i++) {
		intern_deinit(&state->names[i]);
		state->names[i] = (struct intern){ 0 };
	}
	state->hour = hour;
	if (intern_count(seen) < RECORDING_MAX_WINDOW_NAMES_AN_HOUR)
		intern_add(seen, window->name, len);
	else if (!intern_find(seen, window->name, len, &id))
		window->name[0] = '\0';
}

void windows_change(struct sampling *sampling, const struct control_window *edge)
{
	AUTO(mem_release) struct control_window *closed = map_remove(&sampling->windows, edge->id);
	struct control_window *window = closed;

	if (!edge->id ||
	    (edge->open ? sampling->windows.len >= RECORDING_MAX_OPEN_WINDOWS : !closed))
		return;
	sampling->window_state.edges++;
	if (edge->open) {
		window = xmemdup(edge, sizeof(*edge));
		sampling->wants_context |= edge->context != 0;
		limit_name(&sampling->window_state, window);
		map_put(&sampling->windows, window->id, window);
	} else {
		window->open = false;
		window->start_ns = edge->start_ns;
		enum opening_flag late =
			edge->time_ns < clock_wall_ns() - LATE_NS ? OPENING_LATE : 0;

		charge(sampling, window, edge->time_ns, edge->counts ? OPENING_CLOSED | late : 0);
	}
	if (window->pid)
		pass_on(sampling, map_get(&sampling->processes, (uint64_t)window->pid), window);
	else
		MAP_EACH(slot, &sampling->processes)
			pass_on(sampling, slot->value, window);
}

void windows_end_round(struct sampling *sampling)
{
	struct window_state *state = &sampling->window_state;

	if (state->edges)
		state->last_edge_ns = sampling->now_ns;
	int64_t cpu_ns = sampling->now_ns - state->last_edge_ns < BUSY_NS
				 ? clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)
				 : 0;

	if (state->edges && state->round_cpu_ns)
		sampling->governor.fixed_ns +=
			cpu_ns - state->round_cpu_ns + state->edges * READER_EDGE_NS;
	state->round_cpu_ns = cpu_ns;
	state->edges = 0;
}

void windows_catch_up(const struct sampling *sampling, const struct process *process)
{
	MAP_EACH(slot, &sampling->windows) {
		const struct control_window *window = slot->value;

		if (!window->pid || window->pid == process->target.pid)
			tell(process, window);
	}
}
