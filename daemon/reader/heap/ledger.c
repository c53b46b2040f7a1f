#include "daemon/reader/heap/ledger.h"

#include <string.h>
#include <xxhash.h>

#define SUMMED_COLUMNS (COLUMN_COPY - COLUMN_ALLOC + 1)
#define SUM(site, column) ((site)->sums[(column)-COLUMN_ALLOC])
/* A block has set the peak until later ones have added a tenth of its size. */
#define SETTER_LEAD_DIVISOR 10

/* A line of source, whatever calls it. */
struct line {
	uint64_t key, live_bytes, max_bytes;
	size_t sites;
};

struct site {
	uint32_t stack;
	struct tally_thread thread;
	char *windows;
	const char *endpoint;
	struct line *line;
	uint64_t sums[SUMMED_COLUMNS]; /* in the open chunk */
	uint64_t live_bytes, live_count, holdings;
	double spare_count; /* the fraction of a block that rounding has left over */
	/* Noted at its first change after a peak; until then, what it has is what it had. */
	uint64_t at_peak_bytes, peak_number;
};

static void begin_chunk(struct ledger *ledger, int64_t now_ns)
{
	struct heap_state *state = &ledger->state;

	state->peak_bytes = state->live_bytes;
	state->python_peak_bytes = state->python_live_bytes;
	state->peak_ns = now_ns;
	state->peak_stack = NO_STACK;
	ledger->outdone_bytes = 0;
	state->interval_bytes = ledger->interval_bytes;
	ledger->peak_number++;
	MAP_EACH(slot, &ledger->lines) {
		struct line *line = slot->value;

		line->max_bytes = line->live_bytes;
	}
}

void ledger_init(struct ledger *ledger, int64_t now_ns)
{
	*ledger = (struct ledger){ .state.since_ns = now_ns };
	begin_chunk(ledger, now_ns);
}

void ledger_set_interval(struct ledger *ledger, uint64_t bytes)
{
	ledger->interval_bytes = bytes;
	ledger->state.interval_bytes = MAX(ledger->state.interval_bytes, bytes);
}

static void site_destroy(struct ledger *ledger, struct site *site)
{
	if (--site->line->sites == 0)
		free(map_remove(&ledger->lines, site->line->key));
	free(site->windows);
	free(site);
}

void ledger_deinit(struct ledger *ledger)
{
	MAP_EACH(slot, &ledger->sites)
		site_destroy(ledger, slot->value);
	map_deinit(&ledger->sites);
	map_deinit(&ledger->lines);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text, strlen(text), seed) | 1;
}

static uint64_t site_key(uint32_t stack, const struct tally_thread *thread, const char *windows,
			 const char *endpoint)
{
	uint64_t key = hash_text(thread->name, (uint64_t)stack << 32 | (uint32_t)thread->tid);

	key = endpoint ? hash_text(endpoint, key) : key;
	return windows ? hash_text(windows, key) : key;
}

static struct line *line_of(struct ledger *ledger, const struct profile *catalogue, uint32_t stack)
{
	const struct frame *frame =
		profile_frame(catalogue, profile_stack(catalogue, stack)->frame);
	const struct function *function = profile_function(catalogue, frame->function);
	uint64_t key = hash_text(
		profile_string(catalogue, function->file ? function->file : function->name),
		(uint32_t)frame->line);
	struct line *line = map_get(&ledger->lines, key);

	if (!line) {
		line = xmemdup(&(struct line){ .key = key }, sizeof(*line));
		map_put(&ledger->lines, key, line);
	}
	line->sites++;
	return line;
}

struct site *ledger_site(struct ledger *ledger, const struct tally *tally, uint32_t stack,
			 const struct tally_thread *thread, const char *windows,
			 const char *endpoint)
{
	uint64_t key = site_key(stack, thread, windows, endpoint);
	struct site *site = map_get(&ledger->sites, key);

	if (site)
		return site;
	site = xcalloc(1, sizeof(*site));
	*site = (struct site){ .stack = stack,
			       .thread = *thread,
			       .windows = windows ? xstrdup(windows) : NULL,
			       .endpoint = endpoint,
			       .line = line_of(ledger, &tally->catalogue, stack),
			       .spare_count = 0.5 };
	map_put(&ledger->sites, key, site);
	return site;
}

uint32_t ledger_site_stack(const struct site *site)
{
	return site->stack;
}

static uint64_t at_peak_bytes(const struct ledger *ledger, const struct site *site)
{
	return site->peak_number == ledger->peak_number ? site->at_peak_bytes : site->live_bytes;
}

/* `change` wraps round to take bytes away. */
static void change_live(struct ledger *ledger, struct holding *holding, uint64_t change)
{
	struct site *site = holding->site;

	site->at_peak_bytes = at_peak_bytes(ledger, site);
	site->peak_number = ledger->peak_number;
	holding->bytes += change;
	site->live_bytes += change;
	site->line->live_bytes += change;
	ledger->state.live_bytes += change;
	ledger->state.python_live_bytes += holding->is_python ? change : 0;
}

struct holding ledger_hold(struct site *site, bool is_python)
{
	site->holdings++;
	return (struct holding){ site, .is_python = is_python };
}

void ledger_grow(struct ledger *ledger, struct holding *holding, uint64_t bytes, double blocks,
		 int64_t now_ns)
{
	struct heap_state *state = &ledger->state;
	struct site *site = holding->site;
	uint64_t count = (uint64_t)(site->spare_count + blocks);

	site->spare_count += blocks - (double)count;
	SUM(site, COLUMN_ALLOC) += bytes;
	SUM(site, COLUMN_PYTHON_ALLOC) += holding->is_python ? bytes : 0;
	SUM(site, COLUMN_ALLOC_COUNT) += count;
	SUM(site, COLUMN_ALLOC_SAMPLES) += count && !holding->count;
	holding->count += count;
	site->live_count += count;
	change_live(ledger, holding, bytes);
	site->line->max_bytes = MAX(site->line->max_bytes, site->line->live_bytes);
	ledger->recent_max_bytes = MAX(ledger->recent_max_bytes, state->live_bytes);
	if (state->live_bytes <= state->peak_bytes)
		return;
	state->peak_bytes = state->live_bytes;
	state->python_peak_bytes = state->python_live_bytes;
	state->peak_ns = now_ns;
	ledger->peak_number++;
	if (state->live_bytes <= ledger->outdone_bytes)
		return;
	state->peak_stack = site->stack;
	ledger->outdone_bytes = state->live_bytes + bytes / SETTER_LEAD_DIVISOR;
}

void ledger_shrink(struct ledger *ledger, struct holding *holding, uint64_t bytes)
{
	bytes = MIN(bytes, holding->bytes);
	SUM(holding->site, COLUMN_FREED) += bytes;
	change_live(ledger, holding, -bytes);
}

void ledger_release(struct ledger *ledger, struct holding *holding)
{
	struct site *site = holding->site;

	ledger_shrink(ledger, holding, holding->bytes);
	SUM(site, COLUMN_FREED_COUNT) += holding->count;
	SUM(site, COLUMN_FREED_SAMPLES) += holding->count != 0;
	site->live_count -= holding->count;
	site->holdings--;
}

void ledger_copy(struct site *site, uint64_t bytes)
{
	SUM(site, COLUMN_COPY) += bytes;
}

/*
 * A process that has exec'd, or whose sampling has begun again, may be in the chunk already. Its
 * rows give way as they would in a merge. Returns whether this ledger's peak is the one to keep.
 */
static bool write_state(const struct ledger *ledger, struct tally *tally, struct heap_state state)
{
	struct profile *chunk = &tally->chunk;
	struct heap_state *earlier = profile_find_heap(chunk, state.process);
	bool higher = !earlier || state.peak_bytes > earlier->peak_bytes;

	state.peak_stack = tally_stack(tally, ledger->state.peak_stack);
	if (!earlier) {
		vec_push(&chunk->heaps, state);
		return true;
	}
	VEC_EACH(row, &chunk->rows) {
		if (profile_thread(chunk, row->thread)->process != state.process)
			continue;
		row->values[COLUMN_LIVE] = row->values[COLUMN_LIVE_COUNT] = 0;
		row->values[COLUMN_AT_PEAK] *= !higher;
	}
	if (!higher) {
		state.peak_bytes = earlier->peak_bytes;
		state.python_peak_bytes = earlier->python_peak_bytes;
		state.peak_ns = earlier->peak_ns;
		state.peak_stack = earlier->peak_stack;
	}
	*earlier = state;
	return higher;
}

static void write_site(const struct ledger *ledger, struct tally *tally, struct site *site,
		       bool with_peak)
{
	uint64_t values[STORED_COLUMN_COUNT] = {
		[COLUMN_LIVE] = site->live_bytes,
		[COLUMN_LIVE_COUNT] = site->live_count,
		[COLUMN_MAX_LIVE] = site->line->max_bytes,
		[COLUMN_AT_PEAK] = with_peak ? at_peak_bytes(ledger, site) : 0,
	};

	if (!site->live_bytes && !SUM(site, COLUMN_ALLOC) && !SUM(site, COLUMN_FREED) &&
	    !SUM(site, COLUMN_COPY))
		return;
	memcpy(&values[COLUMN_ALLOC], site->sums, sizeof(site->sums));
	memset(site->sums, 0, sizeof(site->sums));
	// A chunk that is full of stacks still gets the right totals.
	uint32_t stack =
		tally_is_full(tally) ? tally_marker(tally, NO_STACK, FRAME_UNKNOWN) : site->stack;

	columns_add(tally_row(tally, stack, &site->thread,
			      (struct labels){ site->windows, .endpoint = site->endpoint })
			    ->values,
		    values);
}

void ledger_write(struct ledger *ledger, struct tally *tally, struct tally_process *process,
		  int64_t now_ns)
{
	struct heap_state state = ledger->state;
	VEC(uint64_t) idle = { 0 };

	state.process = tally_process(tally, process);
	state.time_ns = now_ns;
	tally->chunk.measured |= COLUMNS_HEAP;
	bool with_peak = write_state(ledger, tally, state);

	MAP_EACH(slot, &ledger->sites) {
		write_site(ledger, tally, slot->value, with_peak);
		if (!((struct site *)slot->value)->holdings)
			vec_push(&idle, slot->key);
	}
	VEC_EACH(key, &idle)
		site_destroy(ledger, map_remove(&ledger->sites, *key));
	vec_deinit(&idle);
	begin_chunk(ledger, now_ns);
}

void ledger_list_stacks(struct ledger *ledger, stack_refs *out)
{
	MAP_EACH(slot, &ledger->sites)
		vec_push(out, &((struct site *)slot->value)->stack);
}

void ledger_reindex(struct ledger *ledger)
{
	struct map sites = { 0 };

	MAP_EACH(slot, &ledger->sites) {
		struct site *site = slot->value;

		map_put(&sites, site_key(site->stack, &site->thread, site->windows, site->endpoint),
			site);
	}
	map_deinit(&ledger->sites);
	ledger->sites = sites;
}
