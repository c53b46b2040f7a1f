/*
 * /metrics, in Prometheus's text format.
 *
 * Counters run from the server's start. Sums of the store would fall as history expires, which
 * Prometheus would take for a reset, so each scrape adds only the new chunks to a *ledger*.
 */
#include "cli/query/footprint.h"
#include "cli/query/rss.h"
#include "cli/serve/route.h"
#include "cli/source/daemon.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/profile/chunk.h"
#include "common/proto/protocol.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>

/* Long enough to hold a chunk of every process. */
#define RECENT_NS (5 * NS_PER_S)
#define LEDGER_MAX_BYTES (16 << 20)

struct account {
	int64_t id, start_ns; /* of the recording; a new store may use an id again */
	int64_t after;
	uint64_t values[STORED_COLUMN_COUNT], counters[COUNTER_COUNT];
};

struct entry {
	const struct recording *recording;
	struct account account;
	double rss_bytes, pss_bytes, live_bytes; /* NAN if not known */
};

typedef VEC(struct entry) entry_vec;

static bool add_to_account(void *context, const void *data, size_t bytes, struct error *err)
{
	struct account *account = context;
	AUTO(profile_deinit) struct profile chunk;

	profile_init(&chunk);
	if (!chunk_decode(data, bytes, &chunk, err))
		return false;
	VEC_EACH(row, &chunk.rows)
		columns_add(account->values, row->values);
	for (size_t id = 0; id < COUNTER_COUNT; id++)
		account->counters[id] += chunk.counters[id];
	return true;
}

static bool read_gauges(struct source *source, struct entry *entry, struct error *err)
{
	struct time_range range = { .since_ns = clock_wall_ns() - RECENT_NS };
	AUTO(profile_deinit) struct profile recent;
	AUTO(rss_deinit) struct rss rss = { 0 };
	AUTO(rss_deinit) struct rss pss = { 0 };

	profile_init(&recent);
	source->step_ns = 0;
	if (!source_each(source, range, piece_merge, &recent, err))
		return false;
	footprint_settle(&recent);
	rss_init(&rss, &recent);
	if (rss.points.len)
		entry->rss_bytes = (double)rss.bytes;
	rss_init_pss(&pss, &recent);
	if (pss.points.len)
		entry->pss_bytes = (double)pss.bytes;
	if (recent.heaps.len)
		entry->live_bytes = (double)footprint_of(&recent).live_bytes;
	return true;
}

static bool update(const struct request *request, struct entry *entry, struct error *err)
{
	struct selector selector = { .socket = request->socket, .patience_s = ROUTE_PATIENCE_S };
	AUTO(source_deinit) struct source source = daemon_listed(&selector, entry->recording);
	struct account *account = &entry->account;
	struct fetch fetch = {
		{ .since_ns = request->server_start_ns }, account->after, add_to_account, account
	};

	source.step_ns = account->after ? 0 : SOURCE_COARSEST_NS;
	if (!source_fetch(&source, &fetch, err))
		return false;
	account->after = fetch.after;
	return read_gauges(&source, entry, err);
}

static struct account find_account(const struct buffer *ledger, const struct recording *recording)
{
	struct account fresh = { recording->id, .start_ns = recording->start_ns };
	const struct account *accounts = (const void *)ledger->data;

	for (size_t i = 0; i < ledger->len / sizeof(fresh); i++)
		if (accounts[i].id == fresh.id && accounts[i].start_ns == fresh.start_ns)
			return accounts[i];
	return fresh;
}

/* The lock lasts until this process ends. A scrape that fails leaves the ledger as it was. */
static bool update_all(const struct request *request, entry_vec *entries, struct error *err)
{
	AUTO(buffer_deinit) struct buffer before = { 0 };
	AUTO(buffer_deinit) struct buffer after = { 0 };
	struct flock lock = { .l_type = F_WRLCK };
	int fd = request->ledger_fd;

	if (fcntl(fd, F_SETLKW, &lock) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return fail_errno(err, "locking the counters");
	if (!io_read_to_end(fd, LEDGER_MAX_BYTES, &before, err))
		return false;
	VEC_EACH(entry, entries) {
		entry->account = find_account(&before, entry->recording);
		if (!update(request, entry, err) && err->kind != ERR_NOT_FOUND)
			return false;
		buffer_append(&after, &entry->account, sizeof(entry->account));
	}
	return (pwrite(fd, after.data, after.len, 0) == (ssize_t)after.len &&
		ftruncate(fd, (off_t)after.len) == 0) ||
	       fail_errno(err, "keeping the counters");
}

static void put_label(const char *name, const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);

	printf("%s=\"", name);
	for (const char *at = printable; *at; at++)
		printf("%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
	putchar('"');
}

static void begin_family(const char *name, const char *help)
{
	printf("# HELP profd_%s %s\n# TYPE profd_%s %s\n", name, help, name,
	       text_ends_with(name, "_total") ? "counter" : "gauge");
}

/* These are cAdvisor's names. A restart changes none of the first, so its counters go on. */
static const char *const lasting_labels[] = { "namespace", "pod", "container", NULL };
static const char *const passing_labels[] = { "image", "container_id", NULL };

static void put_container_labels(const struct entry *entry, const char *const *names)
{
	AUTO(json_release)
	json_t *labels = recording_container_labels(entry->recording, INT64_MAX, INT64_MAX);

	for (; *names; names++) {
		const char *text = json_string_value(json_object_get(labels, *names));

		if (text) {
			putchar(',');
			put_label(*names, text);
		}
	}
}

static void begin_series(const char *name, const struct entry *entry)
{
	printf("profd_%s{", name);
	put_label("recording", entry->recording->name);
	put_container_labels(entry, lasting_labels);
}

/* `label` may be NULL. Absent is not zero, so NAN writes nothing. */
static void put_series(const char *name, const struct entry *entry, const char *label,
		       const char *text, double value)
{
	if (isnan(value))
		return;
	begin_series(name, entry);
	if (label) {
		putchar(',');
		put_label(label, text);
	}
	printf("} %.15g\n", value);
}

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

static void put_info(const char *name, const struct entry *entry)
{
	AUTO(json_release) json_t *seen = json_object();
	AUTO(json_release)
	json_t *of_container = recording_container_labels(entry->recording, INT64_MAX, INT64_MAX);
	const char *key;
	json_t *value;

	begin_series(name, entry);
	putchar(',');
	put_label("state", entry->recording->state);
	putchar(',');
	put_label("python", entry->recording->python);
	put_container_labels(entry, passing_labels);
	json_object_foreach(entry->recording->labels, key, value) {
		AUTO(mem_release) char *label = xasprintf("label_%s", key);

		for (char *at = label; *at; at++)
			if (!isascii(*at) || !isalnum((uint8_t)*at))
				*at = '_';
		if (json_object_get(seen, label) || !json_is_string(value) ||
		    json_equal(value, json_object_get(of_container, key)))
			continue;
		json_object_set_new(seen, label, json_true());
		putchar(',');
		put_label(label, json_string_value(value));
	}
	puts("} 1");
}

static void put_cpu(const char *name, const struct entry *entry)
{
	const struct account *account = &entry->account;

	put_series(name, entry, "kind", "python", seconds(account->values[COLUMN_PYTHON]));
	put_series(name, entry, "kind", "native", seconds(account->values[COLUMN_NATIVE]));
	put_series(name, entry, "kind", "system", seconds(account->values[COLUMN_SYSTEM]));
	put_series(
		name, entry, "kind", "lost",
		seconds(account->values[COLUMN_UNSPLIT] + account->counters[COUNTER_LOST_CPU_NS]));
}

static void put_rss(const char *name, const struct entry *entry)
{
	put_series(name, entry, NULL, NULL, entry->rss_bytes);
}

static void put_pss(const char *name, const struct entry *entry)
{
	put_series(name, entry, NULL, NULL, entry->pss_bytes);
}

static void put_live(const char *name, const struct entry *entry)
{
	put_series(name, entry, NULL, NULL, entry->live_bytes);
}

static void put_cost(const char *name, const struct entry *entry)
{
	put_series(name, entry, NULL, NULL, seconds(entry->account.counters[COUNTER_COST_NS]));
}

static void put_overhead(const char *name, const struct entry *entry)
{
	put_series(name, entry, NULL, NULL,
		   entry->recording->has_cost ? entry->recording->cost : NAN);
}

static void put_taken(const char *name, const struct entry *entry)
{
	put_series(name, entry, NULL, NULL, (double)entry->account.counters[COUNTER_TAKEN]);
}

static void put_lost(const char *name, const struct entry *entry)
{
	for (size_t id = 0; id < LOST_REASON_COUNT; id++)
		put_series(name, entry, "reason", counters[id].name,
			   (double)entry->account.counters[id]);
}

static void put_heap_lost(const char *name, const struct entry *entry)
{
	if (entry->recording->heap)
		put_series(name, entry, NULL, NULL,
			   (double)entry->account.counters[COUNTER_HEAP_LOST]);
}

static const struct family {
	const char *name, *help;
	void (*put)(const char *name, const struct entry *entry);
} families[] = {
	{ "recording_info", "A recording that has not ended, with its labels.", put_info },
	{ "cpu_seconds_total", "CPU time of the recorded processes.", put_cpu },
	{ "proportional_memory_bytes", "Their memory, with shared pages counted once (PSS).",
	  put_pss },
	{ "resident_memory_bytes", "Their resident memory; shared pages count in each.", put_rss },
	{ "heap_live_bytes", "Estimate of the live heap allocated since sampling began.",
	  put_live },
	{ "cost_seconds_total", "Time that threads were held, plus profd's CPU time.", put_cost },
	{ "overhead_ratio", "What profd costs now, as the overhead cap counts it.", put_overhead },
	{ "samples_total", "CPU samples that were kept.", put_taken },
	{ "lost_samples_total", "CPU samples that were lost.", put_lost },
	{ "lost_heap_samples_total", "Heap samples that were lost.", put_heap_lost },
};

static bool answer(const struct request *request, struct error *err)
{
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };
	entry_vec entries = { 0 };

	if (!daemon_recordings_since(request->socket, INT64_MAX, &recordings, err))
		return false;
	VEC_EACH(recording, &recordings)
		if (recording_is_live(*recording))
			vec_push(&entries, (struct entry){ *recording, .rss_bytes = NAN,
							   .pss_bytes = NAN, .live_bytes = NAN });
	bool ok = update_all(request, &entries, err);

	for (size_t i = 0; ok && i < ARRAY_LEN(families); i++) {
		begin_family(families[i].name, families[i].help);
		VEC_EACH(entry, &entries)
			families[i].put(families[i].name, entry);
	}
	vec_deinit(&entries);
	return ok;
}

const struct route metrics_route = { "/metrics", "text/plain; version=0.0.4; charset=utf-8",
				     (const char *const[]){ NULL }, 8, answer };
