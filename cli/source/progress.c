#include "cli/source/progress.h"

#include "common/base/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define QUIET_NS (300 * NS_PER_MS)
#define LINE_BYTES 72

void progress_show(struct progress *progress, const char *format, ...)
{
	int64_t now_ns = clock_monotonic_ns();
	bool first = !progress->due_ns;
	char line[LINE_BYTES];
	va_list arguments;

	if (now_ns < progress->due_ns)
		return;
	progress->due_ns = now_ns + QUIET_NS;
	if (first || !isatty(STDERR_FILENO))
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	fprintf(stderr, "\r%-*s\r", LINE_BYTES, line);
	progress->shown = true;
}

void progress_deinit(struct progress *progress)
{
	if (progress->shown)
		fprintf(stderr, "\r%*s\r", LINE_BYTES, "");
	progress->shown = false;
}
