/*
 * What lets a release run on any Linux. Its programs bring their own loader, libraries and the data
 * of those libraries, all in one folder. Nothing of this shows in the environment of a command that
 * they start.
 *
 * The linker sends the programs' calls of some functions to a `__wrap_` function here, which
 * reaches the original as `__real_`. meson.build lists them.
 */
#pragma once

/* Tells a role of the daemon where the folder is. */
#define BUNDLE_VARIABLE "PROFD_LIBRARIES"

/* The folder that this process was loaded from. */
const char *bundle_folder(void);

/* A variable of the environment that names a part of the folder for the length of one call. */
struct bundle_setting {
	const char *name; // NULL where the user has set it, and so it was left alone
};

struct bundle_setting bundle_set(const char *name, const char *part);
void bundle_unset(struct bundle_setting setting);
