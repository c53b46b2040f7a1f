#include "daemon/reader/tasks/awaits.h"

#include <string.h>

struct site_key {
	struct await_site site;
	uint64_t windows;
};

void awaits_add(struct awaits *awaits, struct await_site site, const char *windows, bool picked)
{
	struct site_key key = { site, intern_add(&awaits->windows, windows ? windows : "",
						 windows ? strlen(windows) : 0) };
	uint32_t id = intern_add(&awaits->sites, &key, sizeof(key));

	if (id == awaits->counts.len)
		vec_push(&awaits->counts, (struct await_count){ 0 });
	awaits->counts.items[id].picked += picked;
	awaits->counts.items[id].exact += !picked;
}

void awaits_charge(struct awaits *awaits, struct tally *tally, struct image *image,
		   int64_t until_ns)
{
	double passed_ns = (double)(until_ns - awaits->charged_ns);
	double scale = (double)awaits->crowd / (double)MAX(awaits->picked, 1);

	if (until_ns <= awaits->charged_ns)
		return;
	awaits->charged_ns = until_ns;
	for (uint32_t id = 0; id < awaits->counts.len && !tally_is_full(tally); id++) {
		const struct site_key *key = intern_get(&awaits->sites, id);
		const char *windows = intern_get(&awaits->windows, (uint32_t)key->windows);
		struct image_thread *thread = map_get(&image->threads, (uint64_t)key->site.tid);
		struct await_count count = awaits->counts.items[id];

		if (thread)
			tally_row(tally, key->site.stack, &thread->tally,
				  (struct labels){ *windows ? windows : NULL,
						   .task = key->site.kind })
				->values[COLUMN_AWAIT] +=
				(uint64_t)(passed_ns * (count.exact + scale * count.picked));
	}
}

void awaits_clear(struct awaits *awaits)
{
	intern_deinit(&awaits->sites);
	intern_deinit(&awaits->windows);
	vec_deinit(&awaits->counts);
	*awaits = (struct awaits){ .charged_ns = awaits->charged_ns };
}
