/*
 * Jinja compiles a template to Python code that has the template's file name, but the line numbers
 * of the generated code. A global variable of that code, `debug_info`, leads from these to those.
 */
#pragma once

#include "daemon/python/code.h"

/*
 * If the code is a template's, gives it the template's lines and a name such as "<block body>".
 * Where they cannot be told, it has no lines and keeps `generated_lines` for another try.
 * `globals` are those of a frame that ran it, and may have been freed since.
 */
void jinja_translate(const struct objects *objects, struct code *code, raddr_t globals);
