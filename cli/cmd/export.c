#include "cli/cmd/command.h"
#include "cli/export/output.h"
#include "cli/inquiry/dump_series.h"
#include "cli/inquiry/heap_inquiry.h"
#include "cli/inquiry/inquiry.h"
#include "cli/inquiry/looks.h"
#include "cli/query/endpoint_roots.h"
#include "common/base/clock.h"
#include "common/base/log.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_PART_BYTES 64
#define USUAL_NODE_SHARE 0.001
#define USUAL_EDGE_SHARE 0.0001
#define FLAGS_PRUNING (FLAG(PRUNE_NODES) | FLAG(PRUNE_EDGES))

struct copying {
	const struct exporter *format;
	FILE *out;
};

struct rereading {
	export_chunk_fn *on_chunk;
	void *context;
};

static bool choose_format(const struct options *options, const struct exporter **out,
			  struct error *err)
{
	*out = options->format;
	if (!*out && options->given & FLAG(EVERY))
		*out = exporter_named("tracemalloc");
	if (!*out)
		*out = options->output ? exporter_for_path(options->output) : exporters;
	// Two formats write .svg, and only one is pruned.
	if (!options->format && *out == exporter_named("flamegraph") &&
	    options->given & FLAGS_PRUNING)
		*out = exporter_named("dot");
	if (*out)
		return true;
	AUTO(buffer_deinit) struct buffer names = { 0 };

	for (const struct exporter *exporter = exporters; exporter->name; exporter++)
		buffer_printf(&names, "%s%s", names.len ? ", " : "", exporter->name);
	return fail(err, ERR_USAGE, "cannot tell the format from \"%s\". Add -f and one of: %s",
		    options->output, names.data);
}

static bool check_flags(const struct options *options, const struct exporter *format,
			struct error *err)
{
	flag_set unused = (format->uses & USES_FILTER ? 0 : FLAGS_FILTER) |
			  (format->uses & USES_MODE ? 0 : FLAGS_MODE) |
			  (format->uses & USES_GROUPING ? 0 : FLAGS_GROUPING) |
			  (format->uses & USES_ORDER ? 0 : FLAGS_ORDER) |
			  (format->uses & USES_COLUMN ? 0 : FLAG(COLUMN)) |
			  (format->uses & USES_PRUNING ? 0 : FLAGS_PRUNING) |
			  (format->uses & USES_HEAP ? 0 : FLAG(PYTHON) | FLAG(EVERY));

	// A fleet adds up all hosts, unless it is told which to keep apart.
	if (format->add_chunk && options->given & FLAG(FLEET) &&
	    (options->query.by == BY_HOST || options->query.by == BY_LABEL))
		unused &= ~FLAG(BY);
	// The page lists the endpoints in any case.
	if (format->uses & (USES_ROOTS | USES_OWNERS) && options->query.by == BY_ENDPOINT)
		unused &= ~FLAG(BY);
	if (options->given & unused & FLAG(SORT) && format->uses & USES_COLUMN)
		return fail(err, ERR_USAGE, "the %s format has no rows to sort; try --column %s",
			    format->name, metric_info(options->query.sort)->name);
	for (enum flag_id id = 0; id < FLAG_COUNT; id++)
		if ((options->given & unused) >> id & 1)
			return fail(err, ERR_USAGE, "--%s has no effect on the %s format%s",
				    flags[id].name, format->name,
				    format->add_chunk && id != FLAG_EVERY && id != FLAG_PYTHON
					    ? ", which keeps everything. Use it when you "
					      "read the file"
					    : "; leave it out");
	if (!(options->given & FLAG(COLUMN)))
		return true;
	if (options->given & FLAGS_MODE)
		return fail(err, ERR_USAGE,
			    "--column and --mode both say what to weigh by; give one");
	const struct column *info = metric_info(options->query.sort);

	if (!metric_adds_up(options->query.sort))
		return fail(err, ERR_USAGE, "--column: %s %s not add up. Try %s", info->name,
			    info->unit == UNIT_RATIO ? "is a ratio, which does" : "does",
			    metric_is_heap(options->query.sort) ? "alloc, live or at_peak"
								: "cpu, wall or touched");
	return true;
}

/* Such as "web-20240501-031244.pstats", and never that of a file that exists. */
static char *default_path(const struct recording *recording, const struct exporter *format)
{
	AUTO(mem_release)
	char *name = xasprintf("%.*s", NAME_PART_BYTES, recording->name);
	time_t now = clock_wall_ns() / NS_PER_S;
	struct stat status;
	struct tm local;
	char stamp[32];

	if (text_ends_with(name, ".py"))
		name[strlen(name) - strlen(".py")] = '\0';
	for (char *at = name; *at; at++)
		if (!isalnum((uint8_t)*at) && (at == name || !strchr(".-", *at)))
			*at = '_';
	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
	AUTO(mem_release) char *stem = xasprintf("%s-%s", *name ? name : "profile", stamp);
	char *path = xasprintf("%s%s", stem, format->suffixes[0]);

	for (unsigned copy = 2; lstat(path, &status) == 0; copy++) {
		free(path);
		path = xasprintf("%s-%u%s", stem, copy, format->suffixes[0]);
	}
	return path;
}

static bool copy_chunk(void *context, const struct piece *piece, struct error *err)
{
	struct copying *copying = context;

	(void)err;
	copying->format->add_chunk(copying->out, profile_extent(piece->profile), piece->data,
				   piece->bytes);
	return true;
}

static struct export_source find_source(void *context, const char *file,
					const struct process *process)
{
	struct inquiry *inquiry = context;
	const struct code *code = code_get(&inquiry->code, inquiry->answer.profile, file, process);

	return (struct export_source){ code->lines.items, code->lines.len, code->problem };
}

static bool pass_chunk(void *context, const struct piece *piece, struct error *err)
{
	const struct rereading *rereading = context;

	return rereading->on_chunk(rereading->context, piece->profile, piece->hosts, err);
}

static bool reread(void *context, int64_t step_ns, export_chunk_fn *on_chunk, void *chunk_context,
		   struct error *err)
{
	return inquiry_reread(context, step_ns, pass_chunk,
			      &(struct rereading){ on_chunk, chunk_context }, err);
}

static bool add_requests(void *context, struct profile *into, struct error *err)
{
	struct inquiry asking = *(struct inquiry *)context;

	asking.source.use = USE_REQUESTS;
	asking.source.query = &asking.answer.query;
	asking.answer.query.limit = EXPORT_MOST_REQUESTS;
	return !asking.source.refresh_ns || inquiry_reread(&asking, 0, piece_merge, into, err);
}

static json_t *find_looks(void *context)
{
	return looks_find(&((struct inquiry *)context)->answer);
}

static bool load(struct inquiry *inquiry, struct query query, struct copying *copying,
		 struct error *err)
{
	const struct exporter *format = copying->format;

	if (format->uses & USES_STEPS)
		return inquiry_load_steps(inquiry, &query, err);
	if (inquiry->source.recording->is_dumps && !format->add_chunk &&
	    (format->render == html_render ||
	     !(format->uses & (USES_COLUMN | USES_ORDER | USES_HEAP))))
		return fail(err, ERR_UNSUPPORTED,
			    "%s holds time, and tracemalloc dumps have none. Try -f dot",
			    format->name);
	if (!(format->uses & USES_HEAP))
		return inquiry_load_each(inquiry, &query, format->add_chunk ? copy_chunk : NULL,
					 copying, err);
	query.sort = COLUMN_LIVE;
	if (!heap_inquiry_load(inquiry, &query, COLUMN_LIVE, err))
		return false;
	heap_inquiry_answer(inquiry, &query);
	return true;
}

static bool write_file(struct export_job job, const struct query *query,
		       const struct exporter *format, FILE *out, struct error *err)
{
	struct inquiry *inquiry = job.context;
	struct copying copying = { format, out };

	if (format->add_chunk)
		format->begin(out);
	if (!load(inquiry, *query, &copying, err))
		return false;
	if (format->uses & USES_LEAKS && !inquiry_find_leaks(inquiry, err))
		return false;
	AUTO(profile_deinit) struct profile rooted;
	struct answer answer = inquiry->answer;

	profile_init(&rooted);
	if (format->uses & USES_ROOTS && query->by == BY_ENDPOINT) {
		endpoint_roots_add(answer.profile, &rooted);
		answer.profile = &rooted;
		job.answer = &answer;
	}
	if (format->render)
		return format->render(out, &job, err);
	format->write(out, job.answer);
	return true;
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(output_deinit) struct output output = { 0 };
	struct export_job job = {
		.answer = &inquiry.answer,
		.least_node_share = USUAL_NODE_SHARE,
		.least_edge_share = USUAL_EDGE_SHARE,
		.context = &inquiry,
		.find_source = find_source,
		.reread = reread,
		.add_requests = add_requests,
		.find_looks = find_looks,
	};
	const char *python = options->values[FLAG_PYTHON];
	const struct exporter *format;

	if (python && !tracemalloc_parse_version(python, &job.python_minor, err))
		return wrap(err, "--python");
	if (!choose_format(options, &format, err) || !check_flags(options, format, err) ||
	    !options_share(options, FLAG_PRUNE_NODES, &job.least_node_share, err) ||
	    !options_share(options, FLAG_PRUNE_EDGES, &job.least_edge_share, err) ||
	    !inquiry_open(&inquiry, options, options_argument(options, 0), err))
		return false;
	inquiry.source.use = format->add_chunk		  ? USE_COPY
			     : format->uses & USES_ORDER  ? USE_TABLE
			     : format->uses & USES_OWNERS ? USE_OWNERS
							  : USE_STACKS;
	if (options->given & FLAG(EVERY))
		return dump_series_write(&inquiry, options, job, err);
	AUTO(mem_release)
	char *path = options->output ? xstrdup(options->output)
				     : default_path(inquiry.source.recording, format);

	if (source_reads(&inquiry.source, path))
		return fail(err, ERR_USAGE, "%s is the file being read. Give -o another name",
			    path);
	if (!output_open(&output, path, err))
		return false;
	if (format->binary && isatty(fileno(output.file)))
		return fail(err, ERR_USAGE, "%s is a binary format. Give -o a file, or use a pipe",
			    format->name);
	job.path = path;
	if (!write_file(job, &options->query, format, output.file, err) ||
	    !output_commit(&output, err))
		return false;
	if (!options->output)
		puts(path);
	inquiry_print_notes(&inquiry);
	if (format->note)
		log_line("wrote %s to %s; %s", format->name,
			 text_equal(path, "-") ? "standard output" : path, format->note);
	return true;
}

static void list_formats(void)
{
	puts("\nFormats:");
	for (const struct exporter *exporter = exporters; exporter->name; exporter++)
		printf("  %-11s %-16s %s\n", exporter->name, exporter->suffixes[0], exporter->help);
}

const struct command export_command = {
	.name = "export",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_QUERY | FLAG(FORMAT) | FLAG(OUTPUT) | FLAG(COLUMN) | FLAGS_PRUNING |
		 FLAG(EVERY) | FLAG(PYTHON) | FLAG(DUMP_SLOT) | FLAGS_FLEET,
	.summary = "write a file for other tools, or to keep",
	.description =
		"Writes the profile to a file: pstats, unless -f or the suffix says otherwise.\n"
		"Without -o, it makes up a name and prints it. See profd-formats(7).\n",
	.examples = "  profctl export web -o web.html\n"
		    "  profctl export web --column touched -o memory.svg\n"
		    "  profctl export web --prune-nodes 1 -o calls.dot.svg\n"
		    "  profctl export web -o web.pstats && snakeviz web.pstats\n"
		    "  profctl export web -f tracemalloc --every 1m -o dumps/\n"
		    "  profctl export --last 5m -o slow.profd && profctl top slow.profd\n",
	.more_help = list_formats,
	.run = run,
};
