/* The tracer role: stops a recording's threads, copies their frames and lets them go. */
#pragma once

/* Runs as daemon/ipc/control.h describes, and returns the exit status. */
int tracer_main(void);
int inspector_main(void);
