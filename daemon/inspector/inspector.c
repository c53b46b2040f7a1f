#include "daemon/inspector/inspector.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/capture/stack.h"
#include "daemon/collect/kernel/programs.h"
#include "daemon/heap/sampler.h"
#include "daemon/ptrace/pause.h"
#include "daemon/ptrace/restart.h"
#include "daemon/sys/perf.h"
#include "daemon/sys/wakeup.h"
#include "daemon/target/discovery.h"
#include "daemon/target/files.h"
#include "daemon/target/page_list.h"
#include "daemon/target/survey.h"

#include <bsd/string.h>
#include <stdio.h>

#define JUST_NOW_NS (10 * NS_PER_MS)
#define PACKETS_PER_TURN 16

struct inspector {
	struct control_settings settings;
	struct wakeup wakeup;
	struct peers peers;
	struct hold hold;
	struct pauses pauses;
	struct control_add asked;
	struct target target;
	struct discovery discovery;
	struct map threads; /* see survey.h */
	struct stack_copy *copy;
	enum {
		AWAITING_PROCESS,
		PROBING,
		SERVING,
		ENDING
	} phase;
	bool failed;
};

/* Tracing lets ignored signals wake a thread, so sleepers are left out, but for a busy event loop.
 */
static bool is_worth_stopping(const struct thread_facts *facts, bool pause_begins)
{
	bool in_event_loop = facts->call == SYS_epoll_wait || facts->call == SYS_epoll_pwait;

	return facts->state == 'R' || (pause_begins && facts->state == 'S' && in_event_loop &&
				       facts->off_cpu_ns < JUST_NOW_NS);
}

/*
 * The kernel keeps a SIGCHLD that it would have dropped if the child's parent is traced, and gives
 * it to another thread if that one is stopped. It would then fail a sleeper's call.
 */
static bool could_fail_a_sleeper(const struct inspector *inspector, const pid_vec *stopped)
{
	const struct target *target = &inspector->target;
	bool has_parent = false, has_sleeper = false;
	struct proc_status status;
	pid_vec children = { 0 };

	VEC_EACH(tid, stopped)
		has_parent = has_parent || !procfs_list_children(target->dir, *tid, &children) ||
			     children.len;
	vec_deinit(&children);
	MAP_EACH(slot, &inspector->threads) {
		const struct thread_facts *facts = &((struct surveyed *)slot->value)->facts;

		has_sleeper |=
			!is_worth_stopping(facts, true) && restart_call_is_fragile(facts->call);
	}
	return has_parent && has_sleeper && procfs_status(target->dir, &status, NULL) &&
	       !((status.caught_signals | status.ignored_signals) & SIGNAL_BIT(SIGCHLD));
}

/* Without a clock, only a thread whose frames move is known to be in no system call. */
static bool can_stop_safely(struct inspector *inspector, const struct thread_facts *facts)
{
	struct stack_memory memory = { .identity.inner_tid = facts->inner_tid };
	struct stack_source source = { facts->tid, inspector->target.mem_fd,
				       &inspector->discovery.plan, .memory = &memory };
	struct proc_stat stat;

	if (inspector->hold.has_clocks)
		return procfs_stat_of(facts->tid, &stat) &&
		       !((stat.blocked_signals | stat.caught_signals) & SIGNAL_BIT(STOP_SIGNAL));
	bool still = facts->state != 'R' || stack_copy_running(inspector->copy, &source, 0);

	vec_deinit(&memory.hints);
	return !still;
}

static bool list_threads(void *context, const struct control_add *process, bool begins,
			 pid_vec *out)
{
	struct inspector *inspector = context;
	const struct target *target = &inspector->target;
	char tracer[NOTE_BYTES];

	(void)process;
	if (inspector->phase != SERVING ||
	    !target_is_unchanged(target, inspector->settings.only_uid))
		return false;
	// While a pause lasts, the reader's own surveys keep the facts fresh.
	if (begins && (target_describe_tracer(target, tracer, sizeof(tracer)) ||
		       !survey_update(&inspector->threads, target)))
		return false;
	MAP_EACH(slot, &inspector->threads) {
		const struct thread_facts *facts = &((struct surveyed *)slot->value)->facts;

		if (is_worth_stopping(facts, begins) && can_stop_safely(inspector, facts))
			vec_push(out, facts->tid);
	}
	return !could_fail_a_sleeper(inspector, out);
}

static void report(struct inspector *inspector, enum process_state state, const char *note)
{
	struct control message = {
		.type = CONTROL_PROCESS,
		.process = { inspector->asked.start_ticks, inspector->asked.pid,
			     inspector->target.uid, state },
	};

	strlcpy(message.process.python, inspector->discovery.python,
		sizeof(message.process.python));
	strlcpy(message.process.note, note ? note : "", sizeof(message.process.note));
	peers_tell(&inspector->peers, &message);
	inspector->phase = ENDING;
}

/* Loading takes a while, so it is left until a thread proves to have a filter. */
static int read_filter(void *context, pid_t tid, unsigned index, struct sock_filter *out)
{
	struct programs *programs = context;

	return programs->board || programs_load(programs, NULL)
		       ? programs_read_filter(programs, tid, index, out)
		       : -1;
}

static bool allows_heap(const struct target *target, struct error *err)
{
	struct proc_status status;
	AUTO(fd_release) int dir = target_open_live_dir(target, &status);
	struct programs programs = { 0 };
	char tracer[NOTE_BYTES];

	if (target_describe_other_tracer(target, tracer, sizeof(tracer)))
		return fail(err, ERR_DENIED, "it is %s", tracer);
	bool allows = hold_is_allowed(err) &&
		      heap_foresee(&(struct filter_source){ read_filter, &programs }, target->dir,
				   dir, err);

	if (programs.board)
		programs_unload(&programs);
	return allows;
}

/* A sentence on what is in the way of --heap, or NULL. */
static const char *foresee_heap(const struct target *target, struct error *err)
{
	if (allows_heap(target, err))
		return NULL;
	error_prefix(err, "--heap %s be refused", err->kind == ERR_UNAVAILABLE ? "may" : "would");
	return err->message;
}

static void act_on(struct inspector *inspector, enum finding finding, struct error *why)
{
	if (finding == FINDING_CHANGED) {
		discovery_restart(&inspector->discovery, clock_monotonic_ns(), NS_PER_MS);
	} else if (finding == FINDING_PYTHON && inspector->settings.snapshot) {
		inspector->phase = SERVING;
	} else if (finding == FINDING_PYTHON) {
		report(inspector, PROCESS_SAMPLING,
		       inspector->settings.heap ? foresee_heap(&inspector->target, why) : NULL);
	} else if (finding != FINDING_NONE) {
		peers_tell_refusal(&inspector->peers, &inspector->asked, why);
		inspector->phase = ENDING;
	}
}

static void add(struct inspector *inspector, const struct control_add *process)
{
	struct error why;

	inspector->asked = *process;
	inspector->phase = PROBING;
	discovery_restart(&inspector->discovery, clock_monotonic_ns(), 0);
	if (!target_init_added(&inspector->target, process, &why))
		act_on(inspector, FINDING_DENIED, &why);
}

static bool serve_supervisor(struct inspector *inspector)
{
	AUTO(fd_release) int fd = -1;
	struct control message;
	enum packet_result result = packet_receive(CONTROL_FD, &message, sizeof(message), &fd, 1);

	if (result == PACKET_AGAIN)
		return false;
	if (result == PACKET_CLOSED || message.type == CONTROL_STOP) {
		inspector->phase = ENDING;
	} else if (message.type == CONTROL_CONFIGURE) {
		inspector->settings = message.settings;
		inspector->hold.has_clocks &= message.settings.trigger_choice != CHOOSE_TIMER;
	} else if (message.type == CONTROL_ADD && inspector->phase == AWAITING_PROCESS) {
		add(inspector, &message.add);
	} else if (message.type == CONTROL_READER) {
		peers_connect(&inspector->peers, message.uid, &fd);
		inspector->discovery.next_probe_ns = 0;
	} else if (message.type == CONTROL_PAUSES) {
		link_watch_socket(fd);
		pauses_connect(&inspector->pauses, &message.add, fd_take(&fd));
	}
	return result == PACKET_OK;
}

static bool serve_reader(struct inspector *inspector, struct link *link)
{
	struct target *target = &inspector->target;
	struct to_tracer request;
	struct error why;

	if (!peers_hear_reader(link, &request))
		return false;
	bool is_theirs = target->image && request.image == target->image && link == target->link;

	if (request.type == LINK_VERDICT) {
		if (is_theirs && inspector->phase == PROBING)
			act_on(inspector,
			       discovery_judge(&inspector->discovery, target, &request.verdict,
					       inspector->settings.only_uid, clock_monotonic_ns(),
					       &why),
			       &why);
	} else if (request.type == LINK_SURVEY || request.type == LINK_PAGE_LIST) {
		AUTO(fd_release) int fd = -1;

		if (is_theirs && request.type == LINK_SURVEY)
			fd = survey_write(&inspector->threads, target);
		else if (is_theirs)
			fd = page_list_write(target, inspector->settings.only_uid);
		link_send(link, (struct to_reader){ LINK_FILE, .image = request.image }, &fd,
			  fd >= 0);
	} else {
		files_answer(link, is_theirs ? target : NULL, &request);
	}
	return true;
}

static void serve_sockets(struct inspector *inspector)
{
	bool more = true;

	peers_send_unsent(&inspector->peers);
	for (size_t turn = 0; more && turn < PACKETS_PER_TURN && inspector->phase != ENDING;
	     turn++) {
		more = serve_supervisor(inspector);
		for (size_t i = 0; i < inspector->peers.link_count; i++)
			more |= serve_reader(inspector, &inspector->peers.links[i]);
	}
	pauses_serve(&inspector->pauses);
	if (more && inspector->phase != ENDING)
		kill(getpid(), SIGIO);
}

static void probe(struct inspector *inspector, int64_t now_ns)
{
	struct error why;
	int wait_status;

	if (target_has_ended(&inspector->target, &wait_status))
		report(inspector, PROCESS_GONE, NULL);
	else
		act_on(inspector,
		       discovery_probe(&inspector->discovery, &inspector->target, &inspector->peers,
				       inspector->settings.only_uid, now_ns, &why),
		       &why);
}

/* See hold_run. */
static bool run(void *context)
{
	struct inspector *inspector = context;
	struct hold *hold = &inspector->hold;

	for (int signal = SIGIO;;) {
		struct stop stop;
		siginfo_t info;

		if (signal == SIGIO)
			serve_sockets(inspector);
		int64_t now_ns = clock_monotonic_ns();

		while (hold_next(hold, 0, &stop))
			if (stop.kind == STOP_EVENT &&
			    !pauses_keep(&inspector->pauses, &stop, now_ns))
				hold_resume(hold, stop.tid, 0);
		if (inspector->phase == PROBING &&
		    now_ns >= discovery_due_ns(&inspector->discovery))
			probe(inspector, now_ns);
		inspector->failed = inspector->failed || (inspector->phase != ENDING &&
							  peers_are_lost(&inspector->peers));
		if (signal == SIGTERM || inspector->failed)
			inspector->phase = ENDING;
		if (inspector->phase == ENDING)
			pauses_close(&inspector->pauses);
		pauses_step(&inspector->pauses, now_ns);
		hold_step(hold, now_ns);
		if (hold_must_let_go(hold, now_ns))
			return true;
		if (inspector->phase == ENDING && !hold->let_go_ns)
			return false;

		int64_t due_ns = MIN(hold_due_ns(hold), pauses_due_ns(&inspector->pauses));

		if (inspector->phase == PROBING)
			due_ns = MIN(due_ns, discovery_due_ns(&inspector->discovery));
		signal = wakeup_wait(&inspector->wakeup, now_ns, due_ns, NULL, 0, &info);
	}
}

int inspector_main(void)
{
	struct inspector inspector = { .copy = stack_copy_create() };
	struct error err;

	if (!wakeup_init(&inspector.wakeup, &err) || !hold_init(&inspector.hold, true, &err)) {
		log_line("%s", err.message);
		_exit(EXIT_FAILURE);
	}
	inspector.pauses = (struct pauses){ &inspector.hold, list_threads, .context = &inspector };
	link_watch_socket(CONTROL_FD);
	hold_run(&inspector.hold, run, &inspector);
	// The process's end frees everything, and no exit handler has anything to do.
	_exit(inspector.failed ? EXIT_FAILURE : EXIT_SUCCESS);
}
