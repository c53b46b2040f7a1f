#include "common/profile/profile.h"

static int compare_kinds(const struct death *a, const struct death *b)
{
	return COMPARE(a->cause, b->cause) ?: COMPARE(a->status, b->status) ?: COMPARE(a->signal, b->signal);
}

/* Within a kind, those with details come first, and then the latest. */
static int compare_deaths(const void *a_pointer, const void *b_pointer)
{
	const struct death *a = a_pointer, *b = b_pointer;

	return compare_kinds(a, b) ?: COMPARE(b->has_details, a->has_details) ?: COMPARE(b->time_ns, a->time_ns);
}

/* Thins a sorted run of one kind where it lies, and returns how many are left at its start. */
static size_t thin_kind(struct death *deaths, size_t count)
{
	size_t last = DEATHS_KEPT_ALIKE - 1, earliest = last;

	if (count <= DEATHS_KEPT_ALIKE)
		return count;
	// The first death of a crash loop is often the one that explains the others.
	while (earliest + 1 < count && deaths[earliest + 1].has_details == deaths[last].has_details)
		earliest++;
	for (size_t i = last; i < count; i++)
		if (i != earliest)
			deaths[0].left_out += 1 + deaths[i].left_out;
	deaths[last] = deaths[earliest];
	return DEATHS_KEPT_ALIKE;
}

bool profile_thin_deaths(struct profile *profile)
{
	struct death *deaths = profile->deaths.items;
	size_t count = profile->deaths.len;

	if (count <= DEATHS_KEPT_ALIKE)
		return false;
	qsort(deaths, count, sizeof(*deaths), compare_deaths);
	profile->deaths.len = 0;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_kinds(&deaths[first], &deaths[end]))
			end++;
		for (size_t i = 0, kept = thin_kind(deaths + first, end - first); i < kept; i++)
			deaths[profile->deaths.len++] = deaths[first + i];
	}
	return profile->deaths.len < count;
}
