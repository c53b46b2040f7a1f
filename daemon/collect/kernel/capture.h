/*
 * The trigger of WAY_KERNEL. Each thread has a perf clock and a page-fault event, and both run a
 * BPF program that copies its frames on the spot. The samples gather in a ring, which is drained
 * when the tracer is awake anyway.
 */
#pragma once

#include "daemon/collect/kernel/seat.h"
#include "daemon/collect/model/thread.h"

struct kernel_capture;

typedef VEC(struct change) change_vec;

/* A process's `trigger_state` must be the kernel_capture before this starts it. */
extern const struct trigger_ops kernel_trigger;

/*
 * NULL, with the reason as a phrase, if it finds no seat. It lasts as long as the tracer, and
 * becomes the sampling's source of seccomp filters.
 */
struct kernel_capture *kernel_capture_create(struct sampling *sampling,
					     const struct programs *programs, struct error *err);
const struct seat *kernel_capture_seat(const struct kernel_capture *capture);

/* Passes on the samples that have gathered, and tells the programs the current settings. */
void kernel_capture_drain(struct kernel_capture *capture);

/* Appends the changes that draining has come across, oldest first. True if some were lost. */
bool kernel_capture_take_changes(struct kernel_capture *capture, change_vec *out);
bool kernel_capture_has_changes(const struct kernel_capture *capture);
/* Drains, and copies that process's CHANGE_ENDED if it is among the changes still to be taken. */
bool kernel_capture_find_end(struct kernel_capture *capture, pid_t pid, struct change *out);

/* For every turn of the loop. The ring is small while little goes through it. */
void kernel_capture_fit_ring(struct kernel_capture *capture);

/* Before the tracer sleeps with no poll to come: the next sample will wake it. */
void kernel_capture_ask_for_wake_up(struct kernel_capture *capture);
