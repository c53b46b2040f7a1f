#include "daemon/heap/agent/clues.h"

#include "daemon/heap/agent/log.h"

struct chaser {
	struct chase *chase;
	struct chase_table *table;
};

ALWAYS_INLINE void chaser_read(const struct chaser *c, void *to, uint64_t address, uint32_t bytes)
{
	for (uint64_t i = 0; i < bytes / 8; i++)
		((any_word *)to)[i] = word_at(address + 8 * i);
}

#include "daemon/ipc/chase_steps.h"

#define CHASER (&(struct chaser){ &agent.count.chase, &agent.count.anchors })
/* The heap needs only the endpoint. */
#define SKIPPED_ROLES                                                                 \
	(1U << CLUE_KEY | 1U << CLUE_STAMP | 1U << CLUE_START | 1U << CLUE_ANSWERED | \
	 1U << CLUE_TEMPLATE_FILE | 1U << CLUE_TEMPLATE_LINE)

bool clues_begin(void)
{
	// CPython 3.11.0 frees a frame's variables while that frame is still on the stack.
	if (LASTING.interpreter.minor == 11 && LASTING.interpreter.micro == 0)
		return false;
	// The sampler writes the filter last. Subinterpreters can have a GIL each.
	if (!__atomic_load_n(&agent.count.anchors.filter, __ATOMIC_ACQUIRE) ||
	    agent.count.anchors.layout.is_free_threaded ||
	    __atomic_exchange_n(&agent.count.is_chasing, true, __ATOMIC_ACQUIRE))
		return false;
	chase_begin(&agent.count.chase, SKIPPED_ROLES);
	return true;
}

void clues_note_frame(uint64_t frame, uint64_t code)
{
	chase_note_frame(CHASER, frame, code);
}

void clues_end(bool is_whole, struct heap_thread thread, int64_t time_ns)
{
	struct heap_clues head = { { .kind = HEAP_CLUES }, thread.pthread, time_ns };
	const struct clues *clues = &agent.count.chase.clues;
	struct log_writer writer;

	for (size_t step = 0; is_whole && step < CHASE_MAX_STEPS && chase_step(CHASER); step++)
		continue;
	if (clues->bytes &&
	    log_begin(&writer, &head.entry, sizeof(head), words_for(clues->bytes))) {
		log_append(&writer, clues->words, clues->bytes);
		log_commit(&writer);
	}
	__atomic_store_n(&agent.count.is_chasing, false, __ATOMIC_RELEASE);
}
