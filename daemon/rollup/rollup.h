/* The roll-up role: merges chunks in the sandbox, as daemon/ipc/rollup.h describes. */
#pragma once

int rollup_main(void);
