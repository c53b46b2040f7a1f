/*
 * The trigger of WAY_KERNEL. Each thread has a perf clock and a page-fault event, and both run a
 * BPF program that copies its frames on the spot. The samples gather in a ring, which is drained
 * when the tracer is awake anyway.
 */
#pragma once

#include "daemon/collect/kernel/programs.h"
#include "daemon/collect/model/thread.h"

struct kernel_capture;

/* A process's `trigger_state` must be the kernel_capture before this starts it. */
extern const struct trigger_ops kernel_trigger;

/*
 * NULL, with the reason as a phrase, where BPF cannot be had. It lasts as long as the tracer, and
 * becomes the sampling's source of seccomp filters.
 */
struct kernel_capture *kernel_capture_create(struct sampling *sampling, struct error *err);
const struct programs *kernel_capture_programs(const struct kernel_capture *capture);

/* Passes on the samples that have gathered, and tells the programs the current settings. */
void kernel_capture_drain(struct kernel_capture *capture);

/* Before the tracer sleeps with no poll to come: the next sample will wake it. */
void kernel_capture_ask_for_wake_up(struct kernel_capture *capture);
