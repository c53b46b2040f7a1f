/* Finds the clues that name the calling thread's request. See daemon/ipc/chase.h. */
#pragma once

#include "daemon/heap/agent/state.h"

/*
 * Call it only with the GIL held, which keeps other threads from changing the objects. If it
 * returns true, give it the thread's frames from the leaf on, and then end.
 */
bool clues_begin(void);
void clues_note_frame(uint64_t frame, uint64_t code);
/* Writes what it has found to the log, for the sample of that thread and time. */
void clues_end(bool is_whole, struct heap_thread thread, int64_t time_ns);
