#include "daemon/tracer/gpu.h"

#include "daemon/tracer/poll.h"
#include "daemon/tracer/target.h"
#include "daemon/tracer/thread.h"

#include <string.h>

/* A sleeper that was read without its native stack may be waiting for the GPU. */
static void read_again(struct recording *rec, struct thread *thread)
{
	thread->resting_slices = NOT_RESTING;
	thread_set_dormant(rec, thread, false);
	poll_note_new_thread(rec);
}

void gpu_pass_on(struct recording *rec, const struct gpu_reading *reading)
{
	struct target *target = map_get(&rec->targets, (uint64_t)reading->pid);

	if (!target || !target->sampling || (!target->uses_gpu && !reading->flags))
		return;
	MAP_EACH(slot, &target->threads) {
		poll_charge_dormant(rec, slot->value);
		if (!target->uses_gpu)
			read_again(rec, slot->value);
	}
	target->uses_gpu = reading->flags != 0;
	struct record_gpu record = { { .type = RECORD_GPU, .image = target->image }, *reading };
	struct record *room = link_reserve(target->link, sizeof(record));

	if (!room)
		return;
	record.header.bytes = room->bytes;
	memcpy(room, &record, sizeof(record));
	ring_commit(&target->link->ring, room);
}
