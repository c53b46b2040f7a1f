#include "cli/export/page_samples.h"

#include "cli/export/markup.h"
#include "cli/query/openings.h"
#include "cli/query/slow.h"

#include <math.h>

/* Of a row that the filter dropped, the page needs only the time: shares are taken of it. */
#define COLUMNS_OF_DROPPED (COLUMN_RANGE(COLUMN_SAMPLES, COLUMN_WAIT) | COLUMN_BIT(COLUMN_AWAIT))

struct list_name {
	char text[64];
};

const char *const page_way_names[WAY_COUNT] = { [WAY_ALL] = "all", [WAY_MINE] = "mine" };

struct filter page_way_filter(const struct answer *answer, enum page_way way)
{
	struct filter filter = answer->query.filter;

	filter.mine = way == WAY_MINE;
	return filter;
}

void page_samples_init(struct page_samples *samples, const struct series *series,
		       const struct answer *answer)
{
	*samples = (struct page_samples){ .series = series, .answer = answer };
	for (enum page_way way = 0; way < WAY_COUNT; way++) {
		struct filter filter = page_way_filter(answer, way);

		samples->stacks[way] = xcalloc(series->book.rows.len, sizeof(uint32_t));
		profile_init(&samples->filtered[way]);
		filter_apply_tracing(&filter, &series->book, &samples->filtered[way],
				     samples->stacks[way]);
	}
}

void page_samples_deinit(struct page_samples *samples)
{
	for (enum page_way way = 0; way < WAY_COUNT; way++) {
		profile_deinit(&samples->filtered[way]);
		free(samples->stacks[way]);
	}
}

/* The name of a list that there is one of for each way or each column. */
static struct list_name name_in(const char *group, const char *member)
{
	struct list_name name;

	snprintf(name.text, sizeof(name.text), "%s.%s", group, member);
	return name;
}

static void pack_cells(const struct page_samples *samples, const struct series_slot *slot,
		       struct pack *pack)
{
	const struct series_cell *cell = slot->cells.items;
	size_t at = 0;

	for (uint32_t column = 0; column < STORED_COLUMN_COUNT; column++) {
		struct list_name rows = name_in(columns[column].name, "row");
		struct list_name values = name_in(columns[column].name, "value");
		int64_t count = 0;

		for (; at < slot->cells.len && cell[at].column == column; at++) {
			if (samples->stacks[WAY_MINE][cell[at].row] == NO_CALLER &&
			    !(COLUMNS_OF_DROPPED & COLUMN_BIT(column)))
				continue;
			pack_add_step(pack, rows.text, cell[at].row);
			pack_amount(pack, values.text, cell[at].value);
			count++;
		}
		// -1 says that the column was not measured then.
		pack_add(pack, name_in(columns[column].name, "count").text,
			 count || column_available(column, slot->measured) ? count : -1);
	}
}

static void pack_heap(const struct heap_state *heap, struct pack *pack)
{
	pack_add(pack, "heap.process", heap->process);
	pack_time(pack, "heap.since", heap->since_ns);
	pack_time(pack, "heap.time", heap->time_ns);
	pack_time(pack, "heap.peak_time", heap->peak_ns);
	pack_amount(pack, "heap.live", heap->live_bytes);
	pack_amount(pack, "heap.peak", heap->peak_bytes);
	pack_amount(pack, "heap.interval", heap->interval_bytes);
}

static void pack_point(const struct memory_point *point, struct pack *pack)
{
	pack_time(pack, "memory.time", point->time_ns);
	pack_add(pack, "memory.process", point->process);
	pack_amount(pack, "memory.rss", point->rss_bytes);
	pack_amount(pack, "memory.max_rss", point->max_rss_bytes);
	pack_amount(pack, "memory.pss", point->pss_bytes);
	pack_amount(pack, "memory.max_pss", point->max_pss_bytes);
	pack_amount(pack, "memory.heap", point->heap_bytes);
	pack_amount(pack, "memory.max_heap", point->max_heap_bytes);
}

/* `name` is its name's id in the page. */
static void pack_window(const struct series_window *window, uint32_t name, struct pack *pack)
{
	const struct histogram *closed = &window->sum.closed;

	pack_add(pack, "window.name", name);
	pack_time(pack, "window.start", window->extent.start_ns);
	pack_time(pack, "window.end", window->extent.end_ns);
	pack_add(pack, "window.recorded_ns", window->recorded_ns);
	pack_add(pack, "window.open_ns", window->sum.open_ns);
	pack_amount(pack, "window.count", closed->count);
	pack_amount(pack, "window.total_ns", closed->total_ns);
	pack_amount(pack, "window.min_ns", closed->min_ns);
	pack_amount(pack, "window.max_ns", closed->max_ns);
	pack_amount(pack, "window.buckets", closed->buckets.len);
	VEC_EACH(bucket, &closed->buckets) {
		pack_add_step(pack, "bucket.index", bucket->index);
		pack_amount(pack, "bucket.count", bucket->count);
	}
}

static void pack_slot(const struct page_samples *samples, const struct series_slot *slot,
		      struct page_code *code, struct pack *pack)
{
	uint64_t lost = 0;

	for (size_t reason = 0; reason < LOST_REASON_COUNT; reason++)
		lost += slot->counters[reason];
	pack_time(pack, "slot.from", slot->bounds.start_ns);
	pack_time(pack, "slot.to", slot->bounds.end_ns);
	pack_amount(pack, "slot.taken", slot->counters[COUNTER_TAKEN]);
	pack_amount(pack, "slot.lost", lost);
	pack_amount(pack, "slot.cost_ns", slot->counters[COUNTER_COST_NS]);
	pack_amount(pack, "slot.whole_gpu", slot->counters[COUNTER_GPU_DEVICE_WIDE]);
	pack_time(pack, "slot.host_time", (int64_t)fmin(slot->host_ns, 0x1p62));
	pack_amount(pack, "slot.spans", slot->spans.len);
	pack_amount(pack, "slot.heaps", slot->heaps.len);
	pack_amount(pack, "slot.points", slot->memory.len);
	pack_amount(pack, "slot.windows", slot->windows.len);
	VEC_EACH(point, &slot->memory)
		pack_point(point, pack);
	VEC_EACH(window, &slot->windows)
		pack_window(window, page_code_string(code, &samples->series->book, window->name),
			    pack);
	VEC_EACH(span, &slot->spans) {
		pack_time(pack, "span.start", span->start_ns);
		pack_time(pack, "span.end", span->end_ns);
	}
	VEC_EACH(heap, &slot->heaps)
		pack_heap(heap, pack);
	pack_cells(samples, slot, pack);
}

static void pack_events(const struct profile *book, struct pack *pack)
{
	VEC_EACH(event, &book->events) {
		pack_time(pack, "event.time", event->time_ns);
		pack_add(pack, "event.kind", event->kind);
		pack_add_step(pack, "event.pid", event->pid);
	}
}

static void pack_owners(const struct profile *book, struct page_code *code, struct pack *pack)
{
	for (uint32_t id = 0; id < intern_count(&book->processes); id++) {
		const struct process *process = profile_process(book, id);

		pack_add_step(pack, "process.pid", process->pid);
		pack_time(pack, "process.start", process->start_ns);
		pack_add(pack, "process.command", page_code_string(code, book, process->command));
		pack_add(pack, "process.host", page_code_string(code, book, process->host));
	}
	for (uint32_t id = 0; id < intern_count(&book->threads); id++) {
		const struct thread *thread = profile_thread(book, id);
		const char *windows = profile_string(book, thread->windows);
		int64_t count = 0;

		pack_add_step(pack, "thread.process", thread->process);
		pack_add_step(pack, "thread.tid", thread->tid);
		pack_add(pack, "thread.name", page_code_string(code, book, thread->name));
		pack_add(pack, "thread.task", page_code_string(code, book, thread->task));
		pack_add(pack, "thread.endpoint", page_code_string(code, book, thread->endpoint));
		for (char *name; (name = openings_next_name(&windows)); free(name), count++)
			pack_add(pack, "thread.window", profile_add_string(&code->tables, name));
		pack_add(pack, "thread.windows", count);
	}
}

/* Both ways have the same requests, as `mine` drops none. */
static void pack_requests(struct page_copier *copier, enum page_way way, struct pack *pack)
{
	const char *group = page_way_names[way];
	AUTO(slow_list_deinit) struct slow_list list;

	slow_list_init(&list, copier->from, EXPORT_MOST_REQUESTS);
	VEC_EACH(entry, &list.entries) {
		const struct slow_request *request = entry->request;
		const struct slow_line *line = entry->lines.len ? entry->lines.items : NULL;

		pack_time(pack, name_in(group, "request.start").text, request->start_ns);
		pack_time(pack, name_in(group, "request.end").text, request->end_ns);
		pack_add(pack, name_in(group, "request.unseen_ns").text, request->unseen_ns);
		pack_add(pack, name_in(group, "request.thread").text, request->thread);
		pack_add(pack, name_in(group, "request.cut").text,
			 request->flags & REQUEST_CUT_SHORT);
		pack_add(pack, name_in(group, "request.frame").text,
			 line ? (int64_t)page_copier_frame(copier, line->frame, request->thread)
			      : -1);
		pack_amount(pack, name_in(group, "request.frame_ns").text,
			    line ? slow_total_ns(line->times) : 0);
		pack_add(pack, name_in(group, "request.parts").text, request->part_count);
		REQUEST_EACH_PART(part, copier->from, request) {
			pack_add(pack, name_in(group, "part.stack").text,
				 page_copier_stack(copier, part->stack, request->thread));
			pack_amount(pack, name_in(group, "part.cpu_ns").text, part->cpu_ns);
			pack_amount(pack, name_in(group, "part.wait_ns").text, part->wait_ns);
			pack_amount(pack, name_in(group, "part.await_ns").text, part->await_ns);
		}
	}
}

static void pack_stacks(const struct page_samples *samples, enum page_way way,
			struct page_code *code, struct pack *pack)
{
	const struct profile *book = &samples->series->book, *filtered = &samples->filtered[way];
	AUTO(page_copier_deinit) struct page_copier copier = page_copier_for(code, filtered);
	struct list_name stacks = name_in(page_way_names[way], "stack");
	struct list_name culprits = name_in(page_way_names[way], "culprit");
	bool has_loops = book->measured & COLUMN_BIT(COLUMN_LOOP_BLOCK);

	for (size_t row = 0; row < book->rows.len; row++) {
		uint32_t stack = samples->stacks[way][row], thread = book->rows.items[row].thread;

		pack_add_step(pack, stacks.text, page_copier_stack(&copier, stack, thread));
		if (has_loops && stack != NO_CALLER)
			stack = blocking_culprit(filtered, stack);
		if (has_loops)
			pack_add_step(pack, culprits.text,
				      page_copier_stack(&copier, stack, thread));
	}
	pack_requests(&copier, way, pack);
}

void page_samples_write(const struct page_samples *samples, struct page_code *code,
			struct pack *pack, json_t *document)
{
	const struct profile *book = &samples->series->book;
	size_t requests = samples->filtered[WAY_ALL].requests.len;

	for (enum page_way way = 0; way < WAY_COUNT; way++)
		pack_stacks(samples, way, code, pack);
	VEC_EACH(row, &book->rows) {
		pack_add(pack, "row.thread", row->thread);
		pack_add(pack, "row.awaits_pool", request_waits_for_pool(book, row));
	}
	VEC_EACH(slot, &samples->series->slots)
		pack_slot(samples, slot, code, pack);
	pack_events(book, pack);
	pack_owners(book, code, pack);
	json_object_set_new(document, "requests",
			    json_pack("{s:I, s:o}", "leftOut",
				      (json_int_t)(requests - MIN(requests, EXPORT_MOST_REQUESTS)),
				      "shortest", markup_time(REQUEST_SHORTEST_NS)));
}
