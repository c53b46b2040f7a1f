/*
 * Ticks and page faults that come while a thread is in the kernel. A signal would cut its system
 * call short, so the thread is read as it runs, or else stopped later; see sites.h.
 */
#pragma once

#include "daemon/collect/stop/state.h"

void calls_on_tick(struct sampling *sampling, struct thread *thread, struct amounts amounts);
void calls_on_fault(struct sampling *sampling, struct thread *thread);

/* Gives the last copy of the stack what a site was owed. */
void calls_pay(struct sampling *sampling, struct thread *thread, struct owed owed);

/* Charges no line for the sites that have waited since before that time. */
void calls_give_up(struct sampling *sampling, struct thread *thread, int64_t before_ns);

/* A short-lived thread never passes its sites again, but the next of its kind will. */
void calls_leave_sites(struct sampling *sampling, struct thread *thread);
void calls_take_left_sites(struct sampling *sampling, struct thread *thread);
