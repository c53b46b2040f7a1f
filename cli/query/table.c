#include "cli/query/table.h"

#include "cli/query/endpoints.h"
#include "cli/query/footprint.h"
#include "cli/query/loops.h"
#include "cli/query/openings.h"
#include "cli/query/origin.h"
#include "common/base/map.h"
#include "common/base/text.h"

#include <math.h>

#define EVERY_FUNCTION UINT32_MAX

const char *const grouping_names[] = {
	[BY_LINE] = "line",	 [BY_FUNCTION] = "function", [BY_FILE] = "file",
	[BY_THREAD] = "thread",	 [BY_PROCESS] = "process",   [BY_OPCODE] = "opcode",
	[BY_TASK] = "task",	 [BY_STACK] = "stack",	     [BY_HOST] = "host",
	[BY_LABEL] = "label",	 [BY_ENDPOINT] = "endpoint", [BY_WINDOW] = "window",
	[BY_SOURCE_LINE] = NULL,
};

struct group_key {
	int64_t first, second, third, fourth;
};

struct builder {
	struct table *table;
	struct intern keys, owners;
	struct loop_blocks blocks; /* group 0 is the whole table, and the rows follow */
	struct map hosts;   /* from a file and line to the frame there whose name ranks highest */
	uint32_t *group_of; /* for each frame, stack or thread: its row plus one, or 0 */
	VEC(const struct row *) last_sample; /* for each row: the sample last added to its total */
};

char *table_owner(const struct profile *profile, uint32_t thread, enum grouping by,
		  const char *label)
{
	const struct thread *entry = profile_thread(profile, thread);
	const struct process *process = profile_process(profile, entry->process);

	if (by == BY_LABEL)
		return origin_label(profile, process, label ? label : "");
	if (by == BY_WINDOW)
		return openings_join_names(profile_string(profile, entry->windows));
	return xstrdup(profile_string(profile, by == BY_TASK	   ? entry->task
					       : by == BY_ENDPOINT ? entry->endpoint
								   : process->host));
}

char *table_owner_title(const struct profile *profile, uint32_t thread, enum grouping by,
			const char *label)
{
	AUTO(mem_release) char *name = table_owner(profile, thread, by, label);

	if (by == BY_LABEL && label)
		return *name ? xasprintf("%s=%s", label, name) : xasprintf("[no %s]", label);
	return xstrdup(*name		   ? name
		       : by == BY_TASK	   ? "[no task]"
		       : by == BY_ENDPOINT ? NO_ENDPOINT
		       : by == BY_WINDOW   ? NO_WINDOW
					   : "[unknown host]");
}

static struct group_key owner_key(struct builder *builder, uint32_t thread)
{
	const struct table *table = builder->table;
	AUTO(mem_release) char *name = table_owner(table->profile, thread, table->by, table->label);

	return (struct group_key){ .first = intern_add(&builder->owners, name, strlen(name)) };
}

/* Elsewhere, as in "<string>", equal line numbers need not be the same code. */
static bool is_in_a_file(const struct profile *profile, const struct frame *frame)
{
	const struct function *function = profile_function(profile, frame->function);
	const char *file = profile_string(profile, function->file);

	return frame->line > 0 && !function->library && *file &&
	       (*file != '<' || text_starts_with(file, "<frozen "));
}

/* Of the functions that share a line, the one that ranks highest gives the row its name. */
enum name_rank {
	RANK_ANONYMOUS,
	RANK_MODULE,
	RANK_NAMED
};

static enum name_rank name_rank(const struct profile *profile, const struct frame *frame)
{
	const char *name =
		profile_string(profile, profile_function(profile, frame->function)->name);

	if (text_equal(name, "<module>"))
		return RANK_MODULE;
	return text_ends_with(name, ">") ? RANK_ANONYMOUS : RANK_NAMED;
}

static uint64_t line_key(const struct profile *profile, const struct frame *frame)
{
	return (uint64_t)profile_function(profile, frame->function)->file << 32 |
	       (uint32_t)frame->line;
}

static void find_hosts(struct builder *builder)
{
	const struct profile *profile = builder->table->profile;

	for (uint32_t id = 0; id < intern_count(&profile->frames); id++) {
		const struct frame *frame = profile_frame(profile, id);
		const struct frame *host = map_get(&builder->hosts, line_key(profile, frame));

		if (is_in_a_file(profile, frame) &&
		    (!host || name_rank(profile, frame) > name_rank(profile, host)))
			map_put(&builder->hosts, line_key(profile, frame), (void *)frame);
	}
}

/* Two named functions on one line are from two versions of the file, and stay apart. */
static uint32_t host_name(const struct builder *builder, const struct frame *frame)
{
	const struct profile *profile = builder->table->profile;

	if (is_in_a_file(profile, frame) && name_rank(profile, frame) != RANK_NAMED)
		frame = map_get(&builder->hosts, line_key(profile, frame));
	return profile_function(profile, frame->function)->name;
}

static struct group_key key_of(struct builder *builder, const struct stack *stack,
			       uint32_t thread_id)
{
	const struct profile *profile = builder->table->profile;
	const struct frame *frame = profile_frame(profile, stack->frame);
	const struct function *function = profile_function(profile, frame->function);
	const struct thread *thread = profile_thread(profile, thread_id);
	const struct process *process = profile_process(profile, thread->process);
	uint32_t home = function_home(function);

	switch (builder->table->by) {
	case BY_LINE:
		return (struct group_key){ home, host_name(builder, frame), .third = frame->line };
	case BY_FUNCTION:
		return (struct group_key){ .first = frame->function };
	case BY_FILE:
		return (struct group_key){ .first = home, .second = home ? 0 : function->name };
	case BY_THREAD:
		return (struct group_key){ process->pid, process->start_ns, .third = thread->tid };
	case BY_PROCESS:
		return (struct group_key){ .first = process->pid, .second = process->start_ns };
	case BY_OPCODE:
		return (struct group_key){ .first = stack->frame };
	case BY_STACK:
		return (struct group_key){ home, function->name, frame->line, stack->caller };
	case BY_TASK:
	case BY_ENDPOINT:
	case BY_WINDOW:
	case BY_HOST:
	case BY_LABEL:
		return owner_key(builder, thread_id);
	case BY_SOURCE_LINE:
		break;
	}
	return (struct group_key){ home, function->file ? 0 : function->name,
				   .third = frame->line };
}

static void add_values(uint64_t *sums, const struct row *sample)
{
	columns_add(sums, sample->values);
}

static void prefer_name(const struct table *table, struct table_row *row, uint32_t stack_id)
{
	const struct profile *profile = table->profile;
	uint32_t frame = profile_stack(profile, stack_id)->frame;

	if (name_rank(profile, profile_frame(profile, frame)) >
	    name_rank(profile, profile_frame(profile, row->frame))) {
		row->frame = frame;
		row->stack = stack_id;
	}
}

/* Charges the sample to the row of a stack's last frame. */
static void charge(struct builder *builder, const struct row *sample, uint32_t stack_id, bool own)
{
	struct table *table = builder->table;
	const struct stack *stack = profile_stack(table->profile, stack_id);
	uint32_t *group = &builder->group_of[table->by == BY_STACK	   ? stack_id
					     : grouping_is_code(table->by) ? stack->frame
									   : sample->thread];

	if (!*group) {
		struct group_key key = key_of(builder, stack, sample->thread);

		*group = intern_add(&builder->keys, &key, sizeof(key)) + 1;
		if (*group <= table->rows.len && table->by == BY_LINE)
			prefer_name(table, &table->rows.items[*group - 1], stack_id);
	}
	if (*group > table->rows.len) {
		vec_push(&table->rows,
			 (struct table_row){ .frame = stack->frame, .stack = stack_id });
		vec_push(&builder->last_sample, NULL);
	}
	struct table_row *row = &table->rows.items[*group - 1];

	row->thread = MAX(row->thread, sample->thread);
	if (own) {
		add_values(row->sums.own, sample);
		loop_blocks_add(&builder->blocks, *group, table->profile, sample);
	}
	// Recursion puts a row on the stack many times, and it counts once.
	if (builder->last_sample.items[*group - 1] != sample)
		add_values(row->sums.total, sample);
	builder->last_sample.items[*group - 1] = sample;
}

bool function_is_below_python(const struct profile *profile, const struct function *function)
{
	const char *name = profile_string(profile, function->name);

	return function->library || (!function->file && (text_equal(name, FRAME_NATIVE_LOST) ||
							 text_equal(name, FRAME_CUT)));
}

static bool is_native(const struct profile *profile, uint32_t frame)
{
	return function_is_below_python(
		profile, profile_function(profile, profile_frame(profile, frame)->function));
}

static void add_sample(struct builder *builder, const struct row *sample)
{
	struct table *table = builder->table;
	const struct stack *stack = profile_stack(table->profile, sample->stack);
	bool hidden = frame_is_marker(table->profile, stack->frame, FRAME_HIDDEN);

	add_values(table->sums.total, sample);
	if (!hidden) {
		add_values(table->sums.own, sample);
		loop_blocks_add(&builder->blocks, 0, table->profile, sample);
	}
	if (!hidden || !grouping_is_code(table->by))
		charge(builder, sample, sample->stack, !hidden);
	if (!grouping_has_callees(table->by))
		return;
	bool owed = table->by == BY_SOURCE_LINE && is_native(table->profile, stack->frame);

	for (uint32_t id = stack->caller; id != NO_CALLER; id = stack->caller) {
		stack = profile_stack(table->profile, id);
		bool own = owed && !is_native(table->profile, stack->frame);

		charge(builder, sample, id, own);
		owed &= !own;
	}
}

static void add_callers(struct builder *builder, const struct row *sample, uint32_t function)
{
	const struct profile *profile = builder->table->profile;
	const struct stack *stack = profile_stack(profile, sample->stack);

	while (stack->caller != NO_CALLER) {
		if (profile_frame(profile, stack->frame)->function == function)
			charge(builder, sample, stack->caller, false);
		stack = profile_stack(profile, stack->caller);
	}
}

static void set_bases(struct table *table, const struct loop_blocks *blocks)
{
	AUTO(mem_release)
	uint64_t *loop_ns = loop_blocks_bases(blocks, table->whole, table->rows.len + 1);
	int64_t heap_ns = footprint_sampled_ns(table->whole);

	table->sums.basis = (struct basis){ heap_ns, .loop_ns = loop_ns[0] };
	for (size_t i = 0; i < table->rows.len; i++)
		table->rows.items[i].sums.basis =
			(struct basis){ heap_ns, .loop_ns = loop_ns[i + 1] };
}

static void build(struct table *table, uint32_t callee)
{
	const struct profile *profile = table->profile;
	uint32_t members = intern_count(table->by == BY_STACK	      ? &profile->stacks
					: grouping_is_code(table->by) ? &profile->frames
								      : &profile->threads);
	struct builder builder = { .table = table, .group_of = xcalloc(members, sizeof(uint32_t)) };

	if (table->by == BY_LINE)
		find_hosts(&builder);
	VEC_EACH(sample, &profile->rows) {
		if (callee == EVERY_FUNCTION)
			add_sample(&builder, sample);
		else
			add_callers(&builder, sample, callee);
	}
	set_bases(table, &builder.blocks);
	loop_blocks_deinit(&builder.blocks);
	intern_deinit(&builder.keys);
	intern_deinit(&builder.owners);
	map_deinit(&builder.hosts);
	vec_deinit(&builder.last_sample);
	free(builder.group_of);
}

static void build_by_window(struct table *table)
{
	// The sums of a table by any other owner count each sample once.
	AUTO(table_deinit) struct table once;

	table_init_within(&once, table->profile, table->whole, BY_PROCESS, NULL);
	table->split = xmalloc(sizeof(*table->split));
	profile_init(table->split);
	openings_split(table->profile, table->label, table->split);
	table->profile = table->split;
	build(table, EVERY_FUNCTION);
	table->sums = once.sums;
	VEC_EACH(row, &table->rows) {
		AUTO(mem_release)
		char *name = table_owner(table->split, row->thread, BY_WINDOW, NULL);

		row->sums.basis.openings = openings_find(table->split, name);
	}
}

void table_init(struct table *table, const struct profile *profile, enum grouping by)
{
	table_init_within(table, profile, profile, by, NULL);
}

void table_init_within(struct table *table, const struct profile *profile,
		       const struct profile *whole, enum grouping by, const char *label)
{
	*table = (struct table){ .profile = profile, .whole = whole, .by = by, .label = label };
	if (by == BY_WINDOW)
		build_by_window(table);
	else
		build(table, EVERY_FUNCTION);
}

void table_init_callers(struct table *table, const struct profile *profile, uint32_t function)
{
	*table = (struct table){ .profile = profile, .whole = profile, .by = BY_LINE };
	build(table, function);
}

uint32_t *table_row_frames(const struct profile *profile, enum grouping by)
{
	uint32_t count = intern_count(&profile->frames);
	uint32_t *rows = xcalloc(count, sizeof(*rows));
	AUTO(mem_release) uint32_t *namers = xcalloc(count, sizeof(*namers));
	struct builder builder = { .table = &(struct table){ .profile = profile, .by = by } };

	find_hosts(&builder);
	for (uint32_t id = 0; id < count; id++) {
		struct group_key key = key_of(&builder, &(struct stack){ NO_CALLER, id }, 0);
		uint32_t known = intern_count(&builder.keys);

		rows[id] = intern_add(&builder.keys, &key, sizeof(key));
		if (rows[id] == known ||
		    name_rank(profile, profile_frame(profile, id)) >
			    name_rank(profile, profile_frame(profile, namers[rows[id]])))
			namers[rows[id]] = id;
	}
	for (uint32_t id = 0; id < count; id++)
		rows[id] = namers[rows[id]];
	intern_deinit(&builder.keys);
	map_deinit(&builder.hosts);
	return rows;
}

void table_deinit(struct table *table)
{
	vec_deinit(&table->rows);
	if (table->split)
		profile_deinit(table->split);
	free(table->split);
	table->split = NULL;
}

static struct place place_of(const struct table *table, const struct table_row *row,
			     uint32_t frame_id)
{
	const struct profile *profile = table->profile;
	const struct frame *frame = profile_frame(profile, frame_id);
	const struct function *function = profile_function(profile, frame->function);
	const struct thread *thread = profile_thread(profile, row->thread);

	return (struct place){
		.file = profile_string(profile, function->file),
		.function = profile_string(profile, function->name),
		.opcode = profile_string(profile, frame->opcode),
		.thread_name = profile_string(profile, thread->name),
		.task = profile_string(profile, thread->task),
		.endpoint = profile_string(profile, thread->endpoint),
		.library = profile_string(profile, function->library),
		.line = table->by == BY_FUNCTION ? function->first_line : frame->line,
		.first_line = function->first_line,
		.offset = frame->offset,
		.tid = thread->tid,
		.process = profile_process(profile, thread->process),
	};
}

struct place table_place(const struct table *table, const struct table_row *row)
{
	return place_of(table, row, row->frame);
}

struct place table_stack_place(const struct table *table, const struct table_row *row,
			       uint32_t stack)
{
	return place_of(table, row, profile_stack(table->profile, stack)->frame);
}

double table_value(const struct table *table, const struct table_row *row, metric_id metric)
{
	return metric_value(metric, &row->sums, table->profile->cores);
}

struct sums table_sums_of(const struct profile *profile)
{
	AUTO(loop_blocks_deinit) struct loop_blocks blocks = { 0 };
	struct sums sums = { 0 };

	VEC_EACH(sample, &profile->rows) {
		add_values(sums.own, sample);
		loop_blocks_add(&blocks, 0, profile, sample);
	}
	AUTO(mem_release) uint64_t *loop_ns = loop_blocks_bases(&blocks, profile, 1);

	sums.basis = (struct basis){ footprint_sampled_ns(profile), .loop_ns = *loop_ns };
	memcpy(sums.total, sums.own, sizeof(sums.total));
	return sums;
}

struct order {
	const struct table *table;
	metric_id metrics[9];
};

static int compare_numbers(double a, double b)
{
	return (a > b) - (a < b);
}

static int compare_places(const struct table *table, struct place a, struct place b)
{
	if (!grouping_is_code(table->by))
		return compare_numbers(a.tid, b.tid);
	int order = strcmp(a.file, b.file);

	if (!order)
		order = compare_numbers(a.line, b.line);
	if (!order)
		order = strcmp(a.function, b.function);
	return order ? order : compare_numbers(a.offset, b.offset);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct order *order = context;
	const struct table *table = order->table;

	for (size_t i = 0; i < ARRAY_LEN(order->metrics); i++) {
		// fmax puts a ratio of nothing, which is NAN, last.
		int result =
			compare_numbers(fmax(table_value(table, b, order->metrics[i]), -INFINITY),
					fmax(table_value(table, a, order->metrics[i]), -INFINITY));

		if (result)
			return result;
	}
	int result = compare_places(table, table_place(table, a), table_place(table, b));

	return result ? result
		      : compare_numbers(((const struct table_row *)a)->stack,
					((const struct table_row *)b)->stack);
}

void table_sort(struct table *table, metric_id metric, enum mode mode)
{
	bool heap = metric_is_heap(metric);
	struct order order = { table,
			       { metric, heap ? COLUMN_AT_PEAK : metric,
				 heap ? COLUMN_ALLOC : metric, metric_with_callees(metric),
				 mode_metric(mode), mode_total_metric(mode), COLUMN_LIVE,
				 COLUMN_ALLOC, COLUMN_AWAIT } };

	if (table->rows.len)
		qsort_r(table->rows.items, table->rows.len, sizeof(*table->rows.items),
			compare_rows, &order);
}

bool frame_is_marker(const struct profile *profile, uint32_t frame, const char *name)
{
	const struct function *function =
		profile_function(profile, profile_frame(profile, frame)->function);

	return !function->file && text_equal(profile_string(profile, function->name), name);
}
