/* The GPU role: asks the drivers about recorded processes. See daemon/ipc/gpu.h. */
#pragma once

int poller_main(void);
