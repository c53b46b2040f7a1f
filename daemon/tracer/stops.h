/*
 * Every wait status that a traced thread can give, and what lets the thread go on from it.
 *
 * A stop is looked at without being collected (WNOWAIT). Collecting it would clear the signal that
 * it is about, and a tracer killed just then would have swallowed one of the target's signals.
 */
#pragma once

#include "daemon/tracer/recording.h"

/* Serves `first`, which SIGCHLD or a notice named (or 0), and then whoever else is waiting. */
void stops_serve(struct recording *rec, pid_t first);
/*
 * For every turn of a long loop, so that no thread waits for its end. It may remove threads, but
 * adds none and leaves the targets as they are. Only serving stops feeds the watchdog.
 */
void stops_keep_up(struct recording *rec);
/* Silences every trigger, and takes back the signals that are still on their way. */
void stops_wind_down(struct recording *rec);
