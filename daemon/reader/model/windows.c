#include "daemon/reader/model/windows.h"

#include "common/base/text.h"
#include "common/profile/profile.h"

static void add(struct windows *windows, const struct control_window *window,
		enum window_clock clock)
{
	struct control_window added = *window;
	size_t at = windows->open.len;

	windows->can_be_inherited |= window->context != 0;
	added.open = clock;
	added.name[sizeof(added.name) - 1] = '\0';
	if (!added.name[0])
		strcpy(added.name, WINDOW_OTHERS);
	vec_push(&windows->open, added);
	for (; at > 0 && strcmp(windows->open.items[at - 1].name, added.name) > 0; at--)
		windows->open.items[at] = windows->open.items[at - 1];
	windows->open.items[at] = added;
}

void windows_apply(struct windows *windows, const struct control_window *edge,
		   enum window_clock clock)
{
	windows->changes++;
	VEC_EACH(known, &windows->open) {
		if (known->id != edge->id)
			continue;
		known->open = edge->open ? known->open | clock : known->open & ~(uint32_t)clock;
		if (!known->open)
			memmove(known, known + 1,
				(--windows->open.len - (size_t)(known - windows->open.items)) *
					sizeof(*known));
		return;
	}
	if (edge->open)
		add(windows, edge, clock);
}

static bool is_open_for(const struct control_window *window, const struct claim *claim)
{
	return window->open & (claim->is_heap_sample ? WINDOW_BY_ORDER : WINDOW_BY_TIME);
}

void windows_deinit(struct windows *windows)
{
	vec_deinit(&windows->open);
	buffer_deinit(&windows->names);
}

static bool holds_frame(const struct control_window *window, raddr_t frame)
{
	return frame >= window->frame_start && frame < window->frame_end;
}

raddr_t windows_task_frame(const struct windows *windows, const struct captured_frame *frames,
			   size_t count)
{
	for (size_t i = 0; i < count && windows->open.len; i++)
		VEC_EACH(window, &windows->open)
			if (holds_frame(window, frames[i].address))
				return frames[i].address;
	return 0;
}

static uint64_t outer_of(const struct windows *windows, uint64_t handle)
{
	VEC_EACH(window, &windows->open)
		if (window->context && window->handle == handle)
			return window->outer_handle;
	return 0;
}

bool windows_inherit(const struct windows *windows, raddr_t context_variables, struct claim *claim)
{
	VEC_EACH(window, &windows->open) {
		if (!context_variables || window->context != context_variables ||
		    !is_open_for(window, claim))
			continue;
		claim->handles[0] = window->handle;
		for (size_t i = 1; i < CLAIM_MAX_HANDLES && claim->handles[i - 1]; i++)
			claim->handles[i] = outer_of(windows, claim->handles[i - 1]);
		return true;
	}
	return false;
}

static bool covers(const struct control_window *window, pid_t inner_tid, const struct claim *claim)
{
	for (size_t i = 0; window->context && i < CLAIM_MAX_HANDLES && claim->handles[i]; i++)
		if (claim->handles[i] == window->handle)
			return true;
	return (!window->inner_tid || window->inner_tid == inner_tid) &&
	       (!window->frame_end || holds_frame(window, claim->frame));
}

struct cover windows_cover(struct windows *windows, pid_t inner_tid, const struct claim *claim)
{
	struct cover cover = { 0 };
	const char *previous = "";

	buffer_truncate(&windows->names, 0);
	VEC_EACH(window, &windows->open) {
		if (!is_open_for(window, claim) || !covers(window, inner_tid, claim))
			continue;
		cover.skipped |= window->skip != 0;
		if (window->skip || text_equal(window->name, previous))
			continue;
		buffer_printf(&windows->names, "%s\n", window->name);
		previous = window->name;
	}
	cover.names = windows->names.len ? windows->names.data : NULL;
	return cover;
}
