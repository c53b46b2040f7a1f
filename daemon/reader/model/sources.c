#include "daemon/reader/model/sources.h"

#include "common/base/clock.h"
#include "common/base/intern.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/ipc/source.h"
#include "daemon/python/notebook.h"

#include <sys/stat.h>
#include <zstd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* A process's start is known to a clock tick or two. */
#define START_SLACK_NS (30 * NS_PER_MS)
/* The store may have let go of a text, so a new process gets it sent again after this long. */
#define RENEW_EVERY_NS (60 * NS_PER_S)
/* Many workers meet the same code, and one look in this long serves them all. */
#define LOOK_EVERY_NS NS_PER_S
/* Once a file or all its processes have gone, a look that is this fresh stands for another. */
#define LOOK_LASTS_NS (3 * NS_PER_S)
#define BYTES_PER_RENEWAL ((size_t)32 << 20)
#define FILES_MAX 8192
#define KNOWN_CODES_MAX 32768
#define RELATIVES_TRIED 3

struct source_file {
	VEC(struct source_note) waiting;
	int64_t sent_stamp, sent_ns;
	int64_t looked_ns, stamp; /* of the last look that found a file */
	bool is_public;
	struct buffer cell_text; /* compressed, and still to be sent */
};

/* An image and its forks. They see the same files, and may run code that the first of them read. */
struct kin {
	int64_t loaded_after_ns;
	char *directory, *command; /* the command has a space at its end */
	VEC(uint32_t) images;	   /* those that are open, oldest first */
	struct intern names;
	VEC(struct source_file) files; /* by name */
	VEC(uint32_t) due;	       /* the files that have notes waiting */
};

struct image_sources {
	struct kin *kin;
	uint32_t id;
	int32_t pid;
	int64_t start_ns;
	struct map known_codes;
	struct sources *sources;
	struct objects objects;
};

struct image_sources *sources_join(struct sources *sources, const struct record_open *record,
				   struct objects objects, const struct image_sources *parent)
{
	struct image_sources image = {
		parent ? parent->kin : NULL,  record->header.image, record->pid,
		.start_ns = record->start_ns, .sources = sources,   .objects = objects
	};

	if (!image.kin) {
		image.kin = xcalloc(1, sizeof(*image.kin));
		image.kin->loaded_after_ns = record->loaded_after_ns;
		image.kin->directory = xasprintf("%.*s", CAPTURE_TEXT_BYTES, record->directory);
		image.kin->command = xasprintf("%.*s ", CAPTURE_TEXT_BYTES, record->command);
		vec_push(&sources->kins, image.kin);
	}
	vec_push(&image.kin->images, image.id);
	return xmemdup(&image, sizeof(image));
}

void sources_leave(struct image_sources *image)
{
	struct kin *kin = image->kin;
	size_t kept = 0;

	VEC_EACH(id, &kin->images)
		if (*id != image->id)
			kin->images.items[kept++] = *id;
	kin->images.len = kept;
	map_deinit(&image->known_codes);
	free(image);
}

static void kin_destroy(struct kin *kin)
{
	VEC_EACH(file, &kin->files) {
		vec_deinit(&file->waiting);
		buffer_deinit(&file->cell_text);
	}
	vec_deinit(&kin->files);
	vec_deinit(&kin->images);
	vec_deinit(&kin->due);
	intern_deinit(&kin->names);
	free(kin->directory);
	free(kin->command);
	free(kin);
}

/* The process may have changed its folder, so a relative name counts only for its own script. */
static bool may_be_file(const struct kin *kin, const char *name)
{
	if (name[0] == '/' || name[0] == '<' || !name[0])
		return name[0] == '/' && strlen(name) < LINK_PATH_BYTES;
	AUTO(mem_release) char *word = xasprintf(" %s ", name);

	return kin->directory[0] == '/' && strstr(kin->command, word);
}

static bool is_news(struct image_sources *image, const struct code *code)
{
	uint64_t facts[] = { code->address, code->identity.header, code->identity.contents };
	uint64_t key = XXH3_64bits(facts, sizeof(facts)) | 1;

	if (map_get(&image->known_codes, key))
		return false;
	if (image->known_codes.len >= KNOWN_CODES_MAX) {
		map_deinit(&image->known_codes);
		image->known_codes = (struct map){ 0 };
	}
	map_put(&image->known_codes, key, image);
	return true;
}

static bool compress(const struct buffer *text, struct buffer *out)
{
	// Whatever has a NUL is no Python source, such as a file that a program only claims to be.
	if (!text->len || memchr(text->data, 0, text->len))
		return false;
	size_t room = ZSTD_compressBound(text->len);
	ZSTD_CCtx *context = ZSTD_createCCtx();

	if (!context)
		return false;
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size_t bytes =
		ZSTD_compress2(context, buffer_extend(out, room), room, text->data, text->len);

	ZSTD_freeCCtx(context);
	buffer_truncate(out, ZSTD_isError(bytes) ? 0 : bytes);
	return out->len;
}

/* A cell is in the process's memory, and so is read at once. False if its text cannot be had. */
static bool look_at_cell(struct image_sources *image, struct source_file *file, const char *name)
{
	struct sources *sources = image->sources;
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (file->cell_text.len || (file->stamp && file->sent_ns == sources->renewed_ns))
		return true;
	bool whole = sources->sent_bytes < BYTES_PER_RENEWAL &&
		     notebook_read_text(&image->objects, name, SOURCE_TEXT_MAX_BYTES, &text);

	sources->sent_bytes += text.len;
	if (whole && compress(&text, &file->cell_text)) {
		file->stamp = (int64_t)(XXH3_64bits(text.data, text.len) >> 1 | 1);
		file->sent_ns = sources->renewed_ns;
	}
	return file->stamp;
}

void sources_note(struct image_sources *image, const struct code *code)
{
	struct kin *kin = image->kin;
	struct source_note note = { image->start_ns, .pid = image->pid,
				    .first_line = MAX(code->first_line, 1) };
	bool is_cell = notebook_is_cell(code->file);
	uint32_t id;

	// A template is noted again once its lines are known.
	if (!(is_cell || may_be_file(kin, code->file)) || code->generated_lines ||
	    !is_news(image, code))
		return;
	if (!intern_find(&kin->names, code->file, strlen(code->file), &id)) {
		if (kin->files.len == FILES_MAX)
			return;
		id = intern_add(&kin->names, code->file, strlen(code->file));
		vec_push(&kin->files, (struct source_file){ 0 });
	}
	if (is_cell && !look_at_cell(image, &kin->files.items[id], code->file))
		return;
	note.last_line = note.first_line;
	for (size_t unit = 0; unit < code->unit_count; unit++)
		note.last_line = MAX(note.last_line, code->lines[unit]);
	if (!kin->files.items[id].waiting.len)
		vec_push(&kin->due, id);
	vec_push(&kin->files.items[id].waiting, note);
}

/* Returns 0 for a file that is too large, or has changed in any way since that time. */
static int64_t stamp_of(int fd, int64_t unchanged_since_ns)
{
	struct stat file;

	// A deploy can give a file its old mtime, but nothing sets a ctime back.
	if (fstat(fd, &file) < 0 || file.st_size > SOURCE_TEXT_MAX_BYTES ||
	    (double)file.st_ctim.tv_sec * NS_PER_S + (double)file.st_ctim.tv_nsec >
		    (double)unchanged_since_ns + START_SLACK_NS)
		return 0;
	uint64_t facts[] = { file.st_dev, file.st_ino, (uint64_t)file.st_size,
			     (uint64_t)file.st_ctim.tv_sec, (uint64_t)file.st_ctim.tv_nsec };

	return (int64_t)(XXH3_64bits(facts, sizeof(facts)) >> 1 | 1);
}

static int open_source(const struct kin *kin, struct channel *channel, const char *name,
		       struct to_reader *out_answer)
{
	AUTO(mem_release)
	char *path = name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", kin->directory, name);
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < MIN(kin->images.len, RELATIVES_TRIED); i++)
		fd = channel_open_source(channel, kin->images.items[i], path, out_answer);
	return fd;
}

static bool read_compressed(struct sources *sources, int fd, struct buffer *out)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	bool whole = sources->sent_bytes < BYTES_PER_RENEWAL &&
		     io_read_to_end(fd, SOURCE_TEXT_MAX_BYTES, &text, NULL);

	sources->sent_bytes += text.len;
	return whole && compress(&text, out);
}

/* Returns the stamp of the version that ran, or 0. It fills `text` unless that was sent lately. */
static int64_t look(struct sources *sources, struct source_file *file, int fd, int64_t since_ns,
		    struct buffer *text)
{
	int64_t stamp = stamp_of(fd, since_ns);

	if (!stamp || (stamp == file->sent_stamp && file->sent_ns == sources->renewed_ns))
		return stamp;
	if (!read_compressed(sources, fd, text) || stamp_of(fd, since_ns) != stamp) {
		buffer_truncate(text, 0);
		return 0;
	}
	file->sent_stamp = stamp;
	file->sent_ns = sources->renewed_ns;
	return stamp;
}

static void append_note(struct buffer *out, const struct source_note *note, const char *name,
			const struct buffer *text)
{
	struct chunk_header header = { sizeof(*note) + strlen(name) + 1 + text->len,
				       .is_source = true };

	buffer_append(out, &header, sizeof(header));
	buffer_append(out, note, sizeof(*note));
	buffer_append(out, name, strlen(name) + 1);
	if (text->len)
		buffer_append(out, text->data, text->len);
}

/* Returns the stamp of the version that ran, or 0, as `look` does. */
static int64_t look_on_disk(struct sources *sources, struct channel *channel, struct kin *kin,
			    uint32_t id, struct buffer *text)
{
	struct source_file *file = &kin->files.items[id];
	struct to_reader answer = { 0 };
	AUTO(fd_release) int fd = open_source(kin, channel, intern_get(&kin->names, id), &answer);
	int64_t now_ns = clock_monotonic_ns();

	if (fd >= 0) {
		bool is_relinked = answer.linked_ns > kin->loaded_after_ns + START_SLACK_NS;

		file->stamp = is_relinked ? 0 : look(sources, file, fd, kin->loaded_after_ns, text);
		file->is_public = answer.type == LINK_PUBLIC_FILE;
		file->looked_ns = now_ns;
	}
	return now_ns - file->looked_ns < LOOK_LASTS_NS ? file->stamp : 0;
}

static bool send_file(struct sources *sources, struct channel *channel, struct kin *kin,
		      uint32_t id, int64_t time_ns)
{
	struct source_file *file = &kin->files.items[id];
	const char *name = intern_get(&kin->names, id);
	AUTO(buffer_deinit) struct buffer text = file->cell_text;
	AUTO(buffer_deinit) struct buffer out = { 0 };
	int64_t stamp = notebook_is_cell(name) ? file->stamp
					       : look_on_disk(sources, channel, kin, id, &text);

	file->cell_text = (struct buffer){ 0 };
	VEC_EACH(note, &file->waiting) {
		// With a stamp, one note says it all for a process.
		if (stamp && note != file->waiting.items && note->pid == note[-1].pid)
			continue;
		note->stamp = stamp;
		note->time_ns = time_ns;
		note->is_public = file->is_public;
		append_note(&out, note, name, &text);
		buffer_truncate(&text, 0);
	}
	vec_deinit(&file->waiting);
	return io_write_all(CONTROL_FD, out.data, out.len, NULL);
}

bool sources_send(struct sources *sources, struct channel *channel, int64_t chunk_start_ns,
		  bool all)
{
	int64_t now_ns = clock_monotonic_ns();
	bool ok = true;

	if (now_ns - sources->renewed_ns > RENEW_EVERY_NS) {
		sources->renewed_ns = now_ns;
		sources->sent_bytes = 0;
	}
	for (size_t i = sources->kins.len; i-- > 0;) {
		struct kin *kin = sources->kins.items[i];

		for (size_t j = kin->due.len; j-- > 0;) {
			uint32_t id = kin->due.items[j];

			if (!all && kin->images.len > 1 &&
			    now_ns - kin->files.items[id].looked_ns < LOOK_EVERY_NS)
				continue;
			ok = send_file(sources, channel, kin, id, chunk_start_ns) && ok;
			vec_swap_remove(&kin->due, j);
		}
		if (!kin->images.len) {
			kin_destroy(kin);
			vec_swap_remove(&sources->kins, i);
		}
	}
	return ok;
}
