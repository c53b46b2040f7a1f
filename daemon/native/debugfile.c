#include "daemon/native/debugfile.h"

#include "common/base/text.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define BUILD_ID_MAX_BYTES 64
#define CHECKED_MAX_BYTES ((off_t)512 << 20)
#define PIECE_BYTES 65536

struct proof {
	const void *build_id;
	size_t id_bytes; /* 0 to go by the checksum */
	uint32_t checksum;
};

static uint32_t checksum_of(int fd)
{
	AUTO(mem_release) Bytef *piece = xcalloc(PIECE_BYTES, 1);
	uLong sum = crc32(0, NULL, 0);
	ssize_t got;

	for (off_t at = 0; at < CHECKED_MAX_BYTES && (got = pread(fd, piece, PIECE_BYTES, at)) > 0;
	     at += got)
		sum = crc32(sum, piece, (uInt)got);
	return (uint32_t)sum;
}

static struct binary *try_path(const struct file_source *source, const char *path,
			       struct proof proof)
{
	int fd = source->open_path(source->context, path);
	struct binary *found = fd < 0 ? NULL : binary_create_for_debugging(fd);
	const void *id;

	if (!found)
		return NULL;
	if (proof.id_bytes
		    ? dwelf_elf_gnu_build_id(binary_elf(found), &id) == (ssize_t)proof.id_bytes &&
			      memcmp(id, proof.build_id, proof.id_bytes) == 0
		    : checksum_of(fd) == proof.checksum)
		return found;
	binary_destroy(found);
	return NULL;
}

static struct binary *by_build_id(const struct file_source *source, struct proof proof)
{
	AUTO(buffer_deinit) struct buffer path = { 0 };

	if (proof.id_bytes < 2 || proof.id_bytes > BUILD_ID_MAX_BYTES)
		return NULL;
	buffer_puts(&path, DEBUG_ROOT "/.build-id/");
	for (size_t i = 0; i < proof.id_bytes; i++)
		buffer_printf(&path, "%02x%s", ((const uint8_t *)proof.build_id)[i], i ? "" : "/");
	buffer_puts(&path, ".debug");
	return try_path(source, path.data, proof);
}

static struct binary *by_link(const struct file_source *source, const char *link, const char *path,
			      struct proof proof)
{
	static const struct {
		const char *before, *after;
	} folders[] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
	struct binary *found = NULL;

	if (link[0] == '/')
		return try_path(source, link, proof);
	for (size_t i = 0; i < ARRAY_LEN(folders) && !found; i++) {
		AUTO(mem_release)
		char *place =
			xasprintf("%s%.*s%s%s", folders[i].before,
				  (int)(text_basename(path) - path), path, folders[i].after, link);

		// A link may bear the binary's own name.
		found = text_equal(place, path) ? NULL : try_path(source, place, proof);
	}
	return found;
}

struct binary *debugfile_find(struct binary *binary, const char *path,
			      const struct file_source *source)
{
	struct proof proof = { 0 };
	ssize_t id_bytes = dwelf_elf_gnu_build_id(binary_elf(binary), &proof.build_id);
	const char *link = dwelf_elf_gnu_debuglink(binary_elf(binary), &proof.checksum);

	proof.id_bytes = (size_t)MAX(id_bytes, 0);
	struct binary *found = by_build_id(source, proof);

	return found || !link ? found : by_link(source, link, path, proof);
}

struct binary *debugfile_find_shared(const char *link, const void *build_id, size_t id_bytes,
				     const char *path, const struct file_source *source)
{
	struct proof proof = { build_id, .id_bytes = id_bytes };
	struct binary *found = by_build_id(source, proof);

	return found ? found : by_link(source, link, path, proof);
}
