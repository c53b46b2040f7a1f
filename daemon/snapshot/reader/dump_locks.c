/* What a thread sleeps on, who has that, and whether the waiting goes round in a circle. */
#include "daemon/snapshot/reader/dump.h"

#include "common/base/text.h"
#include "daemon/python/instance.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#define FUTEX_TIMEOUT_ARGUMENT 3
#define MUTEX_CONTENDED 2

/* How glibc's pthread_mutex_t begins. */
struct native_mutex {
	int32_t state;
	uint32_t count;
	int32_t owner;
	uint32_t users;
};

/* Classes of the standard library that wait on a private lock, for something else. */
static const struct waiter {
	const char *class_name, *shown;
	const char *owner; /* the attribute with the ident of the thread that is waited for */
} waiters[] = {
	{ "Thread", "Thread", "_ident" },
	{ "_RLock", "RLock", "_owner" },
	{ "_ModuleLock", "import lock", "owner" },
	{ "Event", "Event", NULL },
	{ "Semaphore", "Semaphore", NULL },
	{ "Barrier", "Barrier", NULL },
	{ "Queue", "Queue", NULL },
	{ "Future", "Future", NULL },
	{ "Condition", "Condition", NULL },
};

static const char *const library_files[] = {
	"/threading.py",
	"/queue.py",
	"/concurrent/futures/_base.py",
	"<frozen importlib._bootstrap>",
};

/* The functions in which those classes wait. */
static const char *const waiting_functions[] = {
	"join",	     "_wait_for_tstate_lock",
	"acquire",   "wait",
	"wait_for",  "_wait",
	"_enter",    "get",
	"put",	     "result",
	"exception",
};

static bool is_named(const struct code *code, const char *name)
{
	const char *dot = strrchr(code->name, '.');

	return text_equal(dot ? dot + 1 : code->name, name);
}

static bool waits_in_library(const struct dump_frame *frame)
{
	bool in_library = false, waits = false;

	for (size_t i = 0; frame->code && i < ARRAY_LEN(library_files); i++)
		in_library |= text_ends_with(frame->code->code->file, library_files[i]);
	for (size_t i = 0; in_library && i < ARRAY_LEN(waiting_functions); i++)
		waits |= is_named(frame->code->code, waiting_functions[i]);
	return waits;
}

/* An Event waits on a Condition, and that on a lock: the outermost says the most. */
static void name_waiter(struct dump *dump, struct dump_reading *reading)
{
	const struct objects *objects = &dump->objects;
	struct blocker *blocker = &reading->blocker;

	for (size_t i = 0; i < reading->frames.len && waits_in_library(&reading->frames.items[i]);
	     i++) {
		raddr_t self = variables_find(objects, &reading->captured.items[i], "self");
		const struct waiter *it = waiters;
		int64_t ident;

		while (it < waiters + ARRAY_LEN(waiters) &&
		       !object_is_instance(objects, self, it->class_name))
			it++;
		if (it == waiters + ARRAY_LEN(waiters))
			return;
		*blocker = (struct blocker){ it->shown, self, .timed = blocker->timed };
		if (it->owner &&
		    object_read_integer(objects, instance_attribute(objects, self, it->owner),
					&ident)) {
			blocker->has_owner = blocker->recorded = true;
			blocker->owner_pthread = (uint64_t)ident;
		}
	}
}

/* The library also takes ordinary locks, which guard a Queue or a Condition and have an owner. */
static bool is_guard(struct dump *dump, const struct dump_reading *reading, raddr_t lock)
{
	const struct objects *objects = &dump->objects;

	if (!lock || !reading->frames.len || !waits_in_library(reading->frames.items))
		return false;
	raddr_t self = variables_find(objects, reading->captured.items, "self");

	return object_is_instance(objects, self, "Condition")
		       ? instance_attribute(objects, self, "_lock") == lock
		       : instance_attribute(objects, self, "mutex") == lock;
}

static void read_native_mutex(struct dump *dump, const struct thread_facts *facts,
			      struct blocker *blocker)
{
	struct native_mutex mutex;

	if (((int)facts->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT ||
	    (int32_t)facts->arguments[2] != MUTEX_CONTENDED ||
	    !remote_read(dump->objects.mem, facts->arguments[0], &mutex, sizeof(mutex)) ||
	    mutex.state != MUTEX_CONTENDED || mutex.owner <= 0 || !mutex.users)
		return;
	blocker->address = facts->arguments[0];
	blocker->owner_inner_tid = mutex.owner;
}

void dump_read_blocker(struct dump *dump, const struct thread_facts *facts,
		       struct dump_reading *reading)
{
	const struct objects *objects = &dump->objects;
	struct blocker *blocker = &reading->blocker;

	if (facts->call != SYS_futex && facts->call != SYS_restart_syscall)
		return;
	raddr_t lock =
		lock_of_futex(objects, facts->arguments[0], facts->sp, reading->captured.items);

	blocker->timed = facts->arguments[FUTEX_TIMEOUT_ARGUMENT] != 0;
	if (!is_guard(dump, reading, lock))
		name_waiter(dump, reading);
	if (blocker->type)
		return;
	if (!lock) {
		read_native_mutex(dump, facts, blocker);
		return;
	}
	blocker->address = lock;
	blocker->has_owner = true;
	blocker->recorded = lock_kind(objects, lock) == LOCK_REENTRANT;
	blocker->type = blocker->recorded ? "RLock" : "Lock";
	blocker->owner_pthread = blocker->recorded ? lock_owner(objects, lock) : 0;
}

/* Inside Condition.wait, a thread has let go of the lock that its callers took. */
static raddr_t lock_let_go(struct dump *dump, const struct dump_reading *reading, size_t index)
{
	const struct dump_frame *frame = &reading->frames.items[index];

	if (!waits_in_library(frame) || !is_named(frame->code->code, "wait"))
		return 0;
	return lock_behind(&dump->objects,
			   variables_find(&dump->objects, &reading->captured.items[index], "self"));
}

void dump_read_claims(struct dump *dump, struct dump_reading *reading)
{
	address_vec locks = { 0 };
	raddr_t let_go = 0;

	for (size_t i = 0; i < reading->frames.len; i++) {
		const struct captured_frame *captured = &reading->captured.items[i];
		const struct dump_frame *frame = &reading->frames.items[i];

		if (!frame->code)
			continue;
		let_go = let_go ? let_go : lock_let_go(dump, reading, i);
		locks.len = 0;
		locks_entered(&dump->objects, captured, frame->unit, &locks);
		size_t entered = locks.len;

		if (frame->code->mentions_locks && !waits_in_library(frame))
			locks_acquired(&dump->objects, captured, frame->code->code, frame->unit,
				       &locks);
		for (size_t j = 0; j < locks.len; j++)
			if (locks.items[j] != let_go)
				vec_push(&reading->claims,
					 (struct lock_claim){ locks.items[j], i, j < entered });
	}
	vec_deinit(&locks);
}

/* A `with` block outweighs a call of acquire. Of two alike, one is wrong, so neither is named. */
static void infer_owner(const struct dump *dump, struct dump_thread *waiter)
{
	struct blocker *blocker = &waiter->reading.blocker;
	bool doubtful = false;

	VEC_EACH(it, &dump->threads) {
		VEC_EACH(claim, &(*it)->reading.claims) {
			// Acquiring a lock twice is how a thread waits for another to release it.
			if (claim->lock != blocker->address || (*it == waiter && !claim->entered))
				continue;
			if (!blocker->claim || claim->entered > blocker->claim->entered) {
				blocker->owner = *it;
				blocker->claim = claim;
				doubtful = false;
			} else if (claim->entered == blocker->claim->entered) {
				doubtful |= blocker->owner != *it;
			}
		}
	}
	if (doubtful) {
		blocker->owner = NULL;
		blocker->claim = NULL;
	}
}

static bool is_owner(const struct dump_thread *waiter, const struct dump_thread *other,
		     const struct objects *objects)
{
	const struct blocker *blocker = &waiter->reading.blocker;

	if (waiter->reason == WAIT_GIL)
		return other->reading.holds_gil &&
		       states_gil(objects, other->reading.interp) ==
			       states_gil(objects, waiter->reading.interp);
	if (blocker->owner_pthread)
		return other->reading.pthread == blocker->owner_pthread;
	return other->facts.inner_tid == blocker->owner_inner_tid;
}

static void find_owner(const struct dump *dump, struct dump_thread *waiter)
{
	struct blocker *blocker = &waiter->reading.blocker;

	if (waiter->reason == WAIT_GIL)
		*blocker = (struct blocker){ "GIL", .has_owner = true, .recorded = true };
	else if (waiter->reason != WAIT_LOCK)
		*blocker = (struct blocker){ 0 };
	if (blocker->has_owner && !blocker->recorded) {
		infer_owner(dump, waiter);
		return;
	}
	if (!blocker->recorded && !blocker->owner_inner_tid)
		return;
	VEC_EACH(it, &dump->threads)
		if (is_owner(waiter, *it, &dump->objects))
			blocker->owner = *it;
	// That the futex is a mutex is a guess, which an owner that exists bears out.
	if (blocker->owner_inner_tid && blocker->owner) {
		blocker->type = "mutex";
		blocker->has_owner = true;
	}
	// It has just got the lock, and is stopped on its way out of the call.
	if (blocker->recorded && blocker->owner == waiter)
		*blocker = (struct blocker){ 0 };
}

/* Whom a thread waits for with no end of its own, provided that it has all along. */
static struct dump_thread *stuck_behind(const struct dump_thread *thread)
{
	const struct blocker *blocker = &thread->reading.blocker;

	if (thread->certainty != STACK_EXACT || blocker->timed ||
	    (thread->reason != WAIT_GIL && !thread->slept_throughout))
		return NULL;
	return blocker->owner;
}

void dump_find_owners(struct dump *dump)
{
	AUTO(map_deinit) struct map reached_from = { 0 };

	VEC_EACH(it, &dump->threads)
		find_owner(dump, *it);
	VEC_EACH(it, &dump->threads) {
		struct dump_thread *at = *it;

		for (; at && !map_get(&reached_from, (uintptr_t)at); at = stuck_behind(at))
			map_put(&reached_from, (uintptr_t)at, *it);
		if (!at || map_get(&reached_from, (uintptr_t)at) != *it || at->deadlock ||
		    !stuck_behind(at))
			continue;
		dump->deadlocks++;
		for (; at && !at->deadlock; at = stuck_behind(at))
			at->deadlock = dump->deadlocks;
	}
}
