#include "cli/cmd/command.h"
#include "cli/cmd/inquiry.h"
#include "cli/export/output.h"
#include "cli/query/facts.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/profile/chunk.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_PART_BYTES 64

struct copying {
	const struct exporter *format;
	FILE *out;
	struct profile *profile;
};

static bool choose_format(const struct options *options, const struct exporter **out,
			  struct error *err)
{
	*out = options->format;
	if (!*out)
		*out = options->output ? exporter_for_path(options->output) : exporters;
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
	uint64_t unused = (format->uses & USES_FILTER ? 0 : FLAGS_FILTER) |
			  (format->uses & USES_MODE ? 0 : FLAGS_MODE) |
			  (format->uses & USES_GROUPING ? 0 : FLAGS_GROUPING) |
			  (format->uses & USES_ORDER ? 0 : FLAGS_ORDER);

	for (enum flag_id id = 0; id < FLAG_COUNT; id++)
		if ((options->given & unused) >> id & 1)
			return fail(err, ERR_USAGE, "--%s has no effect on the %s format%s",
				    flags[id].name, format->name,
				    format->add_chunk ? ", which keeps everything. Use it when you "
							"read the file"
						      : "; leave it out");
	return true;
}

/* Such as "web-20240501-031244.pstats", and never that of a file that exists. */
static char *default_path(const json_t *recording, const struct exporter *format)
{
	AUTO(mem_release)
	char *name = xasprintf("%.*s", NAME_PART_BYTES, fact_text(recording, "name"));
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

static bool is_same_file(int fd, const char *path)
{
	struct stat a, b;

	return fd >= 0 && fstat(fd, &a) == 0 && stat(path, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static bool copy_chunk(void *context, const void *data, size_t bytes, struct error *err)
{
	struct copying *copying = context;
	AUTO(profile_deinit) struct profile piece;

	profile_init(&piece);
	if (!chunk_decode(data, bytes, &piece, err))
		return false;
	copying->format->add_chunk(copying->out, profile_extent(&piece), data, bytes);
	profile_merge(copying->profile, &piece);
	return true;
}

static bool write_file(struct inquiry *inquiry, const struct query *query,
		       const struct exporter *format, FILE *out, struct error *err)
{
	struct copying copying = { format, out, &inquiry->profile };
	struct fetch fetch = { .range = source_last(&inquiry->source, query->last_ns),
			       .on_chunk = copy_chunk,
			       .context = &copying };

	if (format->add_chunk) {
		format->begin(out);
		if (!source_fetch(&inquiry->source, &fetch, err) ||
		    !inquiry_answer(inquiry, query, err))
			return false;
	} else if (!inquiry_load(inquiry, query, err)) {
		return false;
	}
	format->write(out, &inquiry->answer);
	return true;
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(output_deinit) struct output output = { 0 };
	const struct exporter *format;

	if (!choose_format(options, &format, err) || !check_flags(options, format, err) ||
	    !inquiry_open(&inquiry, options, options_argument(options, 0), err))
		return false;
	AUTO(mem_release)
	char *path = options->output ? xstrdup(options->output)
				     : default_path(inquiry.source.recording, format);

	if (is_same_file(inquiry.source.fd, path))
		return fail(err, ERR_USAGE, "%s is the file being read. Give -o another name",
			    path);
	if (!output_open(&output, path, err))
		return false;
	if (format->binary && isatty(fileno(output.file)))
		return fail(err, ERR_USAGE, "%s is a binary format. Give -o a file, or use a pipe",
			    format->name);
	if (!write_file(&inquiry, &options->query, format, output.file, err) ||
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
		printf("  %-11s %-12s %s\n", exporter->name, exporter->suffixes[0], exporter->help);
}

const struct command export_command = {
	.name = "export",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_QUERY | FLAG(FORMAT) | FLAG(OUTPUT),
	.summary = "write a file for other tools, or to keep",
	.description =
		"Writes the profile to a file: pstats, unless -f or the suffix says otherwise.\n"
		"Without -o, it makes up a name and prints it.\n",
	.examples = "  profctl export web -o web.pstats && snakeviz web.pstats\n"
		    "  profctl export -f collapsed -o - | flamegraph.pl > web.svg\n"
		    "  profctl export --last 5m -o slow.profd && profctl top slow.profd\n",
	.more_help = list_formats,
	.run = run,
};
