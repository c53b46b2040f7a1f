/* Finds what was probably meant by a mistyped word. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

/* Start with only `typed` set, and offer each word that would have been right. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL while none is close */
	size_t distance;
	struct buffer all; /* "a, b, c" */
};

void suggestion_offer(struct suggestion *suggestion, const char *word);
void suggestion_deinit(struct suggestion *suggestion);

/* Sets a usage error that names the closest word and lists them all. Returns false. */
bool suggestion_fail(const struct suggestion *suggestion, const char *what, struct error *err);
