#include "common/base/error.h"

#include <bsd/string.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static PRINTF(3, 0) void compose(struct error *err, const char *cause, const char *format,
				 va_list args)
{
	// The arguments and the cause may point into the message that is being replaced.
	char message[ERROR_MESSAGE_BYTES];

	vsnprintf(message, sizeof(message), format, args);
	if (cause) {
		strlcat(message, ": ", sizeof(message));
		strlcat(message, cause, sizeof(message));
	}
	strlcpy(err->message, message, sizeof(err->message));
}

void error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	err->kind = kind;
	err->os_errno = 0;
	va_start(args, format);
	compose(err, NULL, format, args);
	va_end(args);
}

void error_set_errno(struct error *err, const char *format, ...)
{
	int number = errno;
	va_list args;

	if (!err)
		return;
	if (number == ENOENT || number == ESRCH)
		err->kind = ERR_NOT_FOUND;
	else if (number == EPERM || number == EACCES)
		err->kind = ERR_DENIED;
	else
		err->kind = ERR_SYSTEM;
	err->os_errno = number;
	va_start(args, format);
	compose(err, strerror(number), format, args);
	va_end(args);
}

void error_prefix(struct error *err, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	compose(err, err->message, format, args);
	va_end(args);
}
