/* Names of recordings: short, safe to print, and never mistaken for a pid, a flag or a path. */
#pragma once

#include "common/base/error.h"
#include "common/container/container.h"

#include <stddef.h>

#define NAME_MAX_BYTES 64

MUST_CHECK bool naming_check(const char *name, struct error *err);
bool naming_is_pid(const char *text);

/* These give a name that passes the check. The caller frees it. */
char *naming_from_text(const char *text);
/* The script, module or program of a command line: NUL-terminated arguments, `bytes` in all. */
char *naming_from_arguments(const char *arguments, size_t bytes);
/* "POD.CONTAINER" in Kubernetes; otherwise the name of the container, or else of the pod. */
char *naming_from_container(const struct container *container);
