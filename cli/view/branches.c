#include "cli/view/branches.h"

#include "cli/view/canvas.h"
#include "common/base/buffer.h"
#include "common/base/vec.h"

#include <stdbool.h>

#define TEXT_WIDTH 60 /* the numbers and a name */
#define LEVELS_MIN 10
#define LEVELS_MAX 40
/* The deepest name has at least this part of the screen. */
#define NAME_PARTS 5

char **branches_of(const uint32_t *depths, size_t count, int width)
{
	uint32_t most_levels = (uint32_t)CLAMP((width - TEXT_WIDTH) / 3, LEVELS_MIN, LEVELS_MAX);
	char **prefixes = xcalloc(count, sizeof(*prefixes));
	VEC(bool) goes_on = { 0 }; /* for each depth: whether a later sibling comes */

	for (size_t i = count; i-- > 0;) {
		uint32_t depth = depths[i],
			 skipped = depth ? (depth - 1) / most_levels * most_levels : 0;
		struct buffer prefix = { 0 };

		while (goes_on.len <= depth)
			vec_push(&goes_on, false);
		goes_on.len = depth + 1;
		if (skipped)
			buffer_printf(&prefix, "+%u ", skipped);
		for (uint32_t level = skipped + 1; level < depth; level++)
			buffer_puts(&prefix, goes_on.items[level] ? "│ " : "  ");
		if (depth)
			buffer_puts(&prefix, goes_on.items[depth] ? "├ " : "└ ");
		goes_on.items[depth] = true;
		prefixes[i] = buffer_take(&prefix);
	}
	vec_deinit(&goes_on);
	return prefixes;
}

int branches_least_width(char *const *prefixes, size_t count, int width)
{
	int widest = 0;

	for (size_t i = 0; i < count; i++)
		widest = MAX(widest, canvas_measure(prefixes[i]));
	return widest + width / NAME_PARTS;
}
