/*
 * The inspector role: looks into one process and records nothing. It finds the interpreter, and
 * then either says so and exits, or stays to give a snapshot's reader files, surveys and pauses.
 */
#pragma once

/* Runs as daemon/ipc/snapshot.h describes, and returns the exit status. */
int inspector_main(void);
