#include "daemon/reader/reader.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/prefetch.h"
#include "daemon/ipc/packet.h"
#include "daemon/reader/deaths.h"
#include "daemon/reader/endpoints/anchors.h"
#include "daemon/reader/endpoints/requests.h"
#include "daemon/reader/endpoints/routes.h"
#include "daemon/reader/gpu.h"
#include "daemon/reader/heap/heap.h"
#include "daemon/reader/last_moments.h"
#include "daemon/reader/model/names.h"
#include "daemon/reader/model/probe.h"
#include "daemon/reader/sample.h"
#include "daemon/reader/steps.h"
#include "daemon/reader/tasks/blocking.h"
#include "daemon/reader/tasks/task_watch.h"
#include "daemon/reader/window_edges.h"
#include "daemon/sys/sandbox.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define HEAP_ENTRIES_PER_END 10000
#define MOST_ENDS_SKIPPED 9

/* Less than this may only mean that the reader was held up between reading the two clocks. */
#define SMALLEST_CLOCK_STEP_NS (500 * NS_PER_MS)

struct reader {
	struct channel channel;
	struct sampler sampler;
	struct probe_memory probe_memory;
	struct map images;
	struct sources sources;
	struct window_edges edges;
	struct death_allowance death_allowance;
	int64_t started_ns;	/* by the wall clock */
	int64_t excused_cpu_ns; /* spent on work that no sampling rate changes */
	int64_t latest_ns;	/* the wall-clock time of the last batch that had records */
	int64_t boot_ns;	/* as of then, the wall clock less the monotonic one */
	size_t ends_to_skip;	/* before the open chunk is sent */
	bool supervisor_gone;
};

static void send_sources(struct reader *reader, bool all)
{
	reader->supervisor_gone |=
		!sources_send(&reader->sources, &reader->channel,
			      MAX(reader->sampler.looks.chunk_ns, reader->started_ns), all);
}

static void on_open(struct reader *reader, struct image *unused, const struct record *header)
{
	const struct record_open *record = (const void *)header;
	const struct image *parent = map_get(&reader->images, record->forked_from);
	struct image *image = image_create(&reader->channel, record);
	int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct to_tracer answer = { .type = LINK_VERDICT, .image = image->id };

	(void)unused;
	map_put(&reader->images, image->id, image);
	image->wants_endpoints = reader->sampler.settings.endpoints;
	if (reader->sampler.settings.sources)
		image->sources = sources_join(&reader->sources, record, image_objects(image),
					      parent ? parent->sources : NULL);
	if (parent) {
		image_inherit(image, parent);
		return;
	}
	answer.verdict = probe_image(image, record, &reader->sampler.shelf, &reader->probe_memory);
	channel_send(&reader->channel, &answer);
	reader->excused_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
}

static void on_start(struct reader *reader, struct image *image, const struct record *header)
{
	image->sampling = true;
	last_moments_start(image, ((const struct record_start *)header)->time_ns);
	tally_start_image(&reader->sampler.tally, (const void *)header);
}

static void add_memory_point(struct reader *reader, struct image *image, struct memory_point point)
{
	heap_fill_point(image, &point);
	point.process = tally_process(&reader->sampler.tally, &image->process);
	vec_push(&reader->sampler.tally.chunk.memory, point);
}

static void on_close(struct reader *reader, struct image *image, const struct record *header)
{
	const struct record_close *record = (const void *)header;

	if (image->sampling) {
		steps_end_all(&reader->sampler.tally, image, record->time_ns);
		add_memory_point(reader, image,
				 (struct memory_point){ .time_ns = record->time_ns });
		tally_stop_image(&reader->sampler.tally, record->time_ns);
	}
	sample_end_chunk(&reader->sampler.tally, image);
	requests_end(&reader->sampler.tally, image, record->time_ns);
	deaths_add(&reader->sampler.tally, image, &reader->death_allowance);
	task_watch_end(&reader->sampler, image, record->time_ns);
	MAP_EACH(slot, &image->threads)
		blocking_destroy(((struct image_thread *)slot->value)->stretch);
	last_moments_destroy(image->last_moments);
	heap_destroy(image->heap);
	gpu_ledger_destroy(image->gpu);
	image_destroy(map_remove(&reader->images, image->id));
}

static void on_thread(struct reader *reader, struct image *image, const struct record *header)
{
	const struct record_thread *record = (const void *)header;
	struct image_thread *thread = image_thread(image, header->tid);

	(void)reader;
	thread->inner_tid = record->inner_tid;
	names_set_kernel(thread, record->name);
}

static void on_thread_end(struct reader *reader, struct image *image, const struct record *header)
{
	int64_t time_ns = ((const struct record_close *)header)->time_ns;
	struct image_thread *thread = image_thread(image, header->tid);

	task_watch_charge(&reader->sampler.tally, image, time_ns);
	steps_end(&reader->sampler.tally, thread, time_ns);
	requests_end_thread(image, thread, time_ns);
	last_moments_note_thread_end(image, thread, time_ns);
	blocking_destroy(thread->stretch);
	image_forget_thread(image, header->tid);
}

static void on_settings(struct reader *reader, struct image *unused, const struct record *header)
{
	const struct record_settings *record = (const void *)header;
	struct tally *tally = &reader->sampler.tally;

	(void)unused;
	reader->sampler.settings = record->settings;
	tally->timeline = record->settings.timeline;
	MAP_EACH(slot, &reader->images) {
		if (tally->timeline)
			steps_review(tally, slot->value, record->time_ns);
		else
			steps_end_all(tally, slot->value, record->time_ns);
	}
}

static void on_sample(struct reader *reader, struct image *image, const struct record *header)
{
	window_edges_precede(&reader->edges, &reader->sampler.tally, image, (const void *)header);
	sample_add(&reader->sampler, image, (const void *)header);
}

static void on_again(struct reader *reader, struct image *image, const struct record *header)
{
	sample_add_again(&reader->sampler, image, (const void *)header);
}

static void on_memory(struct reader *reader, struct image *image, const struct record *header)
{
	const struct record_memory *record = (const void *)header;

	add_memory_point(reader, image,
			 (struct memory_point){ .time_ns = record->time_ns,
						.rss_bytes = record->rss_bytes,
						.max_rss_bytes = record->max_rss_bytes,
						.pss_bytes = record->pss_bytes,
						.max_pss_bytes = record->max_pss_bytes });
}

static void on_event(struct reader *reader, struct image *unused, const struct record *header)
{
	static const enum event_kind kinds[LIFE_EVENT_COUNT] = {
		[LIFE_START] = EVENT_START,
		[LIFE_EXEC] = EVENT_EXEC,
		[LIFE_EXIT] = EVENT_EXIT,
		[LIFE_KILL] = EVENT_KILL,
	};
	const struct record_event *record = (const void *)header;

	(void)unused;
	vec_push(&reader->sampler.tally.chunk.events,
		 (struct event){ record->time_ns, kinds[record->kind % LIFE_EVENT_COUNT],
				 header->tid, record->value });
}

static void on_signal(struct reader *reader, struct image *image, const struct record *header)
{
	last_moments_note_signal(&reader->sampler.tally, image, (const void *)header);
}

static void on_end(struct reader *reader, struct image *image, const struct record *header)
{
	(void)reader;
	last_moments_note_end(image, (const void *)header);
}

static void on_window(struct reader *reader, struct image *image, const struct record *header)
{
	window_edges_reach(&reader->edges, &reader->sampler.tally, image, (const void *)header);
}

static void on_opening(struct reader *reader, struct image *image, const struct record *header)
{
	window_edges_count(&reader->sampler.tally, image, (const void *)header);
}

static void on_gpu(struct reader *reader, struct image *image, const struct record *header)
{
	gpu_add_reading(&reader->sampler.tally, image,
			&((const struct record_gpu *)header)->reading);
}

static void on_throttling(struct reader *reader, struct image *unused, const struct record *header)
{
	const struct throttling *counts = &((const struct record_throttling *)header)->counts;
	uint64_t *sums = reader->sampler.tally.chunk.counters;

	(void)unused;
	sums[COUNTER_QUOTA_PERIODS] += counts->periods;
	sums[COUNTER_THROTTLED_PERIODS] += counts->throttled_periods;
	sums[COUNTER_THROTTLED_NS] += counts->throttled_ns;
	sums[COUNTER_THROTTLED_MILLICORES] += counts->throttled_periods * counts->millicores;
}

static void on_heap(struct reader *reader, struct image *image, const struct record *header)
{
	heap_apply(&reader->sampler, image, (const struct record_heap *)header);
}

static void renew_catalogue(struct reader *reader)
{
	stack_refs in_use = { 0 };

	MAP_EACH(image, &reader->images) {
		MAP_EACH(slot, &((struct image *)image->value)->threads) {
			struct image_thread *thread = slot->value;

			for (size_t memo = 0; memo < MEMO_COUNT; memo++)
				vec_push(&in_use, &thread->memos[memo].stack);
			vec_push(&in_use, &thread->track.place.stack);
		}
		heap_list_stacks(image->value, &in_use);
		requests_list_stacks(image->value, &in_use);
		last_moments_list_stacks(image->value, &in_use);
	}
	tally_renew_catalogue(&reader->sampler.tally, in_use.items, in_use.len);
	vec_deinit(&in_use);
	MAP_EACH(image, &reader->images)
		heap_reindex(image->value);
}

static size_t entries_in(const struct profile *chunk)
{
	return intern_count(&chunk->stacks) + chunk->rows.len;
}

/* Every chunk repeats all that is live, even for a process that sleeps. Much makes it longer. */
static void write_heaps(struct reader *reader, int64_t now_ns)
{
	struct tally *tally = &reader->sampler.tally;
	size_t before = entries_in(&tally->chunk);

	MAP_EACH(slot, &reader->images)
		heap_end_chunk(tally, slot->value, now_ns);
	reader->ends_to_skip =
		MIN((entries_in(&tally->chunk) - before) / HEAP_ENTRIES_PER_END, MOST_ENDS_SKIPPED);
}

static bool send_chunk(struct reader *reader, int64_t end_ns, uint64_t flush_token)
{
	struct tally *tally = &reader->sampler.tally;

	routes_resolve(reader->sampler.routes, &tally->chunk);
	if (profile_keep_slowest_requests(&tally->chunk))
		profile_drop_unused_stacks(&tally->chunk);
	return tally_send(tally, end_ns, flush_token);
}

static void on_chunk_end(struct reader *reader, struct image *unused, const struct record *header)
{
	const struct record_chunk_end *record = (const void *)header;
	struct tally *tally = &reader->sampler.tally;

	(void)unused;
	tally->rate_hz = (uint32_t)record->rate_hz;
	tally->chunk.counters[COUNTER_COST_NS] += record->cost_ns;
	tally->chunk.counters[LOST_OVERRUN] += record->overruns;
	MAP_EACH(slot, &reader->images) {
		sample_end_chunk(tally, slot->value);
		gpu_notice_silence(tally, slot->value, record->time_ns);
		task_watch_charge(tally, slot->value, record->time_ns);
		requests_end_chunk(tally, slot->value, record->time_ns);
	}
	if (reader->ends_to_skip && !record->flush_token && tally->sampling_images &&
	    entries_in(&tally->chunk) < CHUNK_MAX_STACKS / 8 && !tally_is_full(tally)) {
		reader->ends_to_skip--;
		return;
	}
	write_heaps(reader, record->time_ns);
	last_moments_end_chunk(tally, &reader->images, record->time_ns);
	send_sources(reader, true);
	reader->sampler.looks.chunk_ns = record->time_ns;
	reader->supervisor_gone |= !send_chunk(reader, record->time_ns, record->flush_token);
	if (tally_catalogue_is_large(tally))
		renew_catalogue(reader);
	MAP_EACH(slot, &reader->images)
		steps_review(tally, slot->value, record->time_ns);
	if (record->begins_rest)
		malloc_trim(0);
}

static const struct handler {
	void (*handle)(struct reader *reader, struct image *image, const struct record *header);
	size_t bytes;
	bool needs_image;
} handlers[RECORD_TYPE_COUNT] = {
	[RECORD_OPEN] = { on_open, sizeof(struct record_open), false },
	[RECORD_START] = { on_start, sizeof(struct record_start), true },
	[RECORD_CLOSE] = { on_close, sizeof(struct record_close), true },
	[RECORD_THREAD] = { on_thread, sizeof(struct record_thread), true },
	[RECORD_THREAD_END] = { on_thread_end, sizeof(struct record_close), true },
	[RECORD_SETTINGS] = { on_settings, sizeof(struct record_settings), false },
	[RECORD_SAMPLE] = { on_sample, sizeof(struct record_sample), true },
	[RECORD_AGAIN] = { on_again, sizeof(struct record_again), true },
	[RECORD_MEMORY] = { on_memory, sizeof(struct record_memory), true },
	[RECORD_EVENT] = { on_event, sizeof(struct record_event), false },
	[RECORD_WINDOW] = { on_window, sizeof(struct record_window), false },
	[RECORD_OPENING] = { on_opening, sizeof(struct record_opening), true },
	[RECORD_SIGNAL] = { on_signal, sizeof(struct record_signal), true },
	[RECORD_END] = { on_end, sizeof(struct record_end), true },
	[RECORD_GPU] = { on_gpu, sizeof(struct record_gpu), true },
	[RECORD_HEAP] = { on_heap, sizeof(struct record_heap), true },
	[RECORD_THROTTLING] = { on_throttling, sizeof(struct record_throttling), false },
	[RECORD_CHUNK_END] = { on_chunk_end, sizeof(struct record_chunk_end), false },
};

static void dispatch(struct reader *reader, const struct record *record)
{
	const struct handler *handler = &handlers[record->type % RECORD_TYPE_COUNT];
	struct image *image = map_get(&reader->images, record->image);

	if (handler->handle && record->bytes >= handler->bytes && (image || !handler->needs_image))
		handler->handle(reader, image, record);
}

static void notice_clock_step(struct reader *reader)
{
	int64_t boot_ns = reader->latest_ns - clock_monotonic_ns();

	if (llabs(boot_ns - reader->boot_ns) > SMALLEST_CLOCK_STEP_NS)
		MAP_EACH(slot, &reader->images)
			requests_note_clock_step(slot->value);
	reader->boot_ns = boot_ns;
}

static void read_batch(struct reader *reader)
{
	struct ring *ring = &reader->channel.ring;
	struct sampler *sampler = &reader->sampler;
	uint64_t end = ring->shared ? ring_end(ring) : 0;

	if (!task_watches_look(sampler, &reader->images) && !ring_peek(ring, end))
		return;
	reader->latest_ns = clock_wall_ns();
	notice_clock_step(reader);
	sampler_begin_batch(sampler);
	window_edges_gather(&reader->edges, ring);
	for (const struct record *record; (record = ring_peek(ring, end));) {
		prefetch(record, record->bytes);
		dispatch(reader, record);
		ring_consume(ring, record);
	}
	MAP_EACH(slot, &reader->images) {
		struct image *image = slot->value;

		window_edges_precede_look(&reader->edges, &sampler->tally, image,
					  sampler->looks.time_ns);
		task_watch_apply(sampler, image);
		anchors_publish(image);
		code_cache_end_batch(&image->codes, &reader->channel, image->id, sampler->batch,
				     sampler->now_ns);
	}
	atomic_store(&ring->shared->reader_watches_tasks, sampler->looks.watches != 0);
	send_sources(reader, false);
	atomic_store(&ring->shared->reader_cpu_ns, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) -
							   reader->excused_cpu_ns -
							   reader->sampler.shelf.study_cpu_ns);
}

static void list_blocks(struct reader *reader)
{
	VEC_EACH(request, &reader->channel.block_requests) {
		const struct image *image = map_get(&reader->images, request->image);

		if (image && heap_list_blocks(&reader->sampler.tally, image, request->file))
			packet_send(request->socket, "", 1, &request->file, 1);
		fd_release(&request->socket);
		fd_release(&request->file);
	}
	reader->channel.block_requests.len = 0;
}

int reader_main(void)
{
	struct reader reader = { .channel.socket = READER_TRACER_FD,
				 .started_ns = clock_wall_ns() };
	struct error err;

	prctl(PR_SET_NAME, "profd-reader");
	// The tracer's end is what ends a reader, so that the last samples are not lost.
	signal(SIGPIPE, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	if (!sandbox_enter(&err)) {
		log_line("reader: %s", err.message);
		return EXIT_FAILURE;
	}
	tally_init(&reader.sampler.tally);
	reader.excused_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	for (bool open = true; open && !reader.supervisor_gone;) {
		open = channel_wait_for(&reader.channel, task_watches_patience_ms(&reader.sampler));
		read_batch(&reader);
		list_blocks(&reader);
	}
	// Whatever a tracer that was killed had gathered since its last chunk.
	MAP_EACH(slot, &reader.images) {
		sample_end_chunk(&reader.sampler.tally, slot->value);
		heap_end_chunk(&reader.sampler.tally, slot->value, reader.latest_ns);
	}
	send_sources(&reader, true);
	send_chunk(&reader, reader.latest_ns, 0);
	// Exit handlers, a sanitizer's above all, expect more than the sandbox allows.
	_exit(EXIT_SUCCESS);
}
