/*
 * Lists a process's anonymous pages, with its PSS and its cgroup's limit. It reads pagemap, which
 * locks the address space for one page table at a time, and never the whole of smaps.
 */
#pragma once

#include "daemon/target/target.h"

/* Returns a file as in daemon/ipc/page_list.h, or -1. `only_uid` is as in control_settings. */
int page_list_write(const struct target *target, uid_t only_uid);
