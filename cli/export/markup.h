/* What the formats that are pictures and pages share. */
#pragma once

#include "common/profile/column.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* What a page may load and run: only what is in it. */
#define MARKUP_POLICY \
	"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"

/* The styles in web/ and the two scripts that are made of it, which the build embeds. */
extern const char embedded_base_css[], embedded_flame_css[], embedded_page_css[],
	embedded_picture_css[];
extern const char embedded_page_js[], embedded_picture_js[];

/* What colours a frame. web/format.js has the same numbers. */
enum code_kind {
	CODE_OWN,
	CODE_LIBRARY,
	CODE_NATIVE,
	CODE_MARKER, /* It stands for no code, and has no file. */
};

enum code_kind markup_kind(const char *file, bool is_native);
/* The name that the scripts have for a unit. */
const char *markup_unit(enum column_unit unit);

/* The end of a path: "cart.py", or "json/__init__.py". */
const char *markup_short_path(const char *path);
/* Writes any bytes as the text of an element or a quoted attribute, in XML or HTML. */
void markup_text(FILE *out, const char *text);
/* Writes JSON that no text in it can break out of, in a script element of XML or HTML. */
void markup_json(FILE *out, const json_t *json);

/* Any bytes as a printable string. */
json_t *markup_string(const char *text);
/* In microseconds, which JavaScript holds exactly. */
json_t *markup_time(int64_t time_ns);
/*
 * A sentence as a list of strings and of the times between them, as moment_text spelled them, so
 * that a page can show those in its reader's zone.
 */
json_t *markup_sentence(const char *text);
