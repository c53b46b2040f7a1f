/* A deploy can put other files at a path, and touch none of them, by changing a symbolic link. */
#pragma once

#include <stdint.h>

/*
 * When the newest of the links was made that the absolute path leads through within `root`. It is
 * 0 if none is found, and INT64_MAX if they have no end.
 */
int64_t symlinks_newest_ns(int root, const char *path);
