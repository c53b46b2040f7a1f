/* What the kernel's settings let this process do, to explain a refusal. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define KERNEL_SETTING_ABSENT (-100)

long kernel_perf_paranoid(void);
long kernel_yama_scope(void);

/* Tries one on this very process, since seccomp filters and patched kernels have a say too. */
bool kernel_allows_perf_clock(bool with_kernel);
/* Above perf_event_paranoid 2, Debian's kernels want CAP_SYS_ADMIN where others take CAP_PERFMON.
 */
bool kernel_wants_admin_for_perf(void);
/* The capability that root has been denied, as in a container, and needs for that user's memory. */
const char *kernel_lacks_to_read(uid_t owner);
/* Whether Yama keeps us from the processes that we did not start. */
bool kernel_yama_forbids(void);
/* Whether it does, but would let us at our descendants. */
bool kernel_yama_allows_only_ancestors(void);
/* Whether ptrace would show us the seccomp filters of a stopped thread. */
bool kernel_shows_filters_by_ptrace(void);
