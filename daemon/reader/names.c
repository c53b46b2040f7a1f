#include "daemon/reader/names.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#include <stdio.h>

#define LOOK_EVERY_NS NS_PER_S
/* A thread enters threading's table just after it starts; one that is not there may never be. */
#define EAGER_LOOKS 3
#define LONGEST_PAUSE_NS (8 * NS_PER_S)

static void set_name(struct image_thread *thread, const char *name, size_t bytes)
{
	char fitted[sizeof(thread->tally.name)];
	size_t len = MIN(bytes, sizeof(fitted) - 1);

	// Not in the middle of a character.
	while (len && len < bytes && ((unsigned char)name[len] & 0xc0) == 0x80)
		len--;
	snprintf(fitted, sizeof(fitted), "%.*s", (int)len, name);
	if (text_equal(fitted, thread->tally.name))
		return;
	memcpy(thread->tally.name, fitted, sizeof(fitted));
	thread->tally.chunk = 0;
}

void names_set_kernel(struct image_thread *thread, const char name[CAPTURE_NAME_BYTES])
{
	if (!thread->naming.from_python)
		set_name(thread, name, CAPTURE_NAME_BYTES);
}

static raddr_t look_up(struct image *image, const struct objects *objects, struct thread_ids ids,
		       int64_t now_ns)
{
	if (image->roster_read_ns != now_ns)
		thread_roster_deinit(&image->roster);
	image->roster_read_ns = now_ns;
	return thread_roster_find(&image->roster, objects, ids);
}

void names_update(struct image *image, struct image_thread *thread, uint64_t pthread,
		  int64_t now_ns)
{
	struct thread_naming *naming = &thread->naming;

	if (now_ns < naming->next_look_ns || !pthread)
		return;
	struct thread_ids ids = { pthread, thread->inner_tid,
				  thread->tally.tid == image->process.facts.pid };
	struct objects objects = image_objects(image);
	AUTO(buffer_deinit) struct buffer name = { 0 };
	bool found = thread_name_read(&objects, naming->object, ids, &name);

	if (!found) {
		naming->object = look_up(image, &objects, ids, now_ns);
		found = thread_name_read(&objects, naming->object, ids, &name);
	}
	if (found && name.len) {
		set_name(thread, name.data, name.len);
		*naming = (struct thread_naming){ naming->object, now_ns + LOOK_EVERY_NS,
						  .from_python = true };
		return;
	}
	int64_t pause_ns = ((int64_t)++naming->failed_looks - EAGER_LOOKS) * LOOK_EVERY_NS;

	naming->next_look_ns = now_ns + CLAMP(pause_ns, 1, LONGEST_PAUSE_NS);
}
