#include "cli/view/code_kept.h"

#include <string.h>

/* Gives each process that has a row with the file anywhere in its stack a number. */
static void find_runners(const struct profile *profile, const char *name, struct intern *out)
{
	AUTO(mem_release)
	bool *has_file = xcalloc(intern_count(&profile->stacks) + 1, sizeof(bool));
	uint32_t file;

	if (!intern_find(&profile->strings, name, strlen(name), &file))
		return;
	for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
		const struct stack *stack = profile_stack(profile, id);
		const struct frame *frame = profile_frame(profile, stack->frame);

		has_file[id] = profile_function(profile, frame->function)->file == file ||
			       (stack->caller != NO_CALLER && has_file[stack->caller]);
	}
	VEC_EACH(row, &profile->rows) {
		const struct process *process =
			profile_process(profile, profile_thread(profile, row->thread)->process);
		int64_t key[] = { process->pid, process->start_ns };

		if (has_file[row->stack])
			intern_add(out, key, sizeof(key));
	}
}

static bool find_runner(const struct intern *runners, const struct kept_run *run, uint32_t *out)
{
	int64_t key[] = { run->pid, run->start_ns };

	return intern_find(runners, key, sizeof(key), out);
}

static void add_text(struct kept_verdict *verdict, const struct kept_version *version)
{
	VEC_EACH(other, &verdict->ran)
		if ((*other)->text.len == version->text.len &&
		    memcmp((*other)->text.data, version->text.data, version->text.len) == 0)
			return;
	vec_push(&verdict->ran, version);
}

struct kept_verdict code_kept_judge(const kept_version_vec *versions, const struct profile *profile,
				    const char *file)
{
	AUTO(intern_deinit) struct intern runners = { 0 };
	struct kept_verdict verdict = { 0 };
	uint32_t id, covered = 0;

	if (!versions->len)
		return verdict;
	find_runners(profile, file, &runners);
	AUTO(mem_release) bool *is_covered = xcalloc(intern_count(&runners) + 1, sizeof(bool));

	VEC_EACH(version, versions) {
		bool ran = false;

		VEC_EACH(run, &version->processes) {
			if (!find_runner(&runners, run, &id))
				continue;
			covered += !is_covered[id];
			ran = is_covered[id] = true;
		}
		if (ran)
			add_text(&verdict, version);
		VEC_EACH(doubt, &version->doubts)
			if (find_runner(&runners, doubt, &id))
				vec_push(&verdict.doubts, (struct line_range){ doubt->first_line,
									       doubt->last_line });
	}
	verdict.covers_all = covered && covered == intern_count(&runners);
	return verdict;
}

void kept_verdict_deinit(struct kept_verdict *verdict)
{
	vec_deinit(&verdict->ran);
	vec_deinit(&verdict->doubts);
}
