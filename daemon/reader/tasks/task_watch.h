/*
 * Watches the tasks of each process in which a sample has shown an event loop or gevent's hub; no
 * other costs anything. Looks come at random times, which owe nothing to what the tasks do, and
 * are left out while the process has not run or the budget is spent.
 *
 * A look is taken before a batch, so that its samples can be given their tasks, and is applied
 * after the batch, which is older.
 */
#pragma once

#include "daemon/reader/model/sampler.h"
#include "daemon/reader/tasks/watch_state.h"

/* Returns the tasks of the image as last seen, or NULL if it runs no event loop. */
struct task_look *task_watch_tasks(const struct image *image);

/* How long the reader may sleep; -1 for as long as it likes. */
int task_watches_patience_ms(const struct sampler *sampler);
/* Before a batch. False if there is nothing to apply. */
bool task_watches_look(struct sampler *sampler, const struct map *images);
/* After it. */
void task_watch_apply(struct sampler *sampler, struct image *image);

/* A sample has shown a loop or a hub. */
void task_watch_begin(struct sampler *sampler, struct image *image);
/* The task with this frame at its root, or NULL. It may take a look out of turn. */
struct followed_task *task_watch_find(struct sampler *sampler, struct image *image,
				      const struct captured_frame *root);

/* Before a chunk is sent. */
void task_watch_charge(struct tally *tally, struct image *image, int64_t time_ns);
/* The process has gone. */
void task_watch_end(struct sampler *sampler, struct image *image, int64_t time_ns);
