/* The command line. One table of flags drives parsing and --help. */
#pragma once

#include "cli/export/export.h"
#include "cli/fleet/fleet.h"
#include "cli/query/answer.h"
#include "cli/source/source.h"
#include "common/base/args.h"

enum flag_id {
	FLAG_PID,
	FLAG_UNIT,
	FLAG_CONTAINER,
	FLAG_POD,
	FLAG_FORMAT,
	FLAG_OUTPUT,
	FLAG_SINCE,
	FLAG_UNTIL,
	FLAG_AT,
	FLAG_LAST,
	FLAG_WINDOW,
	FLAG_BY,
	FLAG_BY_ENDPOINT,
	FLAG_FUNCTION,
	FLAG_THREADS,
	FLAG_SORT,
	FLAG_TYPE,
	FLAG_CENSUS_SORT,
	FLAG_LIMIT,
	FLAG_EVERY,
	FLAG_BASELINE,
	FLAG_IMPORTS,
	FLAG_INVERTED,
	FLAG_TRACE,
	FLAG_UNFOLD,
	FLAG_OPEN,
	FLAG_DEPTH,
	FLAG_MODE,
	FLAG_IDLE,
	FLAG_GIL,
	FLAG_MINE,
	FLAG_INCLUDE,
	FLAG_EXCLUDE,
	FLAG_THREAD,
	FLAG_ENDPOINT,
	FLAG_COLUMN,
	FLAG_PRUNE_NODES,
	FLAG_PRUNE_EDGES,
	FLAG_PYTHON,
	FLAG_SLOT,
	FLAG_DUMP_SLOT,
	FLAG_LINE,
	FLAG_MARK,
	FLAG_PER,
	FLAG_FAIL_ABOVE,
	FLAG_LOCATION,
	FLAG_COPY_COMMAND,
	FLAG_LOG,
	FLAG_NATIVE,
	FLAG_LOCALS,
	FLAG_TREE,
	FLAG_WATCH,
	FLAG_FULL_FILENAMES,
	FLAG_SUBPROCESSES,
	FLAG_NONBLOCKING,
	FLAG_LISTEN,
	FLAG_TOKEN_FILE,
	FLAG_ALLOW_HOST,
	FLAG_TO,
	FLAG_ONCE,
	FLAG_HOST,
	FLAG_INIT,
	FLAG_CLUSTER,
	FLAG_DROP_BEFORE,
	FLAG_FLEET,
	FLAG_LABEL,
	FLAG_PARTIAL,
	FLAG_CREDENTIALS,
	FLAG_CA_FILE,
	FLAG_JSON,
	FLAG_SOCKET,
	FLAG_HELP,
	FLAG_COUNT,
};

typedef unsigned __int128 flag_set;

_Static_assert(FLAG_COUNT <= 8 * sizeof(flag_set), "a set has a bit for each flag");

#define FLAG(name) ((flag_set)1 << FLAG_##name)
#define FLAGS_ALWAYS (FLAG(SOCKET) | FLAG(HELP))
#define FLAGS_TARGET (FLAG(PID) | FLAG(UNIT) | FLAG(CONTAINER) | FLAG(POD))
#define FLAGS_TIME (FLAG(SINCE) | FLAG(UNTIL) | FLAG(AT) | FLAG(LAST) | FLAG(WINDOW))
#define FLAGS_GROUPING (FLAG(BY) | FLAG(FUNCTION) | FLAG(THREADS))
#define FLAGS_ORDER (FLAG(SORT) | FLAG(LIMIT))
#define FLAGS_MODE (FLAG(MODE) | FLAG(IDLE) | FLAG(GIL))
#define FLAGS_FILTER (FLAG(MINE) | FLAG(INCLUDE) | FLAG(EXCLUDE) | FLAG(THREAD) | FLAG(ENDPOINT))
#define FLAGS_ACCESS (FLAG(CREDENTIALS) | FLAG(CA_FILE))
#define FLAGS_FLEET (FLAG(FLEET) | FLAG(LABEL) | FLAG(PARTIAL) | FLAGS_ACCESS)
#define FLAGS_QUERY \
	(FLAGS_TARGET | FLAGS_TIME | FLAGS_GROUPING | FLAGS_ORDER | FLAGS_MODE | FLAGS_FILTER)

extern const struct flag flags[FLAG_COUNT];

/* Strings point into argv. */
struct options {
	flag_set given;			/* FLAG() of each */
	const char *values[FLAG_COUNT]; /* the last of each, as typed */
	VEC(const char *) arguments;
	bool has_dashes;
	size_t before_dashes;	  /* how many arguments came before "--" */
	struct selector selector; /* without its target, which the command takes from `arguments` */
	struct query query;
	const struct exporter *format;
	const char *output;
	VEC(const char *) allowed_hosts;
	text_vec urls, labels;
	struct fleet_access access;
	unsigned locals;      /* how often --locals was given */
	char decimal_pid[24]; /* that of --pid, however it was typed */
};

/* `words` ends with NULL. `command` is for messages. All zeroes may be given to options_deinit. */
MUST_CHECK bool options_parse(struct options *options, char *const *words, const char *command,
			      flag_set allowed, struct error *err);
void options_deinit(struct options *options);

/* The selector with `target`, which may be NULL. Fails if that names the recording twice. */
MUST_CHECK bool options_selector(const struct options *options, const char *target,
				 struct selector *out, struct error *err);

/* These leave `out` alone if the flag was not given. A share is typed as "0.5" or "0.5%". */
MUST_CHECK bool options_share(const struct options *options, enum flag_id id, double *out,
			      struct error *err);
MUST_CHECK bool options_depth(const struct options *options, size_t *out, struct error *err);

/* The rows to print, or 0 for all: as --limit says, or else all of JSON and `usual` of text. */
static inline size_t options_limit(const struct options *options, size_t usual)
{
	return options->given & (FLAG(LIMIT) | FLAG(JSON)) ? options->query.limit : usual;
}

static inline const char *options_argument(const struct options *options, size_t index)
{
	return index < options->arguments.len ? options->arguments.items[index] : NULL;
}
