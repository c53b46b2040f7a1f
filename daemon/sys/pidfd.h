/* A descriptor that stands for one process, even after that has gone. */
#pragma once

#include <sys/types.h>

/* Returns -1 on failure. */
int pidfd_create(pid_t pid);
/* From Linux 6.15: the status with which its parent has collected it. Otherwise -1. */
int pidfd_wait_status(int fd);
