#include "daemon/ipc/ring.h"

#include "common/base/io.h"

#include <fcntl.h>
#include <sys/mman.h>

bool ring_create(struct ring *ring, int *out_fd, struct error *err)
{
	AUTO(fd_release) int fd = memfd_create("profd-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	// Sealed, so that a reader cannot shrink it and crash the tracer.
	if (fd < 0 || ftruncate(fd, sizeof(struct ring_shared)) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return fail_errno(err, "making the ring");
	if (!ring_map(ring, fd, err))
		return false;
	*out_fd = fd_take(&fd);
	return true;
}

bool ring_map(struct ring *ring, int fd, struct error *err)
{
	void *shared =
		mmap(NULL, sizeof(struct ring_shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (shared == MAP_FAILED)
		return fail_errno(err, "mapping the ring");
	*ring = (struct ring){ .shared = shared };
	return true;
}

static struct record *record_at(const struct ring *ring)
{
	return (struct record *)(ring->shared->data + ring->position % RING_BYTES);
}

struct record *ring_reserve(struct ring *ring, size_t bytes, size_t spare_bytes)
{
	uint64_t consumed = atomic_load(&ring->shared->consumed);
	uint64_t used = ring->position - MAX(consumed, ring->restart);

	if (!used) {
		ring->restart = ring->position += -ring->position % RING_BYTES;
		atomic_store(&ring->shared->restart, ring->restart);
	}
	size_t to_edge = RING_BYTES - ring->position % RING_BYTES;

	bytes += -bytes % sizeof(struct record);
	size_t padding = bytes > to_edge ? to_edge : 0;

	if (used > RING_BYTES || used + padding + bytes + spare_bytes > RING_BYTES)
		return NULL;
	if (padding) {
		*record_at(ring) = (struct record){ (uint32_t)padding, .type = RECORD_PADDING };
		ring->position += padding;
	}
	record_at(ring)->bytes = (uint32_t)bytes;
	return record_at(ring);
}

void ring_commit(struct ring *ring, const struct record *record)
{
	// The size is read back from shared memory, so keep the position aligned whatever it says.
	ring->position += record->bytes - record->bytes % sizeof(*record);
	atomic_store_explicit(&ring->shared->written, ring->position, memory_order_release);
}

uint64_t ring_end(const struct ring *ring)
{
	return atomic_load_explicit(&ring->shared->written, memory_order_acquire);
}

const struct record *ring_peek(struct ring *ring, uint64_t end)
{
	if (ring->position >= end)
		return NULL;
	uint64_t restart = atomic_load(&ring->shared->restart);

	ring->position = MAX(ring->position, restart);
	return ring->position < end ? record_at(ring) : NULL;
}

void ring_consume(struct ring *ring, const struct record *record)
{
	ring->position += record->bytes;
	atomic_store_explicit(&ring->shared->consumed, ring->position, memory_order_release);
}
