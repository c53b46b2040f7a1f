/*
 * Finds out whether a target runs CPython, without touching it. Each *probe* hands its memory to
 * its user's reader, which answers with a verdict. Probes are frequent while the program is new.
 */
#pragma once

#include "daemon/target/target.h"

struct discovery {
	int64_t since_ns; /* when the program was first seen */
	int64_t next_probe_ns;
	bool awaits_verdict;
	bool was_asleep; /* at the last probe, and so not in the middle of loading its libraries */
	char python[PYTHON_VERSION_BYTES];
	struct capture_plan plan;
};

enum finding {
	FINDING_NONE, /* it is too early to say */
	FINDING_PYTHON,
	FINDING_CHANGED, /* the verdict is about an image or a user that has gone */
	/* The rest come with a reason, which reads on from the pid. */
	FINDING_STARTING,
	FINDING_NOT_PYTHON,
	FINDING_UNSUPPORTED,
	FINDING_DENIED,
};

/* Begins afresh, with the first probe after that delay. */
void discovery_restart(struct discovery *discovery, int64_t now_ns, int64_t delay_ns);

/* When to call discovery_probe; INT64_MAX while a verdict is awaited. */
int64_t discovery_due_ns(const struct discovery *discovery);

/* Closes the target's image, and opens another if it can. Finds nothing, or FINDING_DENIED. */
enum finding discovery_probe(struct discovery *discovery, struct target *target,
			     struct peers *peers, uid_t only_uid, int64_t now_ns,
			     struct error *out_why);

enum finding discovery_judge(struct discovery *discovery, const struct target *target,
			     const struct link_verdict *verdict, uid_t only_uid, int64_t now_ns,
			     struct error *out_why);
