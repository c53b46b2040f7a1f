/* What the SVG and the HTML formats share. */
#pragma once

#include <stdio.h>

/* The files in web/, which the build embeds. */
extern const char web_flame_css[], web_flame_js[], web_svg_css[], web_svg_js[];

/* Writes any bytes as the text of an element or a quoted attribute, in XML or HTML. */
void markup_text(FILE *out, const char *text);
