#include "daemon/heap/drain.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/remote/pagemap.h"

#include <fcntl.h>
#include <string.h>

/* The longest entry fits in one record. */
#define RECORD_MAX_WORDS (UINT16_MAX + 1U)
/* The thread is waiting, so a large mapping is measured by a part of its pages. */
#define MEASURE_MOST_STEPS 128

static struct record_heap record_for(const struct drain *drain, enum heap_record_kind kind,
				     uint64_t interval_bytes)
{
	return (struct record_heap){ { .type = RECORD_HEAP, .image = drain->process->image },
				     clock_wall_ns(),
				     interval_bytes,
				     .kind = kind };
}

void drain_tell(const struct drain *drain, enum heap_record_kind kind, uint64_t interval_bytes)
{
	struct record_heap record = record_for(drain, kind, interval_bytes);

	link_write(drain->process->link, &record.header, sizeof(record));
}

static bool read_words(const struct drain *drain, uint64_t *words, uint32_t count)
{
	size_t log = offsetof(struct agent, count.log), first = drain->tail % AGENT_LOG_WORDS;
	size_t before_end = MIN(count, AGENT_LOG_WORDS - first);

	return agent_memory_read(drain->memory, log + first * 8, words, before_end * 8) &&
	       (before_end == count || agent_memory_read(drain->memory, log, words + before_end,
							 (count - before_end) * 8));
}

static bool is_whole(const struct heap_entry *entry, uint32_t position, uint32_t words_left)
{
	uint64_t sum = agent_check_start(position, entry->kind, entry->words);

	if (!entry->words || entry->words > words_left)
		return false;
	for (size_t i = 1; i < entry->words; i++)
		sum = agent_mix(sum, ((const uint64_t *)entry)[i]);
	return agent_check_end(sum) == entry->check;
}

static void translate_thread(const struct heap_process *process, struct heap_thread *thread)
{
	thread->tid = process->find_thread(process->context, thread->pthread, (pid_t)thread->tid);
}

static void measure(struct drain *drain, struct heap_unmap *unmap)
{
	const struct heap_process *process = drain->process;

	if (!drain->may_measure || clock_monotonic_ns() >= unmap->stays_until_ns)
		return;
	drain->may_measure = false;
	AUTO(fd_release) int dir = heap_process_open_live_dir(process);
	AUTO(fd_release) int fd = openat(dir, "pagemap", O_RDONLY | O_CLOEXEC);
	struct address_range range = pagemap_range(unmap->address, unmap->bytes);
	struct page_count count = { 0 };

	if (fd < 0 || range.end <= range.start || !remote_file_alive(process->mem_fd))
		return;
	while (!pagemap_count_more(fd, range, MEASURE_MOST_STEPS, &count))
		continue;
	if (clock_monotonic_ns() < unmap->stays_until_ns)
		unmap->resident_bytes = count.resident * (uint64_t)getpagesize();
}

/* Adds what only the host knows to an entry, and counts the work that it stands for. */
static void complete(struct drain *drain, struct heap_entry *entry, double work[WORK_COUNT])
{
	size_t bytes = entry->words * sizeof(uint64_t);

	if (entry->kind <= HEAP_COPY && bytes >= sizeof(struct heap_sample)) {
		translate_thread(drain->process, &((struct heap_sample *)entry)->thread);
		work[WORK_SAMPLES]++;
	} else if (entry->kind == HEAP_UNMAP && bytes >= sizeof(struct heap_unmap)) {
		measure(drain, (struct heap_unmap *)entry);
	} else if (entry->kind >= HEAP_CODE) {
		if (entry->kind == HEAP_STACK && bytes >= sizeof(struct heap_stack))
			translate_thread(drain->process, &((struct heap_stack *)entry)->thread);
		work[WORK_STACK_KIB] += (double)bytes / 1024;
	}
}

static bool send_words(struct drain *drain, struct record_heap record, const uint64_t *words)
{
	size_t bytes = record.words * sizeof(*words);
	struct record *room = link_reserve(drain->process->link, sizeof(record) + bytes);

	if (!room)
		return false;
	record.header.bytes = room->bytes;
	memcpy(room, &record, sizeof(record));
	memcpy((char *)room + sizeof(record), words, bytes);
	ring_commit(&drain->process->link->ring, room);
	return true;
}

/* Sends one record. Returns false if nothing could be sent. */
static bool drain_some(struct drain *drain, const struct agent_status *status,
		       uint64_t interval_bytes)
{
	struct record_heap record = record_for(drain, HEAP_RECORD_ENTRIES, interval_bytes);
	uint32_t count = MIN(status->head - drain->tail, RECORD_MAX_WORDS);
	AUTO(mem_release) uint64_t *words = xcalloc(count, sizeof(*words));
	double work[WORK_COUNT] = { 0 };

	if (!read_words(drain, words, count))
		return false;
	while (record.words < count) {
		struct heap_entry *entry = (struct heap_entry *)&words[record.words];

		if (!is_whole(entry, drain->tail + record.words, count - record.words))
			break;
		complete(drain, entry, work);
		record.words += entry->words;
	}
	record.lost = status->lost - drain->charged.lost;
	if (!record.words || !send_words(drain, record, words))
		return false;
	drain->tail += record.words;
	drain->charged.lost = status->lost;
	heap_budget_spend(drain->budget, WORK_SAMPLES, work[WORK_SAMPLES]);
	heap_budget_spend(drain->budget, WORK_STACK_KIB, work[WORK_STACK_KIB]);
	return true;
}

static void charge(struct drain *drain, enum heap_work work, uint32_t *charged, uint32_t total)
{
	heap_budget_spend(drain->budget, work, total - *charged);
	*charged = total;
}

void drain_log(struct drain *drain, const struct agent_status *status, uint64_t interval_bytes)
{
	uint32_t tail = drain->tail;

	drain->may_measure = true;
	// Only a process that has written over its agent gets this far ahead.
	if (status->head - tail > AGENT_LOG_WORDS)
		drain->tail = status->head;
	while (drain->tail != status->head && drain_some(drain, status, interval_bytes))
		continue;
	if (drain->tail != tail)
		AGENT_SET(drain->memory, count.exchange.control.tail, agent_seal(drain->tail));
	charge(drain, WORK_FRAMES, &drain->charged.frames, status->frames);
	charge(drain, WORK_WAIT_US, &drain->charged.waited_us, status->waited_us);
}
