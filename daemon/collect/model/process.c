#include "daemon/collect/model/process.h"

#include <bsd/string.h>
#include <stdio.h>

static const enum trigger triggers[] = {
	[WAY_HELD] = TRIGGER_CPU_CLOCK,	 [WAY_KERNEL] = TRIGGER_KERNEL,
	[WAY_BRIEF] = TRIGGER_CPU_CLOCK, [WAY_UNSTOPPED] = TRIGGER_NONBLOCKING,
	[WAY_TIMER] = TRIGGER_TIMER,
};

void process_report(struct sampling *sampling, struct process *process, enum process_state state)
{
	const struct target *target = &process->target;
	struct control message = {
		.type = CONTROL_PROCESS,
		.process = { target->start_ticks, target->pid, target->uid, state,
			     .trigger = triggers[process->way] },
	};
	struct control_process *out = &message.process;

	if (process->way == WAY_TIMER && sampling->settings.nonblocking)
		out->trigger = TRIGGER_NONBLOCKING;
	strlcpy(out->python, process->discovery.python, sizeof(out->python));
	strlcpy(out->trigger_reason, process->way_reason, sizeof(out->trigger_reason));
	// The heap's note comes first, since it says why something that was asked for is missing.
	strlcpy(out->note, process->heap_note, sizeof(out->note));
	if (process->heap_note[0] && process->note[0])
		strlcat(out->note, "; ", sizeof(out->note));
	strlcat(out->note, process->note, sizeof(out->note));
	peers_tell(&sampling->peers, &message);
	process->is_announced = true;
	process->owes_answer = process->must_be_python = false;
}

void process_record_event(const struct process *process, enum life_event kind, int value,
			  int64_t wall_ns)
{
	struct record_event record = {
		{ .type = RECORD_EVENT, .tid = process->target.pid }, wall_ns, kind, value
	};

	if (process->was_sampled)
		link_write(process->target.link, &record.header, sizeof(record));
}

void process_note_thread_limit(struct sampling *sampling, struct process *process)
{
	if (process->note[0])
		return;
	snprintf(process->note, sizeof(process->note),
		 "some threads of %d are not sampled: this recording has room for %zu",
		 process->target.pid, sampling->threads.len);
	if (process->was_sampled)
		process_report(sampling, process, PROCESS_SAMPLING);
}

void process_set_anchor(struct process *process, const struct link_anchor *anchor)
{
	if (!process->anchors)
		process->anchors = xcalloc(1, sizeof(*process->anchors));
	process->anchors->layout = anchor->layout;
	process->anchors->anchors[anchor->index % CHASE_ANCHORS] = anchor->anchor;
	process->anchors->filter |= chase_filter_bit(anchor->anchor.code);
	if (process->trigger->update_anchors)
		process->trigger->update_anchors(process);
}

void process_settle_codes(struct process *process, const struct link_codes *codes, bool settle)
{
	struct link_codes taken = { 0 };

	for (size_t i = 0; i < MIN(codes->count, LINK_CODES_PER_PACKET); i++) {
		uint64_t address = codes->addresses[i];

		if (!address || (settle && process->settled.len >= SETTLED_CODES_MAX))
			continue;
		if (settle)
			map_put(&process->settled, address, process);
		else
			map_remove(&process->settled, address);
		taken.addresses[taken.count++] = address;
	}
	if (process->trigger->settle_codes)
		process->trigger->settle_codes(process, &taken, settle);
}
