/* Folded stacks, root first: "function (file:line);function (file:line) COUNT". */
#include "cli/export/amount.h"
#include "cli/export/export.h"
#include "common/base/text.h"

#include <inttypes.h>

struct folded {
	const char *text;
	uint64_t amount;
};

/* The format has no quoting, so a separator in a name is spelled as an escape. */
static void put_text(struct buffer *line, const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);

	for (const char *at = printable; *at; at++) {
		if (*at == ';')
			buffer_puts(line, "\\x3b");
		else
			buffer_append(line, at, 1);
	}
}

static void put_name(struct buffer *line, const struct profile *profile, uint32_t string)
{
	put_text(line, profile_string(profile, string));
}

static char *frame_label(const struct profile *profile, uint32_t id, enum grouping by)
{
	const struct frame *frame = profile_frame(profile, id);
	const struct function *function = profile_function(profile, frame->function);
	uint32_t home = function_home(function);
	struct buffer label = { 0 };

	put_name(&label, profile, by == BY_FILE && home ? home : function->name);
	if (by == BY_FILE || !home)
		return buffer_take(&label);
	buffer_puts(&label, " (");
	put_name(&label, profile, home);
	if (function->file)
		buffer_printf(&label, ":%d",
			      by == BY_FUNCTION ? function->first_line : frame->line);
	buffer_puts(&label, ")");
	if (by == BY_OPCODE && frame->opcode) {
		buffer_puts(&label, ";");
		put_name(&label, profile, frame->opcode);
	}
	return buffer_take(&label);
}

static void put_owner(struct buffer *line, const struct profile *profile, uint32_t thread_id,
		      enum grouping by, const char *label)
{
	const struct thread *thread = profile_thread(profile, thread_id);
	const struct process *process = profile_process(profile, thread->process);

	if (by == BY_THREAD) {
		buffer_printf(line, "thread (%d)%s", thread->tid, thread->name ? ": " : "");
		put_name(line, profile, thread->name);
		buffer_puts(line, ";");
	} else if (by == BY_PROCESS) {
		buffer_printf(line, "process %d:\"", process->pid);
		put_name(line, profile, process->command);
		buffer_puts(line, "\";");
	} else if (grouping_is_owner(by)) {
		AUTO(mem_release) char *title = table_owner_title(profile, thread_id, by, label);

		put_text(line, title);
		buffer_puts(line, ";");
	}
}

/* `labels` has a slot for each frame, filled on first use. */
static void put_stack(struct buffer *line, const struct answer *answer, uint32_t id, char **labels)
{
	const struct stack *stack = profile_stack(answer->profile, id);

	if (stack->caller != NO_CALLER) {
		put_stack(line, answer, stack->caller, labels);
		buffer_puts(line, ";");
	}
	if (!labels[stack->frame])
		labels[stack->frame] = frame_label(answer->profile, stack->frame, answer->query.by);
	buffer_puts(line, labels[stack->frame]);
}

static int compare_folded(const void *a, const void *b)
{
	return strcmp(((const struct folded *)a)->text, ((const struct folded *)b)->text);
}

/* Rounds the running sum, so that counts add up under each caller as well as overall. */
static void print_counts(FILE *out, struct folded *stacks, size_t len, uint64_t each)
{
	uint64_t sum = each / 2, printed = 0;

	qsort(stacks, len, sizeof(*stacks), compare_folded);
	for (size_t i = 0; i < len; i++) {
		sum += stacks[i].amount;
		if (sum / each > printed)
			fprintf(out, "%s %" PRIu64 "\n", stacks[i].text, sum / each - printed);
		printed = sum / each;
	}
}

void collapsed_write(FILE *out, const struct answer *answer)
{
	const struct profile *profile = answer->profile;
	AUTO(mem_release) char **labels = xcalloc(intern_count(&profile->frames), sizeof(*labels));
	AUTO(mem_release) struct folded *stacks = xcalloc(profile->rows.len, sizeof(*stacks));
	AUTO(intern_deinit) struct intern texts = { 0 };
	AUTO(buffer_deinit) struct buffer line = { 0 };
	bool is_time = metric_info(answer->query.sort)->unit == UNIT_NS;

	VEC_EACH(row, &profile->rows) {
		uint64_t amount = amount_of(answer->query.sort, row);

		if (!amount)
			continue;
		buffer_truncate(&line, 0);
		put_owner(&line, profile, row->thread, answer->query.by, answer->query.label);
		put_stack(&line, answer, row->stack, labels);
		uint32_t id = intern_add(&texts, line.data, line.len);

		stacks[id] = (struct folded){ intern_get(&texts, id), stacks[id].amount + amount };
	}
	print_counts(out, stacks, intern_count(&texts), is_time ? answer_sample_ns(answer) : 1);
	for (uint32_t id = 0; id < intern_count(&profile->frames); id++)
		free(labels[id]);
}
