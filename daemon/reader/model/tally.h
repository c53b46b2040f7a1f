/*
 * The chunk that is being filled. Stacks live in a *catalogue* that outlasts chunks, so that a
 * sleeper's stack is worked out once; each chunk gets copies of those that it uses.
 */
#pragma once

#include "common/profile/profile.h"
#include "daemon/ipc/capture.h"
#include "daemon/ipc/control.h"

#define NO_STACK NO_CALLER
/* Counting every caller's stack too. */
#define CHUNK_MAX_STACKS 200000
/* This keeps a chunk within its limit however many threads there are. */
#define CHUNK_MAX_STEPS 200000
#define THREAD_NAME_BYTES 128

struct tally_process {
	struct process facts; /* without its strings */
	char *command, *directory;
	char python[PYTHON_VERSION_BYTES];
	uint32_t id, chunk;
};

struct tally_thread {
	struct tally_process *process;
	int32_t tid;
	char name[THREAD_NAME_BYTES];
	uint32_t id, chunk; /* set `chunk` to 0 after a change of name */
};

/* What sets a thread's rows apart, as in struct thread. Each is NULL for none. */
struct labels {
	const char *windows, *task, *endpoint;
};

#define NO_LABELS ((struct labels){ 0 })

typedef VEC(uint32_t *) stack_refs;

/* Copies stacks from one profile to another, each once. */
struct stack_copier {
	VEC(uint32_t) stacks; /* the copy's id plus one, by the original's */
	VEC(uint32_t) frames;
	size_t text_bytes;
};

struct tally {
	struct profile catalogue, chunk;
	uint32_t catalogue_epoch, chunk_number; /* both count from 1 */
	size_t catalogue_text_bytes;
	size_t kept_stacks, kept_text_bytes; /* at its last renewal */
	uint32_t renewed_at_chunk;
	struct stack_copier copier;
	uint64_t measured;
	uint32_t cores, rate_hz;
	size_t sampling_images;
	int64_t span_start_ns;
	bool timeline; /* chunks get steps */
};

void tally_init(struct tally *tally);

/* Whether no more stacks fit until the chunk has been sent. */
bool tally_is_full(const struct tally *tally);
/* Whether the timeline is on, and the chunk can take another step. */
bool tally_takes_steps(const struct tally *tally);
uint32_t tally_function(struct tally *tally, const char *name, const char *file,
			int32_t first_line);
uint32_t tally_native_function(struct tally *tally, const char *name, const char *file,
			       int32_t first_line, const char *library);
/* `stack` is the catalogue's. */
struct row *tally_row(struct tally *tally, uint32_t stack, struct tally_thread *thread,
		      struct labels labels);
/* The chunk's copy of a stack of the catalogue. */
uint32_t tally_stack(struct tally *tally, uint32_t stack);
uint32_t tally_thread(struct tally *tally, struct tally_thread *thread, struct labels labels);
/* In the catalogue: FRAME_CUT or its like on top of a stack, or of NO_STACK. */
uint32_t tally_marker(struct tally *tally, uint32_t stack, const char *name);
uint32_t tally_process(struct tally *tally, struct tally_process *process);

/* Time counts as recorded while at least one image is sampled. */
void tally_start_image(struct tally *tally, const struct record_start *record);
void tally_stop_image(struct tally *tally, int64_t time_ns);

/* Sends the chunk to the supervisor and begins the next. False if the supervisor has gone. */
bool tally_send(struct tally *tally, int64_t end_ns, uint64_t flush_token);

bool tally_catalogue_is_large(const struct tally *tally);
/* Between chunks: starts a new catalogue with only these stacks, and renumbers them. */
void tally_renew_catalogue(struct tally *tally, uint32_t **stacks, size_t count);
