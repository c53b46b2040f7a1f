#include "cli/serve/server.h"

#include "cli/serve/reply.h"
#include "cli/serve/worker.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/proto/places.h"
#include "common/proto/protocol.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* Each takes up to two descriptors, of the usual 1024. */
#define MOST_CONNECTIONS 400
#define IDLE_CONNECTION_S 30
#define BEARER "Bearer "

static const struct route *const routes[] = { &page_route, &report_route,  &data_route,
					      &list_route, &metrics_route, &profile_route,
					      &heap_route, &allocs_route };

/* A request that has been let in. Its connection is suspended while its worker runs. */
struct exchange {
	struct MHD_Connection *connection;
	const struct route *route;
	struct worker worker;
	int wait_status;
};

struct server {
	const struct guard *guard;
	struct request shared; /* the parts that all requests have in common */
	struct MHD_Daemon *daemon;
	int signal_fd;
	VEC(struct exchange *) working;
	bool stopping;
};

struct gathering {
	const struct route *route;
	json_t *parameters;
	struct error *err;
	bool failed;
};

static bool has_token(const struct guard *guard, struct MHD_Connection *connection)
{
	const char *header =
		MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
	char *password = NULL;

	if (header && !strncasecmp(header, BEARER, strlen(BEARER)))
		return guard_takes_token(guard, header + strlen(BEARER) +
							strspn(header + strlen(BEARER), " "));
	// Browsers and pprof can send only a password.
	MHD_free(MHD_basic_auth_get_username_password(connection, &password));
	bool taken = guard_takes_token(guard, password);

	MHD_free(password);
	return taken;
}

/* An empty value, as a form sends for a blank field, is the same as none. */
static enum MHD_Result gather(void *context, enum MHD_ValueKind kind, const char *key,
			      const char *value)
{
	struct gathering *gathering = context;
	AUTO(buffer_deinit) struct buffer known = { 0 };

	(void)kind;
	for (const char *const *name = gathering->route->parameters; *name; name++) {
		buffer_printf(&known, "%s%s", known.len ? ", " : "", *name);
		if (!text_equal(*name, key))
			continue;
		if (value && !*value)
			return MHD_YES;
		if (!json_object_get(gathering->parameters, key))
			json_object_set_new(gathering->parameters, key, json_array());
		json_array_append_new(json_object_get(gathering->parameters, key),
				      protocol_text(value ? value : "1"));
		return MHD_YES;
	}
	error_set(gathering->err, ERR_USAGE, "there is no parameter \"%s\"; this path takes %s",
		  key, known.len ? known.data : "none");
	gathering->failed = true;
	return MHD_NO;
}

static bool start_work(struct server *server, struct exchange *exchange, struct error *err)
{
	AUTO(json_release) json_t *parameters = json_object();
	struct gathering gathering = { exchange->route, parameters, .err = err };
	struct request request = server->shared;
	const char *accept =
		MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, "Accept");
	unsigned busy = 0;

	// A browser gets the empty page, whose script passes the parameters on and shows any error.
	if (exchange->route != &page_route || !accept || !strstr(accept, "text/html"))
		MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, gather,
					  &gathering);
	if (gathering.failed)
		return false;
	VEC_EACH(other, &server->working)
		busy += (*other)->route == exchange->route;
	if (server->stopping)
		return fail(err, ERR_UNAVAILABLE, "the server is stopping");
	if (busy >= exchange->route->most_at_once)
		return fail(err, ERR_LIMIT, "%u requests for %s are under way already", busy,
			    exchange->route->path);
	request.parameters = parameters;
	request.client_fd =
		MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			->connect_fd;
	if (!worker_start(&exchange->worker, exchange->route, request, err))
		return false;
	vec_push(&server->working, exchange);
	MHD_suspend_connection(exchange->connection);
	return true;
}

static enum MHD_Result admit(const struct server *server, struct MHD_Connection *connection,
			     const char *path, const char *method, void **out_exchange)
{
	if (!guard_knows_host(server->guard,
			      MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
		return reply_refusal(connection, MHD_HTTP_FORBIDDEN,
				     "the Host header does not name this server. If it should, add "
				     "the name to profctl serve --allow-host");
	if (!has_token(server->guard, connection))
		return reply_refusal(connection, MHD_HTTP_UNAUTHORIZED,
				     "give the token, as \"Authorization: Bearer TOKEN\" or as the "
				     "password of any user name");
	if (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
		return reply_refusal(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET");
	for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
		struct exchange exchange = { connection, routes[i], .worker.body_fd = -1 };

		if (text_equal(path, routes[i]->path)) {
			*out_exchange = xmemdup(&exchange, sizeof(exchange));
			return MHD_YES;
		}
	}
	return reply_refusal(connection, MHD_HTTP_NOT_FOUND,
			     "there are /, /metrics and /debug/pprof/profile, heap and allocs");
}

/* Called after the headers, for each part of a body, at its end, and when the worker is done. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *body, size_t *body_bytes, void **state)
{
	struct server *server = context;
	struct exchange *exchange = *state;
	struct error err;

	(void)version, (void)body;
	if (!exchange)
		return admit(server, connection, path, method, state);
	if (*body_bytes) {
		*body_bytes = 0;
		return MHD_YES;
	}
	if (!exchange->worker.pid)
		return start_work(server, exchange, &err) ? MHD_YES : reply_error(connection, &err);
	if (server->stopping)
		return MHD_NO;
	if (!worker_result(&exchange->worker, exchange->wait_status, &err))
		return reply_error(connection, &err);
	return reply_file(connection, &exchange->worker.body_fd, exchange->route->content_type);
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
			   enum MHD_RequestTerminationCode why)
{
	struct exchange *exchange = *state;

	(void)context, (void)connection, (void)why;
	if (exchange)
		fd_release(&exchange->worker.body_fd);
	free(exchange);
	*state = NULL;
}

static void collect_workers(struct server *server)
{
	for (size_t i = server->working.len; i-- > 0;) {
		struct exchange *exchange = server->working.items[i];

		if (server->stopping)
			kill(exchange->worker.pid, SIGKILL);
		if (waitpid(exchange->worker.pid, &exchange->wait_status,
			    server->stopping ? 0 : WNOHANG) == 0)
			continue;
		MHD_resume_connection(exchange->connection);
		vec_swap_remove(&server->working, i);
	}
}

static void serve(struct server *server)
{
	struct pollfd fds[] = {
		{ server->signal_fd, .events = POLLIN },
		{ MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
		  .events = POLLIN },
	};

	while (!server->stopping) {
		struct signalfd_siginfo signal;
		MHD_UNSIGNED_LONG_LONG timeout_ms;
		bool has_timeout = MHD_get_timeout(server->daemon, &timeout_ms) == MHD_YES;

		poll(fds, ARRAY_LEN(fds), has_timeout ? (int)MIN(timeout_ms, INT32_MAX) : -1);
		while (read(server->signal_fd, &signal, sizeof(signal)) == sizeof(signal))
			server->stopping |= signal.ssi_signo != SIGCHLD;
		collect_workers(server);
		MHD_run(server->daemon);
	}
}

static int catch_signals(void)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool server_run(const struct guard *guard, const struct options *options, struct error *err)
{
	AUTO(fd_release) int signal_fd = catch_signals();
	AUTO(fd_release) int ledger_fd = memfd_create("counters", MFD_CLOEXEC);
	AUTO(mem_release) char *url = NULL;
	struct server server = { guard, .signal_fd = signal_fd,
				 .shared = { .socket = places_main_socket(options->selector.socket),
					     .fleet = options->given & FLAG(FLEET) ? options : NULL,
					     .server_start_ns = clock_wall_ns(),
					     .ledger_fd = ledger_fd } };
	int listener;

	if (signal_fd < 0 || ledger_fd < 0)
		return fail_errno(err, "starting the server");
	if (!address_listen(&guard->address, &listener, &url, err))
		return false;
	server.daemon = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, &server,
		MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_COMPLETED, on_request_end,
		NULL, MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_CONNECTION_S, MHD_OPTION_END);
	if (!server.daemon)
		return fail_errno(err, "starting the server");
	log_line("serving %s to %s", url,
		 guard->token ? "those who have the token" : "every user of this machine");
	serve(&server);
	MHD_stop_daemon(server.daemon);
	vec_deinit(&server.working);
	return true;
}
