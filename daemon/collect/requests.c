#include "daemon/collect/requests.h"

#include "common/base/io.h"
#include "daemon/collect/heaps.h"
#include "daemon/collect/model/poll.h"
#include "daemon/collect/watch.h"
#include "daemon/collect/windows.h"
#include "daemon/heap/sampler.h"
#include "daemon/target/files.h"
#include "daemon/target/sourcefiles.h"

#include <sys/mman.h>

/* The kernel keeps at least this much room below the top of the first thread's stack. */
#define FIRST_STACK_BYTES (UINT64_C(8) << 20)

static void tell_settings(const struct sampling *sampling, struct link *link)
{
	struct record_settings record = { { .type = RECORD_SETTINGS },
					  clock_wall_ns(),
					  sampling->settings };

	link_write(link, &record.header, sizeof(record));
}

static void configure(struct requests *requests, struct control_settings wanted)
{
	struct sampling *sampling = requests->sampling;
	struct control_settings *settings = &sampling->settings;

	if (requests->is_configured) {
		wanted.nonblocking = settings->nonblocking;
		wanted.trigger_choice = settings->trigger_choice;
		wanted.may_hold = settings->may_hold;
		wanted.children = settings->children;
	}
	if (wanted.native != settings->native)
		MAP_EACH(slot, &sampling->threads)
			poll_forget_stack(sampling, slot->value);
	*settings = wanted;
	governor_configure(&sampling->governor, MIN(settings->rate_hz, RATE_MAX_HZ),
			   settings->max_overhead_ppm);
	if (!requests->is_configured)
		members_init(requests->family->members, sampling);
	requests->is_configured = true;
	for (size_t i = 0; i < sampling->peers.link_count; i++)
		tell_settings(sampling, &sampling->peers.links[i]);
	MAP_EACH(slot, &sampling->processes) {
		struct process *process = slot->value;

		if (!process->is_sampled)
			continue;
		heaps_follow_settings(sampling, process, NULL);
		windows_tell_heap(sampling, process);
	}
}

static void connect_reader(struct requests *requests, uid_t uid, int *socket)
{
	struct sampling *sampling = requests->sampling;
	struct link *link = peers_connect(&sampling->peers, uid, socket);

	if (link)
		tell_settings(sampling, link);
	MAP_EACH(slot, &sampling->processes) {
		struct process *process = slot->value;

		if (process->is_sampled)
			continue;
		process->discovery.next_probe_ns = 0;
		members_look_after(requests->family->members, process, 0);
	}
}

static void pass_on_gpu(struct sampling *sampling, const struct gpu_reading *reading)
{
	struct process *process = map_get(&sampling->processes, (uint64_t)reading->pid);

	if (!process || !process->is_sampled || (!process->uses_gpu && !reading->flags))
		return;
	struct record_gpu record = { { .type = RECORD_GPU, .image = process->target.image },
				     *reading };

	MAP_EACH(slot, &process->threads) {
		poll_charge_dormant(sampling, slot->value);
		// A sleeper that was read without its native stack may be waiting for the GPU.
		if (!process->uses_gpu)
			poll_forget_stack(sampling, slot->value);
	}
	process->uses_gpu = reading->flags != 0;
	link_offer(process->target.link, &record.header, sizeof(record));
}

static void ask_for_blocks(const struct sampling *sampling, const struct control_add *named,
			   int socket)
{
	const struct process *process = map_get(&sampling->processes, (uint64_t)named->pid);

	if (!process || !process->is_sampled || process->target.start_ticks != named->start_ticks)
		return;
	AUTO(fd_release) int file = memfd_create("blocks", MFD_CLOEXEC);

	if (file >= 0 && socket >= 0)
		link_send(process->target.link,
			  (struct to_reader){ LINK_BLOCKS, .image = process->target.image },
			  (int[]){ socket, file }, 2);
}

static void act_on(struct requests *requests, const struct control *message, int *fd)
{
	if (message->type == CONTROL_CONFIGURE) {
		configure(requests, message->settings);
	} else if (!requests->is_configured || message->type >= CONTROL_STOP) {
		requests->asks_to_stop = true;
	} else if (message->type == CONTROL_ADD) {
		requests->has_had_processes = true;
		members_add(requests->family->members, &message->add);
	} else if (message->type == CONTROL_READER) {
		connect_reader(requests, message->uid, fd);
	} else if (message->type == CONTROL_PAUSES) {
		link_watch_socket(*fd);
		pauses_connect(requests->pauses, &message->add, fd_take(fd));
	} else if (message->type == CONTROL_BLOCKS) {
		ask_for_blocks(requests->sampling, &message->add, *fd);
	} else if (message->type == CONTROL_WINDOW) {
		for (size_t i = 0; i < MIN(message->edges.count, ARRAY_LEN(message->edges.items));
		     i++)
			windows_change(requests->sampling, &message->edges.items[i]);
	} else if (message->type == CONTROL_GPU) {
		pass_on_gpu(requests->sampling, &message->gpu);
	} else {
		requests->chunks->owed_flush_token = message->token;
	}
}

static bool serve_supervisor(struct requests *requests)
{
	AUTO(fd_release) int fd = -1;
	struct control message;
	enum packet_result result = packet_receive(CONTROL_FD, &message, sizeof(message), &fd, 1);

	requests->asks_to_stop |= result == PACKET_CLOSED;
	if (result != PACKET_OK)
		return false;
	// The samples that are waiting in the kernel came before this message.
	if (requests->is_configured)
		family_step(requests->family);
	act_on(requests, &message, &fd);
	return true;
}

static struct process *find_by_image(const struct sampling *sampling, const struct link *link,
				     uint32_t image)
{
	MAP_EACH(slot, &sampling->processes) {
		struct process *process = slot->value;

		if (image && process->target.image == image && process->target.link == link)
			return process;
	}
	return NULL;
}

/* Adds it to the plan, in place of the oldest if need be. */
static void add_greenlet(struct process *process, const struct link_greenlet *greenlet)
{
	struct plan_greenlet *all = process->discovery.plan.greenlets;
	const struct thread *thread =
		map_get(&process->threads, (uint64_t)greenlet->thread.inner_tid);

	memmove(all + 1, all, (PLAN_GREENLET_THREADS - 1) * sizeof(*all));
	all[0] = greenlet->thread;
	all[0].is_lasting = thread && thread->tid == process->target.pid &&
			    process->totals.stat.stack_top - greenlet->stack < FIRST_STACK_BYTES;
	if (process->trigger->update_plan)
		process->trigger->update_plan(process);
}

static void set_anchor(struct sampling *sampling, struct process *process,
		       const struct link_anchor *anchor)
{
	process_set_anchor(process, anchor);
	if (process->heap)
		heap_sampler_on_anchors(process->heap, process->anchors);
	// A sleeper is copied only once, and that may have been without its request.
	MAP_EACH(slot, &process->threads)
		poll_forget_stack(sampling, slot->value);
}

static bool serve_reader(struct requests *requests, struct link *link)
{
	struct to_tracer request;

	if (!peers_hear_reader(link, &request))
		return false;
	struct process *process = find_by_image(requests->sampling, link, request.image);

	if (request.type == LINK_VERDICT) {
		if (process)
			watch_on_verdict(requests->family, process, &request.verdict);
	} else if (request.type == LINK_SETTLE || request.type == LINK_UNSETTLE) {
		if (process && process->is_sampled)
			process_settle_codes(process, &request.codes, request.type == LINK_SETTLE);
	} else if (request.type == LINK_GREENLET) {
		if (process && process->is_sampled)
			add_greenlet(process, &request.greenlet);
	} else if (request.type == LINK_ANCHOR) {
		if (process && process->is_sampled)
			set_anchor(requests->sampling, process, &request.anchor);
	} else if (request.type == LINK_OPEN_SOURCE) {
		bool may = process && requests->sampling->settings.sources;

		sourcefiles_answer(link, may ? &process->target : NULL, &request);
	} else {
		bool may = process &&
			   (request.type != LINK_PAGEMAP || requests->sampling->settings.heap);

		files_answer(link, may ? &process->target : NULL, &request);
	}
	return true;
}

bool requests_serve(struct requests *requests)
{
	struct peers *peers = &requests->sampling->peers;

	peers_send_unsent(peers);
	bool has_more = serve_supervisor(requests);

	for (size_t i = 0; i < peers->link_count; i++)
		has_more |= serve_reader(requests, &peers->links[i]);
	pauses_serve(requests->pauses);
	return has_more;
}
