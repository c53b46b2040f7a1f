/*
 * The steps of followed tasks, for --timeline. While a task runs, its thread's steps are its own.
 * When the thread moves on, the task awaits in the coroutines that it was last seen in, until a
 * look tells better.
 */
#pragma once

#include "daemon/reader/tasks/task_look.h"

/* The thread is about to take a step at `place`. True if a task thereby resumes. */
bool task_steps_move(struct tally *tally, struct image *image, struct task_look *look,
		     struct image_thread *thread, const struct place *place, int64_t time_ns);
/* Makes a thread's step that of the task too, if that still runs. */
void task_steps_share(struct tally *tally, struct task_look *look, uint64_t id, struct step *step);

/* Says that the task awaits as its track has it, unless this chunk has been told so. */
void task_steps_await(struct tally *tally, struct image *image, struct followed_task *task,
		      int64_t time_ns);
void task_steps_end(struct tally *tally, struct image *image, struct followed_task *task,
		    int64_t time_ns);
