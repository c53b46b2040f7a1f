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
#define SEARCH_STEP_BYTES 4096
/* Past this many damaged times, each further one lengthens the last. */
#define DAMAGES_MAX 1000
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

/* One pass over the records of a file. */
struct walk {
	int fd;
	int64_t offset;
	struct buffer payload;
	struct span sound;	  /* from the first to the last chunk that was passed undamaged */
	VEC(struct span) damaged; /* A time that is not known yet is 0. */
	bool has_end;		  /* The payload is that of a sound end mark. */
};

static void walk_deinit(struct walk *walk)
{
	buffer_deinit(&walk->payload);
	vec_deinit(&walk->damaged);
}

static void note_damage(struct walk *walk, struct span span)
{
	if (walk->damaged.len < DAMAGES_MAX)
		vec_push(&walk->damaged, span);
	else
		walk->damaged.items[DAMAGES_MAX - 1].end_ns = span.end_ns;
}

static bool read_at(int fd, int64_t offset, void *out, size_t bytes, size_t *out_got,
		    struct error *err)
{
	return (lseek(fd, offset, SEEK_SET) >= 0 || fail_errno(err, "seeking")) &&
	       read_up_to(fd, out, bytes, out_got, err);
}

static bool is_sound(const struct saved_record *record)
{
	return record->bytes <= CHUNK_MAX_BYTES &&
	       record->record_check == saved_record_check(record);
}

/* A damaged record does not say where the next one begins. The kind is 0 if none follows. */
static bool search_record(struct walk *walk, struct saved_record *out, struct error *err)
{
	char window[SEARCH_STEP_BYTES + sizeof(*out)];

	for (size_t got = sizeof(window); got == sizeof(window);) {
		if (!read_at(walk->fd, walk->offset, window, sizeof(window), &got, err))
			return false;
		for (size_t at = 0; at + sizeof(*out) <= got; at++, walk->offset++) {
			memcpy(out, window + at, sizeof(*out));
			if ((out->kind == SAVED_CHUNK || out->kind == SAVED_END) && is_sound(out))
				return true;
		}
	}
	*out = (struct saved_record){ 0 };
	return true;
}

/* Reads the next sound record, and moves to its payload. *out_found is false if none is left. */
static bool read_record(struct walk *walk, struct saved_record *out, bool *out_found,
			struct error *err)
{
	size_t got;

	if (!read_at(walk->fd, walk->offset, out, sizeof(*out), &got, err))
		return false;
	if (got < sizeof(*out))
		return fail_truncated(err);
	*out_found = true;
	if (!is_sound(out)) {
		if (!search_record(walk, out, err))
			return false;
		*out_found = out->kind;
		if (*out_found)
			note_damage(walk,
				    (struct span){ walk->sound.end_ns,
						   out->kind == SAVED_END ? out->span.end_ns
									  : out->span.start_ns });
	}
	walk->offset += (int64_t)sizeof(*out);
	return true;
}

static bool read_payload(struct walk *walk, const struct saved_record *record, bool *out_is_sound,
			 struct error *err)
{
	struct buffer *payload = &walk->payload;
	size_t got;

	buffer_truncate(payload, 0);
	if (!read_at(walk->fd, walk->offset, buffer_extend(payload, record->bytes), record->bytes,
		     &got, err))
		return false;
	*out_is_sound = record->payload_check == saved_payload_check(payload->data, payload->len);
	return got == record->bytes || fail_truncated(err);
}

static bool pass_chunk(struct walk *walk, const struct saved_record *record, struct fetch *fetch,
		       struct error *err)
{
	bool sound;

	if (!read_payload(walk, record, &sound, err))
		return false;
	if (!sound) {
		note_damage(walk, record->span);
		return true;
	}
	walk->sound.start_ns = walk->sound.start_ns ?: record->span.start_ns;
	walk->sound.end_ns = MAX(walk->sound.end_ns, record->span.end_ns);
	return !fetch->on_chunk ||
	       fetch->on_chunk(fetch->context, walk->payload.data, walk->payload.len, err);
}

/* Gives the sound chunks that are asked for. Ids are offsets. */
static bool walk_records(struct walk *walk, struct fetch *fetch, struct error *err)
{
	walk->offset = fetch->after ? fetch->after : (int64_t)sizeof(struct saved_header);
	for (;; fetch->after = walk->offset) {
		struct saved_record record;
		bool found;

		if (!read_record(walk, &record, &found, err))
			return false;
		if (!found)
			return true;
		if (record.kind == SAVED_END)
			return read_payload(walk, &record, &walk->has_end, err);
		if (record.kind == SAVED_CHUNK && time_range_overlaps(fetch->range, record.span) &&
		    !pass_chunk(walk, &record, fetch, err))
			return false;
		walk->offset += record.bytes;
	}
}

static bool fetch_chunks(struct source *source, struct fetch *fetch, struct error *err)
{
	AUTO(walk_deinit) struct walk walk = { .fd = source->fd };

	return walk_records(&walk, fetch, err) || wrap(err, "%s", source->path);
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

/* Stands in for a damaged end mark, since the chunks hold all the figures. */
static json_t *describe_remains(const struct walk *walk, const char *path)
{
	return json_pack("{s:o, s:s, s:I, s:I, s:[s]}", "name", protocol_text(text_basename(path)),
			 "state", "saved", "start_ns", (json_int_t)walk->sound.start_ns, "end_ns",
			 (json_int_t)walk->sound.end_ns, "notes",
			 "the end of the file is damaged: the recording's description, marks and "
			 "windows are lost, and perhaps its last samples");
}

static void add_damage(const struct walk *walk, json_t *description)
{
	AUTO(recording_release)
	struct recording *recording = recording_adopt(json_incref(description));

	// The chunks of several users or hosts overlap, so a lost one may lie between no two
	// others.
	VEC_EACH(span, &walk->damaged) {
		int64_t start_ns = span->start_ns ?: recording->start_ns;

		recording_add_damage(description, MIN(start_ns, span->end_ns),
				     MAX(start_ns, span->end_ns));
	}
}

static bool read_recording(int fd, const char *path, json_t **out_recording, struct error *err)
{
	AUTO(walk_deinit) struct walk walk = { .fd = fd };
	struct fetch check_all = { 0 };
	char extra;

	if (!walk_records(&walk, &check_all, err))
		return false;
	if (!walk.sound.end_ns && (walk.damaged.len || !walk.has_end))
		return fail(err, ERR_INVALID, "damaged throughout: no samples can be read");
	if (walk.has_end && read(fd, &extra, 1) > 0)
		return fail(err, ERR_INVALID,
			    "damaged: there is more after its end mark; were two files joined?");
	AUTO(json_release)
	json_t *recording = walk.has_end ? json_loadb(walk.payload.data, walk.payload.len, 0, NULL)
					 : describe_remains(&walk, path);

	if (!json_is_object(recording))
		return fail(err, ERR_INVALID, "damaged: its end mark describes no recording");
	add_damage(&walk, recording);
	json_object_set_new(recording, "stored_bytes", json_integer(lseek(fd, 0, SEEK_END)));
	*out_recording = json_incref(recording);
	return true;
}

bool file_adopt(struct source *source, int *fd, const char *path, uid_t author, struct error *err)
{
	static const struct source_kind kind = { .fetch = fetch_chunks };
	json_t *recording = NULL;

	if (!read_recording(*fd, path, &recording, err))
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
