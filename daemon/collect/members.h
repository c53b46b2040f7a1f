/* The processes of a recording: how one joins it, comes to be sampled, execs and ends. */
#pragma once

#include "daemon/collect/changes.h"
#include "daemon/collect/ways.h"

struct members {
	struct sampling *sampling;
	struct ways ways;
	struct changes changes;
	int64_t next_look_ns; /* the earliest that any process needs looking at */
};

/* Call this once the settings are known. */
void members_init(struct members *members, struct sampling *sampling);

/* Answers the supervisor's ADD, now or later. */
void members_add(struct members *members, const struct control_add *add);
/* Begins to watch a child. NULL if it is a member already, has gone, or finds no room. */
struct process *members_adopt(struct members *members, pid_t pid);
/* Lets go of a process that lives on. Its totals end where the last review left them. */
void members_remove(struct members *members, struct process *process);

/* Samples a process whose image is open. A child that is a copy of its `parent` names it. */
void members_start(struct members *members, struct process *process, const struct process *parent);
/* Stops sampling it, and looks for an interpreter afresh. */
void members_watch_again(struct members *members, struct process *process);
void members_on_exec(struct members *members, struct process *process);
/* `wait_status` is -1 if it is unknown, and `end` is NULL or a CHANGE_ENDED. */
void members_on_exit(struct members *members, struct process *process, int wait_status,
		     const struct change *end);

/* Has the process looked at after that delay, or sooner. */
void members_look_after(struct members *members, struct process *process, int64_t delay_ns);
