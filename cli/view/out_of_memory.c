/* What the user sees when profctl runs out of memory. Nothing here may allocate. */
#include "cli/view/terminal.h"
#include "common/base/alloc.h"

#include <stdio.h>
#include <unistd.h>

void alloc_exhausted(void)
{
	terminal_restore();
	fputs("profctl: out of memory. Ask for less at once, as with --last, --since or --until, "
	      "or allow it more (ulimit -v)\n",
	      stderr);
	_exit(EXIT_FAILURE);
}
