/*
 * One sample: first a copy of the thread's stack into the recording's scratch space, then, with
 * the thread running again, a record for the reader.
 */
#pragma once

#include "daemon/tracer/thread.h"

struct scratch *scratch_create(void);

void sample_copy_stopped(struct recording *rec, struct thread *thread,
			 const struct registers *regs);

enum stack_worth {
	STACK_TORN,
	STACK_FRESH, /* some of its code has not proved to last */
	STACK_LASTING,
};

/* Of a stopped thread, Python's frames alone. */
enum stack_worth sample_copy_frames(struct recording *rec, struct thread *thread,
				    const struct registers *regs);
/* For a thread whose frames cannot move, since it sleeps. `state` is the kernel's letter. */
void sample_copy_asleep(struct recording *rec, struct thread *thread, char state);
/*
 * For a thread that runs on: the stack counts only if it reads the same several times over. True
 * if even the leaf held still. `pc` is where the thread was, or 0.
 */
bool sample_copy_running(struct recording *rec, struct thread *thread, uint64_t pc);
/* The same, with the registers that a clock noted a moment ago. */
bool sample_copy_at_tick(struct recording *rec, struct thread *thread,
			 struct captured_registers registers);

/* Whether the last copy's thread could run Python code. */
bool sample_held_gil(const struct recording *rec);
/* Whether the last copy's process has them; each may have a GIL of its own. */
bool sample_saw_subinterpreters(const struct recording *rec);
/* Stands for the instruction that the last copy's leaf was at; 0 if there is none. */
uint64_t sample_leaf(const struct recording *rec);

/* Sends the last copy. False if no stack reached the reader. */
bool sample_publish(struct recording *rec, struct thread *thread, struct amounts amounts,
		    enum sample_flag flags, uint32_t memos);
/* Charges a stack that the reader remembers. False if there is no room just now. */
bool sample_again(struct thread *thread, enum memo memo, struct amounts amounts);
