/*
 * Charges what a thread spends and touches inside the kernel, where it must not be signalled.
 * During a long call its frames hold still and are read at once; a short one goes by its site.
 */
#pragma once

#include "daemon/tracer/thread.h"

void kernel_on_tick(struct recording *rec, struct thread *thread, struct amounts amounts);
void kernel_on_fault(struct recording *rec, struct thread *thread);

/* After the stop that a site raised, with the stack copied. */
void kernel_pay(struct recording *rec, struct thread *thread, struct owed owed);

/* Charges what has waited since before `before_ns` to no line. */
void kernel_give_up(struct thread *thread, int64_t before_ns);
/* What an exiting thread still owes passes to the next that is born, which makes like calls. */
void kernel_bequeath(struct thread *thread);
void kernel_inherit(struct thread *thread);
