#include "daemon/tracer/windows.h"

#include "daemon/tracer/heap_log.h"
#include "daemon/tracer/poll.h"
#include "daemon/tracer/touch.h"

static void tell(const struct target *target, const struct control_window *window)
{
	struct record_window record = { { .type = RECORD_WINDOW, .image = target->image },
					*window,
					clock_wall_ns() };

	link_write(target->link, &record.header, sizeof(record));
}

/* What is owed so far belongs to the side of the edge that it came from. */
static void settle(struct recording *rec, struct thread *thread)
{
	poll_charge_dormant(rec, thread);
	if (!thread->dormant)
		touch_settle(rec, thread, SETTLE_IF_AFFORDABLE);
}

static bool follows_task(const struct control_window *window)
{
	return window->frame_end || window->context;
}

static void pass_on(struct recording *rec, struct target *target,
		    const struct control_window *window)
{
	if (!target || !target->sampling)
		return;
	struct thread *only = map_get(&target->threads, (uint64_t)window->inner_tid);

	heap_drain(rec, target);
	if (follows_task(window))
		heap_forget_fingerprints(target);
	if (only)
		settle(rec, only);
	if (!window->inner_tid)
		MAP_EACH(slot, &target->threads)
			settle(rec, slot->value);
	tell(target, window);
	link_wake_if_due(target->link, rec->now_ns);
}

bool windows_follow_tasks(const struct recording *rec, const struct target *target)
{
	MAP_EACH(slot, &rec->windows) {
		const struct control_window *window = slot->value;

		if (window->pid == target->pid && follows_task(window))
			return true;
	}
	return false;
}

void windows_change(struct recording *rec, const struct control_window *window)
{
	AUTO(mem_release) struct control_window *known = map_remove(&rec->windows, window->id);

	if (!window->id || (window->open ? rec->windows.len >= RECORDING_MAX_OPEN_WINDOWS : !known))
		return;
	if (window->open) {
		map_put(&rec->windows, window->id, xmemdup(window, sizeof(*window)));
	} else {
		known->open = false;
		window = known;
	}
	if (window->pid)
		pass_on(rec, map_get(&rec->targets, (uint64_t)window->pid), window);
	else
		MAP_EACH(slot, &rec->targets)
			pass_on(rec, slot->value, window);
}

void windows_catch_up(struct recording *rec, const struct target *target)
{
	MAP_EACH(slot, &rec->windows) {
		const struct control_window *window = slot->value;

		if (!window->pid || window->pid == target->pid)
			tell(target, window);
	}
}
