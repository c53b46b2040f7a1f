/* The agent's memory in one process. All that the sampler writes to a running process goes here. */
#pragma once

#include "common/base/error.h"
#include "daemon/heap/agent/agent.h"
#include "daemon/remote/remote.h"

/* The agent's code, as the build has embedded it. */
extern const struct agent_header *const agent_image;
extern const size_t embedded_agent_bin_bytes;

struct agent_memory {
	int fd;		 /* writable, and of no use after an exec */
	raddr_t address; /* of the image; 0 until there is an agent */
};

/* `dir` is the folder in /proc of a thread that still has memory. */
MUST_CHECK bool agent_memory_open(struct agent_memory *memory, int dir, struct error *err);
void agent_memory_close(struct agent_memory *memory);

/* These two take any address of the process, and write even where the process may not. */
MUST_CHECK bool agent_memory_read_at(const struct agent_memory *memory, raddr_t address, void *out,
				     size_t bytes);
bool agent_memory_write_at(const struct agent_memory *memory, raddr_t address, const void *data,
			   size_t bytes);

/* These two take an offset in `struct agent`, and fail while there is no agent. */
MUST_CHECK bool agent_memory_read(const struct agent_memory *memory, size_t offset, void *out,
				  size_t bytes);
bool agent_memory_write(const struct agent_memory *memory, size_t offset, const void *data,
			size_t bytes);

#define AGENT_MEMBER_TYPE(member) __typeof__(((struct agent *)0)->member)
#define AGENT_GET(memory, member, out)                                 \
	agent_memory_read(memory, offsetof(struct agent, member), out, \
			  sizeof(AGENT_MEMBER_TYPE(member)))
#define AGENT_SET(memory, member, value)                           \
	agent_memory_write(memory, offsetof(struct agent, member), \
			   &(AGENT_MEMBER_TYPE(member)){ value },  \
			   sizeof(AGENT_MEMBER_TYPE(member)))
