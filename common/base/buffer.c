#include "common/base/buffer.h"

#include "common/base/vec.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *buffer_extend(struct buffer *buf, size_t bytes)
{
	buf->data = vec_grow(buf->data, &buf->cap, buf->len + bytes + 1, 1);
	buf->len += bytes;
	buf->data[buf->len] = '\0';
	return buf->data + buf->len - bytes;
}

void buffer_append(struct buffer *buf, const void *data, size_t bytes)
{
	void *room = buffer_extend(buf, bytes);

	if (bytes)
		memcpy(room, data, bytes);
}

void buffer_puts(struct buffer *buf, const char *text)
{
	buffer_append(buf, text, strlen(text));
}

void buffer_printf(struct buffer *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int needed = vsnprintf(NULL, 0, format, args);
	va_end(args);
	if (needed < 0)
		return;
	va_start(args, format);
	vsnprintf(buffer_extend(buf, (size_t)needed), (size_t)needed + 1, format, args);
	va_end(args);
}

void buffer_truncate(struct buffer *buf, size_t len)
{
	assert(len <= buf->len);
	buf->len = len;
	if (buf->data)
		buf->data[len] = '\0';
}

void buffer_consume(struct buffer *buf, size_t bytes)
{
	assert(bytes <= buf->len);
	if (bytes)
		memmove(buf->data, buf->data + bytes, buf->len - bytes);
	buffer_truncate(buf, buf->len - bytes);
}

char *buffer_take(struct buffer *buf)
{
	buffer_extend(buf, 0);
	char *data = buf->data;

	*buf = (struct buffer){ 0 };
	return data;
}

void buffer_deinit(struct buffer *buf)
{
	free(buf->data);
	*buf = (struct buffer){ 0 };
}
