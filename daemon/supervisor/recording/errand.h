/* The snapshot of one process, from the start of its pipeline to the exit. */
#pragma once

#include "common/base/buffer.h"
#include "daemon/ipc/snapshot.h"
#include "daemon/supervisor/recording/recording.h"

struct errand {
	struct identity process;
	uid_t asker;
	struct pipeline *pipeline; /* NULL once it is over */
	int64_t deadline_ns;
	bool abandoned;	      /* nobody looks at it any more */
	struct buffer answer; /* as the reader wrote it; if empty, `failure` says why */
	struct error failure;
};

typedef VEC(struct errand *) errand_vec;

struct errand_order {
	struct identity process;
	uid_t asker;
	struct snapshot_request request;
	struct control_settings settings; /* only `only_uid`, `nonblocking` and `trigger_choice` */
	const struct recording *holder;	  /* the one that has the process, or NULL */
};

/* Whether another may start: one for a process, and a few for a user or the host. */
bool errands_have_room(const errand_vec *errands, struct identity process, uid_t asker);
/* The list keeps it until it is both over and abandoned. */
MUST_CHECK bool errand_start(errand_vec *errands, sd_event *loop, const struct errand_order *order,
			     struct errand **out, struct error *err);
void errand_abandon(struct errand *errand);

void errands_step(errand_vec *errands, struct round *round);
void errands_stop(const errand_vec *errands);
bool errands_are_over(const errand_vec *errands);
void errands_deinit(errand_vec *errands);
