#include "common/base/log.h"

#include "common/base/io.h"
#include "common/base/sudo.h"
#include "common/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define LINE_BYTES 2048

static struct {
	const char *program;
	bool debug;
} logger = { .program = "profd" };

void log_init(const char *program)
{
	const char *debug = getenv("PROFD_DEBUG");

	logger.program = program;
	logger.debug = debug && *debug && *debug != '0';
}

static void write_line(const char *text)
{
	AUTO(mem_release) char *safe = text_printable(text);
	AUTO(mem_release) char *line = xasprintf("%s: %s\n", logger.program, safe);

	// One write, so that lines from several processes do not interleave.
	io_write_all(STDERR_FILENO, line, strlen(line), NULL);
}

static PRINTF(1, 0) void emit(const char *format, va_list args)
{
	int saved_errno = errno;
	char raw[LINE_BYTES];

	vsnprintf(raw, sizeof(raw), format, args);
	write_line(raw);
	AUTO(mem_release) char *advice = sudo_advice(raw);

	if (advice)
		write_line(advice);
	errno = saved_errno;
}

void log_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	emit(format, args);
	va_end(args);
}

void log_debug(const char *format, ...)
{
	va_list args;

	if (!logger.debug)
		return;
	va_start(args, format);
	emit(format, args);
	va_end(args);
}
