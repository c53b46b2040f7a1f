/* The names, stacks and source text in a page. It holds only what something refers to. */
#pragma once

#include "cli/export/export.h"
#include "cli/export/pack.h"

struct page_code {
	struct profile tables;
	VEC(const struct process *) runners; /* for each function: a process that ran it */
};

/* Copies stacks out of one profile, which must not change meanwhile and must outlive the code. */
struct page_copier {
	struct page_code *code;
	const struct profile *from;
	uint32_t *copies; /* for each stack: its id in the page plus one, or 0 */
};

void page_code_init(struct page_code *code);
void page_code_deinit(struct page_code *code);
/* Returns the id that a string of `from` has in the page. */
uint32_t page_code_string(struct page_code *code, const struct profile *from, uint32_t id);
/* Packs the tables, and sets "strings" and "sources" in the document. Call it last. */
void page_code_write(struct page_code *code, const struct export_job *job, struct pack *pack,
		     json_t *document);

struct page_copier page_copier_for(struct page_code *code, const struct profile *from);
/* Returns the stack's id in the page, or -1 for NO_CALLER. The thread is one that ran it. */
int64_t page_copier_stack(struct page_copier *copier, uint32_t stack, uint32_t thread);
uint32_t page_copier_frame(struct page_copier *copier, uint32_t id, uint32_t thread);
void page_copier_deinit(struct page_copier *copier);
