/*
 * A *template* is a process that does nothing but make copies of itself, each of which then plays
 * a role. The copies share the pages that loading the program has written to, which would else be
 * most of an idle role's memory, and whatever the template has prepared for them.
 *
 * The supervisor sends a struct template_request with the copy's descriptors, and gets a pid_t
 * back: that of a new child of its own, or a negative errno.
 */
#pragma once

#include <stdint.h>

#define TEMPLATE_FD 3
#define TEMPLATE_MAX_FDS 2

/* A template's flag. Its copies show "--role=" in its place, which is as long. */
#define TEMPLATE_FLAG(role) "--fork=" role

struct template_request {
	uint32_t wants_preparation;
};

/*
 * Returns only in a copy, whose descriptors are then 3 and up. The template itself exits when the
 * supervisor hangs up. It calls `prepare`, unless that is NULL, before the first copy that wants
 * it.
 */
void template_serve(void (*prepare)(void *context), void *context);
