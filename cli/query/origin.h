/* The host and the labels of a process. A daemon's chunks leave them to the recording's facts. */
#pragma once

#include "common/profile/profile.h"

#include <jansson.h>

/* Gives the recording's "host" and "labels" to each process that has neither. False if none did. */
bool origin_stamp(struct profile *profile, const json_t *recording);

/* The value of one of the process's labels, empty if it has none such. The caller frees it. */
char *origin_label(const struct profile *profile, const struct process *process, const char *key);
