#include "cli/query/twins.h"

#include "common/base/text.h"

/* Enough processes to tell two files apart, however many workers came and went. */
#define PIDS_MAX 16

struct candidate {
	uint32_t files[SIDE_COUNT];
	size_t common_end, common_start;
};

static bool ran_in(const struct twin_file *file, enum side side, int32_t pid)
{
	VEC_EACH(known, &file->pids[side])
		if (*known == pid)
			return true;
	return false;
}

uint32_t twins_add(struct twins *twins, const char *path, enum side side, int32_t pid)
{
	uint32_t id = intern_add(&twins->paths, path, strlen(path));

	if (id == twins->files.len)
		vec_push(&twins->files, (struct twin_file){ .leader = id });
	struct twin_file *file = &twins->files.items[id];

	if (file->pids[side].len < PIDS_MAX && !ran_in(file, side, pid))
		vec_push(&file->pids[side], pid);
	return id;
}

uint32_t twins_leader(const struct twins *twins, uint32_t file)
{
	while (twins->files.items[file].leader != file)
		file = twins->files.items[file].leader;
	return file;
}

static bool on_both_sides(const struct twin_file *file)
{
	return file->pids[SIDE_BEFORE].len && file->pids[SIDE_AFTER].len;
}

static struct candidate weigh(const struct twins *twins, uint32_t before, uint32_t after)
{
	const char *a = intern_get(&twins->paths, before), *b = intern_get(&twins->paths, after);
	struct candidate candidate = { .files = { before, after } };

	for (size_t i = strlen(a), j = strlen(b); i && j && a[--i] == b[--j];)
		candidate.common_end += a[i] == '/';
	while (a[candidate.common_start] && a[candidate.common_start] == b[candidate.common_start])
		candidate.common_start++;
	return candidate;
}

static int compare_candidates(const void *a_pointer, const void *b_pointer)
{
	const struct candidate *a = a_pointer, *b = b_pointer;

	if (a->common_end != b->common_end)
		return a->common_end > b->common_end ? -1 : 1;
	if (a->common_start != b->common_start)
		return a->common_start > b->common_start ? -1 : 1;
	return memcmp(a->files, b->files, sizeof(a->files));
}

static void join(struct twins *twins, const struct candidate *candidate)
{
	struct twin_file *old =
		&twins->files.items[twins_leader(twins, candidate->files[SIDE_BEFORE])];
	struct twin_file *new =
		&twins->files.items[twins_leader(twins, candidate->files[SIDE_AFTER])];

	if (old == new || (on_both_sides(old) && on_both_sides(new)))
		return;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		VEC_EACH(pid, &old->pids[side])
			if (ran_in(new, side, *pid))
				return;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		VEC_EACH(pid, &old->pids[side])
			vec_push(&new->pids[side], *pid);
	old->leader = new->leader;
}

void twins_match(struct twins *twins)
{
	AUTO(mem_release) const char **names = xcalloc(twins->files.len, sizeof(*names));
	const struct twin_file *files = twins->files.items;
	VEC(struct candidate) candidates = { 0 };

	for (uint32_t id = 0; id < twins->files.len; id++)
		names[id] = text_basename(intern_get(&twins->paths, id));
	for (uint32_t a = 0; a < twins->files.len; a++)
		for (uint32_t b = 0; files[a].pids[SIDE_BEFORE].len && b < twins->files.len; b++)
			if (a != b && files[b].pids[SIDE_AFTER].len &&
			    text_equal(names[a], names[b]))
				vec_push(&candidates, weigh(twins, a, b));
	if (candidates.len)
		qsort(candidates.items, candidates.len, sizeof(*candidates.items),
		      compare_candidates);
	VEC_EACH(candidate, &candidates)
		join(twins, candidate);
	vec_deinit(&candidates);
}

void twins_deinit(struct twins *twins)
{
	VEC_EACH(file, &twins->files)
		for (enum side side = 0; side < SIDE_COUNT; side++)
			vec_deinit(&file->pids[side]);
	vec_deinit(&twins->files);
	intern_deinit(&twins->paths);
}
