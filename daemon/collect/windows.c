#include "daemon/collect/windows.h"

#include "daemon/collect/heaps.h"
#include "daemon/collect/model/poll.h"
#include "daemon/heap/sampler.h"

static void tell(const struct process *process, const struct control_window *window)
{
	struct record_window record = { { .type = RECORD_WINDOW, .image = process->target.image },
					*window,
					clock_wall_ns() };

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

void windows_change(struct sampling *sampling, const struct control_window *window)
{
	AUTO(mem_release) struct control_window *known = map_remove(&sampling->windows, window->id);

	if (!window->id ||
	    (window->open ? sampling->windows.len >= RECORDING_MAX_OPEN_WINDOWS : !known))
		return;
	if (window->open) {
		map_put(&sampling->windows, window->id, xmemdup(window, sizeof(*window)));
	} else {
		known->open = false;
		window = known;
	}
	if (window->pid)
		pass_on(sampling, map_get(&sampling->processes, (uint64_t)window->pid), window);
	else
		MAP_EACH(slot, &sampling->processes)
			pass_on(sampling, slot->value, window);
}

void windows_catch_up(const struct sampling *sampling, const struct process *process)
{
	MAP_EACH(slot, &sampling->windows) {
		const struct control_window *window = slot->value;

		if (!window->pid || window->pid == process->target.pid)
			tell(process, window);
	}
}
