#include "daemon/supervisor/roles/pipeline.h"

#include "common/base/alloc.h"
#include "daemon/supervisor/roles/group.h"

#include <string.h>

/* Each flush ends a chunk early, so clients share them. */
#define FLUSH_SPACING_NS (50 * NS_PER_MS)

struct pipeline {
	struct group *group;
	struct pipeline_hooks hooks;
	struct control_settings settings;
	struct control_status status;
	struct control_edges edges; /* these wait for the next step */
	int64_t flush_sent_ns, cut_ns;
};

static void on_process(void *context, const struct control_process *process)
{
	struct pipeline *pipeline = context;

	pipeline->hooks.process(pipeline->hooks.context, process);
}

static void on_chunk(void *context, uint32_t uid, const struct chunk_header *header,
		     const void *data)
{
	struct pipeline *pipeline = context;

	if (header->bytes)
		pipeline->hooks.chunk(pipeline->hooks.context, uid, header, data);
	if (header->flush_token)
		pipeline->cut_ns = header->end_ns;
}

static void on_status(void *context, const struct control_status *status)
{
	struct pipeline *pipeline = context;

	pipeline->status = *status;
}

bool pipeline_start(sd_event *loop, struct templates *templates,
		    const struct control_settings *settings, int ancestor,
		    struct pipeline_hooks hooks, struct pipeline **out, struct error *err)
{
	struct pipeline *pipeline = xcalloc(1, sizeof(*pipeline));
	struct group_order order = {
		.head_flag = ancestor < 0 ? TEMPLATE_FLAG_TRACER : ROLE_FLAG_STAND_IN,
		.head_fd = ancestor < 0 ? NULL : &ancestor,
		.head_name = "tracer",
		.reader_flag = TEMPLATE_FLAG_READER,
		.templates = templates,
		.settings = *settings,
		.context = pipeline,
		.on_process = on_process,
		.on_chunk = on_chunk,
		.on_status = on_status,
	};

	*pipeline = (struct pipeline){ .hooks = hooks, .settings = *settings };
	if (!group_start(loop, &order, &pipeline->group, err)) {
		free(pipeline);
		return false;
	}
	*out = pipeline;
	return true;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	if (pipeline)
		group_destroy(pipeline->group);
	free(pipeline);
}

void pipeline_configure(struct pipeline *pipeline, const struct control_settings *settings)
{
	const struct control_settings *old = &pipeline->settings;

	if (memcmp(old, settings, sizeof(*old)) == 0)
		return;
	if (old->nonblocking != settings->nonblocking || old->children != settings->children ||
	    old->trigger_choice != settings->trigger_choice || old->sources != settings->sources ||
	    old->endpoints != settings->endpoints) {
		group_stop(pipeline->group);
		return;
	}
	pipeline->settings = *settings;
	pipeline->status.rate_hz = 0;
	group_tell(pipeline->group,
		   (struct control){ .type = CONTROL_CONFIGURE, .settings = *settings }, -1);
}

void pipeline_add(struct pipeline *pipeline, struct identity process, enum add_mode mode)
{
	struct control_add add = { process.start_ticks, process.pid, mode };

	group_tell(pipeline->group, (struct control){ .type = CONTROL_ADD, .add = add }, -1);
}

static void send_edges(struct pipeline *pipeline)
{
	if (pipeline->edges.count)
		group_tell(pipeline->group,
			   (struct control){ .type = CONTROL_WINDOW, .edges = pipeline->edges },
			   -1);
	pipeline->edges.count = 0;
}

void pipeline_window(struct pipeline *pipeline, const struct control_window *window)
{
	pipeline->edges.items[pipeline->edges.count++] = *window;
	if (pipeline->edges.count == ARRAY_LEN(pipeline->edges.items))
		send_edges(pipeline);
}

size_t pipeline_backlog(const struct pipeline *pipeline)
{
	return group_backlog(pipeline->group);
}

void pipeline_gpu(struct pipeline *pipeline, const struct gpu_reading *reading)
{
	if (group_backlog(pipeline->group) < RECORDING_MAX_PROCESSES)
		group_tell(pipeline->group,
			   (struct control){ .type = CONTROL_GPU, .gpu = *reading }, -1);
}

void pipeline_offer_pauses(struct pipeline *pipeline, struct identity process, int socket)
{
	struct control_add add = { .start_ticks = process.start_ticks, .pid = process.pid };

	group_tell(pipeline->group, (struct control){ .type = CONTROL_PAUSES, .add = add }, socket);
}

void pipeline_ask_for_blocks(struct pipeline *pipeline, struct identity process, int socket)
{
	struct control_add add = { .start_ticks = process.start_ticks, .pid = process.pid };

	group_tell(pipeline->group, (struct control){ .type = CONTROL_BLOCKS, .add = add }, socket);
}

void pipeline_stop(struct pipeline *pipeline)
{
	send_edges(pipeline);
	group_stop(pipeline->group);
}

bool pipeline_flushed(struct pipeline *pipeline, int64_t before_ns, struct round *round)
{
	if (group_has_echoed(pipeline->group, before_ns))
		return true;
	if (pipeline->flush_sent_ns < before_ns &&
	    round_reached(round, pipeline->flush_sent_ns + FLUSH_SPACING_NS)) {
		send_edges(pipeline);
		pipeline->flush_sent_ns = clock_monotonic_ns();
		group_tell(pipeline->group,
			   (struct control){ .type = CONTROL_FLUSH,
					     .token = (uint64_t)pipeline->flush_sent_ns },
			   -1);
	}
	return false;
}

int64_t pipeline_cut_ns(const struct pipeline *pipeline)
{
	return pipeline->cut_ns;
}

bool pipeline_step(struct pipeline *pipeline, struct round *round)
{
	send_edges(pipeline);
	return group_step(pipeline->group, round);
}

bool pipeline_is_running(const struct pipeline *pipeline)
{
	return group_is_running(pipeline->group);
}

const char *pipeline_failure(const struct pipeline *pipeline)
{
	return group_failure(pipeline->group);
}

struct control_status pipeline_status(const struct pipeline *pipeline)
{
	return pipeline->status;
}
