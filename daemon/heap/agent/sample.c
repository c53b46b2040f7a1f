#include "daemon/heap/agent/sample.h"

#include "daemon/heap/agent/clock.h"
#include "daemon/heap/agent/life.h"
#include "daemon/heap/agent/log.h"

bool sample_pick(struct agent_meter *meter, struct request request, struct heap_sample *out)
{
	uint64_t spacing = request.kind == HEAP_COPY ? AGENT_COPY_SPACING : 1;
	uint64_t interval = (uint64_t)LOAD(meter->interval);
	bool is_growing = request.kind != HEAP_COPY && tracked_is_growing();
	uint64_t weight = meter_weigh(meter, request.bytes,
				      meter_interval(is_growing, spacing << log_pressure()));

	if (!life_enter()) {
		if (request.moment == MOMENT_OBJECT)
			life_tidy();
		return false;
	}
	int64_t now_ns = monotonic_ns();
	bool is_abandoned = log_is_abandoned(now_ns), is_picked = weight && !is_abandoned;

	if (is_abandoned)
		life_retire();
	if (is_picked) {
		out->entry.kind = (uint16_t)request.kind;
		out->thread = stack_thread();
		out->bytes = request.bytes;
		out->weight = weight;
		out->interval_bytes = interval / spacing;
		out->time_ns = wall_clock_ns();
		out->stack = stack_record(request.moment, out->thread, now_ns, out->time_ns);
	}
	life_leave();
	return is_picked;
}

void *sample_keep(struct heap_sample *sample, void *block)
{
	bool is_followed = sample->entry.kind != HEAP_COPY;

	sample->address = (uint64_t)block;
	if (!block || ((!is_followed || tracked_add(sample->address)) &&
		       log_add(&sample->entry, sizeof(*sample))))
		return block;
	if (is_followed)
		tracked_remove(sample->address);
	ADD(STATUS.lost, 1);
	return block;
}

void sample_end(uint64_t block)
{
	struct heap_free end = { { .kind = HEAP_FREE }, block };

	if (tracked_remove(block))
		sample_tell_end(&end.entry, sizeof(end));
}

bool sample_tell_end(const struct heap_entry *entry, size_t bytes)
{
	if (!life_enter())
		return false;
	bool is_told = log_add(entry, bytes);

	// An end that is not told would show as a leak. Counting afresh shows nothing wrong.
	if (!is_told)
		life_retire();
	life_leave();
	return is_told;
}
