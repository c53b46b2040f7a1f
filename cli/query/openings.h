/* How often windows were opened and for how long, from a profile's sums. */
#pragma once

#include "cli/model/recording.h"
#include "common/profile/profile.h"

#define NO_WINDOW "[no window]"

/* Whether the glob, or the text as it is, fits the name. NULL fits every name. */
bool openings_match(const char *pattern, const char *name);
/* Whether a sum of this name counts the lost or late openings of all windows, and is none itself.
 */
bool openings_is_trouble(const char *name);
/* Takes the first name of a thread's `windows`, which the caller frees; NULL after the last. */
char *openings_next_name(const char **names);
/* A thread's `windows` for people, such as "deploy + /orders". The caller frees it. */
char *openings_join_names(const char *names);
/* The first of a thread's windows that fits, which the caller frees; or NULL. */
char *openings_find_in(const struct profile *profile, uint32_t thread, const char *pattern);

/* Adds a sum of another profile, with those of all processes as one. */
void openings_add_by_name(struct profile *into, const char *name, const struct window_sum *sum);
/* The same for all that fit. */
void openings_by_name(const struct profile *from, const char *pattern, struct profile *into);
/* In a profile that got its sums from openings_by_name; NULL if it has none of that name. */
const struct window_sum *openings_find(const struct profile *by_name, const char *name);
/* All that fit as one sum. The caller deinits its histogram. */
struct window_sum openings_total(const struct profile *profile, const char *pattern);
/*
 * What to divide by for an amount per opening. It is the count, corrected for openings that lie
 * only partly within the profile, and 0 if none has closed.
 */
double openings_worth(const struct window_sum *sum);

/*
 * For a table by window. In `into`, which must be newly initialised, a row is there once for each
 * of its windows that fit, and a window that has no samples has an empty row. Its sums are by name.
 */
void openings_split(const struct profile *from, const char *pattern, struct profile *into);

/* Adds to the sums an opening from before chunks had any, as far as it lies within `extent`. */
void openings_add_unsummed(struct profile *into, const struct recording_event *opening,
			   struct span extent);
