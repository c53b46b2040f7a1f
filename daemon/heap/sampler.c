#include "daemon/heap/sampler.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/heap/drain.h"
#include "daemon/heap/inject.h"

#include <bsd/stdlib.h>
#include <stdio.h>
#include <string.h>

#define STARTING_PATIENCE_NS (300 * NS_PER_MS)
#define BOOT_PATIENCE_NS (2 * NS_PER_S)
#define SHORTEST_BOOT_STEP_NS (100 * NS_PER_US)
#define REST_NS NS_PER_S
#define MOST_BOOTS 3
#define STOPS_PASSED_FOR_OTHERS 8
#define MOST_DANGEROUS_STOPS 64

/* How often the log is emptied: while it fills fast, while threads run, and while none does. */
#define HURRIED_STEP_NS (4 * NS_PER_MS)
#define STEP_NS (25 * NS_PER_MS)
#define IDLE_STEP_NS (500 * NS_PER_MS)
/* An exit waits for the next step, so a young process gets steps that are short beside its life. */
#define STEPS_PER_AGE 8
#define SHORTEST_STEP_NS NS_PER_MS
#define HURRY_FROM_WORDS (AGENT_LOG_WORDS / 64)
/* Even without a cap, threads wait for their mappings to be measured only this often. */
#define WAIT_GAP_NS (100 * NS_PER_MS)
#define GAPS_EVERY_NS NS_PER_S

/* The interval doubles with each further lot of live samples, so their number has a bound. */
#define TRACKED_PER_DOUBLING 8192
#define MOST_DOUBLINGS 12

enum phase {
	PHASE_AWAITING_STOP,
	PHASE_BOOTING,
	PHASE_RUNNING,
	PHASE_RESTING, /* the agent has retired or could not start, and is tried again in a while */
	PHASE_REFUSED,
};

struct heap_sampler {
	struct heap_process process;
	const struct control_settings *settings;
	enum phase phase;
	int64_t phase_ns, rest_ns;
	bool has_run, is_counting;

	struct agent_memory memory;
	struct injection injection;
	uint64_t owner; /* by this, the sampler sees whether another has taken the agent over */
	pid_t booted_tid;
	unsigned lost_boots, busy_starts, dangerous_stops, stops_to_pass;
	bool has_started;

	struct drain drain;
	bool follows_tasks, is_hurried, has_told_greenlet;
	const struct chase_table *anchors;		/* or NULL */
	uint64_t interval_bytes, growth_interval_bytes; /* as last written */
	int64_t next_wait_ns, next_gaps_ns;
	char note[256];
};

static void enter(struct heap_sampler *sampler, enum phase phase, int64_t now_ns)
{
	sampler->phase = phase;
	sampler->phase_ns = now_ns;
}

static void set_counting(struct heap_sampler *sampler, bool is_counting)
{
	if (sampler->is_counting != is_counting)
		drain_tell(&sampler->drain, is_counting ? HEAP_RECORD_START : HEAP_RECORD_STOP,
			   sampler->settings->heap_interval_bytes);
	sampler->is_counting = is_counting;
}

static void dismiss(struct heap_sampler *sampler)
{
	uint64_t owner;

	if (AGENT_GET(&sampler->memory, count.exchange.control.owner, &owner) &&
	    owner == sampler->owner)
		AGENT_SET(&sampler->memory, lasting.is_dismissed, true);
	set_counting(sampler, false);
	agent_memory_close(&sampler->memory);
}

void heap_sampler_refuse(struct heap_sampler *sampler, const char *why)
{
	dismiss(sampler);
	sampler->phase = PHASE_REFUSED;
	snprintf(sampler->note, sizeof(sampler->note),
		 "the heap of %d is not sampled, only its CPU: %s", sampler->process.pid, why);
}

static void rest(struct heap_sampler *sampler, int64_t rest_ns, int64_t now_ns)
{
	sampler->rest_ns = rest_ns;
	enter(sampler, PHASE_RESTING, now_ns);
}

static bool open_memory(struct heap_sampler *sampler, int dir, struct error *err)
{
	agent_memory_close(&sampler->memory);
	if (!agent_memory_open(&sampler->memory, dir, err))
		return false;
	if (remote_file_alive(sampler->process.mem_fd))
		return true;
	// What has been opened may be the next program's memory.
	agent_memory_close(&sampler->memory);
	return fail(err, ERR_NOT_FOUND, "it is changing");
}

static bool prepare(struct heap_sampler *sampler, struct error *err)
{
	AUTO(fd_release) int dir = heap_process_open_live_dir(&sampler->process);
	const struct capture_plan *plan = sampler->process.plan;
	raddr_t first;

	if (inject_foresee(&sampler->process.filters, sampler->process.dir, err) == FILTERS_REFUSE)
		return false;
	if (!open_memory(sampler, dir, err))
		return false;
	if (!agent_memory_read_at(&sampler->memory, plan->interpreters, &first, sizeof(first)))
		return fail(err, ERR_NOT_FOUND, "it has unloaded its interpreter");
	return inject_prepare(&sampler->injection, &sampler->memory, dir, plan, err);
}

static void await_stop(struct heap_sampler *sampler, int64_t now_ns)
{
	struct error err;

	if (prepare(sampler, &err))
		enter(sampler, PHASE_AWAITING_STOP, now_ns);
	else if (remote_file_alive(sampler->process.mem_fd))
		heap_sampler_refuse(sampler, err.message);
	else // The process has exited or exec'd, which is no reason for a note.
		rest(sampler, REST_NS, now_ns);
}

/* The budget thins only the samples of blocks that pass, since growth soon comes to an end. */
static void set_intervals(struct heap_sampler *sampler, uint32_t tracked)
{
	uint64_t least_bytes = sampler->settings->heap_interval_bytes;
	unsigned doublings = MIN(tracked / TRACKED_PER_DOUBLING, MOST_DOUBLINGS);
	uint64_t growth_bytes = least_bytes << doublings;

	for (enum heap_work work = WORK_SAMPLES; work <= WORK_STACK_KIB; work++)
		doublings = MAX(doublings, heap_budget_halvings(sampler->drain.budget, work));
	uint64_t bytes = least_bytes << MIN(doublings, MOST_DOUBLINGS);

	if (bytes != sampler->interval_bytes)
		AGENT_SET(&sampler->memory, lasting.interval_bytes, bytes);
	if (growth_bytes != sampler->growth_interval_bytes)
		AGENT_SET(&sampler->memory, lasting.growth_interval_bytes, growth_bytes);
	sampler->interval_bytes = bytes;
	sampler->growth_interval_bytes = growth_bytes;
}

/* The agent reads in place, so it hears only of a greenlet that cannot be freed under it. */
static void tell_greenlet(struct heap_sampler *sampler)
{
	for (size_t i = 0; i < PLAN_GREENLET_THREADS && !sampler->has_told_greenlet; i++) {
		struct plan_greenlet greenlet = sampler->process.plan->greenlets[i];

		sampler->has_told_greenlet =
			greenlet.is_lasting &&
			agent_memory_write(&sampler->memory,
					   offsetof(struct agent, count.exchange.control.greenlet),
					   &greenlet, sizeof(greenlet)) &&
			AGENT_SET(&sampler->memory, count.exchange.control.has_greenlet, true);
	}
}

static void write_anchors(struct heap_sampler *sampler)
{
	if (sampler->anchors)
		agent_memory_write(&sampler->memory, offsetof(struct agent, count.anchors),
				   sampler->anchors, sizeof(*sampler->anchors));
}

static void take_over(struct heap_sampler *sampler)
{
	struct agent_memory *memory = &sampler->memory;

	AGENT_SET(memory, count.exchange.control.owner, sampler->owner);
	AGENT_SET(memory, count.exchange.control.follows_tasks, sampler->follows_tasks);
	AGENT_SET(memory, count.exchange.control.may_wait, true);
	sampler->has_told_greenlet = false;
	write_anchors(sampler);
	sampler->interval_bytes = sampler->growth_interval_bytes = 0;
	set_intervals(sampler, 0);
}

/* Writes all that the agent needs for a start. */
static bool set_up(struct heap_sampler *sampler)
{
	take_over(sampler);
	return AGENT_SET(&sampler->memory, count.exchange.status.outcome, OUTCOME_NONE) &&
	       inject_fill(&sampler->injection, &sampler->memory);
}

/* The name comes from the process, so only its plain characters are kept. */
static void note_stray_library(struct heap_sampler *sampler, struct agent_findings *found)
{
	int length = (int)strnlen(found->stray_library, sizeof(found->stray_library));

	for (char *at = found->stray_library; at < found->stray_library + length; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	snprintf(sampler->note, sizeof(sampler->note),
		 "the heap of %d lacks the blocks of %.*s, which is bound to another malloc; only "
		 "the "
		 "new mappings of that malloc are counted",
		 sampler->process.pid, length, found->stray_library);
}

static const char *find_lack(const struct heap_sampler *sampler, const struct agent_findings *found)
{
	uint64_t namespaces;

	if (found->gaps & GAP_NO_OBJECTS)
		return "small objects, since another tool has replaced CPython's allocator";
	if (found->gaps & GAP_NO_MALLOC)
		return "native blocks, since its malloc is not in a shared library";
	if (found->gaps & GAP_NO_LATER_LIBRARIES)
		return "the blocks of libraries that it loads from now on";
	if (found->namespace_count &&
	    agent_memory_read_at(&sampler->memory, found->namespace_count, &namespaces,
				 sizeof(namespaces)) &&
	    namespaces > 1)
		return "the blocks of libraries that it loaded with dlmopen, which have another "
		       "malloc";
	return NULL;
}

/* The process can open a namespace at any time, so this is done again and again. */
static void note_gaps(struct heap_sampler *sampler, int64_t now_ns)
{
	struct agent_findings found;

	sampler->next_gaps_ns = now_ns + GAPS_EVERY_NS;
	if (!AGENT_GET(&sampler->memory, lasting.findings, &found))
		return;
	const char *lack = find_lack(sampler, &found);

	if (lack)
		snprintf(sampler->note, sizeof(sampler->note), "the heap of %d lacks %s",
			 sampler->process.pid, lack);
	else if (found.gaps & GAP_UNKNOWN_MALLOC)
		note_stray_library(sampler, &found);
}

static void run(struct heap_sampler *sampler, const struct agent_exchange *exchange, int64_t now_ns)
{
	sampler->drain.tail = (uint32_t)exchange->control.tail;
	sampler->drain.charged = (struct agent_status){ 0 };
	sampler->has_started = true;
	sampler->lost_boots = sampler->busy_starts = sampler->dangerous_stops = 0;
	sampler->note[0] = '\0';
	note_gaps(sampler, now_ns);
	set_counting(sampler, true);
	enter(sampler, PHASE_RUNNING, now_ns);
}

/* Loading can take any time, so the sampler keeps trying, ever more rarely. */
static void wait_for_loader(struct heap_sampler *sampler, int64_t now_ns)
{
	int64_t rest_ns = NS_PER_MS << MIN(sampler->busy_starts / 2, 10);

	sampler->busy_starts++;
	sampler->stops_to_pass = STOPS_PASSED_FOR_OTHERS;
	if (rest_ns >= REST_NS)
		snprintf(sampler->note, sizeof(sampler->note),
			 "the heap of %d is not sampled until it has finished loading libraries",
			 sampler->process.pid);
	rest(sampler, rest_ns, now_ns);
}

static void on_outcome(struct heap_sampler *sampler, const struct agent_exchange *exchange,
		       int64_t now_ns)
{
	switch (exchange->status.outcome) {
	case OUTCOME_STARTED:
		run(sampler, exchange, now_ns);
		break;
	case OUTCOME_BUSY:
		wait_for_loader(sampler, now_ns);
		break;
	case OUTCOME_FINALIZING:
		rest(sampler, REST_NS, now_ns);
		break;
	case OUTCOME_UNKNOWN_LOADER:
		heap_sampler_refuse(sampler, "its C library is neither glibc nor musl 1.2.2 or "
					     "later, or is linked statically");
		break;
	case OUTCOME_NO_INTERPRETER:
		heap_sampler_refuse(
			sampler, sampler->has_started
					 ? "it has unloaded its interpreter"
					 : "its interpreter does not export CPython's functions");
		break;
	default:
		heap_sampler_refuse(sampler, "the kernel has refused a call of the agent's");
	}
}

static void follow_boot(struct heap_sampler *sampler, int64_t now_ns)
{
	struct agent_exchange exchange;

	if (!sampler->memory.address) {
		AUTO(fd_release) int dir = heap_process_open_live_dir(&sampler->process);

		if (inject_find(&sampler->memory, dir))
			set_up(sampler);
	}
	if (AGENT_GET(&sampler->memory, count.exchange, &exchange) && exchange.status.outcome)
		on_outcome(sampler, &exchange, now_ns);
	else if (now_ns - sampler->phase_ns <= BOOT_PATIENCE_NS)
		return;
	else if (++sampler->lost_boots < MOST_BOOTS)
		rest(sampler, 0, now_ns);
	else
		heap_sampler_refuse(sampler, "it could not map memory for the agent");
}

static void allow_wait(struct heap_sampler *sampler, int64_t now_ns)
{
	if (now_ns < sampler->next_wait_ns ||
	    heap_budget_halvings(sampler->drain.budget, WORK_WAIT_US))
		return;
	AGENT_SET(&sampler->memory, count.exchange.control.may_wait, true);
	sampler->next_wait_ns = now_ns + WAIT_GAP_NS;
}

static void follow_agent(struct heap_sampler *sampler, int64_t now_ns)
{
	struct agent_exchange exchange;

	if (!AGENT_GET(&sampler->memory, count.exchange, &exchange))
		return;
	if (exchange.control.owner != sampler->owner) {
		heap_sampler_refuse(sampler, "another profd has taken its agent over");
		return;
	}
	sampler->is_hurried = exchange.status.head - sampler->drain.tail >= HURRY_FROM_WORDS;
	drain_log(&sampler->drain, &exchange.status, sampler->interval_bytes);
	link_wake_if_due(sampler->process.link, now_ns);
	set_intervals(sampler, exchange.status.tracked);
	tell_greenlet(sampler);
	if (!exchange.control.may_wait)
		allow_wait(sampler, now_ns);
	if (now_ns >= sampler->next_gaps_ns)
		note_gaps(sampler, now_ns);
	if (exchange.status.has_retired) {
		set_counting(sampler, false);
		rest(sampler, REST_NS, now_ns);
	}
}

void heap_sampler_drain(struct heap_sampler *sampler, int64_t now_ns)
{
	if (sampler->phase == PHASE_BOOTING)
		follow_boot(sampler, now_ns);
	if (sampler->phase == PHASE_RUNNING)
		follow_agent(sampler, now_ns);
}

int64_t heap_sampler_step(struct heap_sampler *sampler, int64_t now_ns, bool has_run)
{
	sampler->has_run = has_run;
	heap_sampler_drain(sampler, now_ns);
	if (sampler->phase == PHASE_RESTING && now_ns - sampler->phase_ns >= sampler->rest_ns)
		await_stop(sampler, now_ns);
	if (sampler->phase == PHASE_RESTING)
		return sampler->phase_ns + sampler->rest_ns;
	// The thread is waiting for the agent's code, unless it has had no CPU for a long time.
	if (sampler->phase == PHASE_BOOTING)
		return now_ns +
		       CLAMP((now_ns - sampler->phase_ns) / 4, SHORTEST_BOOT_STEP_NS, STEP_NS);
	if (sampler->phase != PHASE_RUNNING)
		return now_ns + IDLE_STEP_NS;
	int64_t usual_ns = has_run ? STEP_NS : IDLE_STEP_NS;

	return now_ns + CLAMP((now_ns - sampler->phase_ns) / STEPS_PER_AGE, SHORTEST_STEP_NS,
			      sampler->is_hurried ? HURRIED_STEP_NS : usual_ns);
}

static struct heap_sampler *allocate(const struct heap_process *process, struct heap_budget *budget,
				     const struct control_settings *settings)
{
	struct heap_sampler *sampler = xcalloc(1, sizeof(*sampler));

	sampler->process = *process;
	sampler->settings = settings;
	sampler->has_run = true;
	sampler->memory.fd = -1;
	sampler->owner = (uint64_t)arc4random() << 32 | arc4random() | 1;
	sampler->drain = (struct drain){ &sampler->process, &sampler->memory, .budget = budget };
	return sampler;
}

struct heap_sampler *heap_sampler_create(const struct heap_process *process,
					 struct heap_budget *budget,
					 const struct control_settings *settings,
					 const char *refusal, int64_t now_ns)
{
	struct heap_sampler *sampler = allocate(process, budget, settings);

	if (refusal)
		heap_sampler_refuse(sampler, refusal);
	else
		await_stop(sampler, now_ns);
	// The heap of a process that sleeps through a whole recording is empty, and not unknown.
	set_counting(sampler, sampler->phase == PHASE_AWAITING_STOP);
	return sampler;
}

/* The child may have been forked before the agent came, or have been found after it retired. */
static bool find_inherited(struct heap_sampler *sampler, raddr_t address,
			   struct agent_exchange *out)
{
	AUTO(fd_release) int dir = heap_process_open_live_dir(&sampler->process);
	struct agent_memory *memory = &sampler->memory;
	uint8_t is_active, is_dismissed;
	uint64_t magic;

	if (!address || !open_memory(sampler, dir, NULL))
		return false;
	memory->address = address;
	return AGENT_GET(memory, lasting.setup.magic, &magic) && magic == AGENT_MAGIC &&
	       AGENT_GET(memory, lasting.is_active, &is_active) && is_active &&
	       AGENT_GET(memory, lasting.is_dismissed, &is_dismissed) && !is_dismissed &&
	       AGENT_GET(memory, count.exchange, out) && !out->control.owner;
}

struct heap_sampler *heap_sampler_inherit(const struct heap_process *process,
					  const struct heap_sampler *parent, int64_t now_ns)
{
	struct heap_sampler *sampler = allocate(process, parent->drain.budget, parent->settings);
	struct agent_exchange exchange;

	if (!find_inherited(sampler, parent->memory.address, &exchange)) {
		agent_memory_close(&sampler->memory);
		free(sampler);
		return NULL;
	}
	take_over(sampler);
	run(sampler, &exchange, now_ns);
	follow_agent(sampler, now_ns);
	return sampler;
}

void heap_sampler_destroy(struct heap_sampler *sampler, int64_t now_ns)
{
	if (!sampler)
		return;
	heap_sampler_drain(sampler, now_ns);
	dismiss(sampler);
	free(sampler);
}

void heap_sampler_on_window(struct heap_sampler *sampler, bool follows_tasks)
{
	if (follows_tasks != sampler->follows_tasks && sampler->phase != PHASE_AWAITING_STOP)
		AGENT_SET(&sampler->memory, count.exchange.control.follows_tasks, follows_tasks);
	sampler->follows_tasks = follows_tasks;
}

void heap_sampler_on_anchors(struct heap_sampler *sampler, const struct chase_table *anchors)
{
	sampler->anchors = anchors;
	if (sampler->phase != PHASE_AWAITING_STOP)
		write_anchors(sampler);
}

bool heap_sampler_wants_stop(const struct heap_sampler *sampler)
{
	return sampler->phase == PHASE_AWAITING_STOP;
}

void heap_sampler_on_stop(struct heap_sampler *sampler, pid_t tid, int64_t now_ns)
{
	struct proc_status status;
	struct error err;

	// The thread that found the loader busy may be the very one that keeps it so.
	if (tid == sampler->booted_tid && sampler->stops_to_pass) {
		sampler->stops_to_pass--;
		return;
	}
	if (sampler->phase != PHASE_AWAITING_STOP || !procfs_status_of(tid, &status))
		return;
	// Each thread has filters of its own, so the next one that stops may have others.
	if (!inject_is_safe(&sampler->process.filters, tid, &status, &err)) {
		if (++sampler->dangerous_stops >= MOST_DANGEROUS_STOPS)
			heap_sampler_refuse(sampler, err.message);
	} else if ((!sampler->memory.address || set_up(sampler)) &&
		   inject_divert(&sampler->injection, &sampler->memory, tid)) {
		sampler->booted_tid = tid;
		enter(sampler, PHASE_BOOTING, now_ns);
	}
}

bool heap_sampler_is_refused(const struct heap_sampler *sampler)
{
	return sampler->phase == PHASE_REFUSED;
}

bool heap_sampler_is_starting(const struct heap_sampler *sampler, int64_t now_ns)
{
	if (sampler->has_started || now_ns - sampler->phase_ns >= STARTING_PATIENCE_NS)
		return false;
	return sampler->phase == PHASE_BOOTING ||
	       (sampler->phase == PHASE_AWAITING_STOP && sampler->has_run && !sampler->busy_starts);
}

const char *heap_sampler_note(const struct heap_sampler *sampler)
{
	return sampler->note;
}

bool heap_foresee(const struct filter_source *filters, int dir, int live_dir, struct error *err)
{
	enum filters_answer answer = inject_foresee(filters, dir, err);
	struct agent_memory memory;

	if (answer == FILTERS_REFUSE || !agent_memory_open(&memory, live_dir, err))
		return false;
	agent_memory_close(&memory);
	return answer == FILTERS_ALLOW ||
	       fail(err, ERR_UNAVAILABLE,
		    "without BPF, only an attach can read its seccomp filter");
}
