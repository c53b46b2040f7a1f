/*
 * A process's proportional set size: its resident memory, with each shared page divided among the
 * processes that map it. Unlike RSS, it adds up over processes.
 *
 * The kernel's own figure takes a walk of the page tables, and the process can map or unmap nothing
 * until that has left the mapping that it is in. So only a small process is walked. Of a large one,
 * a fixed number of pages is sampled, and the lock is held for one page at a time.
 */
#pragma once

#include "daemon/sys/procfs.h"

struct pss {
	uint64_t rss_bytes;
	uint64_t bytes;		  /* 0 if it cannot be told at a harmless cost */
	uint64_t anonymous_bytes; /* the part of `bytes` that is no file or shared memory */
	uint64_t swap_bytes;	  /* not divided if `sampled` */
	bool sampled;
};

/*
 * `dir` and `status` are of a thread that has memory. False if the process has lost it since.
 * Sampling shared pages takes root and CAP_SYS_ADMIN. Without them, a process is walked after all
 * if it has up to `fallback_max_bytes`, at about 25 ms for each gigabyte.
 */
MUST_CHECK bool pss_read(int dir, const struct proc_status *status, uint64_t fallback_max_bytes,
			 struct pss *out);
