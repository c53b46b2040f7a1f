#include "cli/cmd/command.h"

#include "cli/serve/server.h"
#include "common/proto/places.h"

static bool run(const struct options *options, struct error *err)
{
	const char *listen = options->values[FLAG_LISTEN];
	AUTO(guard_deinit) struct guard guard = { 0 };

	if (!address_parse(listen ? listen : ADDRESS_DEFAULT, &guard.address, err))
		return wrap(err, "--listen");
	VEC_EACH(names, &options->allowed_hosts)
		if (!guard_allow_hosts(&guard, *names, err))
			return wrap(err, "--allow-host");
	return guard_load_token(&guard, options->values[FLAG_TOKEN_FILE], err) &&
	       server_run(&guard, places_main_socket(options->selector.socket), err);
}

const struct command serve_command = {
	.name = "serve",
	.arguments = "",
	.flags = FLAG(LISTEN) | FLAG(TOKEN_FILE) | FLAG(ALLOW_HOST),
	.summary = "offer reports, pprof and Prometheus metrics over HTTP",
	.description = "Serves the recordings that you may read: reports at /, /metrics, and\n"
		       "/debug/pprof/profile, heap and allocs. It listens on " ADDRESS_DEFAULT ";\n"
		       "beyond loopback it needs a token. See profd-fleet(7).\n",
	.examples = "  profctl serve\n"
		    "  go tool pprof 'http://" ADDRESS_DEFAULT "/debug/pprof/profile?seconds=10'\n"
		    "  profctl serve --listen :" ADDRESS_DEFAULT_PORT " --token-file serve.token\n",
	.run = run,
};
