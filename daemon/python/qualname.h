/*
 * Qualified names before 3.11, where code objects have none. The name is in the function that
 * wraps the code, or beside the code among the constants of whatever defines it; both are looked
 * for from the frame's globals.
 */
#pragma once

#include "daemon/python/code.h"

/* Replaces the code's name, if it finds the other. Each object looked at uses up `*budget`. */
bool qualname_improve(const struct objects *objects, struct code *code, raddr_t globals,
		      size_t *budget);
