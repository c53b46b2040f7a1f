#include "daemon/supervisor/recording/gpu.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/ipc/packet.h"
#include "daemon/sys/spawn.h"

#include <glob.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define LOOK_EVERY_NS (5 * NS_PER_S)
#define ASK_EVERY_NS (200 * NS_PER_MS)
#define ASK_WITHOUT_USERS_EVERY_NS NS_PER_S
#define PATIENCE_NS (10 * NS_PER_S)
#define FIRST_RETRY_NS NS_PER_S
#define LONGEST_RETRY_NS (300 * NS_PER_S)
#define HEALTHY_NS (60 * NS_PER_S)
#define READINGS_PER_TURN 256

/* A card without a render node, like a server's console, only shows pictures. */
static bool host_has_device(void)
{
	glob_t found;
	bool renders = glob("/dev/dri/renderD*", GLOB_NOSORT, NULL, &found) == 0;

	globfree(&found);
	return renders || access("/dev/nvidiactl", F_OK) == 0;
}

/* One that is stuck in the driver may outlive this; no other starts until it has gone. */
static void dismiss(struct gpu_watch *watch)
{
	child_kill(&watch->poller);
	child_hang_up(&watch->poller);
	watch->awaits_answer = false;
}

static void give_up(struct gpu_watch *watch, const char *reason)
{
	int64_t now_ns = clock_monotonic_ns();

	if (now_ns - watch->started_ns >= HEALTHY_NS)
		watch->failures_in_a_row = 0;
	int64_t delay_ns = FIRST_RETRY_NS << MIN(watch->failures_in_a_row, 16);

	if (!watch->failures_in_a_row++)
		log_line("GPUs are not measured for now: %s", reason);
	watch->retry_ns = now_ns + MIN(delay_ns, LONGEST_RETRY_NS);
	dismiss(watch);
}

static bool is_sampled(const struct recording *recording, const struct member *member)
{
	return member->state == PROCESS_SAMPLING && !member->end_ns && recording->pipeline &&
	       pipeline_is_running(recording->pipeline);
}

static void deliver(const struct registry *registry, const struct gpu_reading *reading)
{
	VEC_EACH(recording, &registry->active)
		VEC_EACH(member, &(*recording)->members)
			if (member->id.pid == reading->pid && is_sampled(*recording, member))
				pipeline_gpu((*recording)->pipeline, reading);
}

static int on_socket(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct gpu_watch *watch = ((struct child *)context)->owner;
	struct gpu_reading reading;

	(void)source, (void)events;
	for (int i = 0; i < READINGS_PER_TURN; i++) {
		enum packet_result result = packet_receive(fd, &reading, sizeof(reading), NULL, 0);

		if (result == PACKET_CLOSED)
			give_up(watch, "the process that asks their drivers has died");
		if (result != PACKET_OK)
			break;
		watch->awaits_answer = reading.pid != 0;
		watch->found_users |= reading.flags != 0;
		deliver(watch->registry, &reading);
	}
	return 0;
}

static int on_change(sd_event_source *source, const siginfo_t *info, void *context)
{
	struct gpu_watch *watch = ((struct child *)context)->owner;

	(void)source;
	if (info->si_code == CLD_STOPPED || info->si_code == CLD_TRAPPED)
		give_up(watch, "the process that asks their drivers was stopped");
	else
		child_bury(&watch->poller);
	return 0;
}

static bool start(struct gpu_watch *watch, struct error *err)
{
	struct child_order order = { ROLE_FLAG_GPU, SOCK_SEQPACKET, -1, on_socket, on_change };

	watch->started_ns = clock_monotonic_ns();
	watch->poller.owner = watch;
	return child_start(&watch->poller, watch->registry->loop, &order, err);
}

static void ask(struct gpu_watch *watch, struct round *round)
{
	struct gpu_request request = { 0 };
	struct error err;

	VEC_EACH(recording, &watch->registry->active)
		VEC_EACH(member, &(*recording)->members)
			if (is_sampled(*recording, member) && request.count < GPU_MAX_PROCESSES)
				request.pids[request.count++] = member->id.pid;
	if (!request.count) {
		dismiss(watch);
		return;
	}
	round_again(round);
	if (!watch->poller.socket && !start(watch, &err)) {
		give_up(watch, err.message);
		return;
	}
	watch->asked_ns = round->now_ns;
	watch->awaits_answer = true;
	watch->found_users = false;
	packet_send(watch->poller.fd, &request, sizeof(request), NULL, 0);
}

void gpu_watch_step(struct gpu_watch *watch, struct registry *registry, struct round *round)
{
	watch->registry = registry;
	// The nodes of NVIDIA's driver appear only when it is first used. This wakes nobody up.
	if (registry->active.len && round->now_ns >= watch->next_look_ns) {
		watch->has_device = host_has_device();
		watch->next_look_ns = round->now_ns + LOOK_EVERY_NS;
	}
	if (!watch->has_device || !registry->config.gpu) {
		dismiss(watch);
		return;
	}
	if (watch->awaits_answer) {
		if (round_reached(round, watch->asked_ns + PATIENCE_NS))
			give_up(watch, "a driver does not answer");
		return;
	}
	int64_t pause_ns = watch->found_users ? ASK_EVERY_NS : ASK_WITHOUT_USERS_EVERY_NS;

	if (watch->poller.socket ? round_reached(round, watch->asked_ns + pause_ns)
				 : !watch->poller.life && round_reached(round, watch->retry_ns))
		ask(watch, round);
}

void gpu_watch_deinit(struct gpu_watch *watch)
{
	child_deinit(&watch->poller);
}
