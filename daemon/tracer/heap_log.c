#include "daemon/tracer/heap_log.h"

#include "daemon/tracer/heap.h"

#include <bsd/stdlib.h>
#include <string.h>

/* The interval doubles with each further lot of live samples, so their number has a bound. */
#define TRACKED_PER_DOUBLING 8192
#define MOST_DOUBLINGS 12
/* An event whose thread was killed or left behind by a fork is never finished. */
#define STUCK_PATIENCE_NS (500 * NS_PER_MS)

static struct record_heap record_for(const struct target *target, enum heap_record_kind kind,
				     uint64_t value)
{
	return (struct record_heap){ { .type = RECORD_HEAP, .image = target->image },
				     clock_wall_ns(),
				     value,
				     .kind = kind };
}

void heap_tell(const struct target *target, enum heap_record_kind kind, uint64_t value)
{
	struct record_heap record = record_for(target, kind, value);

	link_write(target->link, &record.header, sizeof(record));
}

void heap_forget_fingerprints(struct target *target)
{
	if (target->heap)
		IMPLANT_SET(&target->heap->implant, salt,
			    (uint64_t)arc4random() << 32 | arc4random());
}

void heap_set_pace(struct recording *rec, struct target *target)
{
	struct implant *implant = &target->heap->implant;
	unsigned doublings = MAX(pace_doublings(&rec->pace, PACE_SAMPLES),
				 target->heap->tracked / TRACKED_PER_DOUBLING);

	IMPLANT_SET(implant, interval_bytes,
		    (uint64_t)rec->settings.heap_interval_bytes << MIN(doublings, MOST_DOUBLINGS));
	for (size_t topic = 0; topic < TOPIC_COUNT; topic++) {
		uint8_t thinning = pace_doublings(&rec->pace, (enum pace_kind)topic);

		implant_update(implant, offsetof(struct agent_control, thinning) + topic, &thinning,
			       1);
	}
}

/* Gives the event the host's id of its thread. False if it is of no use to the reader. */
static bool translate(const struct target *target, struct agent_event *event)
{
	const struct thread *thread = map_get(&target->threads, (uint64_t)event->tid);

	if (event->kind >= AGENT_PING)
		return false;
	if (!event->tid)
		return event->kind == AGENT_FREE || event->kind == AGENT_UNMAP;
	event->tid = thread ? thread->tid : target->pid;
	return thread || !target->heap->inherited;
}

static bool is_given_up(struct heap *heap, int64_t now_ns)
{
	if (!heap->stuck_since_ns)
		heap->stuck_since_ns = now_ns;
	return now_ns - heap->stuck_since_ns > STUCK_PATIENCE_NS;
}

static bool send_events(struct target *target, const struct agent_event *events, uint32_t count,
			uint32_t lost)
{
	struct heap *heap = target->heap;
	const struct agent_control *control = &heap->implant.control;
	struct record_heap record = record_for(
		target, HEAP_EVENTS,
		control->interval_bytes * MAX(UINT64_C(1) << control->thinning[TOPIC_BLOCK] % 32,
					      heap->small_one_in));
	struct record *room = link_reserve(target->link, sizeof(record) + count * sizeof(*events));

	if (!room)
		return false;
	record.header.bytes = room->bytes;
	record.count = count;
	record.lost = lost - heap->lost;
	heap->lost = lost;
	memcpy(room, &record, sizeof(record));
	memcpy((char *)room + sizeof(record), events, count * sizeof(*events));
	ring_commit(&target->link->ring, room);
	return true;
}

/* Takes entries from `tail` on, and returns how many. */
static uint32_t drain_some(struct recording *rec, struct target *target, uint32_t tail,
			   const struct agent_status *status)
{
	struct agent_log_entry entries[HEAP_EVENTS_PER_RECORD];
	struct agent_event events[HEAP_EVENTS_PER_RECORD];
	struct heap *heap = target->heap;
	uint32_t first = tail % AGENT_LOG_EVENTS, taken = 0, kept = 0, samples = 0;
	uint32_t count =
		MIN(MIN(status->head - tail, AGENT_LOG_EVENTS - first), HEAP_EVENTS_PER_RECORD);

	uint64_t small_bytes = 0;

	if (!implant_read(&heap->implant, offsetof(struct agent, log) + first * sizeof(*entries),
			  entries, count * sizeof(*entries)))
		return 0;
	for (; taken < count; taken++) {
		struct agent_event *event = &entries[taken].event;

		if (entries[taken].check != agent_event_check(event, tail + taken)) {
			// Its thread may just be stopped, and the last holds up no other.
			if (taken || status->head - tail == 1 || !is_given_up(heap, rec->now_ns))
				break;
		} else if (translate(target, event)) {
			samples += event->tid != 0;
			if (event->kind == AGENT_ALLOC_PYTHON && event->bytes <= PYMALLOC_MAX_BYTES)
				small_bytes += MIN(event->weight, UINT32_MAX);
			events[kept++] = *event;
		}
		heap->stuck_since_ns = 0;
	}
	if (kept && !send_events(target, events, kept, status->lost))
		return 0;
	pace_spend(&rec->pace, &rec->governor, PACE_SAMPLES, samples);
	pace_spend(&rec->pace, &rec->governor, PACE_SMALL_KIB,
		   small_bytes / 1024 / MAX(heap->small_one_in, 1));
	governor_hold_fixed(&rec->governor, (int64_t)samples * AGENT_SAMPLE_NS);
	return taken;
}

void heap_drain(struct recording *rec, struct target *target)
{
	struct heap *heap = target->heap;
	struct agent_status status;

	if (!heap || heap->phase != HEAP_RUNNING ||
	    !implant_read(&heap->implant, offsetof(struct agent, status), &status, sizeof(status)))
		return;
	uint32_t tail = heap->implant.control.tail;

	// Only a process that has written over its agent gets this far ahead.
	if (status.head - tail > AGENT_LOG_EVENTS)
		tail = status.head;
	for (uint32_t taken = 1; taken && tail != status.head; tail += taken)
		taken = drain_some(rec, target, tail, &status);
	IMPLANT_SET(&heap->implant, tail, tail);
	heap->inherited = false;
	heap->tracked = status.tracked;
	heap_set_pace(rec, target);
	link_wake_if_due(target->link, rec->now_ns);
	if (!status.active)
		heap_on_retired(rec, target);
}
