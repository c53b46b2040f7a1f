#include "cli/source/file.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/profile/chunk.h"
#include "common/profile/saved.h"
#include "common/proto/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define PIPED_MAX_BYTES ((size_t)1 << 30)
#define MAGIC_NAME_BYTES 6 /* the part of the magic that no change of line ends reaches */

/* Reads on from the descriptor's position. It gives fewer bytes only at the end of the file. */
static bool read_up_to(int fd, void *out, size_t bytes, size_t *out_got, struct error *err)
{
	size_t done = 0;

	while (done < bytes) {
		ssize_t got = read(fd, (char *)out + done, bytes - done);

		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			return fail_errno(err, "reading");
		done += (size_t)MAX(got, 0);
	}
	*out_got = done;
	return true;
}

static bool fail_truncated(struct error *err)
{
	return fail(err, ERR_INVALID,
		    "truncated: the file stops before its end mark. Copy or export it again");
}

static bool fail_foreign(const uint8_t *start, struct error *err)
{
	const char *hint = "";

	if (start[0] == 0x1f && start[1] == 0x8b)
		hint = " (it is compressed with gzip)";
	else if (start[0] == '{' || start[0] == ('{' | 0x80))
		hint = start[1] == '"' || start[1] == '\n' ? " (it looks like JSON)"
							   : " (it looks like a pstats file)";
	return fail(err, ERR_INVALID,
		    "not a profd file%s. profctl reads what this saves: profctl export -f profd",
		    hint);
}

static bool check_header(int fd, struct error *err)
{
	struct saved_header header = { 0 };
	size_t got;

	if (!read_up_to(fd, &header, sizeof(header), &got, err))
		return false;
	if (!got)
		return fail(err, ERR_INVALID, "the file is empty");
	if (memcmp(header.magic, SAVED_MAGIC, MIN(got, MAGIC_NAME_BYTES)) != 0)
		return fail_foreign((const uint8_t *)header.magic, err);
	if (got < sizeof(header))
		return fail_truncated(err);
	if (memcmp(header.magic, SAVED_MAGIC, sizeof(header.magic)) != 0 || !header.version)
		return fail(err, ERR_INVALID,
			    "damaged header; was the file copied as text? Copy it again as binary");
	if (header.version > SAVED_VERSION)
		return fail(err, ERR_UNSUPPORTED,
			    "a newer profd wrote this (file version %" PRIu32
			    "; this one reads up to %d). Upgrade profd",
			    header.version, SAVED_VERSION);
	return true;
}

/* Reads the record at the descriptor's position, which is `offset`. */
static bool read_record(int fd, int64_t offset, struct saved_record *record, struct error *err)
{
	size_t got;

	if (!read_up_to(fd, record, sizeof(*record), &got, err))
		return false;
	if (got < sizeof(*record))
		return fail_truncated(err);
	if (record->record_check != saved_record_check(record) || record->bytes > CHUNK_MAX_BYTES)
		return fail(err, ERR_INVALID, "damaged at byte %" PRId64 ": a checksum is wrong",
			    offset);
	return true;
}

static bool read_payload(int fd, int64_t offset, const struct saved_record *record,
			 struct buffer *payload, struct error *err)
{
	size_t got;

	buffer_truncate(payload, 0);
	if (!read_up_to(fd, buffer_extend(payload, record->bytes), record->bytes, &got, err))
		return false;
	if (got < record->bytes)
		return fail_truncated(err);
	if (record->payload_check != saved_payload_check(payload->data, payload->len))
		return fail(err, ERR_INVALID, "damaged after byte %" PRId64 ": a checksum is wrong",
			    offset);
	return true;
}

/* Gives the chunks that are asked for, and leaves the end mark's payload. Ids are offsets. */
static bool walk(int fd, struct fetch *fetch, struct buffer *payload, struct error *err)
{
	int64_t offset = fetch->after ? fetch->after : (int64_t)sizeof(struct saved_header);

	for (;; fetch->after = offset) {
		struct saved_record record;

		if (lseek(fd, offset, SEEK_SET) < 0)
			return fail_errno(err, "seeking");
		if (!read_record(fd, offset, &record, err))
			return false;
		bool wanted = record.kind == SAVED_CHUNK &&
			      time_range_overlaps(fetch->range, record.span);

		if ((wanted || record.kind == SAVED_END) &&
		    !read_payload(fd, offset, &record, payload, err))
			return false;
		if (record.kind == SAVED_END)
			return true;
		if (wanted && fetch->on_chunk &&
		    !fetch->on_chunk(fetch->context, payload->data, payload->len, err))
			return false;
		offset += (int64_t)sizeof(record) + record.bytes;
	}
}

static bool fetch_chunks(struct source *source, struct fetch *fetch, struct error *err)
{
	AUTO(buffer_deinit) struct buffer payload = { 0 };

	return walk(source->fd, fetch, &payload, err) || wrap(err, "%s", source->path);
}

/* Replaces a pipe, whose header has been read, with a copy in which one can seek. */
static bool spool(int *fd, struct error *err)
{
	AUTO(buffer_deinit) struct buffer rest = { 0 };
	AUTO(fd_release) int copy = memfd_create("profd", MFD_CLOEXEC);

	if (copy < 0 || lseek(copy, sizeof(struct saved_header), SEEK_SET) < 0)
		return fail_errno(err, "keeping a copy");
	if (!io_read_to_end(*fd, PIPED_MAX_BYTES, &rest, err) ||
	    !io_write_all(copy, rest.data, rest.len, err))
		return false;
	fd_release(fd);
	*fd = fd_take(&copy);
	return true;
}

static bool read_recording(int fd, json_t **out_recording, struct error *err)
{
	AUTO(buffer_deinit) struct buffer payload = { 0 };
	struct fetch check_all = { 0 };
	char extra;

	if (!walk(fd, &check_all, &payload, err))
		return false;
	if (read(fd, &extra, 1) > 0)
		return fail(err, ERR_INVALID,
			    "damaged: there is more after its end mark; were two files joined?");
	AUTO(json_release) json_t *recording = json_loadb(payload.data, payload.len, 0, NULL);

	if (!json_is_object(recording))
		return fail(err, ERR_INVALID, "damaged: its end mark describes no recording");
	json_object_set_new(recording, "stored_bytes", json_integer(lseek(fd, 0, SEEK_END)));
	*out_recording = json_incref(recording);
	return true;
}

bool file_adopt(struct source *source, int *fd, const char *path, uid_t author, struct error *err)
{
	static const struct source_kind kind = { .fetch = fetch_chunks };
	json_t *recording = NULL;

	if (!read_recording(*fd, &recording, err))
		return wrap(err, "%s", path);
	json_object_set_new(recording, "file", protocol_text(path));
	*source = (struct source){ .kind = &kind,
				   .recording = recording_adopt(recording),
				   .path = path,
				   .fd = fd_take(fd),
				   .author = author };
	return true;
}

bool file_open(struct source *source, const char *path, struct error *err)
{
	bool standard_input = text_equal(path, "-");
	AUTO(fd_release)
	int fd = standard_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	if (standard_input)
		path = "standard input";
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_errno(err, "%s", path);
	if (S_ISDIR(status.st_mode) || isatty(fd))
		return fail(err, ERR_INVALID, "%s is a %s, not a saved profile", path,
			    S_ISDIR(status.st_mode) ? "folder" : "terminal");
	if (!check_header(fd, err) || (!S_ISREG(status.st_mode) && !spool(&fd, err)))
		return wrap(err, "%s", path);
	return file_adopt(source, &fd, path, status.st_uid, err);
}

bool file_read_start(const char *path, void *out, size_t bytes)
{
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	AUTO(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return fd >= 0 && read(fd, out, bytes) == (ssize_t)bytes;
}

bool file_is_saved(const char *path)
{
	char start[MAGIC_NAME_BYTES];

	return file_read_start(path, start, sizeof(start)) &&
	       memcmp(start, SAVED_MAGIC, sizeof(start)) == 0;
}
