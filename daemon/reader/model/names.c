#include "daemon/reader/model/names.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#include <stdio.h>

#define LOOK_EVERY_NS NS_PER_S
/* A thread enters threading's table just after it starts; one that is not there may never be. */
#define EAGER_LOOKS 3
#define LONGEST_PAUSE_NS (8 * NS_PER_S)
/* Each look is paid off by this many times its CPU time, and those that can wait do so in debt. */
#define TIME_PER_COST 400
#define MOST_DEBT_NS (8 * NS_PER_S)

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

static bool read_name(struct image *image, struct image_thread *thread, int64_t now_ns,
		      struct buffer *out)
{
	struct thread_naming *naming = &thread->naming;
	struct thread_ids ids = { naming->pthread, thread->inner_tid,
				  thread->tally.tid == image->process.facts.pid };
	struct objects objects = image_objects(image);

	if (thread_name_read(&objects, naming->object, ids, out))
		return true;
	if (image->roster_read_ns != now_ns)
		thread_roster_expire(&image->roster);
	image->roster_read_ns = now_ns;
	naming->object = thread_roster_find(&image->roster, &objects, ids);
	return thread_name_read(&objects, naming->object, ids, out);
}

void names_update(struct image *image, struct image_thread *thread, uint64_t pthread,
		  int64_t now_ns)
{
	struct thread_naming *naming = &thread->naming;
	// While the table is fresh, a first name costs little.
	bool can_wait = naming->from_python || image->roster_read_ns != now_ns;
	// New threads come before new names.
	int64_t most_debt_ns = naming->from_python ? MOST_DEBT_NS / 2 : MOST_DEBT_NS;

	naming->pthread = pthread;
	if (now_ns < naming->next_look_ns || !pthread || !thread->tally.tid ||
	    (can_wait && image->naming_paid_ns - now_ns >= most_debt_ns))
		return;
	int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), pause_ns = LOOK_EVERY_NS;
	AUTO(buffer_deinit) struct buffer name = { 0 };

	if (read_name(image, thread, now_ns, &name) && name.len) {
		set_name(thread, name.data, name.len);
		naming->from_python = true;
		naming->failed_looks = 0;
	} else {
		pause_ns *= (int64_t)++naming->failed_looks - EAGER_LOOKS;
	}
	naming->next_look_ns = now_ns + CLAMP(pause_ns, 1, LONGEST_PAUSE_NS);
	if (can_wait || !naming->from_python)
		image->naming_paid_ns =
			MAX(image->naming_paid_ns, now_ns) +
			TIME_PER_COST * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
}

void names_retry(struct image *image, struct image_thread *thread, int64_t now_ns)
{
	if (!thread->naming.from_python && thread->naming.failed_looks < EAGER_LOOKS)
		names_update(image, thread, thread->naming.pthread, now_ns);
}
