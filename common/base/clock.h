/* Time, always in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

int64_t clock_read_ns(clockid_t clock);
int64_t clock_monotonic_ns(void);
/* Since the Unix epoch. */
int64_t clock_wall_ns(void);
struct timespec clock_timespec(int64_t ns);
