/*
 * A copy of one thread's stack, made from outside, and its way into a reader's ring. Nothing here
 * allocates while a thread waits.
 */
#pragma once

#include "daemon/capture/codes.h"
#include "daemon/remote/chase.h"
#include "daemon/target/link.h"

/* What is remembered of a thread from one copy to the next. */
struct stack_memory {
	struct identity identity;
	page_hints hints;
	raddr_t main_stack_top;
};

/* The thread to copy. */
struct stack_source {
	pid_t tid;
	int mem_fd; /* shows whether the thread still has the memory that the plan is for */
	const struct capture_plan *plan;
	const struct map *settled;   /* NULL to copy no code */
	struct chase_table *anchors; /* or NULL */
	struct stack_memory *memory;
	struct identities others; /* all zeroes for none */
	bool wants_context; /* only windows need it, and it lies on a page of each task's own */
	bool wants_native;  /* all of the native stack, where it can be had */
};

struct stack_copy {
	struct pages pages;
	bool has_read_pages; /* for this copy */
	struct walk walks[2], *walk;
	struct code_copies codes;
	struct chase chase;
	_Alignas(8) char native[CAPTURE_NATIVE_STACK_BYTES];
	size_t native_bytes;
	struct captured_registers registers;
	struct captured_wait wait;
	uint64_t context_variables;
	enum sample_flag flags;
};

struct stack_copy *stack_copy_create(void);

/* Makes it an empty stack. */
void stack_copy_reset(struct stack_copy *copy, enum sample_flag flags);

/* Of a thread whose frames cannot move. Without `wants_native`, `native_bytes` come along. */
void stack_copy_still(struct stack_copy *copy, const struct stack_source *source,
		      struct captured_registers registers, size_t native_bytes,
		      enum sample_flag flags);

/*
 * Of a thread that runs on: the stack counts only if it reads the same several times over. True if
 * even the leaf held still. `pc` is where the thread was, or 0.
 */
bool stack_copy_running(struct stack_copy *copy, const struct stack_source *source, uint64_t pc);

/* Adds the native stack to that, for a thread that is known to stay in one function. */
void stack_copy_native(struct stack_copy *copy, const struct stack_source *source,
		       struct captured_registers registers);

/* Notes where the frames lay, for the next copy. It allocates, so call it after the stop. */
void stack_copy_learn(struct stack_copy *copy, struct stack_memory *memory);

/* Stands for the instruction that the leaf is at; 0 if there is none. */
uint64_t stack_copy_leaf(const struct stack_copy *copy);

/* Completes the record from the copy, and sends it. False if the reader has no room. */
MUST_CHECK bool stack_copy_send(const struct stack_copy *copy, struct link *link,
				struct record_sample sample);
