/*
 * Finds the debug file that was split off a binary, where gdb would look, inside the target's root.
 * A file counts only if its build id or checksum proves that it belongs to the binary.
 */
#pragma once

#include "daemon/native/binary.h"

/* `path` is the binary's own. NULL if there is none; otherwise it is the caller's. */
struct binary *debugfile_find(struct binary *binary, const char *path,
			      const struct file_source *source);
/* The file in which dwz has put what several debug files share, by the link that one has to it. */
struct binary *debugfile_find_shared(const char *link, const void *build_id, size_t id_bytes,
				     const char *path, const struct file_source *source);
