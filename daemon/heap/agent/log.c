#include "daemon/heap/agent/log.h"

#include "daemon/heap/agent/clock.h"

#define FREE_WORDS (sizeof(struct heap_free) / 8)
/* This is for the frees of blocks that have just ceased to be tracked, and for unmapped ranges. */
#define SPARE_WORDS 8192
#define PRESSURE_FROM_WORDS (AGENT_LOG_WORDS / 4)
#define WORDS_PER_DOUBLING (AGENT_LOG_WORDS / 16)
#define MOST_DOUBLINGS 6
#define ABANDONED_AFTER_NS MILLISECONDS(2000)

_Static_assert(HEAP_TRACKED_MAX *FREE_WORDS <= AGENT_LOG_WORDS / 2, "every free must fit");

static uint32_t read_tail(void)
{
	uint64_t sealed = __atomic_load_n(&CONTROL.tail, __ATOMIC_ACQUIRE);

	if (sealed != agent_seal((uint32_t)sealed))
		return LOAD(agent.count.tail);
	if (LOAD(agent.count.tail) != (uint32_t)sealed)
		STORE(agent.count.tail, (uint32_t)sealed);
	return (uint32_t)sealed;
}

/* The tail is read first, since it could otherwise have passed the head. */
static uint32_t unread_words(void)
{
	uint32_t tail = read_tail();

	return LOAD(STATUS.head) - tail;
}

static uint64_t words_to_leave(uint16_t kind)
{
	if (kind == HEAP_FREE)
		return 0;
	return LOAD(STATUS.tracked) * FREE_WORDS + (kind == HEAP_UNMAP ? 0 : SPARE_WORDS);
}

bool log_begin(struct log_writer *writer, const struct heap_entry *entry, size_t bytes,
	       uint64_t more_words)
{
	uint64_t words = bytes / 8 + more_words;
	uint32_t head;

	do {
		uint32_t tail = read_tail();

		head = LOAD(STATUS.head);
		if (words > UINT16_MAX ||
		    head - tail + words + words_to_leave(entry->kind) > AGENT_LOG_WORDS)
			return false;
	} while (!__atomic_compare_exchange_n(&STATUS.head, &head, head + (uint32_t)words, false,
					      __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));
	*writer = (struct log_writer){ head, head + 1,
				       agent_check_start(head, entry->kind, (uint16_t)words),
				       .entry = { entry->kind, .words = (uint16_t)words } };
	log_append(writer, entry + 1, bytes - sizeof(*entry));
	return true;
}

void log_append(struct log_writer *writer, const void *data, uint64_t bytes)
{
	uint64_t sum = writer->sum;
	uint32_t at = writer->at;

	for (uint64_t i = 0; i < words_for(bytes); i++) {
		uint64_t word = word_at((uint64_t)data + i * 8);

		agent.count.log[at++ % AGENT_LOG_WORDS] = word;
		sum = agent_mix(sum, word);
	}
	writer->sum = sum;
	writer->at = at;
}

void log_commit(const struct log_writer *writer)
{
	union {
		struct heap_entry entry;
		uint64_t word;
	} first = { writer->entry };

	first.entry.check = agent_check_end(writer->sum);
	__atomic_store_n(&agent.count.log[writer->start % AGENT_LOG_WORDS], first.word,
			 __ATOMIC_RELEASE);
}

bool log_add(const struct heap_entry *entry, size_t bytes)
{
	struct log_writer writer;

	if (!log_begin(&writer, entry, bytes, 0))
		return false;
	log_commit(&writer);
	return true;
}

unsigned log_pressure(void)
{
	uint32_t words = unread_words();

	if (words < PRESSURE_FROM_WORDS)
		return 0;
	return MIN((words - PRESSURE_FROM_WORDS) / WORDS_PER_DOUBLING + 1, MOST_DOUBLINGS);
}

bool log_is_abandoned(int64_t now_ns)
{
	uint32_t tail = read_tail();
	int64_t since_ns = LOAD(agent.count.unread_since_ns);

	if (tail == LOAD(STATUS.head))
		return false;
	if (since_ns && tail == LOAD(agent.count.unread_at)) {
		// Another thread may have moved both on since the first was read.
		return now_ns - since_ns > ABANDONED_AFTER_NS &&
		       since_ns == __atomic_load_n(&agent.count.unread_since_ns, __ATOMIC_SEQ_CST);
	}
	__atomic_store_n(&agent.count.unread_since_ns, now_ns, __ATOMIC_SEQ_CST);
	__atomic_store_n(&agent.count.unread_at, tail, __ATOMIC_SEQ_CST);
	return false;
}

void log_await_drain(int64_t until_ns)
{
	uint32_t head = LOAD(STATUS.head);

	while ((int32_t)(head - read_tail()) > 0 && monotonic_ns() < until_ns)
		machine_relax();
}

void log_restart(void)
{
	STORE(CONTROL.tail, agent_seal(LOAD(STATUS.head)));
	STORE(agent.count.unread_since_ns, 0);
	STATUS.lost = STATUS.frames = STATUS.waited_us = 0;
}
