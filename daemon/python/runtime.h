/* Recognises a running CPython: its version, and the live copy of _PyRuntime. */
#pragma once

#include "daemon/ipc/link.h"
#include "daemon/python/layout.h"
#include "daemon/remote/maps.h"

/* What the files of a process say about a place where an interpreter may be. 0 is "not known". */
struct runtime_clues {
	raddr_t runtime;
	raddr_t version;	   /* Py_Version */
	struct address_range data; /* of the file that holds the interpreter's code */
	pid_t inner_pid;
};

/*
 * With VERDICT_PYTHON, fills `out`. `version_text` is filled whenever the version is known.
 * A copy of the runtime that nothing uses is VERDICT_STARTING for ever.
 */
enum verdict runtime_examine(struct remote *mem, const struct runtime_clues *clues,
			     struct interpreter *out, char version_text[PYTHON_VERSION_BYTES]);
