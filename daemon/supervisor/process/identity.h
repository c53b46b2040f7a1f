/* What the supervisor learns of a process from /proc, without touching it. */
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"

#include <stdint.h>
#include <sys/types.h>

#define COMMAND_BYTES 512

/* One process, even when its pid is used again. */
struct identity {
	pid_t pid;
	uint64_t start_ticks;
};

typedef VEC(struct identity) identity_vec;

struct process_facts {
	struct identity id;
	uid_t owner; /* as procfs_owner gives it */
	uid_t real_uid;
};

/* Refuses, in words for the user, what is not a living process: a thread, a zombie and the like. */
MUST_CHECK bool identity_inspect(pid_t pid, struct process_facts *out, struct error *err);
MUST_CHECK bool identity_parse_pid(const char *text, pid_t *out, struct error *err);
bool identity_is_alive(struct identity id);
/* Replaces a process by its parent. False when it has none, or is gone. */
bool identity_to_parent(struct identity *id);
/* Appends the living descendants, until `out` has `limit` entries. */
void identity_descendants(struct identity id, size_t limit, identity_vec *out);

/* Its folder in /proc, or that of a thread that lives. -1 if the process is gone. */
int identity_open(struct identity id);
/* Whether the name of its program, or of a file that it has mapped, speaks of Python. */
bool identity_hints_at_python(struct identity id);

/* Empty if the process is gone. */
void identity_command(struct identity id, char out[COMMAND_BYTES]);
/* The caller frees it. */
char *identity_default_name(struct identity id);
