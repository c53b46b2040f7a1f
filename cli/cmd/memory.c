#include "cli/export/memory.h"

#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/inquiry.h"
#include "cli/inquiry/looks.h"
#include "cli/inquiry/selection.h"
#include "cli/query/evaluate.h"
#include "cli/source/snapshot.h"
#include "cli/view/memory.h"
#include "cli/view/rows.h"
#include "common/base/log.h"

#define USUAL_WRITERS 5
/* The closing sentence is wrapped at this width even in a wider terminal. */
#define SENTENCE_COLUMNS 100

/* Returns NULL if there is no recording to read, which the command can do without. */
static const struct table *load_writers(struct inquiry *inquiry, const struct options *options,
					const struct memory_account *account)
{
	struct query query = options->query;
	struct error ignored;

	query.by = BY_LINE;
	query.sort = COLUMN_TOUCHED;
	if (!inquiry_open(inquiry, options, options_argument(options, 0), &ignored))
		return NULL;
	inquiry->source.step_ns = SOURCE_COARSEST_NS;
	if (!selection_load(&inquiry->source, &query, &inquiry->profile, NULL, NULL, &ignored))
		return NULL;
	memory_keep_forks(account, &inquiry->profile);
	evaluate_query(&inquiry->answer, &query, &inquiry->profile, inquiry->source.recording);
	return &inquiry->answer.table;
}

static char *judge(const struct memory_account *account)
{
	AUTO(map_deinit) struct map paths = { 0 };
	AUTO(mem_release) char *writer = NULL;

	if (account->writers.len) {
		struct place place = table_place(account->table, account->writers.items[0]);

		if (*place.file)
			writer = rows_location(account->table->profile, place, &paths);
	}
	return memory_verdict(account, writer);
}

/* The notes come before the closing sentence, so that it is the last thing on the screen. */
static void print_text(const struct memory_account *account, struct code_cache *code,
		       const char *verdict)
{
	AUTO(canvas_deinit) struct canvas tables = canvas_for(stdout);
	AUTO(canvas_deinit) struct canvas closing = canvas_for(stdout);

	memory_draw(&tables, account, code);
	canvas_line(&tables, BAR_NONE);
	canvas_print(&tables, stdout);
	fflush(stdout);
	VEC_EACH(note, &account->notes)
		log_line("%s", *note);
	if (closing.width != CANVAS_UNBOUNDED)
		closing.width = MIN(closing.width, SENTENCE_COLUMNS);
	canvas_line(&closing, BAR_NONE);
	canvas_wrap(&closing, STYLE_BOLD, verdict);
	canvas_print(&closing, stdout);
}

static void present(const struct options *options, const snapshot_vec *processes)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(memory_account_deinit) struct memory_account account;

	memory_account_init(&account, processes);
	if (memory_wants_writers(&account))
		memory_add_writers(&account, load_writers(&inquiry, options, &account),
				   options_limit(options, USUAL_WRITERS));
	AUTO(mem_release) char *verdict = judge(&account);

	if (options->given & FLAG(JSON))
		envelope_print(stdout, memory_envelope(&account, verdict));
	else
		print_text(&account, &inquiry.code, verdict);
}

static bool run(const struct options *options, struct error *err)
{
	const struct snapshot_query query = { .kind = SNAPSHOT_MEMORY,
					      .nonblocking = true,
					      .subprocesses = true };
	AUTO(snapshot_vec_deinit) snapshot_vec processes = { 0 };
	struct selector selector;

	if (!options_selector(options, options_argument(options, 0), &selector, err) ||
	    !snapshot_take(&selector, &query, &processes, err))
		return false;
	present(options, &processes);
	looks_keep_memory(&processes);
	return true;
}

const struct command memory_command = {
	.name = "memory",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAG(MINE) | FLAG(LIMIT) | FLAG(JSON),
	.summary = "say why a process or a service takes so much memory",
	.description =
		"Divides the memory of a process and its descendants, or of a whole service, into\n"
		"live objects, what allocators hold, pages unshared since a fork and the rest, "
		"and\n"
		"names the cause. It reads from outside, never stops a process, and needs only "
		"the\n"
		"right to attach. A recording adds the lines that unshared the pages.\n",
	.examples = "  sudo profctl memory 8597\n"
		    "  sudo profctl memory --unit gunicorn\n"
		    "  sudo profctl memory web --json | jq .totals.unshared_bytes\n",
	.run = run,
};
