#include "daemon/snapshot/reader/snapshot.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/ipc/packet.h"
#include "daemon/python/notebook.h"

#include <poll.h>
#include <string.h>

#define SURVEY_MAX_BYTES ((size_t)64 << 20)
/* The first pause of a process that is not recorded has to get hold of its threads. */
#define ANSWER_PATIENCE_NS (5 * NS_PER_S)
#define PROGRESS_EVERY_NS (100 * NS_PER_MS)
#define LOOK_EVERY_NS (300 * NS_PER_US)
/* A thread that is still running after this much CPU time is in the kernel, or blocks signals. */
#define STUBBORN_CPU_NS (12 * NS_PER_MS)

static int by_tid(const void *a, const void *b)
{
	return ((const struct thread_facts *)a)->tid - ((const struct thread_facts *)b)->tid;
}

bool snapshot_survey(struct snapshot *snapshot, survey *out, struct error *err)
{
	struct channel *channel = snapshot->image->channel;
	AUTO(fd_release) int fd = channel_survey(channel, snapshot->image->id);
	AUTO(buffer_deinit) struct buffer file = { 0 };

	channel_discard_records(channel);
	out->len = 0;
	if (fd < 0 || !io_read_to_end(fd, SURVEY_MAX_BYTES, &file, NULL) || !file.len)
		return fail(err, ERR_NOT_FOUND, "its threads cannot be listed");
	out->len = file.len / sizeof(*out->items);
	vec_reserve(out, out->len);
	memcpy(out->items, file.data, out->len * sizeof(*out->items));
	qsort(out->items, out->len, sizeof(*out->items), by_tid);
	return true;
}

const struct thread_facts *survey_find(const survey *threads, pid_t tid)
{
	struct thread_facts key = { .tid = tid };

	return threads->len ? bsearch(&key, threads->items, threads->len, sizeof(key), by_tid)
			    : NULL;
}

bool survey_thread_was_still(const survey *before, const survey *after, pid_t tid)
{
	const struct thread_facts *first = survey_find(before, tid);
	const struct thread_facts *last = survey_find(after, tid);

	return first && last && first->state != 'R' && first->slices == last->slices;
}

bool survey_was_still(const survey *before, const survey *after)
{
	VEC_EACH(thread, after)
		if (!survey_thread_was_still(before, after, thread->tid))
			return false;
	return before->len == after->len;
}

static void note_end(struct snapshot *snapshot, int64_t held_ns)
{
	map_deinit_and_free(&snapshot->held);
	snapshot->paused = false;
	snapshot->pauses += held_ns > 0;
	snapshot->paused_ns += held_ns;
	snapshot->longest_pause_ns = MAX(snapshot->longest_pause_ns, held_ns);
	snapshot->may_pause_ns = clock_monotonic_ns() + held_ns;
}

/* Takes in one message. False if none comes in time, or ever will. */
static bool hear(struct snapshot *snapshot, int64_t patience_ns)
{
	struct pollfd socket = { .fd = snapshot->pause_socket, .events = POLLIN };
	struct timespec patience = clock_timespec(patience_ns);
	struct pause_message message;

	if (socket.fd < 0 || ppoll(&socket, 1, &patience, NULL) <= 0)
		return false;
	if (packet_receive(socket.fd, &message, sizeof(message), NULL, 0) != PACKET_OK) {
		fd_release(&snapshot->pause_socket);
		note_end(snapshot, 0);
		return false;
	}
	if (message.type == PAUSE_BEGUN) {
		snapshot->paused = true;
		snapshot->ended_as_asked = false;
	} else if (message.type == PAUSE_ENDED || message.type == PAUSE_LAPSED) {
		snapshot->ended_as_asked = message.type == PAUSE_ENDED;
		note_end(snapshot, message.ns);
	} else if (message.type == PAUSE_HELD && message.tid > 0) {
		free(map_remove(&snapshot->held, (uint64_t)message.tid));
		map_put(&snapshot->held, (uint64_t)message.tid,
			xmemdup(&message.registers, sizeof(message.registers)));
	}
	return true;
}

static void catch_up(struct snapshot *snapshot)
{
	while (snapshot->paused && hear(snapshot, 0))
		;
}

static void ask(struct snapshot *snapshot, struct pause_message message)
{
	// If the tracer has gone, the next read says so.
	packet_send(snapshot->pause_socket, &message, sizeof(message), NULL, 0);
}

static bool some_will_stop(const survey *first, const survey *now)
{
	VEC_EACH(thread, now) {
		const struct thread_facts *earlier = survey_find(first, thread->tid);

		if (thread->state == 'R' &&
		    (!earlier || thread->cpu_ns - earlier->cpu_ns < STUBBORN_CPU_NS))
			return true;
	}
	return false;
}

static void await_stops(struct snapshot *snapshot, int64_t until_ns)
{
	survey first = { 0 }, now = { 0 };
	const survey *latest = &first;
	bool listed = snapshot_survey(snapshot, &first, NULL);

	while (listed && snapshot->paused && some_will_stop(&first, latest) &&
	       clock_monotonic_ns() < until_ns) {
		hear(snapshot, LOOK_EVERY_NS);
		catch_up(snapshot);
		listed = snapshot_survey(snapshot, &now, NULL);
		latest = &now;
	}
	vec_deinit(&first);
	vec_deinit(&now);
}

bool snapshot_pause(struct snapshot *snapshot, int64_t most_ns)
{
	snapshot_resume(snapshot);
	int64_t early_ns = snapshot->may_pause_ns - clock_monotonic_ns();
	struct timespec rest = clock_timespec(MAX(early_ns, 0));

	if (snapshot->pause_socket < 0)
		return false;
	ppoll(NULL, 0, &rest, NULL);
	ask(snapshot, (struct pause_message){ .type = PAUSE_BEGIN, .ns = most_ns });
	if (!hear(snapshot, ANSWER_PATIENCE_NS))
		fd_release(&snapshot->pause_socket);
	if (snapshot->paused)
		await_stops(snapshot, clock_monotonic_ns() + MIN(most_ns, PAUSE_MAX_NS) / 2);
	catch_up(snapshot);
	return snapshot->paused;
}

bool snapshot_resume(struct snapshot *snapshot)
{
	catch_up(snapshot);
	if (!snapshot->paused)
		return false;
	ask(snapshot, (struct pause_message){ .type = PAUSE_END });
	while (snapshot->paused && hear(snapshot, ANSWER_PATIENCE_NS))
		;
	if (snapshot->paused) {
		fd_release(&snapshot->pause_socket);
		note_end(snapshot, 0);
	}
	return snapshot->ended_as_asked;
}

const struct captured_registers *snapshot_held(struct snapshot *snapshot, pid_t tid)
{
	catch_up(snapshot);
	return map_get(&snapshot->held, (uint64_t)tid);
}

void snapshot_tell_progress(struct snapshot *snapshot, uint64_t objects)
{
	struct chunk_header header = { .taken = objects };
	int64_t now_ns = clock_monotonic_ns();

	if (now_ns < snapshot->progress_due_ns)
		return;
	snapshot->progress_due_ns = now_ns + PROGRESS_EVERY_NS;
	io_write_all(CONTROL_FD, &header, sizeof(header), NULL);
}

json_t *snapshot_text(const char *text)
{
	AUTO(mem_release) char *valid = text_valid_utf8(text);

	return json_string(valid);
}

json_t *snapshot_frame(const struct objects *objects, const struct code *code, int32_t line)
{
	json_t *frame = json_pack("{s:o, s:o, s:i}", "function", snapshot_text(code->name), "file",
				  snapshot_text(code->file), "line", line);
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (notebook_is_cell(code->file) && notebook_read_line(objects, code->file, line, &text))
		json_object_set_new(frame, "source",
				    snapshot_text(text.data + strspn(text.data, " \t")));
	return frame;
}
