/* The host and the labels of a process. A daemon's chunks leave them to the recording's facts. */
#pragma once

#include "cli/model/recording.h"
#include "common/profile/profile.h"

/* Gives the recording's "host" and "labels" to each process that has neither. False if none did. */
bool origin_stamp(struct profile *profile, const struct recording *recording);

/* The value of one of the process's labels, empty if it has none such. The caller frees it. */
char *origin_label(const struct profile *profile, const struct process *process, const char *key);
