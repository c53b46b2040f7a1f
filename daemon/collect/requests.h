/* Serves what the supervisor and the readers ask of a tracer. */
#pragma once

#include "daemon/collect/chunks.h"
#include "daemon/ptrace/pause.h"

struct requests {
	struct sampling *sampling;
	struct family *family;
	struct chunks *chunks;
	struct pauses *pauses;
	bool is_configured, has_had_processes, asks_to_stop;
};

/* Takes at most one packet from each socket. True if there may be more. */
bool requests_serve(struct requests *requests);
