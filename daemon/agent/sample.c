#include "daemon/agent/inside.h"

#define SHORTEST_INTERVAL 1024
#define LONGEST_INTERVAL (INT64_C(1) << 44)
#define DEEPEST_STACK 4096

typedef uint64_t (*state_function)(void);
typedef int (*flag_function)(void);

uint64_t agent_peek(uint64_t address) __attribute__((visibility("hidden")));

__asm__(".pushsection .text\n"
	".globl agent_peek, agent_peek_recovered\n"
	".hidden agent_peek, agent_peek_recovered\n" MACHINE_PEEK_CODE ".popsection");

static int64_t interval_times(uint64_t factor)
{
	uint64_t bytes = LOAD(agent.control.interval_bytes);

	bytes = bytes < SHORTEST_INTERVAL ? SHORTEST_INTERVAL : bytes;
	return bytes > LONGEST_INTERVAL / factor ? LONGEST_INTERVAL : (int64_t)(bytes * factor);
}

static int64_t random_below(int64_t limit)
{
	return (int64_t)(agent_mix(agent_mix(0, ++agent.random), 0) % (uint64_t)limit);
}

static void meter_restart(struct agent_meter *meter, int64_t interval)
{
	meter->left = random_below(interval);
	meter->rest = interval - meter->left;
	meter->interval = interval;
}

void meters_restart(void)
{
	agent.random = agent.control.salt;
	meter_restart(&agent.small_meter, interval_times(1));
	for (size_t i = 0; i < AGENT_STRIPES; i++) {
		meter_restart(&agent.block_meters[i], interval_times(1));
		meter_restart(&agent.copy_meters[i], interval_times(AGENT_COPY_SPACING));
	}
}

/*
 * What a request that was due stands for. Every interval has one point, and not a random number of
 * them, so a run of blocks from one line is measured to within an interval. A block that is as
 * long as an interval stands for itself.
 */
static uint64_t meter_weigh(struct agent_meter *meter, uint64_t bytes, int64_t interval)
{
	struct agent_meter next = *meter;
	uint64_t weight = bytes >= (uint64_t)next.interval ? bytes : 0;

	for (int points = 0; next.left < 0 && points < 2; points++) {
		int64_t point = random_below(next.interval | 1);

		weight += (uint64_t)next.interval;
		next.left += next.rest + point;
		next.rest = next.interval - point;
	}
	if (next.interval != interval || next.left < 0)
		meter_restart(&next, interval);
	meter->left = next.left;
	meter->rest = next.rest;
	meter->interval = next.interval;
	return weight;
}

/* Stops are dear, so samples that need one are sampled again, as far apart as the tracer says. */
static uint64_t thin(enum agent_topic topic, uint64_t weight)
{
	struct agent_meter *meter = &agent.thinners[topic];
	uint8_t shift = LOAD(agent.control.thinning[topic]) % 32;
	int64_t interval =
		interval_times((uint64_t)(topic == TOPIC_COPY ? AGENT_COPY_SPACING : 1) << shift);

	if (!shift)
		return weight;
	if (meter->interval != interval)
		meter_restart(meter, interval);
	return meter_is_due(meter, weight) ? meter_weigh(meter, weight, interval) : 0;
}

/*
 * Stands for the calling thread's Python stack, or is 0 where that may not be read. With the GIL
 * held at an allocation the frames are whole: tracemalloc reads them there too.
 */
static uint64_t fingerprint(void)
{
	const struct agent_layout *layout = &agent.control.layout;
	state_function own = REAL(state_function, FUNCTION_OWN_STATE);
	state_function running = REAL(state_function, FUNCTION_RUNNING_STATE);
	uint64_t sum = LOAD(agent.control.salt), state = own && running ? own() : 0;

	if (!state || state != running())
		return 0;
	uint64_t frame = layout->state_frame ? agent_peek(state + layout->state_frame)
					     : agent_peek(agent_peek(state + layout->state_cframe) +
							  layout->cframe_frame);

	for (int depth = 0; frame; depth++) {
		if (depth == DEEPEST_STACK)
			return 0;
		sum = agent_mix(sum, agent_peek(frame + layout->frame_code) ^
					     agent_peek(frame + layout->frame_position) << 32);
		frame = agent_peek(frame + layout->frame_previous);
	}
	return sum | 1;
}

/* Has the tracer note the stack, unless it has lately. False if the sample is thinned out. */
static bool place(struct agent_event *event, enum agent_topic topic)
{
	// A copy can come at any moment, when the frames are half made too.
	uint64_t print = topic == TOPIC_COPY ? 0 : fingerprint();
	struct agent_known_stack *known = &agent.known[print / 2 % AGENT_KNOWN_STACKS];

	event->fingerprint = print;
	if (print && known->fingerprint == print && event->time_ns < known->until_ns)
		return true;
	event->weight = thin(topic, event->weight);
	if (!event->weight)
		return false;
	if (!print)
		event->fingerprint =
			agent_mix(machine_stack_pointer(), (uint64_t)event->time_ns) | 1;
	uint64_t holds_ms = ask(ASK_STACK + topic, event->fingerprint);

	if (print && holds_ms > ANSWER_NO)
		*known = (struct agent_known_stack){
			print, event->time_ns + MILLISECONDS((int64_t)holds_ms)
		};
	return true;
}

/* An interpreter that shuts down frees what had leaked, which would hide the leak. */
bool is_sampling(void)
{
	flag_function is_finalizing = REAL(flag_function, FUNCTION_IS_FINALIZING);

	return LOAD(agent.status.active) && !LOAD(agent.control.muted) &&
	       !(is_finalizing && is_finalizing());
}

bool sample_pick(struct agent_meter *meter, enum agent_event_kind kind, uint64_t bytes,
		 struct agent_event *out)
{
	enum agent_topic topic = kind == AGENT_COPY  ? TOPIC_COPY
				 : kind == AGENT_MAP ? TOPIC_MAPPING
						     : TOPIC_BLOCK;
	uint64_t weight = meter_weigh(meter, bytes,
				      interval_times(topic == TOPIC_COPY ? AGENT_COPY_SPACING : 1));

	if (meter == &agent.small_meter)
		weight *= LOAD(agent.control.small_weight);
	if (!weight || !is_sampling())
		return false;
	*out = (struct agent_event){ kind, .bytes = bytes, .weight = weight,
				     .time_ns = wall_clock_ns() };
	if (!log_is_read(out->time_ns) || !place(out, topic))
		return false;
	out->tid = (int32_t)SYSTEM_CALL(SYS_gettid);
	return true;
}

void *sample_keep(struct agent_event *event, void *block)
{
	bool follows = event->kind != AGENT_COPY;

	event->address = (uint64_t)block;
	if (!block || ((!follows || tracked_add(event->address)) && log_add(event)))
		return block;
	if (follows)
		tracked_remove(event->address);
	__atomic_fetch_add(&agent.status.lost, 1, __ATOMIC_RELAXED);
	return block;
}

void sample_end(const void *block)
{
	if (tracked_remove((uint64_t)block))
		sample_tell_end(&(struct agent_event){ AGENT_FREE, .address = (uint64_t)block });
}

void sample_tell_end(const struct agent_event *event)
{
	if (!is_sampling())
		return;
	if (LOAD(agent.control.wanted))
		log_add(event);
	else
		agent_retire();
}
