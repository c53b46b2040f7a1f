/* The JSON that every command with rows prints. profctl(1) describes its members. */
#pragma once

#include "cli/query/answer.h"

#include <stdio.h>

#define ENVELOPE_FORMAT 1

/* The caller owns what these return. The envelope takes over `rows`. */
json_t *envelope_create(const struct answer *answer, json_t *rows);
json_t *envelope_row(const struct answer *answer, const struct table_row *row);
/* What a row is called, without its numbers. */
json_t *envelope_names(const struct table *table, const struct table_row *row);
/* The frames of a row's stack, root first. */
json_t *envelope_stack(const struct table *table, const struct table_row *row);
json_t *envelope_samples(const struct profile *profile);

/* Adds the members of an object, which it takes over, to the envelope's totals. */
void envelope_add_totals(json_t *envelope, json_t *members);
/* Under its name and in its unit. NAN, and a column that is never shown, are left out. */
void envelope_set_metric(json_t *object, metric_id metric, double value);

/* Prints it in ASCII, which is safe on any terminal, and releases it. */
void envelope_print(FILE *out, json_t *document);
