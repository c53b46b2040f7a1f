/*
 * A stack is exact if its thread cannot have run bytecode while it was read: it slept, was held, or
 * lacked a GIL whose holder did either. A process that only sleeps is therefore never even traced.
 */
#include "daemon/snapshot/reader/dump.h"

#include "common/base/clock.h"
#include "daemon/snapshot/reader/tasks.h"

#define ROUNDS 5
#define AGREEING_READS 4
#define UNSTOPPED_READS 200
#define VALUE_BYTES_PER_LEVEL 128
#define VALUE_LEVELS_MAX 32
#define LOCALS_MAX_BYTES ((size_t)4 << 20)
#define ASKING_CPU_NS (500 * NS_PER_US)
/* No tracer of ours keeps a thread this long. */
#define LONGEST_SAMPLE_STOP_NS (500 * NS_PER_MS)

/* One pass over the threads, between two surveys. */
struct round {
	survey before, after;
	struct attempt {
		struct dump_reading reading;
		bool read;
	} * attempts;		/* one for each thread of `before` */
	struct map held;	/* the threads that the pause held from before to after */
	struct map gil_holders; /* the facts of each, by its interpreter */
};

struct dumper {
	struct dump dump;
	struct map threads; /* by tid */
	survey first, last;
};

static void look_at_states(struct dump *dump)
{
	dump->states.len = 0;
	dump->states_whole = states_threads(&dump->objects, &dump->states);
	dump->look++;
}

static struct dump_thread *thread_for(struct dumper *dumper, const struct thread_facts *facts)
{
	struct dump_thread *thread = map_get(&dumper->threads, (uint64_t)facts->tid);

	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		map_put(&dumper->threads, (uint64_t)facts->tid, thread);
	}
	if (dump_wait_reason(&dumper->dump, facts) == WAIT_GIL)
		thread->asking_until_cpu_ns = facts->cpu_ns + ASKING_CPU_NS;
	return thread;
}

/* A recording stops threads for its samples, and that looks the same as a debugger's stop. */
static bool is_passing_stop(const struct dumper *dumper, const struct thread_facts *facts,
			    bool first_round)
{
	const struct thread_facts *first = survey_find(&dumper->first, facts->tid);

	if (facts->state != 't')
		return false;
	if (first_round)
		return facts->off_cpu_ns < LONGEST_SAMPLE_STOP_NS;
	return !first || first->state != 't' || first->slices != facts->slices;
}

static void keep(struct dumper *dumper, struct dump_thread *thread,
		 const struct thread_facts *facts, struct dump_reading *reading, bool stopped_by_us)
{
	const struct thread_facts *first = survey_find(&dumper->first, facts->tid);

	reading_deinit(&thread->reading);
	thread->reading = *reading;
	*reading = (struct dump_reading){ 0 };
	thread->facts = *facts;
	thread->running = stopped_by_us || facts->state == 'R';
	thread->reason = thread->running ? WAIT_UNKNOWN : dump_wait_reason(&dumper->dump, facts);
	// A thread that waits for the GIL wakes every few milliseconds, to ask for it.
	if (thread->running && facts->cpu_ns < thread->asking_until_cpu_ns &&
	    !thread->reading.holds_gil) {
		thread->running = false;
		thread->reason = WAIT_GIL;
	}
	if (first && first->slices == facts->slices && first->state != 'R')
		thread->facts.off_cpu_ns = first->off_cpu_ns;
	else
		thread->facts.off_cpu_ns = MAX(facts->off_cpu_ns, 0);
}

static bool kept_still(const struct round *round, pid_t tid)
{
	return map_get(&round->held, (uint64_t)tid) ||
	       survey_thread_was_still(&round->before, &round->after, tid);
}

static void note_gil_holders(struct dump *dump, struct round *round)
{
	VEC_EACH(state, &dump->states) {
		if (states_gil_holder(&dump->objects, state->interp) != state->address)
			continue;
		VEC_EACH(facts, &round->before)
			if (facts->inner_tid == state->inner_tid)
				map_put(&round->gil_holders, state->interp, facts);
	}
}

static bool is_exact(const struct round *round, const struct thread_facts *facts,
		     const struct dump_reading *reading)
{
	const struct thread_facts *holder = map_get(&round->gil_holders, reading->interp);

	return kept_still(round, facts->tid) || (holder && kept_still(round, holder->tid));
}

static bool is_settled(const struct dump *dump, const struct dump_thread *thread)
{
	return thread->certainty == STACK_EXACT &&
	       (!dump->native || thread->reading.native_stack.len);
}

static void read_threads(struct dumper *dumper, struct round *round, bool all_that_moved)
{
	struct dump *dump = &dumper->dump;

	VEC_EACH(facts, &round->before) {
		dump->some_sleep_on_locks |= dump_wait_reason(dump, facts) == WAIT_LOCK;
		if (snapshot_held(dump->snapshot, facts->tid))
			map_put(&round->held, (uint64_t)facts->tid, round);
	}
	look_at_states(dump);
	note_gil_holders(dump, round);
	round->attempts = xcalloc(round->before.len, sizeof(*round->attempts));
	for (size_t i = 0; i < round->before.len; i++) {
		const struct thread_facts *facts = &round->before.items[i];
		const struct dump_thread *thread = thread_for(dumper, facts);

		if (!is_settled(dump, thread) ||
		    (all_that_moved && (thread->facts.slices != facts->slices || thread->running)))
			round->attempts[i].read =
				dump_read_thread(dump, facts, &round->attempts[i].reading);
	}
}

/* Returns how many threads need another look. */
static size_t judge(struct dumper *dumper, struct round *round, bool first_round)
{
	size_t left = 0;

	for (size_t i = 0; i < round->before.len; i++) {
		const struct thread_facts *facts = &round->before.items[i];
		struct dump_thread *thread = thread_for(dumper, facts);
		struct attempt *attempt = &round->attempts[i];
		bool passing = is_passing_stop(dumper, facts, first_round);

		if (attempt->read && is_exact(round, facts, &attempt->reading) &&
		    !(first_round && (passing || facts->state == 'R'))) {
			// Another thread's GIL holds the Python frames still, but not those of C.
			if (!kept_still(round, facts->tid))
				buffer_deinit(&attempt->reading.native_stack);
			keep(dumper, thread, facts, &attempt->reading,
			     passing || map_get(&round->held, (uint64_t)facts->tid));
			thread->certainty = STACK_EXACT;
		}
		left += !is_settled(&dumper->dump, thread) &&
			survey_find(&round->after, facts->tid);
		reading_deinit(&attempt->reading);
	}
	return left;
}

static void copy_survey(survey *to, const survey *from)
{
	to->len = 0;
	VEC_EACH(facts, from)
		vec_push(to, *facts);
}

static bool run_round(struct dumper *dumper, size_t number, size_t *out_left, struct error *err)
{
	struct snapshot *snapshot = dumper->dump.snapshot;
	struct round round = { 0 };

	if (number)
		snapshot_pause(snapshot, PAUSE_MAX_NS);
	bool ok = snapshot_survey(snapshot, &round.before, err);

	if (!number)
		copy_survey(&dumper->first, &round.before);
	read_threads(dumper, &round, number == 1);
	if (!snapshot_resume(snapshot))
		map_deinit(&round.held);
	ok = ok && snapshot_survey(snapshot, &round.after, err);
	*out_left = judge(dumper, &round, !number);
	copy_survey(&dumper->last, &round.after);
	vec_deinit(&round.before);
	vec_deinit(&round.after);
	free(round.attempts);
	map_deinit(&round.held);
	map_deinit(&round.gil_holders);
	return ok;
}

/* For a thread that will not stop. One that is busy in the kernel or in C has steady frames. */
static void read_unstopped(struct dumper *dumper, struct dump_thread *thread,
			   const struct thread_facts *facts)
{
	struct dump *dump = &dumper->dump;
	struct dump_reading previous = { 0 }, latest = { 0 };
	size_t agreeing = 0;

	look_at_states(dump);
	for (size_t i = 0; i < UNSTOPPED_READS && agreeing < AGREEING_READS; i++) {
		reading_deinit(&previous);
		previous = latest;
		dump->look++;
		if (!dump_read_thread(dump, facts, &latest))
			agreeing = 0;
		else
			agreeing =
				agreeing && readings_agree(&previous, &latest) ? agreeing + 1 : 1;
	}
	if (agreeing < AGREEING_READS)
		reading_deinit(&latest);
	else
		thread->certainty = STACK_UNVERIFIED;
	keep(dumper, thread, facts, &latest, false);
	reading_deinit(&previous);
}

static void gather(struct dumper *dumper)
{
	VEC_EACH(facts, &dumper->last) {
		struct dump_thread *thread = thread_for(dumper, facts);

		if (thread->certainty != STACK_EXACT)
			read_unstopped(dumper, thread, facts);
		thread->slept_throughout =
			facts->state != 'R' && thread->certainty == STACK_EXACT &&
			survey_thread_was_still(&dumper->first, &dumper->last, facts->tid);
		vec_push(&dumper->dump.threads, thread);
	}
}

/* What is allocated here goes with the process. */
bool dump_answer(struct snapshot *snapshot, json_t *answer, struct error *err)
{
	json_int_t level = json_integer_value(json_object_get(snapshot->options, "locals"));
	struct dumper *dumper = xcalloc(1, sizeof(*dumper));
	struct dump *dump = &dumper->dump;
	size_t left = 1;

	*dump = (struct dump){
		.snapshot = snapshot,
		.objects = image_objects(snapshot->image),
		.native = json_is_true(json_object_get(snapshot->options, "native")),
		.value_bytes = (size_t)CLAMP(level, 0, VALUE_LEVELS_MAX) * VALUE_BYTES_PER_LEVEL,
		.locals_budget = LOCALS_MAX_BYTES,
	};
	image_find_greenlets(snapshot->image);
	gils_refresh(&dump->gils, &dump->objects, clock_monotonic_ns());
	for (size_t round = 0; round < ROUNDS && left; round++)
		if (!run_round(dumper, round, &left, err))
			return false;
	gather(dumper);
	dump_find_owners(dump);
	dump_describe(dump, answer);
	return tasks_add_to_dump(snapshot, answer, err);
}
