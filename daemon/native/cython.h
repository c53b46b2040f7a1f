/* Leads from the C that Cython writes back to the functions and lines of the .pyx file. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/intern.h"
#include "daemon/native/spans.h"

/* One function in the source can be up to three in C, which call each other in this order. */
enum cython_layer {
	CYTHON_NONE,
	CYTHON_WRAPPER,
	CYTHON_DEF,
	CYTHON_CDEF,
	CYTHON_HELPER, /* Cython's own runtime */
};

/*
 * Appends "Class.method" for a function of the source, and nothing for any other. `library` is the
 * path of the module's file.
 */
enum cython_layer cython_name(const char *symbol, const char *library, struct buffer *out);

/* All zeroes is an empty one. */
struct cython_lines {
	span_vec spans;
	struct intern files;
};

/* Reads the comments in the generated file that lies at `path`. */
void cython_lines_load(struct cython_lines *lines, int fd, const char *path);
void cython_lines_deinit(struct cython_lines *lines);
bool cython_lines_find(const struct cython_lines *lines, int32_t c_line, const char **out_file,
		       int32_t *out_line);
