/* Where a fleet's ClickHouse is, and who we are to it. No message from here holds a password. */
#pragma once

#include "common/base/error.h"

struct address {
	char *url; /* without its query, and so fit to print */
	char *database;
	char *user, *password; /* NULL if none was given */
	bool loopback, encrypted;
};

/* `credentials` is the path of a file, or NULL for what the environment says. */
MUST_CHECK bool address_init(struct address *address, const char *url, const char *credentials,
			     struct error *err);
/* Another URL, with the same credentials. */
MUST_CHECK bool address_move(struct address *address, const char *url, struct error *err);
void address_deinit(struct address *address);
