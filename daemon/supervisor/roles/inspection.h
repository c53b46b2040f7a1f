/*
 * One question about one process, put to an inspector and a reader that run for that alone.
 * A *probe* asks whether the process could be sampled, and touches nothing. A *snapshot* is as
 * daemon/ipc/snapshot.h describes.
 */
#pragma once

#include "common/base/buffer.h"
#include "daemon/ipc/snapshot.h"
#include "daemon/supervisor/process/identity.h"
#include "daemon/supervisor/roles/group.h"
#include "daemon/supervisor/roles/pipeline.h"

struct inspection_order {
	struct identity process;
	uint32_t only_uid; /* as in struct control_settings */
	enum trigger_choice trigger_choice;

	/* These are for a snapshot. A probe has no `request`. */
	const struct snapshot_request *request;
	bool nonblocking;
	bool wants_blocks;	   /* the reader is to get the recording's live heap samples */
	struct pipeline *pipeline; /* the one that samples the process, or NULL */
};

/* It must not move once it has started. */
struct inspection {
	struct identity process;
	struct group *group; /* NULL once it is over */
	int patience_s;
	int64_t deadline_ns;
	bool is_snapshot;
	struct snapshot_request request;
	int pause_socket, blocks_socket; /* the reader's ends, until the reader has them */
	uint64_t progress;		 /* the objects that the reader has read, by its own word */

	/* When it is over, either `answered` is set or `failure` says why not. */
	bool answered;
	struct buffer answer;		/* of a snapshot, as the reader wrote it */
	struct control_process verdict; /* of a probe */
	struct error failure;
};

/* SIGCHLD must be blocked. On failure there is nothing to deinit. */
MUST_CHECK bool inspection_start(struct inspection *inspection, sd_event *loop,
				 const struct inspection_order *order, struct error *err);
/* Gives up on the answer. The inspection is over a few steps later. */
void inspection_stop(struct inspection *inspection);
/* True once the inspection is over. */
bool inspection_step(struct inspection *inspection, struct round *round);
/* Kills whatever still runs. */
void inspection_deinit(struct inspection *inspection);
