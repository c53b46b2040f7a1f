/* The file formats. --format, the suffixes and --help all walk the one table. */
#pragma once

#include "cli/query/answer.h"

#include <stdio.h>

/* The parts of a query that make a difference to a format. */
enum export_uses {
	USES_FILTER = 1 << 0,
	USES_MODE = 1 << 1,
	USES_GROUPING = 1 << 2,
	USES_ORDER = 1 << 3, /* sort and limit */
};

/* Writers leave errors in the stream, for whoever closes it. */
struct exporter {
	const char *name, *alias;
	const char *suffixes[3]; /* the first is for default names */
	const char *help;
	const char *note; /* for whoever is about to read the file */
	unsigned uses;
	bool binary;

	/* Only for a format that keeps time: called first, and then for each chunk in turn. */
	void (*begin)(FILE *out);
	void (*add_chunk)(FILE *out, struct span span, const void *data, size_t bytes);
	void (*write)(FILE *out, const struct answer *answer);
};

/* The first is the default. One without a name ends the table. */
extern const struct exporter exporters[];

/* NULL if there is none. */
const struct exporter *exporter_named(const char *name);
const struct exporter *exporter_for_path(const char *path);

void collapsed_write(FILE *out, const struct answer *answer);
void envelope_write(FILE *out, const struct answer *answer);
void flame_write(FILE *out, const struct answer *answer);
void pstats_write(FILE *out, const struct answer *answer);
void saved_begin(FILE *out);
void saved_add_chunk(FILE *out, struct span span, const void *data, size_t bytes);
void saved_end(FILE *out, const struct answer *answer);
