#include "common/base/suggest.h"

#include "common/base/text.h"

#include <ctype.h>

#define LONGEST_WORD 32

/* Insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_len = strnlen(a, LONGEST_WORD), b_len = strnlen(b, LONGEST_WORD);
	size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = { 0 };

	for (size_t i = 0; i <= a_len; i++) {
		for (size_t j = 0; j <= b_len; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			size_t best = cost[i - 1][j - 1] + (tolower((uint8_t)a[i - 1]) != b[j - 1]);

			best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_len][b_len];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
	size_t len = strlen(suggestion->typed), distance = edit_distance(suggestion->typed, word);
	bool close = distance <= (len > 4 ? 2 : 1) ||
		     (len > 1 && text_starts_with(word, suggestion->typed));

	if (close && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
	buffer_printf(&suggestion->all, "%s%s", suggestion->all.len ? ", " : "", word);
}

void suggestion_deinit(struct suggestion *suggestion)
{
	buffer_deinit(&suggestion->all);
}

bool suggestion_fail(const struct suggestion *suggestion, const char *what, struct error *err)
{
	if (suggestion->best)
		return fail(err, ERR_USAGE, "unknown %s \"%s\"; did you mean %s? Choose from: %s",
			    what, suggestion->typed, suggestion->best, suggestion->all.data);
	return fail(err, ERR_USAGE, "unknown %s \"%s\". Choose from: %s", what, suggestion->typed,
		    suggestion->all.data);
}
