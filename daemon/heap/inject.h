/*
 * Gets the agent into a process. The boot code goes to the unused end of a file's code, and one
 * stopped thread is sent through it. That thread maps memory, waits a moment for the agent to be
 * written there, starts it, and goes back by itself to where it was.
 */
#pragma once

#include "daemon/heap/agent_memory.h"
#include "daemon/heap/filters.h"
#include "daemon/sys/procfs.h"

struct injection {
	struct agent_setup setup;
	raddr_t boot_code;
	raddr_t main_stack_top;
};

/* Whether a stopped thread with this status may run the boot code. If not, `err` says why. */
MUST_CHECK bool inject_is_safe(const struct filter_source *filters, pid_t tid,
			       const struct proc_status *status, struct error *err);
/* The best answer for any thread of a running process. A shadow stack is a refusal too. */
enum filters_answer inject_foresee(const struct filter_source *filters, int dir, struct error *err);

/* Writes the boot code. If an agent is there from before, `memory` gets its address. */
MUST_CHECK bool inject_prepare(struct injection *injection, struct agent_memory *memory, int dir,
			       const struct capture_plan *plan, struct error *err);
/* Sends a stopped thread to the boot code. False, with the thread untouched, at a bad moment. */
MUST_CHECK bool inject_divert(const struct injection *injection, const struct agent_memory *memory,
			      pid_t tid);
/* Looks for memory that the boot code has mapped, and gives `memory` its address. */
MUST_CHECK bool inject_find(struct agent_memory *memory, int dir);
/* Writes the agent and its setup to that memory, which lets a waiting thread go on. */
MUST_CHECK bool inject_fill(const struct injection *injection, const struct agent_memory *memory);
