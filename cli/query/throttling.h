/* What a profile says of CPU quotas. The kernel counts for whole cgroups, and in periods. */
#pragma once

#include "cli/query/answer.h"

/* Of the periods in which anything ran under a quota, the part that ran out of it; or 0. */
double throttling_share(const struct profile *profile);
/* The mean of the quotas that ran out, in CPUs; or 0. */
double throttling_quota_cores(const struct profile *profile);
/* A note if threads waited much for a CPU and no quota is to blame; otherwise NULL. */
char *throttling_rule_out(const struct answer *answer);
