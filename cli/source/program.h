/* Where the profd program is. */
#pragma once

/* The one beside this program, or else a name to look for on the PATH. The caller frees it. */
char *program_find_profd(void);
/* Has profd start the user's own daemon. If that fails, profd says why on standard error. */
void program_launch_daemon(void);
