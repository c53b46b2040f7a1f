#include "daemon/supervisor/recording/errand.h"

#include "common/base/io.h"

#include <sys/socket.h>
#include <unistd.h>

#define ERRANDS_MAX 8
#define ERRANDS_PER_USER_MAX 2
/* Threads are sampled only so that they can be stopped, and a pause brings its own pace. */
#define RATE_HZ 10

bool errands_have_room(const errand_vec *errands, struct identity process, uid_t asker)
{
	size_t all = 0, theirs = 0;

	VEC_EACH(it, errands) {
		if (!(*it)->pipeline)
			continue;
		if ((*it)->process.pid == process.pid)
			return false;
		all++;
		theirs += (*it)->asker == asker;
	}
	// Users together get half, so that they cannot shut root out.
	return asker == 0 ? all < ERRANDS_MAX
			  : all < ERRANDS_MAX / 2 && theirs < ERRANDS_PER_USER_MAX;
}

static void on_process(void *context, const struct control_process *process)
{
	struct errand *errand = context;

	if (process->state == PROCESS_REFUSED)
		error_set(&errand->failure, process->error_kind, "%s", process->note);
	else if (process->state == PROCESS_GONE)
		error_set(&errand->failure, ERR_NOT_FOUND, "%d has just exited", process->pid);
}

static void on_answer(void *context, uint32_t uid, const struct chunk_header *header,
		      const void *data)
{
	struct errand *errand = context;

	(void)uid;
	if (!errand->answer.len)
		buffer_append(&errand->answer, data, header->bytes);
	pipeline_stop(errand->pipeline);
}

/* A recording that promised never to stop its processes keeps that promise. */
static void connect_pauses(struct errand *errand, const struct errand_order *order, int *socket)
{
	const struct recording *holder = order->holder;
	bool sampled = holder && recording_is_running(holder);

	if (!order->settings.nonblocking)
		pipeline_offer_pauses(sampled ? holder->pipeline : errand->pipeline, order->process,
				      fd_take(socket));
}

bool errand_start(errand_vec *errands, sd_event *loop, const struct errand_order *order,
		  struct errand **out, struct error *err)
{
	struct control_settings settings = order->settings;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "making a socket");
	AUTO(fd_release) int tracers = ends[0];
	AUTO(fd_release) int readers = ends[1];
	struct errand *errand = xcalloc(1, sizeof(*errand));

	settings.rate_hz = RATE_HZ;
	settings.probe_only = settings.snapshot = true;
	if (!pipeline_start(loop, &settings,
			    (struct pipeline_hooks){ errand, on_process, on_answer },
			    &errand->pipeline, err)) {
		free(errand);
		return false;
	}
	errand->process = order->process;
	errand->asker = order->asker;
	errand->deadline_ns = clock_monotonic_ns() + SNAPSHOT_PATIENCE_S * NS_PER_S;
	pipeline_ask(errand->pipeline, &order->request, fd_take(&readers));
	connect_pauses(errand, order, &tracers);
	pipeline_add(errand->pipeline, order->process, ADD_PYTHON);
	vec_push(errands, errand);
	*out = errand;
	return true;
}

void errand_abandon(struct errand *errand)
{
	errand->abandoned = true;
	if (errand->pipeline)
		pipeline_stop(errand->pipeline);
}

static void destroy(struct errand *errand)
{
	pipeline_destroy(errand->pipeline);
	buffer_deinit(&errand->answer);
	free(errand);
}

static void step(struct errand *errand, struct round *round)
{
	pid_t pid = errand->process.pid;

	if (pipeline_is_running(errand->pipeline) && round_reached(round, errand->deadline_ns)) {
		error_set(&errand->failure, ERR_LIMIT,
			  "looking into %d took more than %d s; it runs on unharmed", pid,
			  SNAPSHOT_PATIENCE_S);
		pipeline_stop(errand->pipeline);
	}
	if (!pipeline_step(errand->pipeline, round))
		return;
	const char *failure = pipeline_failure(errand->pipeline);

	if (!errand->failure.message[0])
		error_set(&errand->failure, ERR_SYSTEM,
			  "%d gave no answer, because %s; it runs on unharmed", pid,
			  failure ? failure : "profd was stopped");
	pipeline_destroy(errand->pipeline);
	errand->pipeline = NULL;
}

void errands_step(errand_vec *errands, struct round *round)
{
	for (size_t i = errands->len; i-- > 0;) {
		struct errand *errand = errands->items[i];

		if (errand->pipeline)
			step(errand, round);
		if (!errand->pipeline && errand->abandoned) {
			destroy(errand);
			vec_swap_remove(errands, i);
		}
	}
}

void errands_stop(const errand_vec *errands)
{
	VEC_EACH(it, errands)
		if ((*it)->pipeline)
			pipeline_stop((*it)->pipeline);
}

bool errands_are_over(const errand_vec *errands)
{
	VEC_EACH(it, errands)
		if ((*it)->pipeline)
			return false;
	return true;
}

void errands_deinit(errand_vec *errands)
{
	VEC_EACH(it, errands)
		destroy(*it);
	vec_deinit(errands);
}
