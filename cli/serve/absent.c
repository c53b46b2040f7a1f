/* Takes the server's place in a build without libmicrohttpd. */
#include "cli/serve/server.h"

bool server_run(const struct guard *guard, const char *socket_flag, struct error *err)
{
	(void)guard, (void)socket_flag;
	return fail(err, ERR_UNSUPPORTED,
		    "this profctl was built without serve. Install libmicrohttpd-dev, and build it "
		    "again with -Dserve=enabled");
}
