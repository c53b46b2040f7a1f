/*
 * Lines of styled text, which every view draws on and a stream or a terminal then shows.
 * Whatever is put on a canvas is made printable, and is cut at its width.
 */
#pragma once

#include "common/base/macro.h"
#include "common/base/vec.h"

#include <stdbool.h>
#include <stdio.h>

enum style {
	STYLE_PLAIN,
	STYLE_DIM,
	STYLE_BOLD,
	STYLE_HEADING,
	STYLE_SORTED,
	STYLE_PLACE,
	STYLE_GOOD,
	STYLE_WARM,
	STYLE_HOT,
	STYLE_KEY,
	STYLE_COUNT,
};

struct look {
	short colour; /* of the eight that every terminal has; -1 for its own */
	bool bold, dim, underline;
};

extern const struct look looks[STYLE_COUNT];

/* A bar runs the full width of a screen. */
enum bar {
	BAR_NONE,
	BAR_HEADING,
	BAR_CURSOR
};

struct run {
	enum style style;
	char *text;
};

struct canvas_line {
	VEC(struct run) runs;
	int width;
	enum bar bar;
};

#define CANVAS_UNBOUNDED (1 << 20)

struct canvas {
	VEC(struct canvas_line) lines;
	int width;
};

/* An empty one: as wide as the terminal on `out`, or as $COLUMNS says, or else unbounded. */
struct canvas canvas_for(FILE *out);
void canvas_deinit(struct canvas *canvas);

/* Starts a line. The others add to the latest line. */
void canvas_line(struct canvas *canvas, enum bar bar);
void canvas_put(struct canvas *canvas, enum style style, const char *text);
PRINTF(3, 4) void canvas_printf(struct canvas *canvas, enum style style, const char *format, ...);
/* Starts a line of a list of facts: its label, and spaces up to the column of values. */
void canvas_field(struct canvas *canvas, const char *label);
/* Adds spaces up to a column. */
void canvas_pad(struct canvas *canvas, int column);
/* Carries on over more lines, which start at the column where it did. */
void canvas_wrap(struct canvas *canvas, enum style style, const char *text);
/* The column that comes next. */
int canvas_column(const struct canvas *canvas);

/* In colour if `out` is a terminal and NO_COLOR is not set. */
void canvas_print(const struct canvas *canvas, FILE *out);
bool canvas_colour_wanted(void);

/* The columns that the text takes once it is made printable. */
int canvas_measure(const char *text);
/* Printable, and with an ellipsis for what did not fit. The caller frees it. */
char *canvas_fit(const char *text, int width, bool keep_end);
