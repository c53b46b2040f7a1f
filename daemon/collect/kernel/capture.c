#include "daemon/collect/kernel/capture.h"

#include "common/base/buffer.h"
#include "common/base/io.h"
#include "common/base/prefetch.h"
#include "daemon/collect/kernel/items.h"
#include "daemon/collect/model/fatal.h"
#include "daemon/collect/model/poll.h"
#include "daemon/collect/model/sample.h"
#include "daemon/sys/perf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

/* Two events with a link each, and the clock of a stop for the heap or a pause. */
#define FDS_PER_THREAD 5
/* A new period costs the thread an interrupt, so each serves many ticks. */
#define TICKS_PER_PERIOD 32
#define SHORTEST_SAME_PERIOD_NS (200 * NS_PER_MS)
#define JITTER_PERCENT 15
/* A clock keeps this period for as long as the tracer takes to change it. */
#define SHORTEST_PERIOD_NS (200 * NS_PER_US)
/* Draining must end even while samples come faster than they are taken. */
#define MOST_PIECES_PER_DRAIN 20000
#define MOST_CPUS 8192

#define LARGE_RING_BYTES (1 << 20)
#define SMALL_RING_BYTES (1 << 17)
/* The small ring serves once half of it has been enough for each second of this time. */
#define LIGHT_LOAD_NS (10 * NS_PER_S)

struct kernel_capture {
	struct sampling *sampling;
	struct seat seat;
	VEC(struct buffer) unfinished; /* the pieces of a sample so far, for each CPU */
	VEC(pid_t) due;		       /* threads whose clocks need a new period */
	change_vec changes;
	int64_t wall_minus_monotonic_ns;
	size_t pieces_left;

	size_t drained_bytes; /* since `counted_ns`, which is at most a second ago */
	int64_t counted_ns, heavy_load_ns;
};

struct event {
	int fd, link_fd;
};

struct captured_thread {
	struct event clock, faults;
	int64_t period_ns, set_for_ns; /* the clock's, and what it should be on average */
	int64_t longest_tick_ns, carried_ns, clock_ns;
	uint32_t ticks_on_period, overruns;
	uint64_t charged_bytes;
	bool is_due;
};

static struct kernel_capture *capture_of(const struct process *process)
{
	return process->trigger_state;
}

static const struct programs *programs_of(const struct process *process)
{
	return capture_of(process)->seat.programs;
}

/* The key of a thread, or of the image if `tid` is 0. */
static uint64_t key_of(const struct process *process, pid_t tid)
{
	return cookie_of(capture_of(process)->seat.number, process->target.image, tid);
}

/* No two images share one, not even those of tracers that have the same seat in turn. */
static uint64_t settled_salt_of(const struct process *process)
{
	return (capture_of(process)->seat.shared->owner +
		process->target.image * (uint64_t)KERNEL_SEATS) *
	       UINT64_C(0xbf58476d1ce4e5b9);
}

static uint32_t frame_bytes_of(const struct capture_plan *plan)
{
	uint32_t last = MAX(MAX(MAX(plan->frame_previous, plan->frame_code),
				MAX(plan->frame_position, plan->frame_extra)),
			    MAX(plan->frame_owner, plan->frame_is_entry));

	return MIN(last, KERNEL_FRAME_BYTES) / 8 * 8 + 8;
}

static void settle_code(const struct process *process, uint64_t code, bool settle)
{
	struct kernel_capture *capture = capture_of(process);
	uint64_t key = code ^ settled_salt_of(process);
	volatile uint64_t *ways = programs_of(process)->board->settled[settled_bucket(key)];
	size_t chosen = (size_t)governor_random(&capture->sampling->governor, 0, SETTLED_WAYS - 1);

	for (size_t way = 0; way < SETTLED_WAYS; way++) {
		if (ways[way] == key)
			ways[way] = 0;
		if (!ways[way])
			chosen = way;
	}
	if (settle)
		ways[chosen] = key;
}

/* Where the map is full, the process's samples have no endpoint. */
static void update_anchors(struct process *process)
{
	uint64_t key = key_of(process, 0);

	if (process->anchors)
		bpf_map_update_elem(programs_of(process)->chases_fd, &key, process->anchors,
				    BPF_ANY);
}

static bool start_process(struct process *process, struct error *err)
{
	const struct capture_plan *plan = &process->discovery.plan;
	struct kernel_image image = { *plan, frame_bytes_of(plan), process->target.uid,
				      .main_stack_top = process->totals.stat.stack_top,
				      .settled_salt = settled_salt_of(process) };
	uint64_t key = key_of(process, 0);

	if (image.frame_bytes > KERNEL_FRAME_BYTES)
		return fail(err, ERR_UNSUPPORTED, "its frames are too large for the BPF program");
	if (bpf_map_update_elem(programs_of(process)->images_fd, &key, &image, BPF_ANY) < 0)
		return fail_errno(err, "a BPF map is full");
	MAP_EACH(slot, &process->settled)
		settle_code(process, slot->key, true);
	update_anchors(process);
	seat_name_image(&capture_of(process)->seat, process->target.pid, process->target.image);
	return true;
}

static void update_plan(struct process *process)
{
	uint64_t key = key_of(process, 0);
	struct kernel_image image;

	if (bpf_map_lookup_elem(programs_of(process)->images_fd, &key, &image) < 0)
		return;
	image.plan = process->discovery.plan;
	bpf_map_update_elem(programs_of(process)->images_fd, &key, &image, BPF_EXIST);
}

static void settle_codes(struct process *process, const struct link_codes *codes, bool settle)
{
	for (size_t i = 0; i < codes->count; i++)
		settle_code(process, codes->addresses[i], settle);
}

static void stop_process(struct process *process)
{
	uint64_t key = key_of(process, 0);

	MAP_EACH(slot, &process->settled)
		settle_code(process, slot->key, false);
	bpf_map_delete_elem(programs_of(process)->images_fd, &key);
	bpf_map_delete_elem(programs_of(process)->chases_fd, &key);
}

static void close_event(struct event *event)
{
	fd_release(&event->link_fd);
	fd_release(&event->fd);
}

static bool open_event(struct event *event, const struct thread *thread, enum perf_sw_ids what,
		       int64_t period)
{
	struct perf_request request = { what, PERF_USER | PERF_KERNEL, (uint64_t)period,
					.disabled = true, .ends_at_exec = true };

	uint64_t cookie = key_of(thread->process, thread->tid) |
			  (what == PERF_COUNT_SW_TASK_CLOCK ? 0 : COOKIE_OF_FAULTS);

	event->fd = perf_open(thread->tid, request);
	event->link_fd = event->fd < 0
				 ? -1
				 : programs_attach(programs_of(thread->process), event->fd, cookie);
	return event->link_fd >= 0;
}

static bool start_thread(struct sampling *sampling, struct thread *thread, struct first_tick first,
			 const struct proc_stat *stat)
{
	uint64_t key = key_of(thread->process, thread->tid);
	struct kernel_thread entry = { thread->stack.identity.inner_tid,
				       .pthread = thread->stack.identity.pthread };
	int64_t after_ns = MAX(first.after_ns,
			       MIN(SHORTEST_PERIOD_NS, governor_period_ns(&sampling->governor)));
	struct captured_thread state = { { -1, -1 },
					 { -1, -1 },
					 after_ns,
					 .longest_tick_ns = MAX(first.weight_ns, after_ns),
					 .carried_ns = first.weight_ns - first.after_ns };

	(void)stat;
	errno = EMFILE;
	// An event that is opened after an exec would outlast it, so the memory is checked
	// afterwards.
	bool is_open = sampling->spare_fds >= FDS_PER_THREAD &&
		       open_event(&state.clock, thread, PERF_COUNT_SW_TASK_CLOCK, after_ns) &&
		       open_event(&state.faults, thread, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1) &&
		       remote_file_alive(thread->process->target.mem_fd) &&
		       bpf_map_update_elem(programs_of(thread->process)->threads_fd, &key, &entry,
					   BPF_ANY) == 0;

	if (!is_open) {
		close_event(&state.clock);
		close_event(&state.faults);
		return false;
	}
	perf_enable(state.faults.fd);
	perf_enable(state.clock.fd);
	sampling->spare_fds -= FDS_PER_THREAD;
	thread->trigger_state = xmemdup(&state, sizeof(state));
	thread->process->sees_faults = true;
	return true;
}

static struct amounts take_touched(struct captured_thread *state, uint64_t touched_bytes)
{
	struct amounts amounts = { .touched_bytes = touched_bytes -
						    MIN(state->charged_bytes, touched_bytes) };

	state->charged_bytes += amounts.touched_bytes;
	return amounts;
}

static void charge_tail(struct sampling *sampling, struct thread *thread, uint64_t touched_bytes)
{
	struct amounts amounts = take_touched(thread->trigger_state, touched_bytes);

	if (amounts.touched_bytes)
		sample_again(sampling, thread, MEMO_TOUCHING, amounts);
}

static void settle_touched(struct sampling *sampling, struct thread *thread)
{
	struct kernel_capture *capture = capture_of(thread->process);
	uint64_t key = key_of(thread->process, thread->tid);
	struct kernel_thread entry;

	// The count is read first, so that every sample that it includes has been drained.
	if (bpf_map_lookup_elem(programs_of(thread->process)->threads_fd, &key, &entry) < 0)
		return;
	kernel_capture_drain(capture);
	charge_tail(sampling, thread, entry.touched_bytes);
}

static void settle(struct sampling *sampling, struct thread *thread, enum settle_reason reason)
{
	if ((reason == SETTLE_NOW || reason == SETTLE_FOR_REST) &&
	    thread->memos & 1U << MEMO_TOUCHING)
		settle_touched(sampling, thread);
}

static void stop_thread(struct sampling *sampling, struct thread *thread)
{
	struct captured_thread *state = thread->trigger_state;
	uint64_t key = key_of(thread->process, thread->tid);

	close_event(&state->clock);
	close_event(&state->faults);
	settle_touched(sampling, thread);
	bpf_map_delete_elem(programs_of(thread->process)->threads_fd, &key);
	sampling->spare_fds += FDS_PER_THREAD;
	free(state);
}

static void set_period(struct captured_thread *state, int64_t period_ns)
{
	state->longest_tick_ns = MAX(state->period_ns, period_ns);
	state->period_ns = period_ns;
	state->ticks_on_period = 0;
	perf_set_period(state->clock.fd, (uint64_t)period_ns);
}

static void hurry(struct sampling *sampling, struct thread *thread)
{
	struct captured_thread *state = thread->trigger_state;

	(void)sampling;
	state->set_for_ns = 0;
	set_period(state, MIN(state->period_ns, SHORTEST_PERIOD_NS));
}

const struct trigger_ops kernel_trigger = {
	.has_clock = true,
	.update_plan = update_plan,
	.start_process = start_process,
	.stop_process = stop_process,
	.settle_codes = settle_codes,
	.update_anchors = update_anchors,
	.start_thread = start_thread,
	.stop_thread = stop_thread,
	.settle = settle,
	.hurry = hurry,
};

static struct amounts weigh(struct kernel_capture *capture, struct thread *thread,
			    const struct kernel_tick *tick)
{
	struct sampling *sampling = capture->sampling;
	struct captured_thread *state = thread->trigger_state;
	// A tick stands in for those that the program left out, but not for all that found no room.
	int64_t most_ns = tick->overruns == state->overruns ? INT64_MAX : state->longest_tick_ns;
	int64_t period_ns = CLAMP(tick->clock_ns - state->clock_ns, 0, most_ns) + state->carried_ns;
	uint64_t cpu_ns = (uint64_t)account_tick(&thread->account, period_ns, tick->cpu_ns,
						 sampling->scheduler_tick_ns);

	thread->process->target.link->overruns += tick->overruns - state->overruns;
	state->overruns = tick->overruns;
	state->clock_ns = tick->clock_ns;
	state->carried_ns = 0;
	state->ticks_on_period++;
	if ((state->ticks_on_period >=
		     MAX(TICKS_PER_PERIOD, SHORTEST_SAME_PERIOD_NS / state->period_ns) ||
	     llabs(thread_period_ns(sampling, thread) - state->set_for_ns) >
		     state->set_for_ns / 8) &&
	    !state->is_due) {
		state->is_due = true;
		vec_push(&capture->due, thread->tid);
	}
	struct amounts amounts = account_take_queued(&thread->account, tick->queued_ns);

	*(tick->in_kernel ? &amounts.system_ns : &amounts.user_ns) = cpu_ns;
	return amounts;
}

static void take_sample(struct kernel_capture *capture, const void *items, size_t bytes)
{
	struct sampling *sampling = capture->sampling;
	const struct kernel_tick *tick = items_tick(items, bytes);
	struct thread *thread = tick ? map_get(&sampling->threads, cookie_tid(tick->cookie)) : NULL;

	if (!thread || thread->trigger != &kernel_trigger ||
	    key_of(thread->process, thread->tid) != tick->cookie)
		return;
	int64_t time_ns = tick->time_ns + capture->wall_minus_monotonic_ns;

	sampling->governor.held_ns += tick->cost_ns;
	poll_note_running(sampling, thread);
	if (tick->cause == CAUSE_BURST_END) {
		charge_tail(sampling, thread, tick->touched_bytes);
		return;
	}
	thread->stack.identity.pthread = tick->pthread ?: thread->stack.identity.pthread;
	items_unpack(items, bytes, &thread->process->discovery.plan, sampling->copy);
	if (tick->cause == CAUSE_CLOCK)
		sample_send_at(sampling, thread, weigh(capture, thread, tick), SAMPLE_CPU, 0,
			       time_ns);
	else if (tick->cause != CAUSE_FAULT)
		sample_send_at(sampling, thread, (struct amounts){ 0 },
			       tick->cause == CAUSE_DYING ? SAMPLE_DYING : SAMPLE_SIGNALLED, 0,
			       time_ns);
	else
		sample_send_at(sampling, thread,
			       take_touched(thread->trigger_state, tick->touched_bytes), 0,
			       1U << MEMO_TOUCHING, time_ns);
}

static void take_change(struct kernel_capture *capture, const struct change *change)
{
	struct process *process = map_get(&capture->sampling->processes, (uint64_t)change->pid);

	if (change->kind != CHANGE_SIGNAL)
		vec_push(&capture->changes, *change);
	else if (process)
		fatal_record_signal(capture->sampling, process, &change->signal,
				    change->time_ns + capture->wall_minus_monotonic_ns);
}

static int on_piece(void *context, void *data, size_t bytes)
{
	struct kernel_capture *capture = context;
	const struct kernel_piece *piece = data;

	prefetch(data, bytes);
	capture->drained_bytes += bytes;
	if (piece->is_change) {
		take_change(capture, (const void *)(piece + 1));
	} else if (piece->is_first && piece->is_last) {
		take_sample(capture, piece + 1, bytes - sizeof(*piece));
	} else if (piece->cpu < MOST_CPUS) {
		while (capture->unfinished.len <= piece->cpu)
			vec_push(&capture->unfinished, (struct buffer){ 0 });
		struct buffer *sample = &capture->unfinished.items[piece->cpu];

		// The program sends no last piece after one that found no room.
		if (piece->is_first)
			sample->len = 0;
		buffer_append(sample, piece + 1, bytes - sizeof(*piece));
		if (piece->is_last)
			take_sample(capture, sample->data, sample->len);
	}
	return --capture->pieces_left ? 0 : -EAGAIN;
}

/* The period varies, so that it cannot stay in step with work that repeats. */
static void renew_periods(struct kernel_capture *capture)
{
	struct governor *governor = &capture->sampling->governor;

	VEC_EACH(tid, &capture->due) {
		const struct thread *thread = map_get(&capture->sampling->threads, (uint64_t)*tid);
		struct captured_thread *state = thread->trigger_state;
		int64_t period_ns = thread_period_ns(capture->sampling, thread);
		int64_t jitter_ns = period_ns * JITTER_PERCENT / 100;

		state->is_due = false;
		state->set_for_ns = period_ns;
		set_period(state,
			   governor_random(governor, period_ns - jitter_ns, period_ns + jitter_ns));
	}
	capture->due.len = 0;
}

static void tell_settings(struct kernel_capture *capture)
{
	const struct sampling *sampling = capture->sampling;
	struct kernel_seat *seat = capture->seat.shared;

	seat->period_ns = governor_period_ns(&sampling->governor);
	seat->shortest_gap_ns = governor_period_at_age_ns(&sampling->governor, 0) / 4;
	seat->wants_native = sampling->settings.native;
	seat->wants_context = sampling->wants_context;
	seat->follows_children = sampling->settings.children;
}

void kernel_capture_drain(struct kernel_capture *capture)
{
	tell_settings(capture);
	capture->sampling->now_ns = clock_monotonic_ns();
	capture->wall_minus_monotonic_ns = clock_wall_ns() - capture->sampling->now_ns;
	capture->pieces_left = MOST_PIECES_PER_DRAIN;
	ring_buffer__consume(capture->seat.ring);
	renew_periods(capture);
}

bool kernel_capture_take_changes(struct kernel_capture *capture, change_vec *out)
{
	VEC_EACH(change, &capture->changes)
		vec_push(out, *change);
	capture->changes.len = 0;
	return __atomic_exchange_n(&capture->seat.shared->has_lost_changes, 0, __ATOMIC_RELAXED);
}

bool kernel_capture_has_changes(const struct kernel_capture *capture)
{
	return capture->changes.len;
}

bool kernel_capture_find_end(struct kernel_capture *capture, pid_t pid, struct change *out)
{
	kernel_capture_drain(capture);
	VEC_EACH(change, &capture->changes) {
		if (change->kind == CHANGE_ENDED && change->pid == pid) {
			*out = *change;
			return true;
		}
	}
	return false;
}

void kernel_capture_fit_ring(struct kernel_capture *capture)
{
	const struct sampling *sampling = capture->sampling;
	int64_t now_ns = sampling->now_ns;

	// A native stack can fill the small ring by itself, and --heap holds threads unannounced.
	if (capture->drained_bytes > SMALL_RING_BYTES / 2 || sampling->settings.native ||
	    sampling->settings.heap)
		capture->heavy_load_ns = now_ns;
	if (now_ns - capture->counted_ns >= NS_PER_S) {
		capture->counted_ns = now_ns;
		capture->drained_bytes = 0;
	}
	uint32_t bytes = now_ns - capture->heavy_load_ns < LIGHT_LOAD_NS ? LARGE_RING_BYTES
									 : SMALL_RING_BYTES;

	// No thread may be left at a stop while the tracer waits for the kernel.
	if (bytes == capture->seat.ring_bytes || sampling->hold.lasting_pid ||
	    sampling->hold.busy.len)
		return;
	capture->pieces_left = SIZE_MAX;
	// If that fails, the old ring stays until the load changes again.
	if (!seat_resize_ring(&capture->seat, bytes, NULL))
		capture->seat.ring_bytes = bytes;
	kernel_capture_drain(capture);
}

void kernel_capture_ask_for_wake_up(struct kernel_capture *capture)
{
	capture->seat.shared->wakes_for_sample = true;
}

const struct seat *kernel_capture_seat(const struct kernel_capture *capture)
{
	return &capture->seat;
}

static int read_filter(void *seat, pid_t tid, unsigned index, struct sock_filter *out)
{
	return programs_read_filter(((const struct seat *)seat)->programs, tid, index, out);
}

struct kernel_capture *kernel_capture_create(struct sampling *sampling,
					     const struct programs *programs, struct error *err)
{
	struct kernel_capture *capture = xcalloc(1, sizeof(*capture));

	*capture = (struct kernel_capture){ sampling,
					    { .on_record = on_piece, .context = capture },
					    .heavy_load_ns = clock_monotonic_ns() };
	if (!seat_take(&capture->seat, programs, LARGE_RING_BYTES, err)) {
		free(capture);
		return NULL;
	}
	tell_settings(capture);
	sampling->filters = (struct filter_source){ read_filter, &capture->seat };
	return capture;
}
