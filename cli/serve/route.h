/*
 * What the server offers. Each answer is made in a process of its own, so it may block for as long
 * as it likes, and goes to standard output.
 */
#pragma once

#include "cli/args/options.h"

#include <stdio.h>

/* How long the daemon may stay silent. */
#define ROUTE_PATIENCE_S 20

struct request {
	const json_t *parameters;    /* an object: an array of strings, none empty, for each name */
	const char *socket;	     /* the flag, or NULL */
	const struct options *fleet; /* the server's command line if it names a fleet; or NULL */
	int64_t server_start_ns;
	int client_fd; /* only to see it hang up */
	int ledger_fd; /* a file that outlasts requests; see metrics.c */
};

struct route {
	const char *path, *content_type;
	const char *const *parameters; /* the names that it takes, up to a NULL */
	unsigned most_at_once;	       /* for each route apart, so that none crowds another out */
	bool (*answer)(const struct request *request, struct error *err);
};

extern const struct route page_route, report_route, data_route, list_route;
extern const struct route metrics_route, profile_route, heap_route, allocs_route;

/* The last value of a parameter, or NULL. */
const char *request_parameter(const struct request *request, const char *name);
/* Opens the recording that "recording" or "id" names. No request can name a file. */
MUST_CHECK bool request_open(const struct request *request, struct source *out, struct error *err);
/* Points a command at the part of the server's fleet that "fleet" names, or else at all of it. */
MUST_CHECK bool request_choose_fleet(const struct request *request, struct options *options,
				     struct error *err);
bool request_names_recording(const struct request *request);
/* The pid that "recording" gives, or 0. */
int32_t request_pid(const struct request *request);
