/* A process's interpreters and thread states, and what each says of the GIL and modules. */
#pragma once

#include "daemon/python/container.h"

#define INTERPRETERS_MAX 1024
#define THREAD_STATES_MAX 65536

struct thread_state {
	raddr_t address, interp;
	uint64_t pthread; /* what threading.get_ident() gives */
	pid_t inner_tid;  /* as the process itself knows it; 0 before the thread has started */
};

typedef VEC(struct thread_state) thread_state_vec;

/*
 * These append, newest first, so the main interpreter and the main thread come last. False if a
 * list changed under the walk; what was appended is sound.
 */
bool states_interpreters(const struct objects *objects, address_vec *out);
bool states_threads(const struct objects *objects, thread_state_vec *out);

raddr_t states_main_interpreter(const struct objects *objects);
/* The innermost frame, or 0. From 3.12 it may be a shim. */
raddr_t states_top_frame(const struct objects *objects, raddr_t state);

/* Where the interpreter's GIL lies; it takes `gil_bytes`. 0 while it runs without one. */
raddr_t states_gil(const struct objects *objects, raddr_t interp);
/* The thread state that holds that GIL, or 0. */
raddr_t states_gil_holder(const struct objects *objects, raddr_t interp);

/* sys.modules[name], or 0. Read its globals with instance_attribute. */
raddr_t states_module(const struct objects *objects, raddr_t interp, const char *name);
