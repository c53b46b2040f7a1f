#include "daemon/reader/tasks/task_frames.h"

#include "common/base/text.h"
#include "daemon/python/greenlet_list.h"

/* Of co_flags. */
#define CO_GENERATOR 0x20U
#define CO_ITERABLE_COROUTINE 0x100U
#define CO_ASYNC_GENERATOR 0x200U

enum role {
	ROLE_KNOWN = 1 << 0,
	ROLE_COROUTINE = 1 << 1,
	ROLE_GENERATOR = 1 << 2,
	ROLE_ASYNCIO = 1 << 3,
	ROLE_LOOP = 1 << 4,
	ROLE_CALLBACK = 1 << 5,
	ROLE_FORKED = 1 << 6,  /* the frames before it are left over from the parent process */
	ROLE_FORKING = 1 << 7, /* the same in the child, but the parent runs it too */
	ROLE_GEVENT = 1 << 8,
	ROLE_HUB = 1 << 9,
	ROLE_POOL = 1 << 10,
};

static const struct landmark {
	const char *file, *function;
	enum role role;
} landmarks[] = {
	{ "/asyncio/events.py", "_run", ROLE_CALLBACK },
	{ "/asyncio/base_events.py", "_run_once", ROLE_LOOP },
	{ "/asyncio/base_events.py", "run_forever", ROLE_LOOP },
	{ "/asyncio/runners.py", "run", ROLE_LOOP },
	{ "/uvloop/__init__.py", "run", ROLE_LOOP },
	{ "/nest_asyncio.py", "_run_once", ROLE_LOOP },
	{ "/gevent/hub.py", "run", ROLE_HUB },
	{ "/gevent/threadpool.py", "run", ROLE_POOL },
	{ "/multiprocessing/process.py", "_bootstrap", ROLE_FORKED },
	{ "/multiprocessing/popen_fork.py", "_launch", ROLE_FORKING },
};

static unsigned role_of(struct cached_code *entry)
{
	const struct code *code = entry->code;

	if (entry->role)
		return entry->role;
	const char *dot = strrchr(code->name, '.'), *function = dot ? dot + 1 : code->name;
	unsigned role = ROLE_KNOWN;

	if (code->flags & (CO_COROUTINE | CO_ITERABLE_COROUTINE))
		role |= ROLE_COROUTINE;
	if (code->flags & (CO_GENERATOR | CO_ASYNC_GENERATOR))
		role |= ROLE_GENERATOR;
	if (asyncio_owns_file(code->file))
		role |= ROLE_ASYNCIO;
	if (gevent_owns_file(code->file))
		role |= ROLE_GEVENT;
	for (size_t i = 0; i < ARRAY_LEN(landmarks); i++)
		if (text_equal(function, landmarks[i].function) &&
		    text_ends_with(code->file, landmarks[i].file))
			role |= landmarks[i].role;
	return entry->role = (uint16_t)role;
}

bool task_frames_can_await(struct cached_code *entry)
{
	return role_of(entry) & (ROLE_COROUTINE | ROLE_GENERATOR);
}

bool task_frames_is_scheduler(struct cached_code *entry)
{
	return role_of(entry) & (ROLE_ASYNCIO | ROLE_GEVENT);
}

struct loop_frames task_frames_study(const struct located_frame *frames, size_t count,
				     bool has_loop)
{
	struct loop_frames found = { .root = NO_ROOT, .outermost = NO_ROOT };
	bool root_is_certain = false;
	size_t callee = NO_ROOT;

	for (size_t i = count; i-- > 0 && found.outermost == NO_ROOT;)
		if (frames[i].entry) {
			found.outermost = i;
			found.in_hub = role_of(frames[i].entry) & ROLE_HUB;
			found.in_pool = role_of(frames[i].entry) & ROLE_POOL;
		}
	for (size_t i = 0; i < count && !found.in_loop; i++) {
		if (!frames[i].entry)
			continue;
		unsigned role = role_of(frames[i].entry);

		if (role & ROLE_FORKED || (role & ROLE_FORKING && !has_loop))
			break;
		// An eager task starts on top of the one that creates it.
		if (role & ROLE_ASYNCIO && !task_frames_can_await(frames[i].entry))
			root_is_certain |= callee != NO_ROOT && callee == found.root;
		if (role & ROLE_COROUTINE && !root_is_certain)
			found.root = i;
		found.in_callback = role & ROLE_CALLBACK;
		found.in_loop = role & (ROLE_LOOP | ROLE_CALLBACK);
		callee = i;
	}
	return found;
}
