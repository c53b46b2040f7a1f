/*
 * Weaves native frames between the Python ones. Each run of the interpreter's evaluation loop on
 * the C stack stands for a run of Python frames; what lies between two runs was called by the
 * outer one. The interpreter's own functions are left out, except for a built-in at the leaf.
 */
#pragma once

#include "daemon/reader/model/image.h"

#define WEAVE_MAX_CALLS 4096

/* A thread at one moment. */
struct weave_input {
	struct captured_registers registers;
	struct remote_block stack;
	const struct captured_frame *frames; /* leaf first; they must have FRAME_ENTRY right */
	size_t frame_count;
	bool cut;	/* as SAMPLE_CUT */
	raddr_t anchor; /* as in struct record_sample; it may be 0 */
	bool in_call;	/* the leaf is in C code, and not in the runtime of its own bytecode */
};

enum call_kind {
	CALL_LOOP,
	CALL_INTERPRETER,
	CALL_GENERATED,
	CALL_SUPPORT, /* the C library and its like */
	CALL_EXTENSION,
};

struct native_call {
	raddr_t address, function;
	struct address_range frame; /* on the stack; its end is 0 if unknown */
	enum call_kind kind;
};

/* Large, and needs neither setting up nor taking down. */
struct weave {
	struct image *image;
	struct shelf *shelf;
	struct weave_input input;
	bool failed; /* native frames are missing */
	size_t call_count;
	struct native_call calls[WEAVE_MAX_CALLS]; /* leaf first */
	struct weave_segment {
		uint16_t from, to;
		bool broken; /* the calls that lead to it are missing */
	} segments[CAPTURE_MAX_FRAMES + 1];
};

/* For a marker such as FRAME_NATIVE_LOST, `file` and `library` are empty. */
struct woven_frame {
	const char *name, *file, *library;
	int32_t line, first_line;
};

/* The texts last only for the call. */
typedef void weave_visitor(void *context, const struct woven_frame *frame);

void weave_unwind(struct weave *weave, struct image *image, struct shelf *shelf,
		  const struct weave_input *input);
/*
 * Visits, outermost first, the native frames that Python frame `caller` called. With `frame_count`
 * for it, those that led to the outermost Python frame, or all that a thread without one has.
 */
void weave_visit(const struct weave *weave, size_t caller, weave_visitor *visit, void *context);
