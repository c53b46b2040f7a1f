#include "daemon/agent/inside.h"

/* A torn read of the tail can be 255 too high, and several threads may take room at once. */
#define ROOM_FOR_ENDS (AGENT_LOG_EVENTS - 512)
#define ROOM_FOR_SAMPLES (AGENT_LOG_EVENTS / 2)
#define PING_EVERY_NS MILLISECONDS(250)
#define ASK_AFTER_NS MILLISECONDS(250)
#define RETIRE_AFTER_NS MILLISECONDS(1500)
#define MOST_NAPS 400

static uint32_t fill(void)
{
	int32_t count = (int32_t)(LOAD(agent.status.head) - LOAD(agent.control.tail));

	return count < 0 ? 0 : (uint32_t)count;
}

static bool find_room(uint32_t limit, bool must)
{
	if (fill() >= limit)
		ask(ASK_DRAIN, 0);
	for (int naps = 0; must && fill() >= limit && naps < MOST_NAPS; naps++)
		nap();
	return fill() < limit;
}

bool log_add(const struct agent_event *event)
{
	bool ends = event->kind == AGENT_FREE || event->kind == AGENT_UNMAP;

	if (!find_room(ends ? ROOM_FOR_ENDS : ROOM_FOR_SAMPLES, ends)) {
		// A free that is not told would show as a leak. Starting afresh shows nothing
		// wrong.
		if (ends)
			agent_retire();
		return false;
	}
	uint32_t position = __atomic_fetch_add(&agent.status.head, 1, __ATOMIC_ACQ_REL);
	struct agent_log_entry *entry = &agent.log[position % AGENT_LOG_EVENTS];

	entry->event = *event;
	entry->check = agent_event_check(event, position);
	return true;
}

/* How long the oldest event has been seen to wait. */
static int64_t waited_ns(int64_t now_ns)
{
	uint32_t tail = LOAD(agent.control.tail);

	if (tail != agent.waiting_at) {
		agent.waiting_at = tail;
		agent.waiting_since_ns = 0;
		STORE(agent.unanswered, false);
	}
	if (!fill() && (uint64_t)(now_ns - agent.pinged_ns) > PING_EVERY_NS) {
		agent.pinged_ns = now_ns;
		log_add(&(struct agent_event){ .kind = AGENT_PING });
	}
	int64_t since_ns = LOAD(agent.waiting_since_ns);

	if (!since_ns || since_ns > now_ns)
		STORE(agent.waiting_since_ns, since_ns = fill() ? now_ns : 0);
	return since_ns ? now_ns - since_ns : 0;
}

bool log_is_read(int64_t now_ns)
{
	int64_t silence_ns = waited_ns(now_ns);

	if (LOAD(agent.control.wanted) && silence_ns > ASK_AFTER_NS && ask(ASK_DRAIN, 0))
		STORE(agent.waiting_since_ns, silence_ns = 0);
	if (!LOAD(agent.control.wanted) || silence_ns > RETIRE_AFTER_NS) {
		agent_retire();
		return false;
	}
	patches_catch_up();
	return true;
}
