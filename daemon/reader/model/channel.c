#include "daemon/reader/model/channel.h"

#include "common/base/io.h"
#include "daemon/ipc/packet.h"

#include <string.h>

#include <poll.h>

/* Waits for one packet. For LINK_FILE, returns true and sets *out_file. */
static bool receive(struct channel *channel, int *out_file)
{
	struct to_reader message;
	int fds[PACKET_MAX_FDS];

	if (packet_receive(channel->socket, &message, sizeof(message), fds, ARRAY_LEN(fds)) !=
	    PACKET_OK) {
		channel->closed = true;
		return false;
	}
	bool is_file = message.type == LINK_FILE || message.type == LINK_PUBLIC_FILE;

	if (is_file)
		channel->file_answer = message;
	if (message.type == LINK_RING && !channel->ring.shared)
		channel->closed = !ring_map(&channel->ring, fds[0], NULL);
	else if (message.type == LINK_IMAGE)
		vec_push(&channel->arrived,
			 (struct image_files){ message.image, fd_take(&fds[0]), fd_take(&fds[1]) });
	else if (message.type == LINK_BLOCKS)
		vec_push(&channel->block_requests,
			 (struct block_request){ message.image, fd_take(&fds[0]),
						 fd_take(&fds[1]) });
	else if (is_file && out_file)
		*out_file = fd_take(&fds[0]);
	channel->woken |= message.type == LINK_WAKE || message.type == LINK_BLOCKS;
	fd_release(&fds[0]);
	fd_release(&fds[1]);
	return is_file;
}

bool channel_wait_for(struct channel *channel, int patience_ms)
{
	struct pollfd socket = { .fd = channel->socket, .events = POLLIN };

	while (!channel->woken && !channel->closed &&
	       (patience_ms < 0 || poll(&socket, 1, patience_ms) > 0))
		receive(channel, NULL);
	channel->woken = false;
	return !channel->closed;
}

bool channel_wait(struct channel *channel)
{
	return channel_wait_for(channel, -1);
}

struct image_files channel_take_files(struct channel *channel, uint32_t image)
{
	for (size_t i = 0; i < channel->arrived.len || !channel->closed;) {
		if (i == channel->arrived.len) {
			receive(channel, NULL);
			continue;
		}
		struct image_files files = channel->arrived.items[i];

		if (files.image == image) {
			vec_swap_remove(&channel->arrived, i);
			return files;
		}
		i++;
	}
	return (struct image_files){ image, -1, -1 };
}

static int ask_for_file(struct channel *channel, struct to_tracer request)
{
	int fd = -1;

	channel_send(channel, &request);
	while (!channel->closed && !receive(channel, &fd))
		;
	return fd;
}

int channel_open_file(struct channel *channel, uint32_t image, struct link_mapping mapping)
{
	return ask_for_file(
		channel,
		(struct to_tracer){ .type = LINK_OPEN_FILE, .image = image, .mapping = mapping });
}

static int ask_for_path(struct channel *channel, struct to_tracer request, const char *path)
{
	if (strlen(path) >= sizeof(request.path))
		return -1;
	memcpy(request.path, path, strlen(path) + 1);
	return ask_for_file(channel, request);
}

int channel_open_path(struct channel *channel, uint32_t image, const char *path)
{
	return ask_for_path(channel, (struct to_tracer){ .type = LINK_OPEN_PATH, .image = image },
			    path);
}

int channel_open_source(struct channel *channel, uint32_t image, const char *path,
			struct to_reader *out_answer)
{
	int fd = ask_for_path(channel,
			      (struct to_tracer){ .type = LINK_OPEN_SOURCE, .image = image }, path);

	*out_answer = channel->file_answer;
	return fd;
}

int channel_survey(struct channel *channel, uint32_t image)
{
	return ask_for_file(channel, (struct to_tracer){ .type = LINK_SURVEY, .image = image });
}

int channel_open_pagemap(struct channel *channel, uint32_t image)
{
	return ask_for_file(channel, (struct to_tracer){ .type = LINK_PAGEMAP, .image = image });
}

int channel_list_pages(struct channel *channel, uint32_t image)
{
	return ask_for_file(channel, (struct to_tracer){ .type = LINK_PAGE_LIST, .image = image });
}

void channel_discard_records(struct channel *channel)
{
	struct ring *ring = &channel->ring;
	uint64_t end = ring->shared ? ring_end(ring) : 0;

	for (const struct record *record; (record = ring_peek(ring, end));)
		ring_consume(ring, record);
}

void channel_send(struct channel *channel, const struct to_tracer *message)
{
	// If the tracer has gone, the next read says so.
	packet_send(channel->socket, message, sizeof(*message), NULL, 0);
}
