/* Works out which pointers the heap agent is to swap, and tells the tracer. */
#pragma once

#include "daemon/reader/model/image.h"

/* What has been read of each file, for all of a reader's processes. */
struct linkages {
	struct map files;
};

/* `with_tables` is for the interpreter's allocators, which cost more to find than imports. */
void hooks_plan(struct image *image, struct linkages *linkages, bool with_tables);
