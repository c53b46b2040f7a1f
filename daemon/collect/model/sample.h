/*
 * One sample: first a copy of the thread's stack into `sampling->copy`, and then, with the thread
 * running again, a record for the reader.
 */
#pragma once

#include "daemon/collect/model/thread.h"
#include "daemon/ptrace/registers.h"

void sample_copy_stopped(struct sampling *sampling, struct thread *thread,
			 const struct registers *regs);

/* For a thread whose frames cannot move, since it sleeps. `state` is the kernel's letter. */
void sample_copy_asleep(struct sampling *sampling, struct thread *thread, char state);

/* See stack_copy_running. */
bool sample_copy_running(struct sampling *sampling, struct thread *thread, uint64_t pc);

/* The same, with the registers that a clock noted a moment ago. */
bool sample_copy_at_tick(struct sampling *sampling, struct thread *thread,
			 struct captured_registers registers);

/* The CPU time of a tick, and the time that the thread has waited for a CPU since the last one. */
struct amounts sample_weigh(struct sampling *sampling, struct thread *thread, int64_t period_ns,
			    int64_t counted_ns);

/* Sends the last copy. False if no stack got through. */
bool sample_send(struct sampling *sampling, struct thread *thread, struct amounts amounts,
		 enum sample_flag flags, uint32_t memos);
/* The same for one that the kernel made at that wall-clock time, after checking the user itself. */
bool sample_send_at(struct sampling *sampling, struct thread *thread, struct amounts amounts,
		    enum sample_flag flags, uint32_t memos, int64_t time_ns);

/* Charges a stack that the reader remembers. False if there is no room just now. */
bool sample_again(struct sampling *sampling, struct thread *thread, enum memo memo,
		  struct amounts amounts);
