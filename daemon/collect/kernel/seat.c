#include "daemon/collect/kernel/seat.h"

#include "common/base/io.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

/* A seat belongs to the process that has locked its byte of a file. */
static struct flock lock_of(uint64_t number)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = (off_t)number, .l_len = 1 };
}

/* Deletes what a tracer that was killed has left in a map whose keys are cookies. */
static void sweep(const struct seat *seat, int map_fd)
{
	uint64_t key, next;

	for (bool has_next = bpf_map_get_next_key(map_fd, NULL, &next) == 0; has_next;) {
		key = next;
		has_next = bpf_map_get_next_key(map_fd, &key, &next) == 0;
		if (cookie_seat(key) == seat->number)
			bpf_map_delete_elem(map_fd, &key);
	}
}

bool seat_take(struct seat *seat, const struct programs *programs, uint32_t ring_bytes,
	       struct error *err)
{
	seat->programs = programs;
	seat->ring_fd = -1;
	for (seat->number = 0; seat->number < KERNEL_SEATS; seat->number++) {
		struct flock lock = lock_of(seat->number);

		if (fcntl(programs->locks_fd, F_SETLK, &lock) < 0)
			continue;
		seat->shared = &programs->board->seats[seat->number];
		if (seat->shared->owner) {
			sweep(seat, programs->threads_fd);
			sweep(seat, programs->images_fd);
			sweep(seat, programs->chases_fd);
		}
		*seat->shared = (struct kernel_seat){ .owner = (uint64_t)(arc4random() | 1) << 32 |
							       seat->number };
		return seat_resize_ring(seat, ring_bytes, err);
	}
	return fail(err, ERR_LIMIT, "BPF serves at most %d recordings", KERNEL_SEATS);
}

bool seat_resize_ring(struct seat *seat, uint32_t bytes, struct error *err)
{
	int made = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, bytes, NULL);
	AUTO(fd_release) int fd = MAX(made, -1);
	struct ring_buffer *ring =
		fd < 0 ? NULL : ring_buffer__new(fd, seat->on_record, seat->context, NULL);

	// This returns only when no program can still be writing to the old ring.
	if (!ring ||
	    bpf_map_update_elem(seat->programs->rings_fd, &seat->number, &fd, BPF_ANY) < 0) {
		error_set_errno(err, "a BPF ring cannot be made");
		ring_buffer__free(ring);
		return false;
	}
	if (seat->ring)
		ring_buffer__consume(seat->ring);
	ring_buffer__free(seat->ring);
	fd_release(&seat->ring_fd);
	seat->ring = ring;
	seat->ring_fd = fd_take(&fd);
	seat->ring_bytes = bytes;
	return true;
}

/* The owner of the process's entry if that is a tracer which is still there, or else 0. */
static uint64_t find_follower(const struct seat *seat, pid_t pid)
{
	const struct programs *programs = seat->programs;
	struct kernel_followed entry;

	if (bpf_map_lookup_elem(programs->followed_fd, &pid, &entry) < 0 ||
	    programs->board->seats[entry.owner % KERNEL_SEATS].owner != entry.owner)
		return 0;
	struct flock lock = lock_of(entry.owner % KERNEL_SEATS);

	return entry.owner == seat->shared->owner ||
			       (fcntl(programs->locks_fd, F_GETLK, &lock) == 0 &&
				lock.l_type != F_UNLCK)
		       ? entry.owner
		       : 0;
}

bool seat_follow(const struct seat *seat, pid_t pid)
{
	struct kernel_followed entry = { seat->shared->owner, .inherited_rss_pages = -1 };
	uint64_t follower = find_follower(seat, pid);

	return follower ? follower == entry.owner
			: bpf_map_update_elem(seat->programs->followed_fd, &pid, &entry, BPF_ANY) ==
				  0;
}

void seat_name_image(const struct seat *seat, pid_t pid, uint32_t image)
{
	int map_fd = seat->programs->followed_fd;
	struct kernel_followed entry;

	if (bpf_map_lookup_elem(map_fd, &pid, &entry) < 0 || entry.owner != seat->shared->owner)
		return;
	entry.image = image;
	bpf_map_update_elem(map_fd, &pid, &entry, BPF_EXIST);
}

void seat_unfollow(const struct seat *seat, pid_t pid)
{
	if (find_follower(seat, pid) == seat->shared->owner)
		bpf_map_delete_elem(seat->programs->followed_fd, &pid);
}

void seat_leave(const struct seat *seat)
{
	seat->shared->owner = 0;
}
