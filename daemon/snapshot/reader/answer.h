/* The role of a snapshot's reader: it answers one question about one process, in the sandbox. */
#pragma once

/* Runs as daemon/ipc/snapshot.h describes, and returns the exit status. */
int snapshot_reader_main(void);
