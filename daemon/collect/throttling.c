#include "daemon/collect/throttling.h"

#include "common/base/intern.h"
#include "common/base/text.h"

static struct cgroup_quota *find(const cgroup_quota_vec *quotas, const char *path)
{
	VEC_EACH(quota, quotas)
		if (text_equal(quota->path, path))
			return quota;
	return NULL;
}

/* Returns how the counts have grown since `before`, which may be NULL. */
static struct throttling growth(const struct cgroup_quota *before, const struct cgroup_quota *now)
{
	// Counts that have fallen are those of a new cgroup with an old name.
	if (!before || now->periods < before->periods || now->throttled_ns < before->throttled_ns ||
	    now->throttled_periods < before->throttled_periods)
		return (struct throttling){ 0 };
	return (struct throttling){ now->periods - before->periods,
				    now->throttled_periods - before->throttled_periods,
				    now->throttled_ns - before->throttled_ns, now->millicores };
}

/* Adds the process's quotas to `seen`, and tells of those that were not there yet. */
static void look(const struct sampling *sampling, const struct process *process,
		 cgroup_quota_vec *seen)
{
	struct record_throttling record = { .header = { .type = RECORD_THROTTLING,
							.image = process->target.image } };
	cgroup_quota_vec quotas = { 0 };

	cgroup_read_quotas(process->cgroups, process->target.dir, process->target.pid, &quotas);
	VEC_EACH(quota, &quotas) {
		if (find(seen, quota->path))
			continue;
		struct throttling grown = growth(find(&sampling->quotas, quota->path), quota);

		if (!record.counts.periods || grown.throttled_ns > record.counts.throttled_ns)
			record.counts = grown;
		vec_push(seen, *quota);
	}
	vec_deinit(&quotas);
	if (record.counts.periods)
		link_write(process->target.link, &record.header, sizeof(record));
}

/* A process can be moved at any time. One that has gone keeps the list that it had. */
static void find_cgroups(struct process *process)
{
	char *list = cgroup_list(process->target.dir);

	process->cgroups_cpu_ns = process->totals.counted_cpu_ns;
	if (!list)
		return;
	free(process->cgroups);
	process->cgroups = list;
}

static void look_at_only_process(struct sampling *sampling, struct process *process)
{
	cgroup_quota_vec seen = { 0 };

	if (!process->cgroups)
		find_cgroups(process);
	if (process->cgroups)
		look(sampling, process, &seen);
	vec_deinit(&sampling->quotas);
	sampling->quotas = seen;
}

void throttling_begin(struct sampling *sampling, struct process *process)
{
	if (sampling->processes.len == 1)
		look_at_only_process(sampling, process);
}

void throttling_end(struct sampling *sampling, struct process *process)
{
	throttling_begin(sampling, process);
	free(process->cgroups);
	process->cgroups = NULL;
}

void throttling_review(struct sampling *sampling)
{
	AUTO(intern_deinit) struct intern lists = { 0 };
	cgroup_quota_vec seen = { 0 };

	MAP_EACH(slot, &sampling->processes) {
		struct process *process = slot->value;
		uint32_t known = intern_count(&lists);

		if (!process->is_sampled)
			continue;
		if (!process->cgroups || process->cgroups_cpu_ns != process->totals.counted_cpu_ns)
			find_cgroups(process);
		if (process->cgroups &&
		    intern_add(&lists, process->cgroups, strlen(process->cgroups)) == known)
			look(sampling, process, &seen);
	}
	vec_deinit(&sampling->quotas);
	sampling->quotas = seen;
}
