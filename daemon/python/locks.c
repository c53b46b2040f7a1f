#include "daemon/python/locks.h"

#include "common/base/text.h"
#include "daemon/python/instance.h"

#define NATIVE_STACK_WORDS 192

/*
 * No header declares the lock objects. After the object's header, each has either a pointer to a
 * semaphore or, in later versions, a mutex. In a reentrant one, the owner comes next.
 */
static raddr_t body_of(const struct objects *objects, raddr_t lock)
{
	return lock + objects->python->offsets.object_length;
}

enum lock_kind lock_kind(const struct objects *objects, raddr_t object)
{
	if (object_is_instance(objects, object, "_thread.lock"))
		return LOCK_PLAIN;
	return object_is_instance(objects, object, "_thread.RLock") ? LOCK_REENTRANT : LOCK_NONE;
}

uint64_t lock_owner(const struct objects *objects, raddr_t lock)
{
	return remote_word(objects->mem, body_of(objects, lock) + sizeof(raddr_t));
}

/* What a method, written in C or not, is bound to; 0 for any other object. */
static raddr_t bound_object(const struct objects *objects, raddr_t method)
{
	// Both kinds keep it in the same place.
	if (!object_is_instance(objects, method, "builtin_function_or_method") &&
	    !object_is_instance(objects, method, "method"))
		return 0;
	return remote_word(objects->mem, method + objects->python->offsets.builtin_self);
}

static bool has_semaphore(const struct objects *objects, raddr_t object, raddr_t futex)
{
	return object && remote_word(objects->mem, body_of(objects, object)) == futex &&
	       lock_kind(objects, object);
}

static raddr_t find_among(const struct objects *objects, const raddr_t *candidates, size_t count,
			  raddr_t futex)
{
	for (size_t i = 0; i < count; i++) {
		if (candidates[i] <= UINT16_MAX || candidates[i] % sizeof(raddr_t))
			continue;
		raddr_t self = remote_word(objects->mem,
					   candidates[i] + objects->python->offsets.builtin_self);

		if (has_semaphore(objects, candidates[i], futex))
			return candidates[i];
		if (has_semaphore(objects, self, futex))
			return self;
	}
	return 0;
}

raddr_t lock_of_futex(const struct objects *objects, raddr_t futex, raddr_t stack_pointer,
		      const struct captured_frame *leaf)
{
	raddr_t words[NATIVE_STACK_WORDS], found = 0;
	struct remote_block stack = { stack_pointer, words, sizeof(words) };
	address_vec values = { 0 };

	// A thread parks on a semaphore of its own, which follows the address of the mutex.
	if (objects->python->layout->minor >= 13 && futex - stack_pointer < sizeof(words)) {
		found = remote_word(objects->mem, futex - sizeof(raddr_t)) - body_of(objects, 0);
		return lock_kind(objects, found) ? found : 0;
	}
	// Otherwise whatever called acquire still points to the lock.
	if (leaf)
		variables_stack(objects, leaf, &values);
	found = find_among(objects, values.items, values.len, futex);
	vec_deinit(&values);
	if (found)
		return found;
	objects->mem->read(objects->mem, &stack, 1);
	return find_among(objects, words, stack.bytes / sizeof(*words), futex);
}

raddr_t lock_behind(const struct objects *objects, raddr_t object)
{
	if (object_is_instance(objects, object, "Condition"))
		object = instance_attribute(objects, object, "_lock");
	return lock_kind(objects, object) == LOCK_PLAIN ? object : 0;
}

/* A `with` block keeps its bound __exit__ on the stack; from 3.14, the function and the object. */
void locks_entered(const struct objects *objects, const struct captured_frame *frame, size_t unit,
		   address_vec *out)
{
	size_t depth = variables_block_depth(objects, frame, unit);
	address_vec stack = { 0 };

	if (depth)
		variables_stack(objects, frame, &stack);
	for (size_t i = 0; i < MIN(depth, stack.len); i++) {
		raddr_t manager = bound_object(objects, stack.items[i]);

		if (!manager && i && objects->python->layout->minor >= 14 &&
		    (object_kind(objects, stack.items[i - 1]) == OBJECT_FUNCTION ||
		     object_is_instance(objects, stack.items[i - 1], "method_descriptor")))
			manager = stack.items[i];
		raddr_t lock = lock_behind(objects, manager);

		if (lock)
			vec_push(out, lock);
	}
	vec_deinit(&stack);
}
