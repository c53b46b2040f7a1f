/* The reader role: turns a tracer's captures into chunks, inside a sandbox. */
#pragma once

/* Runs as daemon/ipc/control.h describes, and returns the exit status. */
int reader_main(void);
