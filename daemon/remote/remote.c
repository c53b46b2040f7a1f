#include "daemon/remote/remote.h"

#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define BLOCKS_PER_CALL 256

bool remote_read(struct remote *mem, raddr_t address, void *out, size_t bytes)
{
	struct remote_block block = { address, out, bytes };

	mem->read(mem, &block, 1);
	return block.bytes == bytes;
}

uint64_t remote_word(struct remote *mem, raddr_t address)
{
	uint64_t word;

	return remote_read(mem, address, &word, sizeof(word)) ? word : 0;
}

static void read_file(struct remote *mem, struct remote_block *blocks, size_t count)
{
	int fd = ((struct remote_file *)mem)->fd;

	for (size_t i = 0; i < count; i++) {
		ssize_t got = pread(fd, blocks[i].data, blocks[i].bytes, (off_t)blocks[i].address);

		blocks[i].bytes = (size_t)MAX(got, 0);
	}
}

struct remote_file remote_file(int fd)
{
	return (struct remote_file){ { read_file }, fd };
}

/* Some container runtimes refuse process_vm_readv to all who lack CAP_SYS_PTRACE. */
static void read_threads_file(pid_t tid, struct remote_block *blocks, size_t count)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", tid);
	AUTO(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct remote_file file = remote_file(fd);

	read_file(&file.remote, blocks, count);
}

static void read_thread(struct remote *mem, struct remote_block *blocks, size_t count)
{
	pid_t tid = ((struct remote_thread *)mem)->tid;

	while (count) {
		struct iovec here[BLOCKS_PER_CALL], there[BLOCKS_PER_CALL];
		size_t batch = MIN(count, BLOCKS_PER_CALL), done = 0;

		for (size_t i = 0; i < batch; i++) {
			here[i] = (struct iovec){ blocks[i].data, blocks[i].bytes };
			there[i] = (struct iovec){ (void *)blocks[i].address, blocks[i].bytes };
		}
		ssize_t result = process_vm_readv(tid, here, batch, there, batch, 0);

		if (result < 0 && (errno == EPERM || errno == ENOSYS)) {
			read_threads_file(tid, blocks, count);
			return;
		}
		size_t got = (size_t)MAX(result, 0);

		for (; done < batch && got >= blocks[done].bytes; done++)
			got -= blocks[done].bytes;
		// The call ends at the first page that is not there; go on behind that block.
		if (done < batch)
			blocks[done++].bytes = got;
		blocks += done;
		count -= done;
	}
}

struct remote_thread remote_thread(pid_t tid)
{
	return (struct remote_thread){ { read_thread }, tid };
}

bool remote_file_alive(int fd)
{
	char byte;

	// Address 0 is an I/O error while the memory exists, and the end of the file afterwards.
	ssize_t got = pread(fd, &byte, 1, 0);

	return got > 0 || (got < 0 && errno == EIO);
}

static bool read_from_copy(const struct remote_copies *overlay, struct remote_block *block)
{
	for (size_t i = 0; i < overlay->count; i++) {
		const struct remote_block *copy = &overlay->copies[i];
		uint64_t at = block->address - copy->address;

		if (at < copy->bytes && block->bytes <= copy->bytes - at) {
			memcpy(block->data, (const char *)copy->data + at, block->bytes);
			return true;
		}
	}
	return false;
}

static void read_copies(struct remote *mem, struct remote_block *blocks, size_t count)
{
	const struct remote_copies *overlay = (struct remote_copies *)mem;

	for (size_t i = 0; i < count; i++) {
		if (read_from_copy(overlay, &blocks[i]))
			continue;
		if (overlay->behind)
			overlay->behind->read(overlay->behind, &blocks[i], 1);
		else
			blocks[i].bytes = 0;
	}
}

struct remote_copies remote_copies(const struct remote_block *copies, size_t count,
				   struct remote *behind)
{
	return (struct remote_copies){ { read_copies }, copies, count, behind };
}
