/* The configuration file, as profd.conf(5) describes it. */
#pragma once

#include "common/base/vec.h"
#include "daemon/ipc/control.h"
#include "daemon/supervisor/process/match.h"

#include <sys/types.h>

#define CONFIG_DEFAULT_PATH "/etc/profd/profd.conf"
#define NO_GROUP ((gid_t)-1)

struct rule {
	char *name;
	struct match match;
	json_t *options; /* changes, for options_apply */
};

struct config {
	enum trigger_choice trigger_choice;
	bool user_attach, user_heap;
	bool gpu, keep_source;
	gid_t group; /* whose members read everything */
	int64_t keep_seconds_ns, keep_minutes_ns, keep_ten_minutes_ns, max_age_ns, max_bytes;
	VEC(struct rule) rules;
};

/* A NULL path is the default one, which need not exist. An error names the file and the line. */
MUST_CHECK bool config_load(const char *path, struct config *out, struct error *err);
void config_deinit(struct config *config);
const struct rule *config_rule(const struct config *config, const char *name);
/* What the limits on history come to, for people. The caller frees it. */
char *config_describe_history(const struct config *config);
