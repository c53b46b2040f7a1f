#include "cli/cmd/command.h"

#include "cli/serve/server.h"

static bool run(const struct options *options, struct error *err)
{
	const char *listen = options->values[FLAG_LISTEN];
	AUTO(guard_deinit) struct guard guard = { 0 };

	if (options->given & FLAGS_FLEET && !(options->given & FLAG(FLEET)))
		return fail(err, ERR_USAGE, "say where the fleet is: --fleet URL");
	if (!address_parse(listen ? listen : ADDRESS_DEFAULT, &guard.address, err))
		return wrap(err, "--listen");
	VEC_EACH(names, &options->allowed_hosts)
		if (!guard_allow_hosts(&guard, *names, err))
			return wrap(err, "--allow-host");
	return guard_load_token(&guard, options->values[FLAG_TOKEN_FILE], err) &&
	       server_run(&guard, options, err);
}

const struct command serve_command = {
	.name = "serve",
	.arguments = "",
	.flags = FLAG(LISTEN) | FLAG(TOKEN_FILE) | FLAG(ALLOW_HOST) | FLAGS_FLEET,
	.summary = "offer a page to explore, pprof and Prometheus metrics over HTTP",
	.description = "Serves the recordings that you may read: a page at /, /metrics, and\n"
		       "/debug/pprof/profile, heap and allocs. It listens on " ADDRESS_DEFAULT ";\n"
		       "beyond loopback it needs a token. With --fleet, the page has that too.\n"
		       "See profd-page(7) and profd-fleet(7).\n",
	.examples = "  profctl serve\n"
		    "  go tool pprof 'http://" ADDRESS_DEFAULT "/debug/pprof/profile?seconds=10'\n"
		    "  profctl serve --listen :" ADDRESS_DEFAULT_PORT " --token-file serve.token\n",
	.run = run,
};
