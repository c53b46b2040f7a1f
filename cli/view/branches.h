/* The lines that show how the rows of a tree hang together. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * For rows in preorder, of these depths: what goes before each one's name. Levels that would
 * not fit the width start again at the left, after their number. The caller frees each, and the
 * array.
 */
char **branches_of(const uint32_t *depths, size_t count, int width);
/* How wide their column must stay, so that the deepest row still has room for its name. */
int branches_least_width(char *const *prefixes, size_t count, int width);
