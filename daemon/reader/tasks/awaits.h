/*
 * Where a process's tasks were suspended at the last look, which is taken to hold until the next.
 * Each task either stands for itself, or was *picked* to stand for its share of a crowd.
 */
#pragma once

#include "daemon/reader/model/image.h"

struct await_site {
	const char *kind; /* lasts as long as the image */
	uint32_t stack;	  /* in the catalogue */
	int32_t tid;
};

struct await_count {
	uint32_t exact, picked;
};

/* All zeroes is an empty one. */
struct awaits {
	struct intern sites, texts;
	VEC(struct await_count) counts; /* by site */
	size_t crowd, picked; /* the caller's to count, with tasks that are not suspended */
	int64_t charged_ns;
};

/* `windows` and `endpoint` are as in struct labels. */
void awaits_add(struct awaits *awaits, struct await_site site, const char *windows,
		const char *endpoint, bool picked);
/* Charges the time since the last charge. */
void awaits_charge(struct awaits *awaits, struct tally *tally, struct image *image,
		   int64_t until_ns);
/* Forgets every task, but not the time. */
void awaits_clear(struct awaits *awaits);
