#include "daemon/heap/agent_memory.h"

#include "common/base/io.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

extern const char embedded_agent_bin[];
const struct agent_header *const agent_image = (const void *)embedded_agent_bin;

/* The file is opened as its owner, so that the daemon needs no right to override file modes. */
static int open_for_writing(int dir)
{
	struct stat file;

	if (fstatat(dir, "mem", &file, 0) < 0)
		return -1;
	uid_t usual = (uid_t)setfsuid(file.st_uid);
	int fd = openat(dir, "mem", O_RDWR | O_CLOEXEC);

	setfsuid(usual);
	return fd;
}

bool agent_memory_open(struct agent_memory *memory, int dir, struct error *err)
{
	*memory = (struct agent_memory){ .fd = open_for_writing(dir) };
	return memory->fd >= 0 || fail_errno(err, "its memory cannot be written");
}

void agent_memory_close(struct agent_memory *memory)
{
	fd_release(&memory->fd);
	memory->address = 0;
}

bool agent_memory_read_at(const struct agent_memory *memory, raddr_t address, void *out,
			  size_t bytes)
{
	struct remote_file file = remote_file(memory->fd);

	return remote_read(&file.remote, address, out, bytes);
}

bool agent_memory_write_at(const struct agent_memory *memory, raddr_t address, const void *data,
			   size_t bytes)
{
	return pwrite(memory->fd, data, bytes, (off_t)address) == (ssize_t)bytes;
}

bool agent_memory_read(const struct agent_memory *memory, size_t offset, void *out, size_t bytes)
{
	return memory->address &&
	       agent_memory_read_at(memory, memory->address + AGENT_STATE_OFFSET + offset, out,
				    bytes);
}

bool agent_memory_write(const struct agent_memory *memory, size_t offset, const void *data,
			size_t bytes)
{
	return memory->address &&
	       agent_memory_write_at(memory, memory->address + AGENT_STATE_OFFSET + offset, data,
				     bytes);
}
