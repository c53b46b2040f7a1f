/* Folders whose modes do not depend on the umask. */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

#define FOLDER_PUBLIC 0755
#define FOLDER_PRIVATE 0700

/* Makes what is missing: the folder with `mode`, its parents public. What exists is left alone. */
MUST_CHECK bool folder_make(const char *path, mode_t mode, struct error *err);
/* Makes the public folder that is to hold `path`. */
MUST_CHECK bool folder_make_parent(const char *path, struct error *err);
/* Makes a private folder, whose missing parents are private too, as befits a home. */
MUST_CHECK bool folder_make_private(const char *path, struct error *err);
