/* What is said to ClickHouse and read from it: literals in SQL, and rows in RowBinary. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <stdint.h>
#include <stdio.h>

/* Appends a string literal that stands for exactly these bytes, whatever they are. */
void wire_quote(struct buffer *sql, const char *text);

/* A UInt64 or Int64. */
void wire_put_number(struct buffer *out, uint64_t number);
/* A DateTime. */
void wire_put_time(struct buffer *out, uint32_t time_s);
/* The length that comes before an array's elements. */
void wire_put_count(struct buffer *out, size_t count);
void wire_put_text(struct buffer *out, const char *text);

/*
 * The rows of an answer. They wait in a temporary file, so their number costs no memory. Past the
 * end, or after nonsense, every read gives zero or the empty string and reply_check fails. All
 * zeroes is one without rows.
 */
struct reply {
	FILE *file;
	bool damaged;
	struct buffer text;
};

void reply_deinit(struct reply *reply);

bool reply_has_more(struct reply *reply);
/* Whether there is another row, and if so the number that it starts with, which stays unread. */
bool reply_peek(struct reply *reply, uint64_t *out_number);
uint64_t reply_number(struct reply *reply);
/* A time, kept within the range in which two can be added. */
int64_t reply_time_ns(struct reply *reply);
/* The length of an array; more than `limit` is nonsense. */
size_t reply_count(struct reply *reply, size_t limit);
/* Valid until the next one is read. */
const char *reply_text(struct reply *reply);
MUST_CHECK bool reply_check(const struct reply *reply, struct error *err);
