/* Leads the C library to its own locale and character sets. A host may have none, or another's. */
#include "packaging/release/bundle.h"

#include "common/base/alloc.h"
#include "common/base/text.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <iconv.h>
#include <libgen.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
char *__real_setlocale(int category, const char *name);
char *__wrap_setlocale(int category, const char *name);

const char *bundle_folder(void)
{
	static const char *folder;
	Dl_info library;

	if (folder)
		return folder;
	if (!dladdr(gnu_get_libc_version(), &library))
		abort();
	return folder = dirname(xstrdup(library.dli_fname));
}

struct bundle_setting bundle_set(const char *name, const char *part)
{
	if (getenv(name))
		return (struct bundle_setting){ 0 };
	char *path = xasprintf("%s/%s", bundle_folder(), part);

	setenv(name, path, 1);
	free(path);
	return (struct bundle_setting){ name };
}

void bundle_unset(struct bundle_setting setting)
{
	if (setting.name)
		unsetenv(setting.name);
}

/* The C library reads its list of character sets once, at the first need of any. */
__attribute__((constructor)) static void list_character_sets(void)
{
	struct bundle_setting setting = bundle_set("GCONV_PATH", "gconv");
	iconv_t converter = iconv_open("UTF-8", "ASCII");

	if (converter != (iconv_t)-1)
		iconv_close(converter);
	bundle_unset(setting);
}

char *__wrap_setlocale(int category, const char *name)
{
	struct bundle_setting setting = bundle_set("LOCPATH", "locale");
	char *chosen = __real_setlocale(category, name);

	bundle_unset(setting);
	return chosen;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
