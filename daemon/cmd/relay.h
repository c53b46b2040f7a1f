/*
 * Stands in for a child, so that whoever started us sees what they would have seen of it: signals
 * reach it once, we stop when it stops, and we end as it ended.
 */
#pragma once

#include <sys/types.h>

/*
 * Every signal must be blocked, and SIGCHLD not ignored. Unless `keeper` is -1, it is the socket to
 * the child's real parent, as in lineage.h. Returns the child's wait status.
 */
int relay_until_exit(pid_t child, int keeper);
/* Dies by the same signal, or returns the exit status. */
int relay_exit_status(int wait_status);
