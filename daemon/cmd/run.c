/* `profd run`: forks, has the child recorded while it waits, then lets it exec. */
#include "daemon/cmd/attach.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "daemon/cmd/launch.h"
#include "daemon/cmd/lineage.h"
#include "daemon/cmd/relay.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
/* The daemon wants the arguments only for a name and a headline. */
#define ARGUMENTS_SENT_MAX 32
#define ARGUMENT_SENT_MAX_BYTES 256

/* The signal state that we were given, and that the command is to get. */
struct inheritance {
	sigset_t mask;
	struct sigaction on_child;
};

struct child {
	pid_t pid;
	int socket; /* a byte releases it; it answers with an errno, or hangs up by exec */
	struct lineage lineage;
	struct sigaction inherited_on_child;
};

static void child_let_go(struct child *child)
{
	fd_release(&child->socket);
	lineage_deinit(&child->lineage);
}

static bool become_invoker(struct error *err)
{
	const char *gid_text = getenv("SUDO_GID");
	int64_t number;
	uid_t uid;

	if (!attach_sudo_uid(&uid))
		return true;
	const struct passwd *user = getpwuid(uid);

	if (!gid_text || !units_parse_integer(gid_text, 0, UINT32_MAX - 1, &number, NULL))
		number = user ? user->pw_gid : uid;
	gid_t gid = (gid_t)number;

	if ((user ? initgroups(user->pw_name, gid) : setgroups(0, NULL)) < 0 ||
	    setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
		return fail_errno(err, "becoming user %u again", uid);
	return true;
}

static _Noreturn void be_child(int socket, char **command, const struct inheritance *inheritance)
{
	struct error err;
	char go;

	if (TEMP_FAILURE_RETRY(read(socket, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	sigaction(SIGCHLD, &inheritance->on_child, NULL);
	sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
	if (become_invoker(&err)) {
		execvp(command[0], command);
		error_set_errno(&err, "cannot run %s", command[0]);
	}
	if (text_ends_with(command[0], ".py") && access(command[0], R_OK) == 0)
		log_line("%s. Name its interpreter: profd run -- python3 %s", err.message,
			 command[0]);
	else
		log_line("%s", err.message);
	send(socket, &err.os_errno, sizeof(err.os_errno), MSG_NOSIGNAL);
	_exit(err.os_errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static void block_all_signals(sigset_t *out_before)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, out_before);
}

/* Unless it is 0, `daemon` is one that needs a lineage. */
static bool fork_held(char **command, pid_t daemon, struct child *out, struct error *err)
{
	struct inheritance inheritance;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "making a socket");
	AUTO(fd_release) int ours = ends[0];
	AUTO(fd_release) int theirs = ends[1];

	block_all_signals(&inheritance.mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inheritance.on_child);
	if (daemon && !lineage_fork(&out->lineage, daemon, &out->pid, err))
		return false;
	if (!daemon && (out->pid = fork()) < 0)
		return fail_errno(err, "starting a process");
	if (out->pid == 0) {
		fd_release(&ours);
		be_child(theirs, command, &inheritance);
	}
	out->inherited_on_child = inheritance.on_child;
	// While the daemon is being asked a signal may end us, and then the child leaves unrun.
	sigprocmask(SIG_SETMASK, &inheritance.mask, NULL);
	out->socket = fd_take(&ours);
	return true;
}

static json_t *attach_parameters(pid_t pid, char **command)
{
	json_t *words = json_array();

	for (size_t i = 0; command[i] && i < ARGUMENTS_SENT_MAX; i++) {
		AUTO(mem_release)
		char *word = xasprintf("%.*s", ARGUMENT_SENT_MAX_BYTES, command[i]);

		json_array_append_new(words, protocol_text(word));
	}
	return json_pack("{s:o, s:o}", "target", json_sprintf("%d", pid), "will_run", words);
}

/* A connection of its own, since the daemon may have been restarted while the command ran. */
static void conclude(const char *socket, const json_t *attached, pid_t pid, bool ran)
{
	json_t *id = json_object_get(json_object_get(attached, "recording"), "id");
	AUTO(client_deinit) struct client client = CLIENT_INIT;
	AUTO(json_release) json_t *reply = NULL;
	struct error err;

	if (!ran && !reply_outcome_is(attached, "started"))
		return;
	if (!client_connect(&client, socket, &err) ||
	    !client_call(&client, ran ? "Wait" : "Detach",
			 ran ? json_pack("{s:O, s:i}", "id", id, "pid", pid)
			     : json_pack("{s:O, s:b}", "id", id, "discard", true),
			 &reply, &err)) {
		log_line("the last samples of %s may be missing: %s", reply_name(attached),
			 err.message);
	} else if (ran) {
		reply_log_result(reply, "recorded");
		reply_log_notes(reply);
	}
}

/* Forks a child that waits, and has it recorded. If that fails, nothing is left of the child. */
static bool start_recorded(struct client *client, const struct arguments *arguments,
			   struct child *child, json_t **out_reply, struct error *err)
{
	char **command = arguments->operands;

	if (!fork_held(command, lineage_needed_by(client->fd), child, err))
		return false;
	client->enclosure = child->lineage.ancestor < 0 ? NULL : &child->lineage.ancestor;
	bool attached = attach_call(client, arguments, attach_parameters(child->pid, command),
				    out_reply, err);

	client_deinit(client);
	fd_release(&child->lineage.ancestor);
	if (attached)
		return true;
	kill(child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	child_let_go(child);
	sigaction(SIGCHLD, &child->inherited_on_child, NULL);
	return wrap(err, "%s was not run", command[0]);
}

/* The system's daemon measures more, so the user's own serves only where that one will not. */
static bool start_anywhere(const struct arguments *arguments, struct child *child,
			   const char **out_socket, json_t **out_reply, struct error *err)
{
	AUTO(client_deinit) struct client client = CLIENT_INIT;

	*out_socket = PLACES_SYSTEM_SOCKET;
	if (arguments->paths.own && client_connect(&client, *out_socket, NULL)) {
		if (start_recorded(&client, arguments, child, out_reply, err))
			return true;
		if (err->kind != ERR_DENIED)
			return false;
	}
	client_deinit(&client);
	*out_socket = arguments->paths.socket;
	return launch_and_connect(&client, &arguments->paths, err) &&
	       start_recorded(&client, arguments, child, out_reply, err);
}

int command_run(const struct arguments *arguments)
{
	AUTO(child_let_go) struct child child = { .socket = -1, .lineage = LINEAGE_INIT };
	AUTO(json_release) json_t *reply = NULL;
	const char *socket;
	struct error err;
	int exec_errno;

	if (!start_anywhere(arguments, &child, &socket, &reply, &err)) {
		int status = command_failed(&err);

		return child.pid ? EXIT_FAILURE : status;
	}
	if (!reply_outcome_is(reply, "started"))
		log_line(
			"this is inside the recording %s, so %s becomes part of it, with its flags",
			reply_name(reply), arguments->operands[0]);
	block_all_signals(NULL);
	send(child.socket, "", 1, MSG_NOSIGNAL);
	int status = relay_until_exit(child.pid, child.lineage.keeper);
	bool ran = recv(child.socket, &exec_errno, sizeof(exec_errno), MSG_DONTWAIT) <= 0;

	child_let_go(&child);
	conclude(socket, reply, child.pid, ran);
	return relay_exit_status(status);
}
