/* A code object, read once: its names, and what stands at each place in its bytecode. */
#pragma once

#include "common/base/vec.h"
#include "daemon/ipc/capture.h"
#include "daemon/python/object.h"

#define CODE_MAX_UNITS ((size_t)4 << 20)

/* Tells one code object from another that lies, or lay, at the same address. */
struct code_identity {
	uint64_t header;
	uint64_t contents; /* 0 when the header is proof enough, or they were not asked for */
	bool freed;	   /* it looks like one that has been freed */
};

/* One for each 2-byte unit. */
struct code_unit {
	uint8_t opcode;	    /* of the instruction that it belongs to */
	uint8_t units_back; /* to the start of that instruction */
	bool calls_python;  /* a Python frame has been seen directly above it */
};

struct code {
	raddr_t address;
	struct code_identity identity;
	char *name, *file;
	int32_t first_line;
	uint32_t flags; /* co_flags */
	size_t unit_count, first_traceable;
	int32_t *lines;
	int32_t *generated_lines, generated_first_line; /* see jinja.h; NULL for other code */
	struct code_unit *units;
	VEC(raddr_t) copies; /* where each thread's own bytecode starts */
};

/* False if there is no code object at the address. */
MUST_CHECK bool code_identify(const struct objects *objects, raddr_t address, bool with_contents,
			      struct code_identity *out);
/* NULL if it cannot be read whole. */
struct code *code_create(const struct objects *objects, raddr_t address);
void code_destroy(struct code *code);

/* The globals of a frame. They may have been freed, or with a free-threaded build be any address.
 */
raddr_t code_frame_globals(const struct objects *objects, const struct captured_frame *frame);

enum frame_place {
	PLACE_FOUND,
	PLACE_HIDDEN,	  /* still being set up, or an internal frame; Python hides these too */
	PLACE_IMPOSSIBLE, /* the position is outside the code */
};

/* With PLACE_FOUND, gives the first unit of the instruction that the frame is at. */
enum frame_place code_locate(struct code *code, const struct objects *objects,
			     const struct captured_frame *frame, size_t *out_unit);
