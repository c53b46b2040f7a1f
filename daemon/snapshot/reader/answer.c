#include "daemon/snapshot/reader/answer.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/ipc/packet.h"
#include "daemon/reader/model/probe.h"
#include "daemon/snapshot/reader/census.h"
#include "daemon/snapshot/reader/dump.h"
#include "daemon/snapshot/reader/holders.h"
#include "daemon/snapshot/reader/memory.h"
#include "daemon/snapshot/reader/tasks.h"
#include "daemon/sys/sandbox.h"

#include <signal.h>
#include <sys/resource.h>

static const struct kind {
	const char *name;
	snapshot_fn *answer;
} kinds[] = {
	{ "census", census_answer }, { "dump", dump_answer },	{ "holders", holders_answer },
	{ "memory", memory_answer }, { "tasks", tasks_answer }, { NULL, NULL },
};

static json_t *seconds(int64_t ns)
{
	return json_real((double)ns / NS_PER_S);
}

static void describe_process(const struct snapshot *snapshot, json_t *answer)
{
	const struct tally_process *process = &snapshot->image->process;

	json_object_set_new(answer, "command", snapshot_text(process->command));
	json_object_set_new(answer, "directory", snapshot_text(process->directory));
	json_object_set_new(answer, "python", snapshot_text(process->python));
	json_object_set_new(answer, "start_ns", json_integer(process->facts.start_ns));
	json_object_set_new(answer, "uid", json_integer(process->facts.uid));
	json_object_set_new(answer, "own_root", json_boolean(process->facts.own_root));
	json_object_set_new(answer, "pauses", json_integer(snapshot->pauses));
	json_object_set_new(answer, "paused_s", seconds(snapshot->paused_ns));
	json_object_set_new(answer, "longest_pause_s", seconds(snapshot->longest_pause_ns));
}

static bool run_handler(struct snapshot *snapshot, const char *name, json_t *answer,
			struct error *err)
{
	const struct kind *kind = kinds;

	while (kind->name && !text_equal(kind->name, name))
		kind++;
	if (!kind->name)
		return fail(err, ERR_UNSUPPORTED,
			    "this profd takes no snapshot of the kind \"%s\"; if it was upgraded, "
			    "restart it",
			    name);
	json_object_set_new(answer, "time_ns", json_integer(clock_wall_ns()));
	bool ok = kind->answer(snapshot, answer, err);

	snapshot_resume(snapshot);
	if (!remote_file_alive(snapshot->image->mem.fd))
		return fail(err, ERR_NOT_FOUND, "it exited, or began another program, meanwhile");
	describe_process(snapshot, answer);
	return ok;
}

static void send_answer(struct snapshot *snapshot, const char *kind)
{
	json_t *answer = json_object();
	struct error err = { 0 };
	char *text = NULL;

	if (run_handler(snapshot, kind, answer, &err)) {
		text = json_dumps(answer, JSON_COMPACT | JSON_REAL_PRECISION(12));
		error_set(&err, ERR_LIMIT, "the answer would take more than %d MiB",
			  READER_CHUNK_MAX_BYTES >> 20);
	}
	if (!text || strlen(text) > READER_CHUNK_MAX_BYTES) {
		free(text);
		json_object_clear(answer);
		json_object_set_new(answer, "error", snapshot_text(err.message));
		text = json_dumps(answer, JSON_COMPACT);
	}
	struct chunk_header header = { .bytes = strlen(text) };

	if (io_write_all(CONTROL_FD, &header, sizeof(header), NULL))
		io_write_all(CONTROL_FD, text, header.bytes, NULL);
	free(text);
	json_decref(answer);
}

/* Gives a verdict on each image that the tracer offers. NULL if it leaves before one is Python. */
static struct image *await_python(struct channel *channel, struct shelf *shelf)
{
	struct probe_memory memory = { 0 };
	struct ring *ring = &channel->ring;

	while (channel_wait(channel)) {
		for (const struct record *record;
		     ring->shared && (record = ring_peek(ring, ring_end(ring)));) {
			struct record_open open = { 0 };

			memcpy(&open, record, MIN(record->bytes, sizeof(open)));
			ring_consume(ring, record);
			if (open.header.type != RECORD_OPEN)
				continue;
			struct image *image = image_create(channel, &open);
			struct to_tracer answer = { .type = LINK_VERDICT, .image = image->id };

			answer.verdict = probe_image(image, &open, shelf, &memory);
			channel_send(channel, &answer);
			if (answer.verdict.kind == VERDICT_PYTHON)
				return image;
			image_destroy(image);
		}
	}
	return NULL;
}

int snapshot_reader_main(void)
{
	static const struct rlimit cpu = { SNAPSHOT_PATIENCE_S, SNAPSHOT_PATIENCE_S };
	struct channel channel = { .socket = READER_TRACER_FD };
	struct shelf shelf = { 0 };
	struct snapshot snapshot = { .shelf = &shelf };
	struct snapshot_request request;
	int sockets[2];
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	// This holds even if the supervisor has gone.
	setrlimit(RLIMIT_CPU, &cpu);
	json_object_seed(0);
	if (!sandbox_enter(&err)) {
		log_line("%s", err.message);
		return EXIT_FAILURE;
	}
	if (packet_receive(CONTROL_FD, &request, sizeof(request), sockets, ARRAY_LEN(sockets)) !=
	    PACKET_OK)
		_exit(EXIT_FAILURE);
	snapshot.pause_socket = sockets[0];
	snapshot.blocks_socket = sockets[1];
	snapshot.options = json_loads(request.options, 0, NULL);
	snapshot.image = await_python(&channel, &shelf);
	if (snapshot.image)
		send_answer(&snapshot, request.kind);
	fd_release(&snapshot.pause_socket);
	while (channel_wait(&channel))
		channel_discard_records(&channel);
	// Exit handlers, a sanitizer's above all, expect more than the sandbox allows.
	_exit(EXIT_SUCCESS);
}
