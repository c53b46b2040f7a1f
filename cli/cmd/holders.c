#include "cli/export/holders.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/snapshot_cache.h"
#include "cli/source/snapshot.h"
#include "cli/view/holders.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

#include <fcntl.h>
#include <inttypes.h>

#define USUAL_ROWS 20
#define TYPE_MAX_BYTES 200

static void print_text(const struct holders_table *table, size_t limit, bool first)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);

	if (!first)
		canvas_line(&canvas, BAR_NONE);
	holders_draw(&canvas, table, limit ? MIN(limit, table->lines.len) : table->lines.len);
	canvas_print(&canvas, stdout);
	fflush(stdout);
	VEC_EACH(note, &table->notes)
		log_line("%" PRId64 ": %s", table->answer->pid, *note);
}

static void compare_and_print(const struct options *options, const snapshot_vec *answers,
			      struct holders_table blank)
{
	struct snapshot_cache cache = { SNAPSHOT_HOLDERS, blank.type };
	size_t count = answers->len, limit = options_limit(options, USUAL_ROWS);
	AUTO(mem_release) struct holders_table *tables = xcalloc(count, sizeof(*tables));
	AUTO(mem_release) struct snapshot *earlier = xcalloc(count, sizeof(*earlier));
	bool stored = true;
	struct error err;

	for (size_t i = 0; i < count; i++) {
		const struct snapshot *answer = &answers->items[i];
		bool has_earlier = snapshot_cache_load(cache, answer->pid, &earlier[i]);

		tables[i] = blank;
		tables[i].answer = answer;
		holders_table_fill(&tables[i], has_earlier ? &earlier[i] : NULL);
		stored = stored && snapshot_cache_store(cache, answer, &err);
	}
	if (options->given & FLAG(JSON))
		envelope_print(stdout, holders_envelope(tables, count, limit));
	for (size_t i = 0; i < count; i++) {
		if (!(options->given & FLAG(JSON)))
			print_text(&tables[i], limit, !i);
		holders_table_deinit(&tables[i]);
		snapshot_deinit(&earlier[i]);
	}
	if (!stored)
		log_line("the next look cannot be compared with this one: %s", err.message);
}

/* A server's leak is in its workers, and people ask about the master, which they attached to. */
static bool leaves_out_children(const char *target, const snapshot_vec *answers)
{
	pid_t pid;

	if (!target || !units_parse_pid(target, &pid, NULL) || answers->len != 1 ||
	    answers->items->pid != pid)
		return false;
	AUTO(mem_release) char *path = xasprintf("/proc/%d/task/%d/children", pid, pid);
	AUTO(fd_release) int children = open(path, O_RDONLY | O_CLOEXEC);

	return read(children, &(char){ 0 }, 1) == 1;
}

static bool run(const struct options *options, struct error *err)
{
	const char *sort = options->values[FLAG_CENSUS_SORT], *type = options->values[FLAG_TYPE];
	AUTO(json_release) json_t *settings = type ? json_pack("{s:s}", "type", type) : NULL;
	const struct snapshot_query query = { .kind = SNAPSHOT_HOLDERS,
					      .options = settings,
					      .nonblocking = true,
					      .subprocesses = options->given & FLAG(SUBPROCESSES) };
	struct holders_table blank = { .type = type };
	struct selector selector;
	snapshot_vec answers;

	if (type && (!*type || !settings || strlen(type) > TYPE_MAX_BYTES))
		return fail(err, ERR_USAGE, "--type takes a name as profctl census shows it");
	if ((sort && !census_sort_parse(sort, &blank.sort, err)) ||
	    !options_selector(options, options_argument(options, 0), &selector, err) ||
	    !snapshot_take(&selector, &query, &answers, err))
		return false;
	blank.leaves_out_children =
		!query.subprocesses && leaves_out_children(selector.target, &answers);
	compare_and_print(options, &answers, blank);
	snapshot_vec_deinit(&answers);
	return true;
}

const struct command holders_command = {
	.name = "holders",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAG(SUBPROCESSES) | FLAG(TYPE) | FLAG(CENSUS_SORT) | FLAG(LIMIT) |
		 FLAG(JSON),
	.summary = "find the variables and attributes that keep memory",
	.description =
		"Lists the places that keep a process's objects alive, the largest first, with\n"
		"what would go if each let go, and the change since you last looked. It reads\n"
		"from outside, never stops the process, and needs no recording, only the right\n"
		"to attach. See profd-memory(7).\n",
	.examples = "  sudo profctl holders 8597\n"
		    "  sudo profctl holders 8597 --sort change\n"
		    "  sudo profctl holders 8597 --type Order\n",
	.run = run,
};
