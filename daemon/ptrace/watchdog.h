/*
 * The bound on how long a tracer can hold a thread. A kernel timer sends the tracer SIGKILL unless
 * it is fed in time, and a dead tracer's threads run on. That holds whatever has happened to the
 * tracer, frozen or stuck in a system call, and whatever has happened to the supervisor.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"

#define WATCHDOG_LIMIT_NS (220 * NS_PER_MS)

struct watchdog {
	timer_t timer;
	int64_t fed_ns; /* 0 while it is stopped */
};

MUST_CHECK bool watchdog_init(struct watchdog *dog, struct error *err);
/* Starts it or puts it off. Cheap enough for every turn of a loop. */
void watchdog_feed(struct watchdog *dog, int64_t now_ns);

/* For a tracer that holds no thread. */
void watchdog_stop(struct watchdog *dog);

/* When to feed it at the latest; INT64_MAX while it is stopped. */
int64_t watchdog_due_ns(const struct watchdog *dog);
