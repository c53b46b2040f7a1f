/* Takes the server's place in a build without libmicrohttpd. */
#include "cli/serve/server.h"

bool server_run(const struct guard *guard, const struct options *options, struct error *err)
{
	(void)guard, (void)options;
	return fail(err, ERR_UNSUPPORTED,
		    "this profctl was built without serve. Install libmicrohttpd-dev, and build it "
		    "again with -Dserve=enabled");
}
