#include "daemon/sys/folder.h"

#include "common/base/alloc.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

bool folder_make(const char *path, mode_t mode, struct error *err)
{
	struct stat found;

	if (stat(path, &found) == 0)
		return S_ISDIR(found.st_mode) || fail(err, ERR_INVALID, "%s is not a folder", path);
	if (errno == ENOENT && !folder_make_parent(path, err))
		return false;
	mode_t mask = umask(0);
	int made = mkdir(path, mode);

	umask(mask);
	return made == 0 || errno == EEXIST || fail_errno(err, "making the folder %s", path);
}

bool folder_make_parent(const char *path, struct error *err)
{
	AUTO(mem_release) char *copy = xstrdup(path);

	return folder_make(dirname(copy), FOLDER_PUBLIC, err);
}

bool folder_make_private(const char *path, struct error *err)
{
	AUTO(mem_release) char *copy = xstrdup(path);

	if (access(path, F_OK) < 0 && errno == ENOENT && !folder_make_private(dirname(copy), err))
		return false;
	return folder_make(path, FOLDER_PRIVATE, err);
}
