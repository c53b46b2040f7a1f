/* Stands in for the rest of this folder in a build without libcurl. */
#include "cli/fleet/fleet.h"

static bool refuse(struct error *err)
{
	return fail(err, ERR_UNSUPPORTED,
		    "this profctl was built without fleets. Install libcurl's headers, and build "
		    "with: meson setup --reconfigure -Dfleet=enabled build");
}

bool fleet_create(const text_vec *urls, const struct fleet_access *access, const char *cluster,
		  struct error *err)
{
	(void)urls, (void)access, (void)cluster;
	return refuse(err);
}

bool fleet_drop(const text_vec *urls, const struct fleet_access *access, int64_t before_ns,
		struct error *err)
{
	(void)urls, (void)access, (void)before_ns;
	return refuse(err);
}

bool fleet_push(const struct fleet_push *push, struct error *err)
{
	(void)push;
	return refuse(err);
}

bool fleet_open(struct source *source, const struct fleet_choice *choice, struct error *err)
{
	(void)source, (void)choice;
	return refuse(err);
}
