#include "cli/fleet/wire.h"

#include <ctype.h>
#include <string.h>

#define TEXT_MAX_BYTES ((size_t)16 << 20)
#define VARINT_MORE 0x80
#define VARINT_BITS 7

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are written as they are");

void wire_quote(struct buffer *sql, const char *text)
{
	buffer_puts(sql, "'");
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (isascii(*at) && isalnum(*at))
			buffer_append(sql, at, 1);
		else
			buffer_printf(sql, "\\x%02X", *at);
	buffer_puts(sql, "'");
}

void wire_put_number(struct buffer *out, uint64_t number)
{
	buffer_append(out, &number, sizeof(number));
}

void wire_put_time(struct buffer *out, uint32_t time_s)
{
	buffer_append(out, &time_s, sizeof(time_s));
}

void wire_put_count(struct buffer *out, size_t count)
{
	for (; count >= VARINT_MORE; count >>= VARINT_BITS)
		*(uint8_t *)buffer_extend(out, 1) = (uint8_t)(count | VARINT_MORE);
	*(uint8_t *)buffer_extend(out, 1) = (uint8_t)count;
}

void wire_put_text(struct buffer *out, const char *text)
{
	wire_put_count(out, strlen(text));
	buffer_puts(out, text);
}

void reply_deinit(struct reply *reply)
{
	if (reply->file)
		fclose(reply->file);
	buffer_deinit(&reply->text);
	*reply = (struct reply){ 0 };
}

static bool take(struct reply *reply, void *out, size_t bytes)
{
	if (!reply->file || reply->damaged || fread(out, 1, bytes, reply->file) != bytes)
		reply->damaged = true;
	return !reply->damaged;
}

bool reply_has_more(struct reply *reply)
{
	int byte = reply->file && !reply->damaged ? getc_unlocked(reply->file) : EOF;

	return byte != EOF && ungetc(byte, reply->file) != EOF;
}

bool reply_peek(struct reply *reply, uint64_t *out_number)
{
	if (!reply_has_more(reply))
		return false;
	*out_number = reply_number(reply);
	reply->damaged |= fseek(reply->file, -(long)sizeof(*out_number), SEEK_CUR) != 0;
	return !reply->damaged;
}

uint64_t reply_number(struct reply *reply)
{
	uint64_t number;

	return take(reply, &number, sizeof(number)) ? number : 0;
}

int64_t reply_time_ns(struct reply *reply)
{
	uint64_t number = reply_number(reply);

	return (int64_t)MIN(number, INT64_MAX / 2);
}

size_t reply_count(struct reply *reply, size_t limit)
{
	uint8_t byte = VARINT_MORE;
	size_t count = 0;

	for (unsigned shift = 0; byte & VARINT_MORE && shift < 32; shift += VARINT_BITS)
		if (take(reply, &byte, 1))
			count |= (size_t)(byte & ~VARINT_MORE) << shift;
	reply->damaged |= byte & VARINT_MORE || count > limit;
	return reply->damaged ? 0 : count;
}

const char *reply_text(struct reply *reply)
{
	size_t bytes = reply_count(reply, TEXT_MAX_BYTES);

	buffer_truncate(&reply->text, 0);
	return bytes && take(reply, buffer_extend(&reply->text, bytes), bytes) ? reply->text.data
									       : "";
}

bool reply_check(const struct reply *reply, struct error *err)
{
	return !reply->damaged ||
	       fail(err, ERR_INVALID, "the answer is cut short, or does not come from ClickHouse");
}
