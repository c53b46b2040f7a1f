/*
 * The cells of Jupyter and IPython. Their code names a file that does not exist, and their text
 * lies in the process's linecache under that name.
 *
 * The name has a hash of the cell's text in it, so the entry is surely the code that ran. That is
 * not so for other names in linecache, such as "<string>", and these are left alone.
 */
#pragma once

#include "daemon/python/code.h"

bool notebook_is_cell(const char *file);

/*
 * For the file "/tmp/ipykernel_7/123.py", gives "/tmp/ipykernel_7/123/In[4]", with the number of
 * the cell's latest run. NULL if the file is no such cell, or that is unknown. The caller frees it.
 */
char *notebook_name_cell(const struct objects *objects, const char *file);

/* These append to `out`. `file` is a cell's, by either name. Lines count from 1. */
MUST_CHECK bool notebook_read_text(const struct objects *objects, const char *file,
				   size_t limit_bytes, struct buffer *out);
MUST_CHECK bool notebook_read_line(const struct objects *objects, const char *file, int32_t line,
				   struct buffer *out);
