/*
 * Trace events, as Perfetto and Chrome read them, one on each line. Times are microseconds since
 * the Unix epoch, so traces from anywhere line up.
 */
#include "cli/export/export.h"
#include "cli/query/steps.h"
#include "cli/query/trace.h"
#include "common/base/clock.h"

#include <inttypes.h>

/* Above any real pid or tid: for tasks, for a pid that comes twice, and for marks and windows. */
#define MADE_UP_ID 10000000

struct writer {
	FILE *out;
	const struct trace *trace;
	int64_t *pids; /* as written, for each process; 0 for one that has no track */
	struct intern real_pids;
	int64_t next_id;
	char **heads; /* for each function, the start of its events */
};

/* The caller frees it. */
static char *quoted(const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);
	json_t *string = json_string(printable);
	char *literal = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	json_decref(string);
	return literal ?: xstrdup("\"\"");
}

/* Takes over the name. */
static void put_name(FILE *out, const char *what, int64_t pid, int64_t tid, char *name)
{
	AUTO(mem_release) char *literal = quoted(name);

	fprintf(out,
		",\n{\"ph\":\"M\",\"cat\":\"__metadata\",\"name\":\"%s_name\",\"pid\":%" PRId64
		",\"tid\":%" PRId64 ",\"ts\":0,\"args\":{\"name\":%s}}",
		what, pid, tid, literal);
	free(name);
}

static int64_t add_process(struct writer *writer, uint32_t id)
{
	const struct profile *profile = &writer->trace->profile;
	const struct process *process = profile_process(profile, id);
	const char *host = profile_string(profile, process->host);
	uint32_t known = intern_count(&writer->real_pids);

	if (writer->pids[id])
		return writer->pids[id];
	bool unique = process->pid > 0 && process->pid < MADE_UP_ID &&
		      intern_add(&writer->real_pids, &process->pid, sizeof(process->pid)) == known;
	int64_t pid = unique ? process->pid : writer->next_id++;

	for (uint32_t other = 0; other < intern_count(&profile->processes); other++)
		if (!steps_compare_processes(process, profile_process(profile, other)))
			writer->pids[other] = pid;
	put_name(writer->out, "process", pid, 0,
		 xasprintf("%s (pid %d%s%s)", profile_string(profile, process->command),
			   process->pid, *host ? " on " : "", host));
	return pid;
}

static char *head_of(const struct trace *trace, const struct trace_span *span)
{
	AUTO(mem_release) char *name = quoted(trace_span_name(trace, span));

	if (span->kind != SPAN_CALL)
		return xasprintf("\"cat\":\"%s\",\"name\":%s,\"args\":{",
				 span_kind_names[span->kind], name);
	const struct function *function = profile_function(&trace->profile, span->what);
	AUTO(mem_release)
	char *file = quoted(profile_string(&trace->profile, function_home(function)));

	return xasprintf("\"cat\":\"%s\",\"name\":%s,\"args\":{\"file\":%s,\"line\":%d",
			 function->library ? "native" : "python", name, file, function->first_line);
}

/* Both ends are rounded alike, so that spans still nest. */
static void put_span(FILE *out, int64_t pid, int64_t tid, struct span span, const char *head)
{
	int64_t start_us = span.start_ns / NS_PER_US, end_us = span.end_ns / NS_PER_US;

	if (end_us > start_us)
		fprintf(out,
			",\n{\"ph\":\"X\",\"pid\":%" PRId64 ",\"tid\":%" PRId64 ",\"ts\":%" PRId64
			",\"dur\":%" PRId64 ",%s}}",
			pid, tid, start_us, end_us - start_us, head);
}

static void put_track(struct writer *writer, const struct track *track)
{
	const struct trace *trace = writer->trace;
	const struct thread *thread = profile_thread(&trace->profile, track->thread);
	int64_t pid = add_process(writer, thread->process);
	// Readers tell threads apart by their id alone.
	int64_t tid = track->task || pid >= MADE_UP_ID ? writer->next_id++ : thread->tid;

	put_name(writer->out, "thread", pid, tid, trace_track_name(trace, track));
	for (size_t i = track->first; i < track->first + track->count; i++) {
		const struct trace_span *span = &trace->spans.items[i];
		AUTO(mem_release)
		char *window = span->kind != SPAN_CALL ? head_of(trace, span) : NULL;

		if (!window && !writer->heads[span->what])
			writer->heads[span->what] = head_of(trace, span);
		put_span(writer->out, pid, tid, (struct span){ span->start_ns, span->end_ns },
			 window ?: writer->heads[span->what]);
	}
}

static void put_counter(FILE *out, int64_t pid, int64_t time_ns, const char *name, uint64_t bytes)
{
	fprintf(out,
		",\n{\"ph\":\"C\",\"cat\":\"memory\",\"name\":\"%s\",\"pid\":%" PRId64
		",\"tid\":%" PRId64 ",\"ts\":%" PRId64 ",\"args\":{\"bytes\":%" PRIu64 "}}",
		name, pid, pid, time_ns / NS_PER_US, bytes);
}

static void put_memory(const struct writer *writer)
{
	const struct profile *profile = &writer->trace->profile;
	AUTO(rss_deinit) struct rss pss;

	rss_init_pss(&pss, profile);
	VEC_EACH(point, &profile->memory) {
		int64_t pid = writer->pids[point->process];

		if (pid)
			put_counter(writer->out, pid, point->time_ns, "RSS", point->rss_bytes);
		if (pid && pss.is_sum)
			put_counter(writer->out, pid, point->time_ns, "PSS", point->pss_bytes);
		if (pid && profile_find_heap(profile, point->process))
			put_counter(writer->out, pid, point->time_ns, "heap", point->heap_bytes);
	}
}

/* Windows may overlap and spans may not, so each takes the first lane that is free. */
static void put_windows(struct writer *writer, int64_t pid)
{
	const struct profile *profile = &writer->trace->profile;
	struct span extent = profile_extent(profile);
	VEC(int64_t) free_from_ns = { 0 };

	VEC_EACH(window, &profile->windows) {
		struct span span = { MAX(window->start_ns, extent.start_ns),
				     MIN(window->end_ns ?: INT64_MAX, extent.end_ns) };
		AUTO(mem_release) char *name = quoted(profile_string(profile, window->name));
		AUTO(mem_release)
		char *head = xasprintf("\"cat\":\"window\",\"name\":%s,\"args\":{", name);
		size_t lane = 0;

		while (lane < free_from_ns.len && free_from_ns.items[lane] > span.start_ns)
			lane++;
		if (lane == free_from_ns.len) {
			vec_push(&free_from_ns, 0);
			put_name(writer->out, "thread", pid, pid + (int64_t)lane,
				 xstrdup("windows"));
		}
		free_from_ns.items[lane] = span.end_ns;
		put_span(writer->out, pid, pid + (int64_t)lane, span, head);
	}
	vec_deinit(&free_from_ns);
}

static void put_marks(struct writer *writer)
{
	const struct profile *profile = &writer->trace->profile;
	int64_t pid = writer->next_id;

	if (profile->marks.len || profile->windows.len)
		put_name(writer->out, "process", pid, 0, xstrdup("marks and windows"));
	VEC_EACH(mark, &profile->marks) {
		AUTO(mem_release) char *name = quoted(profile_string(profile, mark->name));

		fprintf(writer->out,
			",\n{\"ph\":\"i\",\"s\":\"g\",\"cat\":\"mark\",\"name\":%s,\"pid\":%" PRId64
			",\"tid\":%" PRId64 ",\"ts\":%" PRId64 ",\"args\":{}}",
			name, pid, pid, mark->time_ns / NS_PER_US);
	}
	put_windows(writer, pid);
}

bool chrometrace_render(FILE *out, const struct export_job *job, struct error *err)
{
	const struct answer *answer = job->answer;
	AUTO(trace_deinit) struct trace trace;

	trace_init(&trace, answer->whole, &answer->query.filter);
	if (!trace_check(&trace, answer->whole, answer->recording, err))
		return false;
	uint32_t functions = intern_count(&trace.profile.functions);
	AUTO(mem_release)
	int64_t *pids = xcalloc(intern_count(&trace.profile.processes), sizeof(*pids));
	AUTO(mem_release) char **heads = xcalloc(functions, sizeof(*heads));
	struct writer writer = { out, &trace, pids, .next_id = MADE_UP_ID, .heads = heads };

	fprintf(out,
		"{\"displayTimeUnit\":\"ms\",\"otherData\":{\"creator\":\"profd\",\"interval_ms\":%"
		"g,"
		"\"note\":\"" TRACE_CAVEAT "\"},\"traceEvents\":[\n"
		"{\"ph\":\"M\",\"cat\":\"__metadata\",\"name\":\"process_labels\",\"pid\":%d,"
		"\"tid\":0,"
		"\"ts\":0,\"args\":{\"labels\":\"" TRACE_CAVEAT "\"}}",
		(double)answer_sample_ns(answer) / NS_PER_MS,
		profile_process(&trace.profile,
				profile_thread(&trace.profile, trace.tracks.items->thread)->process)
			->pid);
	VEC_EACH(track, &trace.tracks)
		put_track(&writer, track);
	put_memory(&writer);
	put_marks(&writer);
	fputs("\n]}\n", out);
	for (uint32_t id = 0; id < functions; id++)
		free(heads[id]);
	intern_deinit(&writer.real_pids);
	return true;
}
