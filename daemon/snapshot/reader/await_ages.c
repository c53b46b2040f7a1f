#include "daemon/snapshot/reader/await_ages.h"

#include "common/base/clock.h"

#include <bsd/stdlib.h>
#include <poll.h>
#include <xxhash.h>

/* A task that loops may be back on the same addresses at its next await but one. */
#define FEWEST_LOOKS 20
#define LONGEST_GAP_NS (100 * NS_PER_MS)

struct await_age {
	uint64_t await;
	int64_t since_ns;
};

/* A new task may lie where the last one lay, but its name is another. */
static uint64_t await_of(const struct objects *objects, const struct task *task,
			 const chain_vec *chains)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };

	asyncio_task_name(objects, task, &name);
	return XXH3_64bits_withSeed(chains->items + task->first_link,
				    task->link_count * sizeof(*chains->items),
				    XXH3_64bits_withSeed(name.data, name.len, task->waiter));
}

static int64_t since_ns(const struct await_ages *ages, raddr_t entry, uint64_t await)
{
	const struct await_age *age = map_get(&ages->by_entry, entry);

	return age && age->await == await ? age->since_ns : 0;
}

static void look(struct await_ages *ages, struct asyncio *asyncio, const struct objects *objects,
		 struct remote_cache *cache)
{
	struct await_ages before = *ages;
	address_vec entries = { 0 };
	chain_vec chains = { 0 };
	struct task task;

	*ages = (struct await_ages){ 0 };
	vec_reserve(&chains, 1);
	remote_cache_forget(cache);
	if (!asyncio_list(asyncio, objects, cache, &entries))
		entries.len = 0;
	VEC_EACH(entry, &entries) {
		chains.len = 0;
		if (map_get(&ages->by_entry, *entry) ||
		    !asyncio_read_task(asyncio, objects, *entry, &chains, &task) || !task.waiter)
			continue;
		struct await_age age = { .await = await_of(objects, &task, &chains) };

		if (!(age.since_ns = since_ns(&before, *entry, age.await)))
			age.since_ns = clock_monotonic_ns();
		map_put(&ages->by_entry, *entry, xmemdup(&age, sizeof(age)));
	}
	await_ages_deinit(&before);
	vec_deinit(&entries);
	vec_deinit(&chains);
}

void await_ages_observe(struct await_ages *ages, struct asyncio *asyncio,
			const struct objects *objects, struct remote_cache *cache,
			int64_t duration_ns)
{
	int64_t gap_ns = MIN(duration_ns / FEWEST_LOOKS, LONGEST_GAP_NS);
	int64_t end_ns = 0;

	while (duration_ns && (!end_ns || clock_monotonic_ns() < end_ns)) {
		look(ages, asyncio, objects, cache);
		end_ns = end_ns ? end_ns : clock_monotonic_ns() + duration_ns;
		// At random, or a task that keeps time could be in step with the looks.
		poll(NULL, 0,
		     (int)((gap_ns / 2 + arc4random_uniform((uint32_t)gap_ns)) / NS_PER_MS));
	}
}

int64_t await_ages_since_ns(const struct await_ages *ages, const struct objects *objects,
			    raddr_t entry, const struct task *task, const chain_vec *chains)
{
	return since_ns(ages, entry, await_of(objects, task, chains));
}

void await_ages_deinit(struct await_ages *ages)
{
	map_deinit_and_free(&ages->by_entry);
}
