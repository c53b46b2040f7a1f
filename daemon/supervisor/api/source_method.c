#include "daemon/supervisor/api/source_method.h"

#include "common/proto/protocol.h"
#include "daemon/store/sources.h"

/* An answer is whole or refused, since one without its doubts would be wrong. */
#define ROWS_MAX 20000
#define ANSWER_MAX_BYTES ((size_t)4 << 20)

struct answer {
	const struct call *call;
	struct buffer frames;
	size_t rows;
	int64_t source; /* that `runs` and `doubts` are being gathered for, or 0 */
	json_t *runs, *doubts;
};

static bool end_version(struct answer *answer, struct error *err)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (!answer->source)
		return true;
	if (!sources_read_text(answer->call->registry->store, answer->source, &text, err))
		return false;
	AUTO(json_release)
	json_t *part = json_pack("{s:b, s:{s:I, s:O, s:O}}", "continues", true, "parameters",
				 "bytes", (json_int_t)text.len, "processes", answer->runs, "doubts",
				 answer->doubts);

	protocol_append_frame(&answer->frames, part);
	if (text.len)
		buffer_append(&answer->frames, text.data, text.len);
	json_array_clear(answer->runs);
	json_array_clear(answer->doubts);
	return true;
}

static bool may_see(const struct call *call, const struct run_row *row)
{
	enum action needed = row->is_public ? ACTION_SEE_ALL : ACTION_SEE_ALL_SOURCE;

	return row->uid == call->peer->uid ||
	       registry_allows(call->registry, call->peer, needed, call->recording);
}

static bool add_row(void *context, const struct run_row *row, struct error *err)
{
	struct answer *answer = context;

	if (!may_see(answer->call, row))
		return true;
	if (++answer->rows > ROWS_MAX || answer->frames.len > ANSWER_MAX_BYTES)
		return fail(err, ERR_LIMIT, "too many processes or versions; narrow the range");
	if (row->source != answer->source && !end_version(answer, err))
		return false;
	answer->source = row->source;
	json_t *json =
		json_pack("{s:i, s:I}", "pid", row->pid, "start_ns", (json_int_t)row->start_ns);

	if (row->first_line) {
		json_object_set_new(json, "first_line", json_integer(row->first_line));
		json_object_set_new(json, "last_line", json_integer(row->last_line));
	}
	json_array_append_new(row->first_line ? answer->doubts : answer->runs, json);
	return true;
}

bool method_source(struct call *call, struct round *round, struct error *err)
{
	const struct request *request = &call->request;
	struct source_filter filter = { call->recording->id, request->file, request->since_ns,
					request->until_ns };
	AUTO(json_release) json_t *runs = json_array();
	AUTO(json_release) json_t *doubts = json_array();
	struct answer answer = { .call = call, .runs = runs, .doubts = doubts };

	(void)round;
	if (!request->file)
		return fail(err, ERR_USAGE, "Source needs a file");
	if (call->registry->store_failure.message[0])
		return fail(err, ERR_UNAVAILABLE, "the store cannot be written, and so is behind");
	bool ok = !call->registry->config.keep_source ||
		  (sources_each_run(call->registry->store, &filter, add_row, &answer, err) &&
		   end_version(&answer, err));

	if (ok && answer.frames.len)
		buffer_append(call->output, answer.frames.data, answer.frames.len);
	buffer_deinit(&answer.frames);
	return ok && call_reply(call, json_object());
}
