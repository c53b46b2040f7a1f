/* Sets every chunk aside in a temporary file, and writes them out in order of time, each once. */
#include "cli/cmd/command.h"
#include "cli/export/output.h"
#include "cli/inquiry/inquiry.h"
#include "cli/inquiry/selection.h"
#include "cli/query/moment.h"
#include "cli/query/origin.h"
#include "cli/source/progress.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/profile/chunk.h"
#include "common/proto/protocol.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

struct entry {
	struct span span;
	off_t offset;
	size_t bytes, input;
	uint64_t print; /* equal for the same samples, however they were encoded */
};

struct merger {
	FILE *spool;
	VEC(struct entry) entries;
	size_t input, repeats;
	json_t *recording;
	const struct recording *input_facts; /* of the one that is being read */
	struct intern owners;
	VEC(struct entry) latest; /* for each owner, its last chunk that was written */
	struct profile sum;	  /* only spans, counters, and when processes died */
};

static void merger_deinit(struct merger *merger)
{
	if (merger->spool)
		fclose(merger->spool);
	vec_deinit(&merger->entries);
	vec_deinit(&merger->latest);
	intern_deinit(&merger->owners);
	json_decref(merger->recording);
	profile_deinit(&merger->sum);
}

static bool set_aside(void *context, const struct piece *piece, struct error *err)
{
	struct merger *merger = context;
	AUTO(buffer_deinit) struct buffer stamped = { 0 };
	AUTO(profile_deinit) struct profile copy;
	struct sums sums = table_sums_of(piece->profile);
	struct entry entry = { profile_extent(piece->profile), ftello(merger->spool), piece->bytes,
			       merger->input, piece->profile->rows.len };

	for (size_t column = 0; column < STORED_COLUMN_COUNT; column++)
		entry.print = entry.print * UINT32_MAX + sums.own[column];
	// What the input says of its host and labels would be lost among the others.
	profile_init(&copy);
	profile_merge(&copy, piece->profile);
	if (origin_stamp(&copy, merger->input_facts)) {
		chunk_encode(&copy, &stamped);
		entry.bytes = stamped.len;
	}
	vec_push(&merger->entries, entry);
	return fwrite(stamped.len ? stamped.data : piece->data, entry.bytes, 1, merger->spool) ==
		       1 ||
	       fail_errno(err, "writing a temporary file");
}

static bool read_input(struct merger *merger, const struct options *options, const char *target,
		       struct query query, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;

	merger->input++;
	if (!inquiry_open(&inquiry, options, target, err))
		return false;
	AUTO(recording_release)
	struct recording *facts = recording_retain(inquiry.source.recording);

	merger->input_facts = facts;
	if (!selection_read(&inquiry.source, &query, set_aside, merger, err))
		return false;
	if (merger->recording)
		recording_join(merger->recording, inquiry.source.recording);
	else
		merger->recording = json_deep_copy(inquiry.source.recording->json);
	return true;
}

/* A rolled-up chunk comes before the ones that it was made of. */
static int compare_entries(const void *a_pointer, const void *b_pointer)
{
	const struct entry *a = a_pointer, *b = b_pointer;

	if (a->span.start_ns != b->span.start_ns)
		return a->span.start_ns < b->span.start_ns ? -1 : 1;
	if (a->span.end_ns != b->span.end_ns)
		return a->span.end_ns > b->span.end_ns ? -1 : 1;
	if (a->print != b->print)
		return a->print < b->print ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* A pid and its start, to the nanosecond, tell a process from those of other hosts. */
static struct entry *latest_of(struct merger *merger, const struct profile *chunk, uint32_t id)
{
	struct process process = id < intern_count(&chunk->processes) ? *profile_process(chunk, id)
								      : (struct process){ 0 };
	int64_t key[] = { process.pid, process.start_ns, process.uid };
	uint32_t owner = intern_add(&merger->owners, key, sizeof(key));

	if (owner == merger->latest.len)
		vec_push(&merger->latest, (struct entry){ 0 });
	return &merger->latest.items[owner];
}

static bool check_repeat(struct merger *merger, const struct entry *entry,
			 const struct profile *chunk, bool *out_repeat, struct error *err)
{
	uint32_t owners = MAX(intern_count(&chunk->processes), 1);

	for (uint32_t id = 0; id < owners; id++) {
		const struct entry *old = latest_of(merger, chunk, id);
		bool same_time = !memcmp(&old->span, &entry->span, sizeof(old->span));

		if (!old->input || old->input == entry->input)
			continue;
		if (same_time) {
			*out_repeat |= old->print == entry->print;
		} else if (entry->span.start_ns < old->span.end_ns &&
			   intern_count(&chunk->processes)) {
			if (entry->span.end_ns > old->span.end_ns)
				return fail(
					err, ERR_INVALID,
					"two inputs both hold pid %d at %s, cut up differently, so "
					"some samples would count twice. Nothing was written",
					profile_process(chunk, id)->pid,
					moment_text(entry->span.start_ns).text);
			*out_repeat = true;
		}
	}
	for (uint32_t id = 0; id < owners && !*out_repeat; id++)
		*latest_of(merger, chunk, id) = *entry;
	return true;
}

static bool write_entry(struct merger *merger, const struct entry *entry, FILE *out,
			struct error *err)
{
	AUTO(mem_release) void *data = xcalloc(entry->bytes, 1);
	AUTO(profile_deinit) struct profile chunk;
	bool repeat = false;

	profile_init(&chunk);
	if (pread(fileno(merger->spool), data, entry->bytes, entry->offset) !=
	    (ssize_t)entry->bytes)
		return fail_errno(err, "reading a temporary file");
	if (!chunk_decode(data, entry->bytes, &chunk, err) ||
	    !check_repeat(merger, entry, &chunk, &repeat, err))
		return false;
	merger->repeats += repeat;
	if (repeat)
		return true;
	saved_add_chunk(out, entry->span, data, entry->bytes);
	VEC_EACH(span, &chunk.spans)
		profile_add_span(&merger->sum, *span);
	VEC_EACH(death, &chunk.deaths)
		vec_push(&merger->sum.deaths,
			 (struct death){ death->time_ns, .left_out = death->left_out });
	for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
		merger->sum.counters[counter] += chunk.counters[counter];
	return true;
}

static bool write_all(struct merger *merger, FILE *out, struct error *err)
{
	AUTO(progress_deinit) struct progress progress = { 0 };
	size_t len = merger->entries.len;

	if (fflush(merger->spool) != 0)
		return fail_errno(err, "writing a temporary file");
	if (len)
		qsort(merger->entries.items, len, sizeof(struct entry), compare_entries);
	saved_begin(out);
	for (size_t i = 0; i < len; i++) {
		progress_show(&progress, "writing: %zu%%", 100 * i / len);
		if (!write_entry(merger, &merger->entries.items[i], out, err))
			return false;
	}
	// The sum has no rows, so it cannot say what the cost is a share of.
	merger->sum.counters[COUNTER_COST_NS] = 0;
	AUTO(recording_release)
	struct recording *joined = recording_adopt(json_incref(merger->recording));

	saved_end(out, &(struct answer){ .whole = &merger->sum, .recording = joined });
	return true;
}

/* Two that append to one file take turns, or the first one's part would be lost. */
static int lock_folder(const char *path)
{
	AUTO(mem_release)
	char *folder = xasprintf("%.*s.", (int)(text_basename(path) - path), path);
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
		log_line("waiting for another merge in this folder");
		flock(fd, LOCK_EX);
	}
	return fd;
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(merger_deinit) struct merger merger = { 0 };
	AUTO(output_deinit) struct output output = { 0 };
	const char *path = options->output;
	struct stat old;

	profile_init(&merger.sum);
	if (!options->arguments.len || !path)
		return fail(err, ERR_USAGE,
			    "give the files and where they go: profctl merge a.profd b.profd -o "
			    "all.profd");
	AUTO(fd_release) int lock = text_equal(path, "-") ? -1 : lock_folder(path);
	AUTO(mem_release) char *as_file = xasprintf("%s%s", strchr(path, '/') ? "" : "./", path);
	bool appending = !text_equal(path, "-") && stat(path, &old) == 0 && S_ISREG(old.st_mode) &&
			 old.st_size;

	merger.spool = tmpfile();
	if (!merger.spool)
		return fail_errno(err, "making a temporary file");
	if (appending && !read_input(&merger, options, as_file, (struct query){ 0 }, err))
		return wrap(err, "cannot append");
	VEC_EACH(target, &options->arguments)
		if (!read_input(&merger, options, *target, options->query, err))
			return false;
	if (!output_open(&output, path, err))
		return false;
	if (isatty(fileno(output.file)))
		return fail(err, ERR_USAGE,
			    "profd is a binary format. Give -o a file, or use a pipe");
	if (!write_all(&merger, output.file, err) || !output_commit(&output, err))
		return false;
	log_line("%s %s, which holds %s and %ju samples", appending ? "added to" : "wrote",
		 text_equal(path, "-") ? "standard output" : path,
		 units_duration(profile_duration_ns(&merger.sum)).text,
		 (uintmax_t)merger.sum.counters[COUNTER_TAKEN]);
	if (merger.repeats)
		log_line("%zu of the chunks were given twice, and count once", merger.repeats);
	return true;
}

const struct command merge_command = {
	.name = "merge",
	.arguments = "TARGET... -o FILE",
	.max_arguments = SIZE_MAX,
	.flags = FLAG(OUTPUT) | FLAGS_TIME,
	.summary = "join saved files, or append to one",
	.description =
		"Joins saved files and recordings, from any hosts. If FILE exists, they are added\n"
		"to it. Data that is given twice counts once. On an error FILE stays as it was.\n",
	.examples = "  profctl merge host-*.profd -o fleet.profd && profctl report fleet.profd\n"
		    "  profctl merge web --last 2h -o archive.profd    safe to run every hour\n",
	.run = run,
};
