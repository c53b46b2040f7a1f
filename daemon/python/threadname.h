/* The names that the threading module has for threads. */
#pragma once

#include "daemon/python/container.h"

/* One look at threading's table, which serves any number of threads. All zeroes is an unread one.
 */
struct thread_roster {
	bool read;
	struct map threads;   /* the address of each Thread object, by its ident */
	dict_item_vec unread; /* the older entries, which are not in that map yet */
	raddr_t table, main_thread;
};

struct thread_ids {
	uint64_t pthread;
	pid_t inner_tid;
	bool is_main; /* its id is the process's */
};

/* The thread's Thread object, or 0 if Python has none for it. */
raddr_t thread_roster_find(struct thread_roster *roster, const struct objects *objects,
			   struct thread_ids ids);
/* Has the next search read the table again. */
void thread_roster_expire(struct thread_roster *roster);
void thread_roster_deinit(struct thread_roster *roster);

/* Appends its name. False if the object is no longer, or never was, that thread's. */
MUST_CHECK bool thread_name_read(const struct objects *objects, raddr_t thread,
				 struct thread_ids ids, struct buffer *out);
