/* Finds the interpreter among the libraries, and in it all that the agent calls and reads. */
#pragma once

#include "daemon/heap/agent/loader.h"

/* The caller holds the loader's lock. Returns NULL if it is not there, or exports too little. */
const struct link_map *interpreter_find(const struct loader *loader);
