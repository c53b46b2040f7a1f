#include "daemon/cmd/probe.h"

#include "daemon/supervisor/config/options.h"
#include "daemon/supervisor/roles/pipeline.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define ANSWER_PATIENCE_NS (20 * NS_PER_S)

static void on_process(void *context, const struct control_process *process)
{
	struct control_process *answer = context;

	if (!answer->pid && process->state != PROCESS_WATCHING)
		*answer = *process;
}

static void on_chunk(void *context, uint32_t uid, const struct chunk_header *header,
		     const void *data)
{
	(void)context, (void)uid, (void)header, (void)data;
}

static void run_to_end(sd_event *loop, struct pipeline *pipeline,
		       const struct control_process *answer)
{
	int64_t deadline_ns = clock_monotonic_ns() + ANSWER_PATIENCE_NS;

	for (;;) {
		struct round round = round_begin();

		if (answer->pid || round_reached(&round, deadline_ns))
			pipeline_stop(pipeline);
		if (pipeline_step(pipeline, &round) ||
		    sd_event_run(loop, round_timeout_us(&round)) < 0)
			return;
	}
}

static bool judge(const struct control_process *answer, const char *failure, struct error *err)
{
	if (!answer->pid)
		return fail(err, ERR_SYSTEM, "%s", failure ? failure : "the tracer did not answer");
	if (answer->state == PROCESS_REFUSED)
		return fail(err, answer->error_kind, "%s", answer->note);
	return answer->state == PROCESS_SAMPLING || fail(err, ERR_NOT_FOUND, "it has just exited");
}

bool probe_process(struct identity process, enum trigger_choice trigger_choice,
		   struct control_process *out, struct error *err)
{
	struct control_settings settings = { .rate_hz = ATTACH_RATE_HZ,
					     .only_uid = geteuid() == 0 ? ANY_UID : geteuid(),
					     .trigger_choice = (uint8_t)trigger_choice,
					     .heap = true,
					     .probe_only = true };
	struct pipeline_hooks hooks = { out, on_process, on_chunk };
	AUTO(sd_event_unrefp) sd_event *loop = NULL;
	struct pipeline *pipeline;
	sigset_t blocked;

	*out = (struct control_process){ 0 };
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	errno = -sd_event_new(&loop);
	if (!loop)
		return fail_errno(err, "making the event loop");
	if (!pipeline_start(loop, &settings, hooks, &pipeline, err))
		return false;
	pipeline_add(pipeline, process, ADD_PYTHON);
	run_to_end(loop, pipeline, out);
	bool ok = judge(out, pipeline_failure(pipeline), err);

	pipeline_destroy(pipeline);
	return ok;
}
