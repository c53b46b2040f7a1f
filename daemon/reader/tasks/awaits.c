#include "daemon/reader/tasks/awaits.h"

#include <string.h>

struct site_key {
	struct await_site site;
	uint32_t windows, endpoint; /* as add_text gives them */
};

static uint32_t add_text(struct awaits *awaits, const char *text)
{
	return text ? intern_add(&awaits->texts, text, strlen(text)) + 1 : 0;
}

static const char *text_of(const struct awaits *awaits, uint32_t id)
{
	return id ? intern_get(&awaits->texts, id - 1) : NULL;
}

void awaits_add(struct awaits *awaits, struct await_site site, const char *windows,
		const char *endpoint, bool picked)
{
	struct site_key key = { site, add_text(awaits, windows), add_text(awaits, endpoint) };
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
		struct labels labels = { text_of(awaits, key->windows), key->site.kind,
					 text_of(awaits, key->endpoint) };
		struct image_thread *thread = map_get(&image->threads, (uint64_t)key->site.tid);
		struct await_count count = awaits->counts.items[id];

		if (thread)
			tally_row(tally, key->site.stack, &thread->tally, labels)
				->values[COLUMN_AWAIT] +=
				(uint64_t)(passed_ns * (count.exact + scale * count.picked));
	}
}

void awaits_clear(struct awaits *awaits)
{
	intern_deinit(&awaits->sites);
	intern_deinit(&awaits->texts);
	vec_deinit(&awaits->counts);
	*awaits = (struct awaits){ .charged_ns = awaits->charged_ns };
}
