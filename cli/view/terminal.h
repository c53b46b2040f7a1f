/* The one file that knows curses: shows a canvas on the whole terminal, and reads keys. */
#pragma once

#include "cli/view/canvas.h"
#include "cli/view/key.h"

#include <stdint.h>

struct terminal {
	struct screen *screen;
	FILE *keyboard;
	int signals; /* while there is a screen: readable once a signal asks us to leave */
	bool colour;
};

/* False if standard output is no terminal that can show a screen. */
MUST_CHECK bool terminal_open(struct terminal *terminal);
/* Puts the terminal back as it was. All zeroes may be given to it. */
void terminal_close(struct terminal *terminal);
/* For a process that is about to end abruptly: leaves any open terminal as it was found. */
void terminal_restore(void);

int terminal_width(const struct terminal *terminal);
size_t terminal_height(const struct terminal *terminal);
void terminal_show(const struct terminal *terminal, const struct canvas *canvas);

/* PRESS_NONE once the time is up, and when the terminal has changed size. */
int terminal_read_key(const struct terminal *terminal, int64_t timeout_ns);
