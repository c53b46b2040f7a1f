/* Where each framework keeps what names a request, as programs for daemon/ipc/chase.h. */
#pragma once

#include "daemon/ipc/chase.h"
#include "daemon/python/code.h"

/*
 * A path is a list of steps with spaces between them. It starts at the frame, or with "$" at the
 * last CLUE_BASE. A step is a variable or attribute, "[key]", "[0]" for OP_FIRST, "[-1]" for
 * OP_LAST, or ">" for OP_WAITER. With "?" before it, it is left out where it fails.
 */
struct probe {
	enum clue_role role;
	const char *path;
	const char *only_under; /* the folder of a server, or NULL */
};

enum site_flag {
	SITE_OUTERMOST = 1 << 0, /* it gives all that a frame of WSGI or ASGI would */
	SITE_OWN_TASK = 1 << 1,	 /* a task that has it at its root serves one request */
	SITE_POOL = 1 << 2,	 /* its thread works for a task, and finds the request in that */
	SITE_BODY = 1 << 3,	 /* a task that has it and no route makes the body of a response */
};

/* A function whose frames are anchors. */
struct anchor_site {
	const char *file, *function; /* globs; the file is within the framework's folder */
	const struct probe *probes;  /* up to one with no path */
	unsigned flags;
};

#define FRAMEWORK_MAX_SITES 5

struct framework {
	const char *folder;
	bool names_endpoints; /* servers and pools are of use only beside one that does */
	struct anchor_site sites[FRAMEWORK_MAX_SITES];
};

/* A bit for each framework. */
typedef uint32_t framework_set;

/* The one that the code is part of, or NULL. Adds it to `seen`. */
const struct framework *framework_of(const struct code *code, framework_set *seen);
/* NULL if the code is none of that framework's sites. */
const struct anchor_site *framework_site(const struct framework *framework,
					 const struct code *code);
/* For code of any origin that takes the arguments of a WSGI or ASGI application; else NULL. */
const struct anchor_site *framework_protocol_site(const struct objects *objects,
						  const struct code *code);

void framework_compile(const struct anchor_site *site, framework_set seen,
		       struct chase_op out[CHASE_OPS]);
