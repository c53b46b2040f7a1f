/* The agent's memory in one target. Every write of the tracer's to a running process is here. */
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"
#include "daemon/ipc/heap.h"
#include "daemon/remote/remote.h"

struct implant {
	int mem_fd;		      /* writable, and of no use after an exec */
	raddr_t address;	      /* 0 until there is an agent */
	struct agent_control control; /* as last written */
};

typedef VEC(struct planned_patch) patch_vec;

/* `dir` is the process's folder in /proc. */
MUST_CHECK bool implant_open(struct implant *implant, int dir, struct error *err);
void implant_deinit(struct implant *implant);

MUST_CHECK bool implant_write_boot_code(struct implant *implant, raddr_t cave);
MUST_CHECK bool implant_has_boot_code(const struct implant *implant, raddr_t cave);
/* Takes up the agent at this address, after filling in its code if it is `fresh`. */
MUST_CHECK bool implant_adopt(struct implant *implant, raddr_t address, bool fresh);

/* Offsets are those of `struct agent`. */
MUST_CHECK bool implant_read(const struct implant *implant, size_t offset, void *out, size_t bytes);
void implant_write(const struct implant *implant, size_t offset, const void *data, size_t bytes);

/* Changes a few words anywhere, if they are `from`. True if they are `to` afterwards. */
bool implant_replace(const struct implant *implant, raddr_t address, const void *from,
		     const void *to, size_t bytes);

/* Sets one member of the agent's control block. */
#define IMPLANT_SET(implant, member, value)                                                 \
	do {                                                                                \
		__typeof__((implant)->control.member) new_value = (value);                  \
                                                                                            \
		implant_update(implant, offsetof(struct agent_control, member), &new_value, \
			       sizeof(new_value));                                          \
	} while (0)
void implant_update(struct implant *implant, size_t offset, const void *data, size_t bytes);

/* Hands over patches. Those that it has already are tried again. */
void implant_append_patches(struct implant *implant, const patch_vec *patches);
/* The same, after the plan's functions. */
void implant_add_patches(struct implant *implant, const struct hook_plan *plan,
			 const patch_vec *patches);
