#include "common/proto/places.h"

#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/proto/client.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SYSTEM_FOLDER "/run/profd"
#define SOCKET_FILE "profd.sock"

const char *places_named_socket(const char *flag)
{
	const char *path = flag ? flag : getenv("PROFD_SOCKET");

	return path && *path ? path : NULL;
}

/* The XDG specification says to ignore a relative path. */
static const char *absolute_variable(const char *name)
{
	const char *path = getenv(name);

	return path && *path == '/' ? path : NULL;
}

/* Under su or sudo -u, the variables may still name the folders of the user before. */
static bool is_ours(const char *folder)
{
	struct stat found;

	return folder && stat(folder, &found) == 0 && found.st_uid == geteuid();
}

static char *path_in_home(const char *variable, const char *usual, const char *rest)
{
	const char *home = absolute_variable("HOME");

	if (absolute_variable(variable))
		return xasprintf("%s/%s", absolute_variable(variable), rest);
	const struct passwd *user = is_ours(home) ? NULL : getpwuid(geteuid());

	if (user && is_ours(user->pw_dir))
		home = user->pw_dir;
	return home ? xasprintf("%s/%s/%s", home, usual, rest) : NULL;
}

static char *runtime_socket(void)
{
	AUTO(mem_release) char *usual = xasprintf("/run/user/%u", geteuid());
	const char *folder = absolute_variable("XDG_RUNTIME_DIR");

	if (!is_ours(folder))
		folder = usual;
	return is_ours(folder) ? xasprintf("%s/profd/" SOCKET_FILE, folder) : NULL;
}

static bool answers(const char *socket)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;

	return client_connect(&client, socket, NULL);
}

static void find_own(struct own_places *own)
{
	if (geteuid() == 0 || access(SYSTEM_FOLDER, W_OK) == 0)
		return;
	own->state_dir = path_in_home("XDG_STATE_HOME", ".local/state", "profd");
	if (!own->state_dir)
		return;
	own->config = path_in_home("XDG_CONFIG_HOME", ".config", "profd/profd.conf");
	char *lasting = xasprintf("%s/" SOCKET_FILE, own->state_dir), *runtime = runtime_socket();

	if (runtime && (answers(runtime) || !answers(lasting))) {
		own->socket = runtime;
		own->lasting_socket = lasting;
	} else {
		own->socket = lasting;
		free(runtime);
	}
}

const struct own_places *places_own(void)
{
	static struct own_places own;

	if (!own.socket)
		find_own(&own);
	return own.socket ? &own : NULL;
}

struct socket_list places_sockets(const char *flag)
{
	const char *named = places_named_socket(flag);
	const struct own_places *own = named ? NULL : places_own();

	if (!own || !is_ours(own->state_dir))
		return (struct socket_list){ { named ? named : PLACES_SYSTEM_SOCKET }, 1 };
	return (struct socket_list){ { own->socket, PLACES_SYSTEM_SOCKET },
				     access(PLACES_SYSTEM_SOCKET, F_OK) == 0 ? 2 : 1 };
}

const char *places_main_socket(const char *flag)
{
	struct socket_list sockets = places_sockets(flag);

	return sockets.paths[sockets.count - 1];
}
