#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define READ_STEP_BYTES 16384

void fd_release(int *fd)
{
	int saved_errno = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved_errno;
}

bool io_write_all(int fd, const void *data, size_t bytes, struct error *err)
{
	for (size_t done = 0; done < bytes;) {
		ssize_t wrote = write(fd, (const char *)data + done, bytes - done);

		if (wrote < 0 && errno != EINTR)
			return fail_errno(err, "writing");
		done += (size_t)MAX(wrote, 0);
	}
	return true;
}

bool io_read_exactly(int fd, void *out, size_t bytes, struct error *err)
{
	for (size_t done = 0; done < bytes;) {
		ssize_t got = read(fd, (char *)out + done, bytes - done);

		if (got == 0)
			return fail(err, ERR_INVALID, "the input is cut short");
		if (got < 0 && errno != EINTR)
			return fail_errno(err, "reading");
		done += (size_t)MAX(got, 0);
	}
	return true;
}

bool io_read_to_end(int fd, size_t limit_bytes, struct buffer *out, struct error *err)
{
	size_t start = out->len;

	for (;;) {
		size_t before = out->len;
		ssize_t got = read(fd, buffer_extend(out, READ_STEP_BYTES), READ_STEP_BYTES);

		buffer_truncate(out, before + (size_t)MAX(got, 0));
		if (got == 0)
			return true;
		if (got < 0 && errno != EINTR) {
			buffer_truncate(out, start);
			return fail_errno(err, "reading");
		}
		if (out->len - start > limit_bytes) {
			buffer_truncate(out, start);
			return fail(err, ERR_LIMIT, "longer than %zu bytes", limit_bytes);
		}
	}
}

bool io_read_file(int dir, const char *path, size_t limit_bytes, struct buffer *out,
		  struct error *err)
{
	AUTO(fd_release) int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return fail_errno(err, "%s", path);
	return io_read_to_end(fd, limit_bytes, out, err) || wrap(err, "%s", path);
}

bool io_is_plain_file(int fd)
{
	struct statfs system;
	struct stat file;

	return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0 &&
	       fstatfs(fd, &system) == 0 && system.f_type != PROC_SUPER_MAGIC &&
	       system.f_type != SYSFS_MAGIC;
}
