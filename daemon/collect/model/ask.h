/* Asks a running thread for one stop, but only where neither it nor its process could notice. */
#pragma once

#include "daemon/collect/model/thread.h"

/* Whether the thread may be stopped now. `stat` is its own, and fresh. */
bool ask_is_safe(struct sampling *sampling, struct thread *thread, const struct proc_stat *stat);

/* Asks for a stop whose sample gets these amounts. False if the caller must read the thread itself.
 */
MUST_CHECK bool ask_for_sample(struct sampling *sampling, struct thread *thread,
			       const struct proc_stat *stat, struct amounts amounts);

/* Sends the sample of a thread that could not be stopped in time. */
void ask_send_missed(struct sampling *sampling, struct thread *thread, struct amounts amounts);
