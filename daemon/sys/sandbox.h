/* The confinement of a process that parses what a hostile user wrote. */
#pragma once

#include "common/base/error.h"

/* Root becomes this user, if there is one. */
#define SANDBOX_USER "profd"
/* The user otherwise, and always the group. */
#define SANDBOX_ID 65534

/*
 * Gives up every capability for good, and root's ids where it may. Afterwards the process can use
 * the descriptors that it has or is sent, and plain memory. Any other system call fails with EPERM.
 */
MUST_CHECK bool sandbox_enter(struct error *err);
