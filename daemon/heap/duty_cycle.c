#include "daemon/heap/duty_cycle.h"

#include "common/base/clock.h"

#include <bsd/stdlib.h>

/* Stretches have random lengths, so that they cannot keep step with the program. */
#define SHORTEST_STRETCH_NS (5 * NS_PER_MS)
#define LONGEST_STRETCH_NS (25 * NS_PER_MS)

static int64_t random_stretch_ns(void)
{
	return SHORTEST_STRETCH_NS + arc4random_uniform(LONGEST_STRETCH_NS - SHORTEST_STRETCH_NS);
}

int64_t duty_cycle_advance(struct duty_cycle *cycle, uint8_t one_in, int64_t now_ns)
{
	int64_t length_ns = now_ns - cycle->since_ns;

	if (cycle->skipped && now_ns < cycle->until_ns)
		return cycle->until_ns;
	// A step can come late, so the time out is reckoned from the true lengths of both
	// stretches.
	if (cycle->skipped)
		cycle->owed_ns += cycle->is_out ? -length_ns : length_ns * cycle->skipped;
	cycle->since_ns = now_ns;
	cycle->is_out = !cycle->is_out && cycle->owed_ns > 0;
	if (cycle->is_out)
		return cycle->until_ns = now_ns + cycle->owed_ns;
	cycle->skipped = one_in - 1;
	if (!cycle->skipped)
		cycle->owed_ns = 0;
	return cycle->until_ns = cycle->skipped ? now_ns + random_stretch_ns() : INT64_MAX;
}

bool duty_cycle_prepare(const struct agent_memory *memory)
{
	size_t code_bytes = agent_image->jump_end - agent_image->jump;
	uint64_t hook = memory->address + agent_image->hooks[HOOK_SMALL_MALLOC];
	raddr_t jump;

	return AGENT_GET(memory, lasting.findings.jump, &jump) && jump &&
	       agent_memory_write_at(memory, jump + code_bytes, &hook, sizeof(hook)) &&
	       agent_memory_write_at(memory, jump, (const char *)agent_image + agent_image->jump,
				     code_bytes);
}

/*
 * Another tool may replace a pointer between the read and the write. All of the pointer is written
 * for that case: the tool then misses some blocks, but the pointer leads to working code.
 */
static void put_hook_back(const struct agent_memory *memory)
{
	struct agent_findings found;
	uint64_t pointer;

	if (!AGENT_GET(memory, lasting.findings, &found) || !found.jump)
		return;
	for (size_t i = 0; i < AGENT_TABLES_MAX && found.tables[i]; i++)
		if (agent_memory_read_at(memory, found.tables[i], &pointer, sizeof(pointer)) &&
		    pointer == found.pymalloc)
			agent_memory_write_at(memory, found.tables[i], &found.jump,
					      sizeof(found.jump));
}

void duty_cycle_apply(const struct duty_cycle *cycle, const struct agent_memory *memory)
{
	AGENT_SET(memory, count.exchange.control.skipped_stretches,
		  cycle->is_out ? STRETCH_IS_SKIPPED : cycle->skipped);
	if (!cycle->is_out)
		put_hook_back(memory);
}
