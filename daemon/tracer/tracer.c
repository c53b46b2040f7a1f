#include "daemon/tracer/tracer.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/ipc/packet.h"
#include "daemon/ipc/snapshot.h"
#include "daemon/tracer/glance.h"
#include "daemon/tracer/gpu.h"
#include "daemon/tracer/heap.h"
#include "daemon/tracer/image.h"
#include "daemon/tracer/kernel.h"
#include "daemon/tracer/leave.h"
#include "daemon/tracer/pause.h"
#include "daemon/tracer/poll.h"
#include "daemon/tracer/sample.h"
#include "daemon/tracer/stops.h"
#include "daemon/tracer/ticks.h"
#include "daemon/tracer/touch.h"
#include "daemon/tracer/windows.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* Well inside the watchdog's limit. */
#define CHORES_EVERY_NS (50 * NS_PER_MS)
#define IDLE_CHORES_EVERY_NS (100 * NS_PER_MS)
#define SLACK_NS (17 * NS_PER_MS)
#define CHUNK_EVERY_NS NS_PER_S
#define SITE_PATIENCE_NS (5 * NS_PER_S)
#define WAKE_UP_NS (20 * NS_PER_US)
#define PACKETS_PER_TURN 64
#define NICENESS (-10)
#define SLICE_NS (100 * NS_PER_US)

struct tracer {
	struct recording rec;
	timer_t timer;
	int64_t timer_due_ns, next_chores_ns, next_chunk_ns;
	int64_t unreported_cost_ns, turn_cpu_ns;
	uint64_t owed_flush_token;
	bool configured, has_had_targets, stopping;
};

static void update_governor(struct tracer *tracer)
{
	struct recording *rec = &tracer->rec;
	int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	for (size_t i = 0; i < rec->link_count; i++)
		if (rec->links[i].state == LINK_READY)
			cpu_ns += CLAMP(atomic_load(&rec->links[i].ring.shared->reader_cpu_ns), 0,
					rec->now_ns);
	tracer->unreported_cost_ns += governor_update(&rec->governor, rec->now_ns, cpu_ns);
}

static void end_chunk(struct tracer *tracer, uint64_t flush_token)
{
	struct recording *rec = &tracer->rec;
	struct control status = { .type = CONTROL_STATUS,
				  .status = { rec->governor.rate_hz, rec->governor.cost_ppm,
					      (uint32_t)rec->threads.len } };

	MAP_EACH(slot, &rec->targets) {
		target_review(rec, slot->value);
		stops_keep_up(rec);
	}
	MAP_EACH(slot, &rec->threads) {
		poll_charge_dormant(rec, slot->value);
		kernel_give_up(slot->value, rec->now_ns - SITE_PATIENCE_NS);
	}
	VEC_EACH(thread, &rec->awake)
		if (flush_token)
			touch_settle(rec, *thread, SETTLE_NOW);
	if (!rec->unsent.len)
		recording_tell(rec, &status);
	for (struct link *link = rec->links; link < rec->links + rec->link_count; link++) {
		struct record_chunk_end end = {
			.header = { .type = RECORD_CHUNK_END },
			.time_ns = clock_wall_ns(),
			.flush_token = flush_token,
			.cost_ns = (uint64_t)tracer->unreported_cost_ns / rec->link_count,
			.overruns = link->overruns,
			.rate_hz = rec->governor.rate_hz,
		};

		link->overruns = link->overrun_cpu_ns = 0;
		link_write(link, &end.header, sizeof(end));
		link_wake(link, rec->now_ns);
	}
	tracer->unreported_cost_ns = 0;
	tracer->next_chunk_ns = rec->now_ns + CHUNK_EVERY_NS;
}

static void do_chores(struct tracer *tracer)
{
	struct recording *rec = &tracer->rec;

	tracer->next_chores_ns =
		rec->now_ns + (rec->awake.len ? CHORES_EVERY_NS : IDLE_CHORES_EVERY_NS);
	MAP_EACH(slot, &rec->targets)
		if (((struct target *)slot->value)->awake_threads)
			image_note_rss(slot->value);
	heaps_tend(rec);
	if (governor_due(&rec->governor, rec->now_ns))
		update_governor(tracer);
	if (rec->now_ns >= tracer->next_chunk_ns)
		end_chunk(tracer, 0);
	for (size_t i = 0; i < rec->link_count; i++)
		link_wake_if_due(&rec->links[i], rec->now_ns);
}

static void tell_settings(const struct recording *rec, struct link *link)
{
	struct record_settings record = { { .type = RECORD_SETTINGS },
					  clock_wall_ns(),
					  rec->settings };

	link_write(link, &record.header, sizeof(record));
}

static void configure(struct tracer *tracer, const struct control_settings *settings)
{
	struct recording *rec = &tracer->rec;

	if (!tracer->configured)
		rec->settings = *settings;
	if (settings->snapshot)
		prctl(PR_SET_NAME, SNAPSHOT_TRACER_NAME);
	tracer->configured = true;
	rec->settings.only_uid = settings->only_uid;
	rec->settings.keep_alive = settings->keep_alive;
	rec->settings.timeline = settings->timeline;
	rec->settings.heap = settings->heap;
	rec->settings.heap_interval_bytes = settings->heap_interval_bytes;
	if (rec->settings.native != settings->native)
		poll_forget_sleepers(rec);
	rec->settings.native = settings->native;
	for (size_t i = 0; i < rec->link_count; i++)
		tell_settings(rec, &rec->links[i]);
	governor_configure(&rec->governor, rec->inspects ? 10 : MIN(settings->rate_hz, RATE_MAX_HZ),
			   settings->max_overhead_ppm);
	MAP_EACH(slot, &rec->targets)
		heap_follow_settings(rec, slot->value);
}

static void connect_reader(struct recording *rec, uid_t uid, int *socket)
{
	for (struct link *link = rec->links; link < rec->links + rec->link_count; link++) {
		if (link->uid != uid || link->state != LINK_ASKED_FOR)
			continue;
		link_connect(link, fd_take(socket));
		tell_settings(rec, link);
	}
	MAP_EACH(slot, &rec->targets)
		target_look_after(rec, slot->value, 0);
}

static enum packet_result serve_supervisor(struct tracer *tracer)
{
	AUTO(fd_release) int fd = -1;
	struct control message;
	enum packet_result result = packet_receive(CONTROL_FD, &message, sizeof(message), &fd, 1);

	if (result != PACKET_OK) {
		tracer->stopping |= result == PACKET_CLOSED;
		return result;
	}
	if (message.type == CONTROL_CONFIGURE) {
		configure(tracer, &message.settings);
	} else if (message.type == CONTROL_ADD && tracer->configured) {
		tracer->has_had_targets = true;
		target_add(&tracer->rec, &message.add);
	} else if (message.type == CONTROL_READER) {
		connect_reader(&tracer->rec, message.uid, &fd);
	} else if (message.type == CONTROL_PAUSES) {
		pause_connect(&tracer->rec, &message.add, fd_take(&fd));
	} else if (message.type == CONTROL_WINDOW) {
		windows_change(&tracer->rec, &message.window);
	} else if (message.type == CONTROL_GPU) {
		gpu_pass_on(&tracer->rec, &message.gpu);
	} else if (message.type == CONTROL_FLUSH) {
		tracer->owed_flush_token = message.token;
	} else {
		tracer->stopping = true;
	}
	return result;
}

static enum packet_result serve_reader(struct recording *rec, struct link *link)
{
	struct to_tracer request;

	if (link->state != LINK_READY)
		return PACKET_AGAIN;
	enum packet_result result =
		packet_receive(link->socket, &request, sizeof(request), NULL, 0);

	if (result == PACKET_OK)
		image_on_request(rec, link, &request);
	if (result == PACKET_CLOSED)
		link->state = LINK_BROKEN;
	return result;
}

static void serve_sockets(struct tracer *tracer)
{
	struct recording *rec = &tracer->rec;
	bool more = true;

	recording_send_unsent(rec);
	for (size_t turn = 0; more && turn < PACKETS_PER_TURN && !tracer->stopping; turn++) {
		more = serve_supervisor(tracer) == PACKET_OK;
		for (size_t i = 0; i < rec->link_count; i++)
			more |= serve_reader(rec, &rec->links[i]) == PACKET_OK;
		stops_serve(rec, 0);
	}
	pause_serve(rec);
	if (more)
		kill(getpid(), SIGIO);
}

static void run_what_is_due(struct tracer *tracer)
{
	struct recording *rec = &tracer->rec;

	pause_step(rec);
	if (rec->now_ns >= rec->next_look_ns)
		targets_look(rec);
	if (rec->next_poll_ns && rec->now_ns >= rec->next_poll_ns)
		poll_run(rec);
	if (rec->now_ns >= tracer->next_chores_ns)
		do_chores(tracer);
}

static void set_timer(struct tracer *tracer)
{
	struct recording *rec = &tracer->rec;
	int64_t poll_ns = poll_schedule(rec), chores_ns = tracer->next_chores_ns;

	// Chores can wait for a poll, and a steady poll for a sample; each saves a wake-up.
	if (rec->steady)
		chores_ns = poll_ns += SLACK_NS;
	else if (rec->next_poll_ns)
		chores_ns += SLACK_NS;
	int64_t pause_ns = pause_due_ns(rec);
	int64_t due_ns = MAX(MIN(MIN(poll_ns, chores_ns), MIN(rec->next_look_ns, pause_ns)), 1);
	struct itimerspec when = { .it_value = clock_timespec(due_ns) };

	if (due_ns != tracer->timer_due_ns)
		timer_settime(tracer->timer, TIMER_ABSTIME, &when, NULL);
	tracer->timer_due_ns = due_ns;
}

static bool is_done(struct tracer *tracer)
{
	struct recording *rec = &tracer->rec;

	for (size_t i = 0; i < rec->link_count && !rec->failed; i++) {
		rec->failed = rec->links[i].state == LINK_BROKEN;
		if (rec->failed)
			log_line("tracer: lost the reader for uid %u", rec->links[i].uid);
	}
	if (tracer->stopping || rec->failed)
		return rec->failed || !glance_must_linger(rec);
	if (!tracer->has_had_targets || rec->targets.len || rec->settings.keep_alive)
		return false;
	// Another process may be waiting to be added.
	serve_sockets(tracer);
	return !rec->targets.len;
}

static void end_turn(struct tracer *tracer)
{
	struct recording *rec = &tracer->rec;

	if (rec->steady && rec->next_poll_ns && rec->now_ns >= rec->next_poll_ns)
		run_what_is_due(tracer);
	// An attach waits for a flush, and so for the agents.
	if (tracer->owed_flush_token && !heaps_are_starting(rec)) {
		end_chunk(tracer, tracer->owed_flush_token);
		tracer->owed_flush_token = 0;
	}
	if (rec->now_ns - rec->served_ns > CHORES_EVERY_NS / 2)
		stops_serve(rec, 0);
	if (!rec->turn_is_fixed)
		return;
	// Reading the CPU clock is a system call, so other turns do not; what it shows is a bound.
	int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	rec->governor.fixed_ns +=
		MIN(cpu_ns - tracer->turn_cpu_ns, clock_monotonic_ns() - rec->woke_ns + WAKE_UP_NS);
	rec->turn_is_fixed = false;
	tracer->turn_cpu_ns = cpu_ns;
}

static void run(struct tracer *tracer, const sigset_t *signals)
{
	struct recording *rec = &tracer->rec;

	rec->now_ns = clock_monotonic_ns();
	tracer->next_chunk_ns = rec->now_ns + CHUNK_EVERY_NS;
	serve_sockets(tracer);
	while (!is_done(tracer)) {
		siginfo_t info;

		set_timer(tracer);
		int signal = sigwaitinfo(signals, &info);

		rec->woke_ns = rec->now_ns = clock_monotonic_ns();
		if (signal == SIGCHLD) {
			stops_serve(rec, info.si_pid);
		} else if (signal == NOTICE_SIGNAL) {
			pid_t woken = tick_on_notice(rec, info.si_fd);

			if (woken)
				stops_serve(rec, woken);
		} else if (signal == SIGIO) {
			serve_sockets(tracer);
		} else if (signal == SIGALRM) {
			tracer->timer_due_ns = 0;
			run_what_is_due(tracer);
		} else if (signal == SIGTERM) {
			tracer->stopping = true;
		}
		end_turn(tracer);
	}
}

static _Noreturn void wind_down(struct tracer *tracer)
{
	struct recording *rec = &tracer->rec;
	struct proc_status status;
	pid_vec traced = { 0 };

	pause_end_due(rec, INT64_MAX);
	MAP_EACH(slot, &rec->targets)
		heap_end(rec, slot->value);
	stops_wind_down(rec);
	for (struct map_slot *slot; (slot = map_next(&rec->targets, NULL));) {
		struct target *target = slot->value;

		if (target->traced)
			vec_push(&traced, target->pid);
		if (target->sampling)
			image_record_memory(target, &status);
		target_destroy(rec, target);
	}
	update_governor(tracer);
	end_chunk(tracer, tracer->owed_flush_token);
	leave(rec, &traced);
}

/* A stopped thread waits for the tracer, so the tracer should not wait for a CPU. Best effort. */
static void ask_for_prompt_wake_ups(void)
{
	setpriority(PRIO_PROCESS, 0, NICENESS);
	// The C library has no struct sched_attr. From Linux 6.12, a short slice preempts sooner.
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = { sizeof(attr), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
		   .runtime_ns = SLICE_NS };

	if (sched_getscheduler(0) == SCHED_OTHER)
		syscall(SYS_sched_setattr, 0, &attr, 0);
}

static bool prepare(struct tracer *tracer, sigset_t *signals, struct error *err)
{
	struct sigevent alarm = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM };
	int wanted[] = { SIGCHLD, SIGIO, SIGALRM, SIGTERM, SIGINT, SIGHUP, SIGPIPE, NOTICE_SIGNAL };
	struct rlimit files;

	sigemptyset(signals);
	for (size_t i = 0; i < ARRAY_LEN(wanted); i++)
		sigaddset(signals, wanted[i]);
	sigprocmask(SIG_SETMASK, signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, "profd-tracer");
	ask_for_prompt_wake_ups();
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
		tracer->rec.most_events = files.rlim_max / 3;
	}
	link_watch_socket(CONTROL_FD);
	governor_configure(&tracer->rec.governor, 1, 0);
	tracer->rec.scratch = scratch_create();
	if (timer_create(CLOCK_MONOTONIC, &alarm, &tracer->timer) < 0)
		return fail_errno(err, "making a timer");
	return watchdog_init(&tracer->rec.watchdog, err);
}

static _Noreturn void run_role(bool inspects)
{
	struct tracer tracer = { .rec.inspects = inspects };
	struct error err;
	sigset_t signals;

	if (!prepare(&tracer, &signals, &err)) {
		log_line("tracer: %s", err.message);
		_exit(EXIT_FAILURE);
	}
	run(&tracer, &signals);
	wind_down(&tracer);
}

int tracer_main(void)
{
	run_role(false);
}

int inspector_main(void)
{
	run_role(true);
}
