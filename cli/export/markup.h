/* What the formats that are pictures and pages share. */
#pragma once

#include <stdio.h>

/* The files in web/, which the build embeds. */
extern const char embedded_flame_css[], embedded_flame_js[], embedded_svg_css[], embedded_svg_js[];
extern const char embedded_report_html[], embedded_report_css[], embedded_parts_js[],
	embedded_charts_js[], embedded_tables_js[], embedded_report_js[];

/* The end of a path: "cart.py", or "json/__init__.py". */
const char *markup_short_path(const char *path);
/* Writes any bytes as the text of an element or a quoted attribute, in XML or HTML. */
void markup_text(FILE *out, const char *text);
