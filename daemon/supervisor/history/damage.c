#include "daemon/supervisor/history/damage.h"

#include "common/base/io.h"
#include "daemon/ipc/rollup.h"
#include "daemon/store/store.h"
#include "daemon/sys/spawn.h"

#include <bsd/string.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct search {
	int socket; /* to the roll-up; -1 until the first chunk */
	pid_t pid;
	damage_vec *found;
};

static bool start_rollup(struct search *search, struct error *err)
{
	int64_t step_ns = ROLLUP_STEP_VERIFY;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "making a socket");
	AUTO(fd_release) int theirs = ends[1];
	struct spawn spawn = { .arguments = (const char *[]){ "profd", ROLE_FLAG_ROLLUP, NULL },
			       .fds = { theirs, theirs },
			       .fd_count = 2,
			       .log_fd = STDERR_FILENO };

	search->socket = ends[0];
	return spawn_self(&spawn, &search->pid, err) &&
	       io_write_all(search->socket, &step_ns, sizeof(step_ns), err);
}

static void add_damage(damage_vec *found, const struct stored_chunk *chunk)
{
	struct damage first = { chunk->row.recording, chunk->row.start_ns, chunk->row.end_ns,
				.chunks = 1 };

	VEC_EACH(damage, found) {
		if (damage->recording == first.recording) {
			damage->start_ns = MIN(damage->start_ns, first.start_ns);
			damage->end_ns = MAX(damage->end_ns, first.end_ns);
			damage->chunks++;
			return;
		}
	}
	strlcpy(first.name, chunk->recording_name, sizeof(first.name));
	vec_push(found, first);
}

static bool check_chunk(void *context, const struct stored_chunk *chunk, struct error *err)
{
	struct search *search = context;
	uint64_t bytes = chunk->bytes;
	uint8_t intact;

	if ((search->socket < 0 && !start_rollup(search, err)) ||
	    !io_write_all(search->socket, &bytes, sizeof(bytes), err) ||
	    !io_write_all(search->socket, chunk->data, chunk->bytes, err) ||
	    !io_read_exactly(search->socket, &intact, sizeof(intact), err))
		return wrap(err, "checking its chunks");
	if (!intact)
		add_damage(search->found, chunk);
	return true;
}

bool damage_find(const char *folder, damage_vec *out, struct error *err)
{
	struct search search = { .socket = -1, .found = out };
	sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
	bool ok = store_check(folder, check_chunk, &search, err);

	fd_release(&search.socket);
	if (search.pid)
		waitpid(search.pid, NULL, 0);
	signal(SIGPIPE, on_broken_pipe);
	return ok;
}
