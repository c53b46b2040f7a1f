/* One address space of a target, as its reader gets to see it. */
#pragma once

#include "daemon/tracer/target.h"

/* Passes the memory to the target's reader. With no `forked_from`, a verdict will follow. */
MUST_CHECK bool image_open(struct recording *rec, struct target *target, uint32_t forked_from,
			   struct error *err);
/* Sampling begins. */
void image_start(struct target *target);
void image_close(struct recording *rec, struct target *target);
/* Whether the process has memory now, whatever became of the image's. */
bool image_has_successor(const struct target *target);

/* Acts on what a reader asks. It may ask only about its own images. */
void image_on_request(struct recording *rec, struct link *link, struct to_tracer *request);

/* Notes the RSS, for the maximum. */
void image_note_rss(struct target *target);
/* Sends RSS and its maximum. False if the process has no memory left. */
bool image_record_memory(struct target *target, struct proc_status *out_status);
/* Says again what the last memory record said. */
void image_repeat_memory(const struct target *target);
/* The folder of a thread that still has the memory, or -1: the main one may have exited first. */
int image_open_live_dir(const struct target *target, struct proc_status *status);
