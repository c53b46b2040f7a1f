/* The tracer: the one process of a recording that has the right to look into its targets. */
#pragma once

/* See daemon/ipc/control.h for how it is started and what it is told. */
int tracer_main(void);
/* Traces with no template, and returns the exit status. An exit or an exec must follow. */
int tracer_run(void);
