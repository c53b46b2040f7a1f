#include "cli/source/dumps.h"

#include "cli/source/file.h"
#include "cli/source/heapdump.h"
#include "cli/source/pickle.h"
#include "cli/source/progress.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/profile/chunk.h"
#include "common/profile/saved.h"
#include "common/proto/protocol.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Files that are closer in time than this were copied, and have lost the times of their dumps. */
#define LEAST_APART_NS (50 * NS_PER_MS)
#define EARLIEST_S 86400
#define LATEST_S (INT64_MAX / 4 / NS_PER_S)

struct dump_file {
	char *path;
	struct span span;
	uid_t owner;
};

struct folder {
	VEC(struct dump_file) files;
	size_t others, cut_depth;
	bool timeless;
	json_t *listed;
};

static void folder_deinit(struct folder *folder)
{
	VEC_EACH(file, &folder->files)
		free(file->path);
	vec_deinit(&folder->files);
	json_decref(folder->listed);
}

bool dumps_is_pickle(const char *path)
{
	uint8_t start[2];

	return file_read_start(path, start, sizeof(start)) && start[0] == 0x80 && start[1] >= 2 &&
	       start[1] < ' ';
}

static bool add_file(struct folder *folder, const char *path, struct error *err)
{
	struct stat status;

	if (stat(path, &status) < 0 || access(path, R_OK) < 0)
		return fail_errno(err, "%s", path);
	if (!dumps_is_pickle(path)) {
		folder->others++;
		return true;
	}
	int64_t time_ns = CLAMP(status.st_mtim.tv_sec, EARLIEST_S, LATEST_S) * NS_PER_S +
			  status.st_mtim.tv_nsec;

	vec_push(&folder->files,
		 (struct dump_file){ xstrdup(path), { .end_ns = time_ns }, status.st_uid });
	return true;
}

static bool list_files(struct folder *folder, const char *path, struct error *err)
{
	struct dirent **entries;
	bool ok = true;

	if (dumps_is_pickle(path))
		return add_file(folder, path, err);
	int count = scandir(path, &entries, NULL, versionsort);

	if (count < 0)
		return fail_errno(err, "%s", path);
	for (int i = 0; i < count; i++) {
		AUTO(mem_release)
		char *file = xasprintf("%s%s%s", path, text_ends_with(path, "/") ? "" : "/",
				       entries[i]->d_name);

		if (ok && entries[i]->d_name[0] != '.')
			ok = add_file(folder, file, err);
		free(entries[i]);
	}
	free(entries);
	return ok;
}

bool dumps_are_at(const char *path)
{
	AUTO(folder_deinit) struct folder folder = { 0 };

	// A later file that cannot be read is for dumps_open to report.
	list_files(&folder, path, NULL);
	return folder.files.len;
}

static void set_spans(struct folder *folder)
{
	struct dump_file *files = folder->files.items;
	size_t len = folder->files.len;

	for (size_t i = 1; i < len; i++)
		folder->timeless |=
			files[i].span.end_ns - files[i - 1].span.end_ns < LEAST_APART_NS;
	for (size_t i = 1; i < len; i++) {
		if (folder->timeless)
			files[i].span.end_ns = files[i - 1].span.end_ns + NS_PER_S;
		files[i].span.start_ns = files[i - 1].span.end_ns;
	}
	files[0].span.start_ns = files[0].span.end_ns - NS_PER_S;
}

/* `start_ns` stands for that of the process, after which its source should not have changed. */
static bool read_dump(const struct dump_file *file, int64_t start_ns, struct profile *chunk,
		      struct heapdump *dump, struct error *err)
{
	AUTO(buffer_deinit) struct buffer bytes = { 0 };
	uint32_t process =
		profile_add_process(chunk, (struct process){ start_ns, .uid = file->owner });
	uint32_t thread = profile_add_thread(chunk, (struct thread){ .process = process });
	int64_t time_ns = file->span.end_ns;

	if (!io_read_file(AT_FDCWD, file->path, PICKLE_MAX_BYTES, &bytes, err) ||
	    !heapdump_read(bytes.data, bytes.len, chunk, thread, dump, err))
		return wrap(err, "%s", file->path);
	VEC_EACH(row, &chunk->rows)
		row->values[COLUMN_AT_PEAK] = row->values[COLUMN_LIVE];
	chunk->measured = COLUMN_BIT(COLUMN_LIVE) | COLUMN_BIT(COLUMN_LIVE_COUNT) |
			  COLUMN_BIT(COLUMN_AT_PEAK);
	profile_add_span(chunk, file->span);
	vec_push(&chunk->heaps, (struct heap_state){ .process = process,
						     .peak_stack = NO_CALLER,
						     .time_ns = time_ns,
						     .peak_ns = time_ns,
						     .live_bytes = dump->bytes,
						     .peak_bytes = dump->bytes });
	return true;
}

static bool put_record(int fd, enum saved_kind kind, struct span span, const void *data,
		       size_t bytes, struct error *err)
{
	struct saved_record record = { kind, (uint32_t)bytes, span,
				       .payload_check = saved_payload_check(data, bytes) };

	record.record_check = saved_record_check(&record);
	return io_write_all(fd, &record, sizeof(record), err) && io_write_all(fd, data, bytes, err);
}

static bool convert(struct folder *folder, size_t slot, int fd, struct error *err)
{
	const struct dump_file *file = &folder->files.items[slot];
	AUTO(buffer_deinit) struct buffer encoded = { 0 };
	AUTO(profile_deinit) struct profile chunk;
	struct heapdump dump;

	profile_init(&chunk);
	if (!read_dump(file, folder->files.items->span.end_ns, &chunk, &dump, err))
		return false;
	folder->cut_depth = MAX(folder->cut_depth, dump.cut_depth);
	json_array_append_new(folder->listed,
			      json_pack("{s:I, s:o, s:I, s:I, s:I}", "slot", (json_int_t)slot,
					"file", protocol_text(file->path), "time_ns",
					(json_int_t)file->span.end_ns, "live_bytes",
					(json_int_t)dump.bytes, "live_count",
					(json_int_t)dump.blocks));
	chunk_encode(&chunk, &encoded);
	return put_record(fd, SAVED_CHUNK, file->span, encoded.data, encoded.len, err);
}

static json_t *notes_of(const struct folder *folder)
{
	json_t *notes = json_array();

	if (folder->timeless)
		json_array_append_new(notes,
				      json_string("the files' times are not those of their dumps, "
						  "which are shown one second apart"));
	if (folder->others)
		json_array_append_new(
			notes,
			json_sprintf("%zu of the folder's files are no tracemalloc dumps, and "
				     "were passed over",
				     folder->others));
	if (folder->cut_depth)
		json_array_append_new(
			notes,
			json_sprintf("tracemalloc kept only %zu frame%s of each traceback. For "
				     "more: tracemalloc.start(25)",
				     folder->cut_depth, folder->cut_depth == 1 ? "" : "s"));
	return notes;
}

static bool put_end(const struct folder *folder, const char *path, struct span extent, int fd,
		    struct error *err)
{
	AUTO(mem_release) char *whole_path = realpath(path, NULL);
	AUTO(json_release)
	json_t *recording = json_pack("{s:o, s:s, s:I, s:I, s:O, s:o}", "name",
				      protocol_text(text_basename(whole_path ? whole_path : path)),
				      "state", "saved", "start_ns", (json_int_t)extent.start_ns,
				      "end_ns", (json_int_t)extent.end_ns, "dumps", folder->listed,
				      "notes", notes_of(folder));
	AUTO(mem_release) char *text = json_dumps(recording, JSON_COMPACT);

	return put_record(fd, SAVED_END, extent, text, strlen(text), err);
}

/* Takes the slots from `first` to `last`, `stride` apart. */
struct choice {
	size_t first, last, stride;
};

static bool choose(const struct folder *folder, const struct selector *selector, struct choice *out,
		   struct error *err)
{
	int64_t count = (int64_t)folder->files.len, slot;

	*out = (struct choice){ 0, folder->files.len - 1, 1 };
	if (!selector->slot)
		return true;
	if (!units_parse_integer(selector->slot, 0, count - 1, &slot, NULL))
		return fail(err, ERR_USAGE,
			    "--slot: give the number of a dump, from 0 to %jd. See: profctl "
			    "timeline %s",
			    (intmax_t)count - 1, selector->target);
	out->first = out->last = (size_t)slot;
	if (selector->slot_beside != BESIDE_NONE && slot) {
		out->first = selector->slot_beside == BESIDE_FIRST ? 0 : out->last - 1;
		out->stride = out->last - out->first;
	}
	return true;
}

bool dumps_open(struct source *source, const struct selector *selector, struct error *err)
{
	AUTO(folder_deinit) struct folder folder = { .listed = json_array() };
	AUTO(progress_deinit) struct progress progress = { 0 };
	AUTO(fd_release) int fd = memfd_create("dumps", MFD_CLOEXEC);
	struct choice choice;
	uid_t author = 0;

	if (fd < 0 || lseek(fd, sizeof(struct saved_header), SEEK_SET) < 0)
		return fail_errno(err, "making room for the dumps");
	if (!list_files(&folder, selector->target, err))
		return false;
	if (!folder.files.len)
		return fail(err, ERR_NOT_FOUND, "%s holds no tracemalloc dumps", selector->target);
	if (!choose(&folder, selector, &choice, err))
		return false;
	set_spans(&folder);
	struct dump_file *files = folder.files.items;

	for (size_t slot = choice.first; slot <= choice.last; slot += choice.stride) {
		// Source is read with the rights of whoever named it, so that must be one user.
		if (author && files[slot].owner && files[slot].owner != author)
			return fail(
				err, ERR_DENIED,
				"%s belongs to another user than the dumps before it. Read each "
				"user's dumps apart",
				files[slot].path);
		author = author ?: files[slot].owner;
		if (slot > choice.first)
			files[slot].span.start_ns = files[slot - choice.stride].span.end_ns;
		progress_show(&progress, "reading dump %zu of %zu", slot + 1, folder.files.len);
		if (!convert(&folder, slot, fd, err))
			return false;
	}
	struct span extent = { files[choice.first].span.start_ns, files[choice.last].span.end_ns };

	return put_end(&folder, selector->target, extent, fd, err) &&
	       file_adopt(source, &fd, selector->target, author, err);
}
