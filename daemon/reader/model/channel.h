/* The reader's end of its socket and ring from the tracer. */
#pragma once

#include "common/base/vec.h"
#include "daemon/ipc/link.h"
#include "daemon/ipc/ring.h"

/* Descriptors that came ahead of their RECORD_OPEN. */
struct image_files {
	uint32_t image;
	int mem_fd, maps_fd;
};

/* A snapshot that waits for an image's heap samples. The descriptors are for whoever takes it. */
struct block_request {
	uint32_t image;
	int socket, file;
};

struct channel {
	int socket;
	struct ring ring;
	bool woken, closed;
	struct to_reader file_answer; /* the latest that came */
	VEC(struct image_files) arrived;
	VEC(struct block_request) block_requests;
};

/* Waits until there may be records. False when the tracer has gone; some may still be left. */
bool channel_wait(struct channel *channel);
/* The same, but for about that long at most; -1 for no limit. */
bool channel_wait_for(struct channel *channel, int patience_ms);
/* The descriptors are the caller's; -1 if they never came. */
struct image_files channel_take_files(struct channel *channel, uint32_t image);
/* Has the tracer open a mapped file; -1 if it cannot. */
int channel_open_file(struct channel *channel, uint32_t image, struct link_mapping mapping);
/* The same for a debug file, by its path as the target sees it. */
int channel_open_path(struct channel *channel, uint32_t image, const char *path);
/* The same for a source file. With a file, `out_answer` says what else is known of it. */
int channel_open_source(struct channel *channel, uint32_t image, const char *path,
			struct to_reader *out_answer);
/* Has it write the image's thread_facts to a file; -1 if it cannot. */
int channel_survey(struct channel *channel, uint32_t image);
/* For a snapshot: which of the pages are in use, or -1. */
int channel_open_pagemap(struct channel *channel, uint32_t image);
/* For a snapshot: a file as daemon/ipc/page_list.h describes it, or -1. */
int channel_list_pages(struct channel *channel, uint32_t image);
void channel_discard_records(struct channel *channel);
void channel_send(struct channel *channel, const struct to_tracer *message);
