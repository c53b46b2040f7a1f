#include "daemon/remote/chase.h"

#include <string.h>

struct chaser {
	struct chase *chase;
	struct chase_table *table;
	struct remote *mem;
};

static void chaser_read(const struct chaser *c, void *to, uint64_t address, uint32_t bytes)
{
	if (!remote_read(c->mem, address, to, bytes))
		memset(to, 0, bytes);
}

#include "daemon/ipc/chase_steps.h"

void chase_frames(struct chase *chase, struct chase_table *table, struct remote *mem,
		  const struct captured_frame *frames, size_t count, uint32_t skipped_roles)
{
	const struct chaser c = { chase, table, mem };

	chase_begin(chase, skipped_roles);
	for (size_t i = 0; i < count; i++)
		chase_note_frame(&c, frames[i].address, frames[i].code);
	for (size_t step = 0; step < CHASE_MAX_STEPS && chase_step(&c); step++)
		continue;
}
