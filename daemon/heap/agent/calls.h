/*
 * Every system call that the boot code and the agent's start can make. The agent makes its calls
 * from this list and in no other way, and the sampler tries the same list on a thread's seccomp
 * filters before it sends that thread in.
 *
 * A row has a name, whether the agent goes on safely if the call fails, the call, and its six
 * arguments. Of those, `a`, `b` and `c` are known only when the call is made.
 */
#pragma once

#include "daemon/arch/machine.h"
#include "daemon/heap/agent/agent.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>

#define AGENT_CALLS(X)                                                                            \
	X(map_agent, false, mmap, 0, AGENT_BYTES, PROT_READ | PROT_EXEC,                          \
	  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)                                     \
	X(unmap_agent, true, munmap, a, AGENT_BYTES, 0, 0, 0, 0)                                  \
	X(make_writable, false, mprotect, a, b, PROT_READ | PROT_WRITE, 0, 0, 0)                  \
	X(make_read_only, false, mprotect, a, b, PROT_READ, 0, 0, 0)                              \
	X(avoid_huge_pages, true, madvise, a, AGENT_BYTES, MADV_NOHUGEPAGE, 0, 0, 0)              \
	X(clear_at_fork, false, madvise, a, sizeof(struct agent_count), MADV_WIPEONFORK, 0, 0, 0) \
	X(wait_on_zero, false, futex, a, FUTEX_WAIT_PRIVATE, 0, b, 0, 0)                          \
	X(wake_one, false, futex, a, FUTEX_WAKE_PRIVATE, 1, 0, 0, 0)                              \
	X(compare_word, false, futex, a, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, b, c)                   \
	X(add_zero_to_word, false, futex, a, FUTEX_WAKE_OP_PRIVATE, 0, 0, b,                      \
	  FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0))                                          \
	X(set_signal_mask, false, rt_sigprocmask, SIG_SETMASK, a, b, sizeof(uint64_t), 0, 0)      \
	X(get_thread_id, true, gettid, 0, 0, 0, 0, 0, 0)
