#include "daemon/reader/model/codes.h"

#include "common/base/clock.h"
#include "daemon/python/jinja.h"
#include "daemon/python/notebook.h"
#include "daemon/python/qualname.h"

#include <string.h>
#include <xxhash.h>

#define SETTLE_AFTER_NS (150 * NS_PER_MS)
/* Code this old has its names and lines compared only this often; its header, at every check. */
#define OLD_AFTER_NS (2 * NS_PER_S)
#define SWEEP_EVERY_NS (60 * NS_PER_S)
#define ENTRIES_MAX (SETTLED_CODES_MAX / 2)
#define NAMES_MAX 16384
#define LINE_RETRIES_MAX 64
#define UNITS_MAX ((size_t)16 << 20)

static void unsettle(struct code_cache *cache, struct cached_code *entry)
{
	if (entry->settled)
		vec_push(&cache->to_unsettle, entry->code->address);
	entry->settled = false;
}

static bool is_same(const struct code *code, struct code_identity now)
{
	return now.header == code->identity.header &&
	       (!now.contents || now.contents == code->identity.contents);
}

static void qualify(struct naming *naming, const struct objects *live, struct code *code,
		    raddr_t globals)
{
	if (layout_has_inline_frames(live->python->layout))
		return;
	struct map *found = &naming->found;
	uint64_t key = code->identity.contents + 2 * (uint64_t)code->first_line;
	const char *known = map_get(found, key);

	if (known) {
		free(code->name);
		code->name = xstrdup(known);
	} else if (qualname_improve(live, code, globals, &naming->budget) &&
		   found->len < NAMES_MAX) {
		map_put(found, key, xstrdup(code->name));
	}
}

/* The name is remembered, so that code which is read again keeps it when its cell is run again. */
static void name_cell(struct naming *naming, const struct objects *live, struct code *code)
{
	uint64_t key = XXH3_64bits_withSeed(code->file, strlen(code->file),
					    code->address ^ code->identity.header) |
		       1;
	const char *known = map_get(&naming->found, key);
	char *name = known ? xstrdup(known) : notebook_name_cell(live, code->file);

	if (!name)
		return;
	if (!known && naming->found.len < NAMES_MAX)
		map_put(&naming->found, key, xstrdup(name));
	free(code->file);
	code->file = name;
}

void naming_complete(struct naming *naming, const struct objects *live, struct code *code,
		     const struct captured_frame *frame)
{
	raddr_t globals = code_frame_globals(live, frame);

	qualify(naming, live, code, globals);
	jinja_translate(live, code, globals);
	if (notebook_is_cell(code->file))
		name_cell(naming, live, code);
}

void naming_retry(const struct objects *live, struct cached_code *entry,
		  const struct captured_frame *frame)
{
	if (!entry->code->generated_lines || entry->line_retries == LINE_RETRIES_MAX)
		return;
	entry->line_retries++;
	entry->function_epoch = 0;
	jinja_translate(live, entry->code, code_frame_globals(live, frame));
}

static struct cached_code *load(struct code_cache *cache, const struct code_moment *moment,
				const struct objects *from, const struct captured_frame *frame)
{
	struct cached_code *entry = map_get(&cache->entries, frame->code);
	struct code *code = cache->units <= 2 * UNITS_MAX ? code_create(from, frame->code) : NULL;
	bool replaces = entry != NULL;

	if (!code)
		return NULL;
	naming_complete(moment->naming, &moment->live, code, frame);
	if (entry) {
		unsettle(cache, entry);
		cache->units -= entry->code->unit_count;
		code_destroy(entry->code);
	} else {
		entry = xcalloc(1, sizeof(*entry));
		map_put(&cache->entries, frame->code, entry);
	}
	*entry = (struct cached_code){ .code = code,
				       .first_seen_ns = moment->now_ns,
				       .was_replaced = replaces };
	cache->units += code->unit_count;
	return entry;
}

static void consider_settling(struct code_cache *cache, const struct code_moment *moment,
			      struct cached_code *entry)
{
	if (entry->settled || entry->was_replaced ||
	    moment->now_ns - entry->first_seen_ns < SETTLE_AFTER_NS)
		return;
	entry->settled = true;
	vec_push(&cache->to_settle, entry->code->address);
}

static struct cached_code *find_copied(struct code_cache *cache, const struct code_moment *moment,
				       const struct captured_frame *frame)
{
	struct cached_code *entry = map_get(&cache->entries, frame->code);
	struct code_identity identity;

	if (entry && entry->identified_sample == moment->sample)
		return entry;
	if (!code_identify(&moment->copied, frame->code, true, &identity))
		return NULL;
	if (!entry || !is_same(entry->code, identity))
		entry = load(cache, moment, &moment->copied, frame);
	if (entry) {
		entry->identified_sample = moment->sample;
		consider_settling(cache, moment, entry);
	}
	return entry;
}

/* The samples of this batch are older than the check, so code that is merely gone was theirs. */
static void check(struct code_cache *cache, const struct code_moment *moment,
		  struct cached_code *entry)
{
	bool with_contents = moment->now_ns - entry->first_seen_ns < OLD_AFTER_NS ||
			     moment->now_ns - entry->compared_ns > OLD_AFTER_NS;
	struct code_identity now;
	bool is_code = code_identify(&moment->live, entry->code->address, with_contents, &now);

	entry->checked_batch = moment->batch;
	entry->compared_ns = with_contents ? moment->now_ns : entry->compared_ns;
	entry->stale = false;
	if (is_code && is_same(entry->code, now))
		return;
	entry->stale = is_code && (now.header != entry->code->identity.header || !now.freed);
	entry->was_replaced = true;
	unsettle(cache, entry);
}

static struct cached_code *find_uncopied(struct code_cache *cache, const struct code_moment *moment,
					 const struct captured_frame *frame,
					 enum counter_id *out_loss)
{
	struct cached_code *entry = map_get(&cache->entries, frame->code);

	// One sample copies only so many; the rest lie nearer the root, and last longer.
	if (!entry && (entry = load(cache, moment, &moment->live, frame)))
		entry->checked_batch = moment->batch;
	if (!entry)
		return NULL;
	if (entry->checked_batch != moment->batch)
		check(cache, moment, entry);
	if (entry->stale) {
		*out_loss = LOST_CODE_REPLACED;
		return NULL;
	}
	consider_settling(cache, moment, entry);
	return entry;
}

struct cached_code *code_cache_find(struct code_cache *cache, const struct code_moment *moment,
				    const struct captured_frame *frame, enum counter_id *out_loss)
{
	*out_loss = LOST_UNREADABLE;
	if (!frame->code)
		return NULL;
	struct cached_code *entry = frame->flags & FRAME_COPIED
					    ? find_copied(cache, moment, frame)
					    : find_uncopied(cache, moment, frame, out_loss);

	if (!entry)
		return NULL;
	// The frames of one batch are equally old, so a second is no more likely to tell.
	if (entry->used_batch != moment->batch)
		naming_retry(&moment->live, entry, frame);
	entry->used_batch = moment->batch;
	return entry;
}

static void entry_destroy(struct cached_code *entry)
{
	code_destroy(entry->code);
	free(entry);
}

/* Drops what has not been used since `batch`. A settled entry is first unsettled, and goes later.
 */
static void sweep(struct code_cache *cache, uint64_t batch)
{
	struct map kept = { 0 };

	MAP_EACH(slot, &cache->entries) {
		struct cached_code *entry = slot->value;

		if (entry->used_batch <= batch && !entry->settled) {
			cache->units -= entry->code->unit_count;
			entry_destroy(entry);
			continue;
		}
		if (entry->used_batch <= batch)
			unsettle(cache, entry);
		map_put(&kept, slot->key, entry);
	}
	map_deinit(&cache->entries);
	cache->entries = kept;
}

static void send_codes(struct channel *channel, struct to_tracer message, const raddr_t *addresses,
		       size_t count)
{
	for (size_t done = 0; done < count; done += message.codes.count) {
		message.codes.count = MIN(count - done, LINK_CODES_PER_PACKET);
		memcpy(message.codes.addresses, addresses + done,
		       message.codes.count * sizeof(raddr_t));
		channel_send(channel, &message);
	}
}

void code_cache_end_batch(struct code_cache *cache, struct channel *channel, uint32_t image,
			  uint64_t batch, int64_t now_ns)
{
	if (cache->entries.len > ENTRIES_MAX || cache->units > UNITS_MAX) {
		sweep(cache, batch - 1);
	} else if (now_ns - cache->swept_ns > SWEEP_EVERY_NS) {
		sweep(cache, cache->swept_batch);
		cache->swept_batch = batch;
		cache->swept_ns = now_ns;
	}
	// In this order, since an address may have been settled and then replaced in one batch.
	send_codes(channel, (struct to_tracer){ .type = LINK_SETTLE, .image = image },
		   cache->to_settle.items, cache->to_settle.len);
	send_codes(channel, (struct to_tracer){ .type = LINK_UNSETTLE, .image = image },
		   cache->to_unsettle.items, cache->to_unsettle.len);
	cache->to_settle.len = cache->to_unsettle.len = 0;
}

void code_cache_deinit(struct code_cache *cache)
{
	MAP_EACH(slot, &cache->entries)
		entry_destroy(slot->value);
	map_deinit(&cache->entries);
	vec_deinit(&cache->to_settle);
	vec_deinit(&cache->to_unsettle);
}
