/* What the formats that are pictures and pages share. */
#pragma once

#include <stdio.h>

/* The files in web/, which the build embeds. */
extern const char web_flame_css[], web_flame_js[], web_svg_css[], web_svg_js[];
extern const char web_report_html[], web_report_css[], web_parts_js[], web_charts_js[],
	web_tables_js[], web_report_js[];

/* The end of a path: "cart.py", or "json/__init__.py". */
const char *markup_short_path(const char *path);
/* Writes any bytes as the text of an element or a quoted attribute, in XML or HTML. */
void markup_text(FILE *out, const char *text);
