#include "cli/export/output.h"

#include "common/base/io.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* These name a descriptor, which whoever opened it goes on using even if it is a file. */
static bool names_descriptor(const char *path)
{
	return text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/") ||
	       text_starts_with(path, "/proc/");
}

static mode_t new_file_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/* `old` describes the file that will be replaced, or is NULL. */
static int open_temporary(struct output *output, const struct stat *old)
{
	// Through a symbolic link, the file is replaced and the link stays.
	char *resolved = old ? realpath(output->path, NULL) : NULL;

	if (resolved) {
		free(output->path);
		output->path = resolved;
	}
	if (old && faccessat(AT_FDCWD, output->path, W_OK, AT_EACCESS) < 0)
		return -1;
	int folder_len = (int)(text_basename(output->path) - output->path);
	char *temporary = xasprintf("%.*s.profctl-XXXXXX", folder_len, output->path);
	int fd = mkostemp(temporary, O_CLOEXEC);

	if (fd < 0) {
		free(temporary);
		return -1;
	}
	fchmod(fd, old ? old->st_mode & 0777 : new_file_mode());
	output->temporary = temporary;
	return fd;
}

bool output_open(struct output *output, const char *path, struct error *err)
{
	AUTO(fd_release) int fd = -1;
	struct stat old;
	bool exists = stat(path, &old) == 0;

	*output = (struct output){ .path = xstrdup(path) };
	if (text_equal(path, "-"))
		fd = dup(STDOUT_FILENO);
	else if (exists && (!S_ISREG(old.st_mode) || names_descriptor(path)))
		fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	else
		fd = open_temporary(output, exists ? &old : NULL);
	if (fd >= 0)
		output->file = fdopen(fd, "w");
	if (!output->file)
		return fail_errno(err, "cannot write %s", path);
	fd_take(&fd);
	return true;
}

bool output_commit(struct output *output, struct error *err)
{
	const char *name = text_equal(output->path, "-") ? "standard output" : output->path;

	if (fflush(output->file) != 0 || ferror(output->file))
		return fail_errno(err, "writing %s", name);
	if (!output->temporary)
		return true;
	if (fsync(fileno(output->file)) < 0 || rename(output->temporary, output->path) < 0)
		return fail_errno(err, "writing %s", name);
	free(output->temporary);
	output->temporary = NULL;
	return true;
}

void output_deinit(struct output *output)
{
	if (output->file)
		fclose(output->file);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
}
