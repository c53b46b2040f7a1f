/*
 * Many hosts' history in ClickHouse: all that the commands see of it. In a build without libcurl,
 * each function fails and says so.
 */
#pragma once

#include "cli/source/source.h"

typedef VEC(const char *) text_vec;

/* Paths, as typed. Where one is NULL, the environment is asked. */
struct fleet_access {
	const char *credentials, *ca_file;
};

/* Creates or upgrades the tables on each node. `cluster` is NULL for a single server. */
MUST_CHECK bool fleet_create(const text_vec *urls, const struct fleet_access *access,
			     const char *cluster, struct error *err);
/* Drops, on each node, the days (in UTC) that were over by then. */
MUST_CHECK bool fleet_drop(const text_vec *urls, const struct fleet_access *access,
			   int64_t before_ns, struct error *err);

struct fleet_push {
	const char *url;
	struct fleet_access access;
	struct selector selector; /* one that names no recording stands for all */
	const char *host;	  /* NULL for this machine's name */
	int64_t every_ns;	  /* 0 to send all that there is, and return */
};

/* Unless it is to push once, it returns only with an error that trying again would not cure. */
MUST_CHECK bool fleet_push(const struct fleet_push *push, struct error *err);

struct fleet_choice {
	const char *url;
	struct fleet_access access;
	const char *target;	/* terms with commas between them, or NULL: SERVICE, K=V or K!=V */
	const text_vec *labels; /* more terms, none of them a service */
	bool partial;		/* shards that do not answer are left out, with a note */
};

/* The strings must outlive the source, whose chunks are sums that ClickHouse made. */
MUST_CHECK bool fleet_open(struct source *source, const struct fleet_choice *choice,
			   struct error *err);
