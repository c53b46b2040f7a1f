#include "cli/export/census.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/snapshot_cache.h"
#include "cli/source/snapshot.h"
#include "cli/view/census.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

#include <errno.h>
#include <inttypes.h>

#define DEFAULT_ROWS 25
#define FAILURES_MAX 3

struct series {
	const struct options *options;
	struct selector selector;
	enum census_sort sort;
	int64_t every_ns;    /* 0 for once */
	snapshot_vec latest; /* the answers of the last round */
	bool cache_failed;
};

static const struct snapshot_cache cache = { .kind = SNAPSHOT_CENSUS };

static bool parse_every(const char *text, int64_t *out_ns, struct error *err)
{
	return (units_parse_duration(text, out_ns, err) &&
		(*out_ns > 0 || fail(err, ERR_USAGE, "that is no time at all"))) ||
	       wrap(err, "--every");
}

/* A series goes by its own last round, whatever other commands have stored since. */
static const struct snapshot *previous_of(const struct series *series, int64_t pid,
					  struct snapshot *out_stored)
{
	VEC_EACH(answer, &series->latest)
		if (answer->pid == pid)
			return answer;
	return snapshot_cache_load(cache, pid, out_stored) ? out_stored : NULL;
}

static void remember(struct series *series, const struct snapshot *answer)
{
	struct error err;

	if (!snapshot_cache_store(cache, answer, &err) && !series->cache_failed &&
	    !series->every_ns) {
		log_line("the next census cannot be compared with this one: %s", err.message);
		series->cache_failed = true;
	}
}

static void print_json(const struct series *series, const struct census_table *tables, size_t count)
{
	json_t *envelope = census_envelope(tables, count, series->options->query.limit);

	if (!series->every_ns) {
		envelope_print(stdout, envelope);
		return;
	}
	json_dumpf(envelope, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	putchar('\n');
	json_decref(envelope);
}

static void print_text(const struct series *series, const struct census_table *table, bool first)
{
	const struct options *options = series->options;
	size_t limit = options->given & FLAG(LIMIT) ? options->query.limit : DEFAULT_ROWS;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);

	if (!first)
		canvas_line(&canvas, BAR_NONE);
	census_draw(&canvas, table, limit ? MIN(limit, table->lines.len) : table->lines.len);
	canvas_print(&canvas, stdout);
	fflush(stdout);
	VEC_EACH(note, &table->notes)
		log_line("%" PRId64 ": %s", table->answer->pid, *note);
}

static bool take_round(struct series *series, struct error *err)
{
	const struct snapshot_query query = { .kind = SNAPSHOT_CENSUS,
					      .nonblocking = true,
					      .subprocesses =
						      series->options->given & FLAG(SUBPROCESSES) };
	snapshot_vec answers;

	if (!snapshot_take(&series->selector, &query, &answers, err))
		return false;
	size_t count = answers.len;
	AUTO(mem_release) struct census_table *tables = xcalloc(count, sizeof(*tables));
	AUTO(mem_release) struct snapshot *stored = xcalloc(count, sizeof(*stored));

	for (size_t i = 0; i < count; i++) {
		const struct snapshot *answer = &answers.items[i];
		const struct snapshot *previous = previous_of(series, answer->pid, &stored[i]);

		census_table_init(&tables[i], answer, previous, series->sort);
		remember(series, answer);
	}
	if (series->options->given & FLAG(JSON))
		print_json(series, tables, count);
	for (size_t i = 0; i < count; i++) {
		if (!(series->options->given & FLAG(JSON)))
			print_text(series, &tables[i], !i && !series->latest.len);
		census_table_deinit(&tables[i]);
		snapshot_deinit(&stored[i]);
	}
	snapshot_vec_deinit(&series->latest);
	series->latest = answers;
	return (fflush(stdout) == 0 && !ferror(stdout)) ||
	       fail_errno(err, "writing standard output");
}

/* Keeps to the beat of the first census, and leaves out the turns that a slow one overran. */
static void await_turn(int64_t start_ns, int64_t every_ns)
{
	struct timespec rest =
		clock_timespec(every_ns - (clock_monotonic_ns() - start_ns) % every_ns);

	while (nanosleep(&rest, &rest) < 0 && errno == EINTR)
		continue;
}

static bool take_rounds(struct series *series, struct error *err)
{
	int64_t start_ns = clock_monotonic_ns();

	if (!take_round(series, err))
		return false;
	for (int failures = 0; series->every_ns;) {
		await_turn(start_ns, series->every_ns);
		failures = take_round(series, err) ? 0 : failures + 1;
		if (!failures)
			continue;
		if (err->kind == ERR_NOT_FOUND) {
			log_line("no process is left to count");
			break;
		}
		// One round can fail to an exec, an exit or a restart of the daemon.
		if (failures == FAILURES_MAX || ferror(stdout))
			return false;
		log_line("%s", err->message);
	}
	return true;
}

static bool run(const struct options *options, struct error *err)
{
	const char *sort = options->values[FLAG_CENSUS_SORT], *every = options->values[FLAG_EVERY];
	struct series series = { .options = options };
	bool ok = (!sort || census_sort_parse(sort, &series.sort, err)) &&
		  (!every || parse_every(every, &series.every_ns, err)) &&
		  options_selector(options, options_argument(options, 0), &series.selector, err) &&
		  take_rounds(&series, err);

	snapshot_vec_deinit(&series.latest);
	return ok;
}

const struct command census_command = {
	.name = "census",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAG(SUBPROCESSES) | FLAG(CENSUS_SORT) | FLAG(LIMIT) | FLAG(EVERY) |
		 FLAG(JSON),
	.summary = "count a process's objects and their bytes by type",
	.description =
		"Counts the objects on a process's heap by type, with the change since your last\n"
		"census of it. It reads from outside, never stops the process, and needs no\n"
		"recording, only the right to attach. See profd-memory(7) for what it cannot "
		"see.\n",
	.examples = "  sudo profctl census 8597\n"
		    "  sudo profctl census 8597 --every 60s --sort count_change --limit 10\n",
	.run = run,
};
