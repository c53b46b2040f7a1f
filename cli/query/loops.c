#include "cli/query/loops.h"

#include "cli/query/metric.h"

#include <math.h>

struct loop {
	uint32_t process;
	int32_t tid;
};

struct block_key {
	uint32_t group;
	struct loop loop;
};

static struct loop loop_of(const struct profile *profile, const struct row *sample)
{
	const struct thread *thread = profile_thread(profile, sample->thread);

	return (struct loop){ thread->process, thread->tid };
}

void loop_blocks_add(struct loop_blocks *blocks, uint32_t group, const struct profile *profile,
		     const struct row *sample)
{
	if (!sample->values[COLUMN_LOOP_BLOCK])
		return;
	struct block_key key = { group, loop_of(profile, sample) };
	uint32_t id = intern_add(&blocks->keys, &key, sizeof(key));

	if (id == blocks->blocked_ns.len)
		vec_push(&blocks->blocked_ns, 0);
	blocks->blocked_ns.items[id] += sample->values[COLUMN_LOOP_BLOCK];
}

/* The wall time of each loop in `loops`. */
static double *measure_loops(const struct intern *loops, const struct profile *whole)
{
	double *wall_ns = xcalloc(intern_count(loops), sizeof(*wall_ns));

	for (size_t i = 0; intern_count(loops) && i < whole->rows.len; i++) {
		struct loop loop = loop_of(whole, &whole->rows.items[i]);
		uint32_t id;

		if (intern_find(loops, &loop, sizeof(loop), &id))
			wall_ns[id] += (double)mode_ns(MODE_WALL, whole->rows.items[i].values);
	}
	return wall_ns;
}

uint64_t *loop_blocks_bases(const struct loop_blocks *blocks, const struct profile *whole,
			    size_t count)
{
	AUTO(intern_deinit) struct intern loops = { 0 };
	AUTO(mem_release) double *sums = xcalloc(count, sizeof(*sums));
	AUTO(mem_release) double *weighted = xcalloc(count, sizeof(*weighted));
	double duration_ns = (double)profile_duration_ns(whole);
	uint64_t *bases = xcalloc(count, sizeof(*bases));

	for (uint32_t id = 0; id < blocks->blocked_ns.len; id++)
		intern_add(&loops, &((const struct block_key *)intern_get(&blocks->keys, id))->loop,
			   sizeof(struct loop));
	AUTO(mem_release) double *wall_ns = measure_loops(&loops, whole);

	for (uint32_t id = 0; id < blocks->blocked_ns.len; id++) {
		const struct block_key *key = intern_get(&blocks->keys, id);
		double blocked_ns = (double)blocks->blocked_ns.items[id];
		uint32_t loop = intern_add(&loops, &key->loop, sizeof(key->loop));

		sums[key->group] += blocked_ns;
		weighted[key->group] += blocked_ns * blocked_ns / fmax(wall_ns[loop], blocked_ns);
	}
	// A loop that ran for a moment is judged against all the time that is shown.
	for (size_t group = 0; group < count; group++) {
		double ns = sums[group] > 0 ? sums[group] * sums[group] / weighted[group] : 0;

		bases[group] = (uint64_t)fmin(round(fmax(ns, duration_ns)), 0x1p62);
	}
	return bases;
}

void loop_blocks_deinit(struct loop_blocks *blocks)
{
	intern_deinit(&blocks->keys);
	vec_deinit(&blocks->blocked_ns);
}
