#include "daemon/supervisor/supervisor.h"

#include "common/base/log.h"
#include "daemon/supervisor/api/server.h"
#include "daemon/supervisor/history/history.h"
#include "daemon/supervisor/history/persist.h"
#include "daemon/supervisor/recording/gpu.h"
#include "daemon/supervisor/recording/scan.h"
#include "daemon/sys/folder.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* Rounds between the last pipeline's end and the exit: to save, and to answer those who waited. */
#define FAREWELL_ROUNDS 3
/* A round visits every recording and writes to the store, so with many it serves many events. */
#define RECORDINGS_PER_EVENT 8

struct supervisor {
	const struct daemon_paths *paths;
	struct registry registry;
	struct scanner scanner;
	struct server server;
	struct history history;
	struct gpu_watch gpu;
};

bool supervisor_load_config(const struct daemon_paths *paths, struct config *out, struct error *err)
{
	if (paths->config || !paths->own)
		return config_load(paths->config, out, err);
	// The system's rules are for the system's daemon, even where the user has none.
	const char *own = paths->own->config;

	return config_load(own && access(own, F_OK) == 0 ? own : "/dev/null", out, err);
}

static void reload(struct supervisor *supervisor)
{
	struct registry *registry = &supervisor->registry;
	struct config config;

	if (!supervisor_load_config(supervisor->paths, &config, &registry->config_failure)) {
		log_line("%s; the earlier configuration stays in force",
			 registry->config_failure.message);
		return;
	}
	registry->config_failure.message[0] = '\0';
	config_deinit(&registry->config);
	registry->config = config;
	registry_follow_config(registry);
	supervisor->history.next_ns = 0;
	log_line("reloaded the configuration");
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
	struct supervisor *supervisor = context;

	(void)source;
	if (info->ssi_signo == SIGHUP)
		reload(supervisor);
	else
		registry_suspend(&supervisor->registry);
	return 0;
}

static bool make_loop(struct supervisor *supervisor, struct error *err)
{
	static const int handled[] = { SIGHUP, SIGINT, SIGTERM };
	sigset_t blocked;
	int result = sd_event_new(&supervisor->registry.loop);

	signal(SIGPIPE, SIG_IGN);
	// A file size limit is to fail a write, as a full disk does.
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	for (size_t i = 0; i < ARRAY_LEN(handled); i++)
		sigaddset(&blocked, handled[i]);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	for (size_t i = 0; i < ARRAY_LEN(handled) && result >= 0; i++)
		result = sd_event_add_signal(supervisor->registry.loop, NULL, handled[i], on_signal,
					     supervisor);
	errno = -result;
	return result >= 0 || fail_errno(err, "making the event loop");
}

static bool make_own_folders(const struct own_places *own, struct error *err)
{
	AUTO(mem_release) char *socket = xstrdup(own->socket);

	return folder_make_private(own->state_dir, err) &&
	       folder_make_private(dirname(socket), err);
}

bool supervisor_make_folders(const struct daemon_paths *paths, struct error *err)
{
	// The socket's comes first: if the two are one folder, it has to be the public kind.
	if ((!paths->own || make_own_folders(paths->own, err)) &&
	    (sd_listen_fds(false) > 0 || folder_make_parent(paths->socket, err)) &&
	    folder_make(paths->state_dir, FOLDER_PRIVATE, err) &&
	    (access(paths->state_dir, W_OK | X_OK) == 0 ||
	     fail_errno(err, "writing to %s", paths->state_dir)))
		return true;
	if (err->kind != ERR_DENIED || geteuid() == 0)
		return false;
	return fail(err, ERR_DENIED,
		    "%s. Try again with sudo or, for a daemon of your own, set PROFD_SOCKET and "
		    "PROFD_STATE_DIR to places that you can write to",
		    err->message);
}

char *supervisor_store_path(const struct daemon_paths *paths)
{
	return xasprintf("%s/" STORE_FILE, paths->state_dir);
}

bool supervisor_check_store(const struct daemon_paths *paths, damage_vec *out, struct error *err)
{
	return damage_find(paths->state_dir, out, err);
}

static bool listen_for_clients(struct supervisor *supervisor, struct error *err)
{
	const struct daemon_paths *paths = supervisor->paths;
	const char *lasting = paths->own ? paths->own->lasting_socket : NULL;
	struct error why;

	if (!server_init(&supervisor->server, &supervisor->registry, paths->socket, err))
		return false;
	if (lasting && !server_listen(&supervisor->server, lasting, &why))
		log_line("after a logout this daemon will be out of reach: %s", why.message);
	return true;
}

static bool start(struct supervisor *supervisor, struct error *err)
{
	const struct daemon_paths *paths = supervisor->paths;
	struct registry *registry = &supervisor->registry;
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	return make_loop(supervisor, err) &&
	       supervisor_load_config(paths, &registry->config, err) &&
	       supervisor_make_folders(paths, err) &&
	       store_open(paths->state_dir, &registry->store, err) && persist_load(registry, err) &&
	       listen_for_clients(supervisor, err);
}

static bool serve(struct supervisor *supervisor, struct error *err)
{
	struct registry *registry = &supervisor->registry;

	for (int farewell = 0; farewell < FAREWELL_ROUNDS;) {
		struct round round = round_begin();

		registry_step(registry, &round);
		if (registry->stopping && registry_is_idle(registry)) {
			farewell++;
			registry_retry_store(registry);
			round_again(&round);
		}
		scanner_step(&supervisor->scanner, registry, &round);
		persist_step(registry, &round);
		history_step(&supervisor->history, registry, &round);
		gpu_watch_step(&supervisor->gpu, registry, &round);
		server_step(&supervisor->server, &round);
		int result = sd_event_run(registry->loop, round_timeout_us(&round));

		for (size_t i = 0; result > 0 && i < registry->active.len / RECORDINGS_PER_EVENT;
		     i++)
			result = sd_event_run(registry->loop, 0);
		errno = -result;
		if (result < 0)
			return fail_errno(err, "waiting for events");
	}
	return true;
}

bool supervisor_run(const struct daemon_paths *paths, struct error *err)
{
	struct supervisor supervisor = { .paths = paths };
	bool ok = start(&supervisor, err);

	if (ok) {
		log_line("version " PROFD_VERSION ", pid %d, serving %s", getpid(),
			 supervisor.server.listeners.items[0].own_path
				 ? paths->socket
				 : "the socket that was passed in");
		sd_notify(false, "READY=1");
		ok = serve(&supervisor, err);
		sd_notify(false, "STOPPING=1");
		size_t lost = store_queued_chunks(supervisor.registry.store);

		if (lost)
			log_line("%zu chunks, of about a second each, could not be written and are "
				 "lost",
				 lost);
		log_line("stopped");
	}
	server_deinit(&supervisor.server);
	gpu_watch_deinit(&supervisor.gpu);
	history_deinit(&supervisor.history);
	scanner_deinit(&supervisor.scanner);
	registry_deinit(&supervisor.registry);
	sd_event_unref(supervisor.registry.loop);
	return ok;
}
