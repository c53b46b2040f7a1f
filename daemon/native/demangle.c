#include "daemon/native/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define SYMBOL_MAX_BYTES 4096
#define NAME_MAX_BYTES 512

struct sink {
	struct buffer *out;
	size_t limit;
	jmp_buf full;
};

/* A short symbol can stand for a name of any length, so the demangler is not left to finish. */
static void take_piece(const char *piece, size_t bytes, void *context)
{
	struct sink *sink = context;
	size_t room = sink->limit - sink->out->len;

	buffer_append(sink->out, piece, MIN(bytes, room));
	if (bytes > room)
		longjmp(sink->full, 1);
}

static bool try_demanglers(const char *symbol, struct buffer *out)
{
	struct sink sink = { out, .limit = out->len + NAME_MAX_BYTES };

	if (setjmp(sink.full)) {
		buffer_puts(out, "\u2026");
		return true;
	}
	// Rust first, since its older names are valid C++ ones too.
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, take_piece, &sink))
		return true;
	buffer_truncate(out, sink.limit - NAME_MAX_BYTES);
	if (cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, take_piece, &sink))
		return true;
	buffer_truncate(out, sink.limit - NAME_MAX_BYTES);
	return false;
}

/* The part before `.cold`, `.isra.0` and their like. Names in other languages may have dots. */
static size_t stem_bytes(const char *symbol, size_t len)
{
	static const char *const suffixes[] = { ".cold",     ".part.",	    ".isra.", ".constprop.",
						".lto_priv", ".localalias", ".llvm.", ".warm" };

	for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
		const char *at = memmem(symbol, len, suffixes[i], strlen(suffixes[i]));

		len = at && at > symbol ? (size_t)(at - symbol) : len;
	}
	return len;
}

void demangle(const char *symbol, struct buffer *out)
{
	size_t len = strnlen(symbol, SYMBOL_MAX_BYTES);
	const char *version = memchr(symbol, '@', len);
	char stem[SYMBOL_MAX_BYTES + 1];

	len = stem_bytes(symbol, version && version > symbol ? (size_t)(version - symbol) : len);
	memcpy(stem, symbol, len);
	stem[len] = '\0';
	buffer_extend(out, 0);
	if (!try_demanglers(stem, out))
		buffer_append(out, stem, MIN(len, NAME_MAX_BYTES));
}
