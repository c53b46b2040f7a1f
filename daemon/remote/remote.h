/* Another process's memory, behind an interface so that copies and fakes can stand in for it. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* An address in the target. */
typedef uint64_t raddr_t;

struct remote_block {
	raddr_t address;
	void *data;
	size_t bytes; /* wanted; afterwards, how many could be read */
};

struct remote {
	void (*read)(struct remote *mem, struct remote_block *blocks, size_t count);
};

MUST_CHECK bool remote_read(struct remote *mem, raddr_t address, void *out, size_t bytes);
/* 0 when the word cannot be read, which suits following pointers. */
uint64_t remote_word(struct remote *mem, raddr_t address);

/* Through a thread's id: many blocks in one system call, for the tracer. */
struct remote_thread {
	struct remote remote;
	pid_t tid;
};

struct remote_thread remote_thread(pid_t tid);

/* Through /proc/PID/mem, which never follows an exec. The descriptor is only borrowed. */
struct remote_file {
	struct remote remote;
	int fd;
};

struct remote_file remote_file(int fd);
/* False once the address space that the descriptor was opened on has gone. */
bool remote_file_alive(int fd);

/* Serves what it can from copies made earlier, and the rest from `behind`, which may be NULL. */
struct remote_copies {
	struct remote remote;
	const struct remote_block *copies;
	size_t count;
	struct remote *behind;
};

struct remote_copies remote_copies(const struct remote_block *copies, size_t count,
				   struct remote *behind);
