/* Where the profd program is. */
#pragma once

/* The one beside this program, or else a name to look for on the PATH. The caller frees it. */
char *program_find_profd(void);
