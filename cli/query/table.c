#include "cli/query/table.h"

#include "cli/query/filter.h"
#include "common/base/text.h"

#include <math.h>

#define EVERY_FUNCTION UINT32_MAX

const char *const grouping_names[] = {
	[BY_LINE] = "line",	 [BY_FUNCTION] = "function", [BY_FILE] = "file",
	[BY_THREAD] = "thread",	 [BY_PROCESS] = "process",   [BY_OPCODE] = "opcode",
	[BY_SOURCE_LINE] = NULL,
};

struct group_key {
	int64_t first, second, third;
};

struct builder {
	struct table *table;
	struct intern keys;
	uint32_t *group_of;		     /* for each frame or thread: its row plus one, or 0 */
	VEC(const struct row *) last_sample; /* for each row: the sample last added to its total */
};

static struct group_key key_of(const struct table *table, uint32_t frame_id, uint32_t thread_id)
{
	const struct profile *profile = table->profile;
	const struct frame *frame = profile_frame(profile, frame_id);
	const struct function *function = profile_function(profile, frame->function);
	const struct thread *thread = profile_thread(profile, thread_id);
	const struct process *process = profile_process(profile, thread->process);
	uint32_t marker = function->file ? 0 : function->name;

	switch (table->by) {
	case BY_LINE:
		return (struct group_key){ function->file, function->name, frame->line };
	case BY_FUNCTION:
		return (struct group_key){ .first = frame->function };
	case BY_FILE:
		return (struct group_key){ .first = function->file, .second = marker };
	case BY_THREAD:
		return (struct group_key){ process->pid, process->start_ns, thread->tid };
	case BY_PROCESS:
		return (struct group_key){ .first = process->pid, .second = process->start_ns };
	case BY_OPCODE:
		return (struct group_key){ .first = frame_id };
	case BY_SOURCE_LINE:
		break;
	}
	return (struct group_key){ function->file, marker, frame->line };
}

static void add_values(uint64_t *sums, const struct row *sample)
{
	for (size_t column = 0; column < STORED_COLUMN_COUNT; column++)
		sums[column] += sample->values[column];
}

static void charge(struct builder *builder, const struct row *sample, uint32_t frame, bool own)
{
	struct table *table = builder->table;
	uint32_t *group = &builder->group_of[grouping_is_code(table->by) ? frame : sample->thread];

	if (!*group) {
		struct group_key key = key_of(table, frame, sample->thread);

		*group = intern_add(&builder->keys, &key, sizeof(key)) + 1;
	}
	if (*group > table->rows.len) {
		vec_push(&table->rows, (struct table_row){ .frame = frame });
		vec_push(&builder->last_sample, NULL);
	}
	struct table_row *row = &table->rows.items[*group - 1];

	row->thread = MAX(row->thread, sample->thread);
	if (own)
		add_values(row->sums.own, sample);
	// Recursion puts a row on the stack many times, and it counts once.
	if (builder->last_sample.items[*group - 1] != sample)
		add_values(row->sums.total, sample);
	builder->last_sample.items[*group - 1] = sample;
}

static bool is_hidden(const struct profile *profile, uint32_t frame)
{
	const struct function *function =
		profile_function(profile, profile_frame(profile, frame)->function);

	return !function->file && text_equal(profile_string(profile, function->name), FRAME_HIDDEN);
}

static void add_sample(struct builder *builder, const struct row *sample)
{
	struct table *table = builder->table;
	const struct stack *stack = profile_stack(table->profile, sample->stack);
	bool hidden = is_hidden(table->profile, stack->frame);

	add_values(table->sums.total, sample);
	if (!hidden)
		add_values(table->sums.own, sample);
	if (!hidden || !grouping_is_code(table->by))
		charge(builder, sample, stack->frame, !hidden);
	// A caller's instruction is not recorded.
	if (!grouping_is_code(table->by) || table->by == BY_OPCODE)
		return;
	while (stack->caller != NO_CALLER) {
		stack = profile_stack(table->profile, stack->caller);
		charge(builder, sample, stack->frame, false);
	}
}

static void add_callers(struct builder *builder, const struct row *sample, uint32_t function)
{
	const struct profile *profile = builder->table->profile;
	const struct stack *stack = profile_stack(profile, sample->stack);

	while (stack->caller != NO_CALLER) {
		bool called = profile_frame(profile, stack->frame)->function == function;

		stack = profile_stack(profile, stack->caller);
		if (called)
			charge(builder, sample, stack->frame, false);
	}
}

static void build(struct table *table, const struct profile *profile, enum grouping by,
		  uint32_t callee)
{
	uint32_t members =
		intern_count(grouping_is_code(by) ? &profile->frames : &profile->threads);
	struct builder builder = { .table = table, .group_of = xcalloc(members, sizeof(uint32_t)) };

	*table = (struct table){ .profile = profile, .by = by };
	VEC_EACH(sample, &profile->rows) {
		if (callee == EVERY_FUNCTION)
			add_sample(&builder, sample);
		else
			add_callers(&builder, sample, callee);
	}
	intern_deinit(&builder.keys);
	vec_deinit(&builder.last_sample);
	free(builder.group_of);
}

void table_init(struct table *table, const struct profile *profile, enum grouping by)
{
	build(table, profile, by, EVERY_FUNCTION);
}

void table_init_callers(struct table *table, const struct profile *profile, uint32_t function)
{
	build(table, profile, BY_LINE, function);
}

void table_deinit(struct table *table)
{
	vec_deinit(&table->rows);
}

struct place table_place(const struct table *table, const struct table_row *row)
{
	const struct profile *profile = table->profile;
	const struct frame *frame = profile_frame(profile, row->frame);
	const struct function *function = profile_function(profile, frame->function);
	const struct thread *thread = profile_thread(profile, row->thread);

	return (struct place){
		.file = profile_string(profile, function->file),
		.function = profile_string(profile, function->name),
		.opcode = profile_string(profile, frame->opcode),
		.thread_name = profile_string(profile, thread->name),
		.line = table->by == BY_FUNCTION ? function->first_line : frame->line,
		.first_line = function->first_line,
		.offset = frame->offset,
		.tid = thread->tid,
		.process = profile_process(profile, thread->process),
	};
}

double table_value(const struct table *table, const struct table_row *row, metric_id metric)
{
	return metric_value(metric, &row->sums, table->profile->cores);
}

struct sums table_sums_of(const struct profile *profile)
{
	struct sums sums = { 0 };

	VEC_EACH(sample, &profile->rows) {
		add_values(sums.own, sample);
		add_values(sums.total, sample);
	}
	return sums;
}

struct order {
	const struct table *table;
	metric_id metrics[3];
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
		int result = compare_numbers(fmax(table_value(table, b, order->metrics[i]), -1),
					     fmax(table_value(table, a, order->metrics[i]), -1));

		if (result)
			return result;
	}
	return compare_places(table, table_place(table, a), table_place(table, b));
}

void table_sort(struct table *table, metric_id metric, enum mode mode)
{
	struct order order = { table, { metric, mode_metric(mode), mode_total_metric(mode) } };

	if (table->rows.len)
		qsort_r(table->rows.items, table->rows.len, sizeof(*table->rows.items),
			compare_rows, &order);
}
