#include "daemon/collect/model/fatal.h"

#include "daemon/collect/model/poll.h"

void fatal_record_signal(struct sampling *sampling, struct process *process,
			 const struct fatal_signal *signal, int64_t wall_ns)
{
	struct record_signal record = { { .type = RECORD_SIGNAL, .image = process->target.image },
					wall_ns,
					.signal = *signal };

	if (!process->is_sampled)
		return;
	// The reader learns from these charges how lately a sleeper was still known to sleep.
	MAP_EACH(slot, &process->threads)
		poll_charge_dormant(sampling, slot->value);
	link_write(process->target.link, &record.header, sizeof(record));
}
