#include "cli/fleet/ask.h"

#include <inttypes.h>

#define IS_LONG "(end_ns > start_ns + 90000000000)"
/* A sum's samples overstep its slot by under a second. */
#define FIRST_MINUTE "intDiv(start_ns + 2000000000, 60000000000)"
#define LAST_MINUTE "intDiv(end_ns - 2000000000, 60000000000)"
/* Which of a process's states a rule keeps, as in profile_merge. */
#define LATEST "state_time"
#define HIGHEST "(state_peak, -toInt64(state_peak_time))"
#define STATES                                                                                 \
	"heap_process AS process, heap_time_ns AS state_time, heap_peak_bytes AS state_peak, " \
	"heap_peak_ns AS state_peak_time"

/* The parts that most queries have. */
struct clauses {
	char *all, *local; /* the slices of all shards, and of the one that runs a subquery */
	char *when, *where, *piece;
	char *streams; /* for the primary key, so that others' arrays are not read */
};

static struct clauses clauses_for(const struct question *question)
{
	char *when = xasprintf("time >= toDateTime(%u) AND time <= toDateTime(%u)",
			       question->first_s, question->last_s);

	char *local = schema_local_table(question->server, question->schema, TABLE_SLICES);

	return (struct clauses){
		.streams = xasprintf("%s AND stream IN (SELECT stream FROM %s WHERE %s AND %s)",
				     when, local, when, question->condition),
		.all = xasprintf("`%s`.slices", question->server->address.database),
		.local = local,
		.when = when,
		.where = xasprintf("%s AND %s", when, question->condition),
		.piece = question->step_s
				 ? xasprintf("toUInt64(intDiv(toUInt32(time), %u) * 2 + " IS_LONG
					     ")",
					     question->step_s)
				 : xstrdup("materialize(toUInt64(0))"),
	};
}

static void clauses_deinit(struct clauses *sql)
{
	free(sql->all);
	free(sql->local);
	free(sql->when);
	free(sql->where);
	free(sql->piece);
	free(sql->streams);
}

bool ask_survey(const struct question *question, struct reply *out, struct error *err)
{
	AUTO(clauses_deinit) struct clauses sql = clauses_for(question);

	return server_ask(question->server, out, err,
			  "SELECT uniqExact(host), min(start_ns), max(end_ns), max(rate_hz), "
			  "max(cores), groupUniqArrayArray(measured) FROM %s FINAL WHERE %s",
			  sql.all, sql.where);
}

bool ask_minutes(const struct question *question, struct reply *out, struct error *err)
{
	AUTO(clauses_deinit) struct clauses sql = clauses_for(question);
	AUTO(buffer_deinit) struct buffer inner = { 0 };
	AUTO(buffer_deinit) struct buffer outer = { 0 };

	for (size_t id = 0; id < COUNTER_COUNT; id++) {
		if (id < COUNTER_QUOTA_PERIODS || question->schema->has_throttling)
			buffer_printf(&inner, ", sum(count_%s) AS c%zu", counters[id].name, id);
		else
			buffer_printf(&inner, ", sum(toUInt64(0)) AS c%zu", id);
		buffer_printf(&outer, ", sum(c%zu)", id);
	}
	return server_ask(
		question->server, out, err,
		"SELECT piece, min(began), max(ended), count(), sum(recorded)%s FROM ("
		"SELECT %s AS piece, time, cityHash64(host) AS machine, min(start_ns) AS "
		"began, max(end_ns) AS ended, max(recorded_ns) AS recorded%s FROM %s FINAL "
		"WHERE %s GROUP BY piece, time, machine) GROUP BY piece, time ORDER BY "
		"piece, time",
		outer.data, sql.piece, inner.data, sql.all, sql.where);
}

bool ask_memory(const struct question *question, struct reply *out, struct error *err)
{
	AUTO(clauses_deinit) struct clauses sql = clauses_for(question);
	// A sum that leaves out a slice whose PSS is unknown would be too low.
	const char *pss = question->schema->has_pss
				  ? "sum(pss_bytes) * (min(max_pss_bytes) > 0), "
				    "sum(max_pss_bytes) * (min(max_pss_bytes) > 0)"
				  : "toUInt64(0) AS no_pss, toUInt64(0) AS no_max_pss";

	// A long slice counts in each of its minutes.
	return server_ask(
		question->server, out, err,
		"SELECT toUInt64(max(least(end_ns, toUInt64(minute + 1) * 60000000000))) AS "
		"moment, "
		"count(), sum(rss_bytes), sum(max_rss_bytes), sum(heap_bytes), "
		"sum(max_heap_bytes), "
		"%s FROM %s FINAL ARRAY JOIN range(toUInt32(if(" IS_LONG
		", least(toInt64(" LAST_MINUTE " - " FIRST_MINUTE
		"), 1440) + 1, 1))) AS later WHERE %s AND max_rss_bytes > 0 GROUP "
		"BY (if(" IS_LONG ", toUInt64(" FIRST_MINUTE
		"), toUInt64(intDiv(toUInt32(time), 60))) + later) AS minute ORDER BY moment",
		pss, sql.all, sql.where);
}

uint64_t ask_columns(const struct question *question, enum column_merge rule)
{
	uint64_t wanted = 0;

	for (enum column_id id = 0; id < STORED_COLUMN_COUNT; id++)
		if ((schema_is_held(id) ? columns[id].merge : MERGE_SUM) == rule)
			wanted |= COLUMN_BIT(id);
	return wanted & question->measured;
}

/* All arrays get one length, which is 0 in a slice that is not wanted: WHERE comes too late. */
static char *list_arrays(const struct question *question, enum column_merge rule)
{
	const char *prefix = rule == MERGE_SUM ? "row" : "held";
	AUTO(mem_release)
	char *size = xasprintf("if(%s, length(%s_stack), 0)", question->condition, prefix);
	struct buffer list = { 0 };

	buffer_printf(&list, "arrayResize(%s_stack, %s) AS stack", prefix, size);
	if (question->tasks)
		buffer_printf(&list, ", arrayResize(%s_task, %s) AS task", prefix, size);
	if (question->endpoints)
		buffer_printf(&list, ", arrayResize(%s_endpoint, %s) AS endpoint", prefix, size);
	if (question->windows)
		buffer_printf(&list, ", arrayResize(%s_windows, %s) AS windows", prefix, size);
	if (question->threads)
		buffer_printf(&list, ", arrayResize(%s_thread, %s) AS thread", prefix, size);
	if (rule != MERGE_SUM)
		buffer_printf(&list, ", arrayResize(held_process, %s) AS holder", size);
	else if (question->births)
		buffer_printf(&list, ", arrayResize(row_born, %s) AS born", size);
	for (enum column_id id = 0; id < STORED_COLUMN_COUNT; id++) {
		AUTO(mem_release) char *name = schema_array_name(id);

		if (ask_columns(question, rule) & COLUMN_BIT(id))
			buffer_printf(&list, ", arrayResize(%s, %s) AS v%u", name, size, id);
	}
	return buffer_take(&list);
}

/* One without an expression is blank, and no key: grouping by numbers alone is much faster. */
static void add_key(struct buffer *select, struct buffer *keys, const char *name,
		    const char *expression, const char *blank)
{
	buffer_printf(select, ", %s AS %s", expression ? expression : blank, name);
	if (expression)
		buffer_printf(keys, ", %s", name);
}

bool ask_rows(const struct question *question, enum column_merge rule, struct reply *out,
	      struct error *err)
{
	AUTO(clauses_deinit) struct clauses sql = clauses_for(question);
	AUTO(mem_release) char *arrays = list_arrays(question, rule);
	AUTO(mem_release)
	char *birth = xasprintf("toUInt64(if(born < %u, 0, intDiv(born, %u) * %u))",
				question->first_s, question->step_s, question->step_s);
	AUTO(buffer_deinit) struct buffer text = { 0 };
	AUTO(buffer_deinit) struct buffer keys = { 0 };

	if (!ask_columns(question, rule))
		return true;
	buffer_printf(&text, "SELECT %s AS piece", sql.piece);
	buffer_puts(&keys, "piece");
	add_key(&text, &keys, "owner", question->group, "''");
	add_key(&text, &keys, "birth", question->births && rule == MERGE_SUM ? birth : NULL,
		"toUInt64(0)");
	add_key(&text, &keys, "place", question->stack, "toUInt64(0)");
	add_key(&text, &keys, "thread_name", question->threads ? "thread" : NULL, "''");
	add_key(&text, &keys, "task_name", question->tasks ? "task" : NULL, "''");
	add_key(&text, &keys, "endpoint_name", question->endpoints ? "endpoint" : NULL, "''");
	add_key(&text, &keys, "window_names", question->windows ? "windows" : NULL, "''");
	for (enum column_id id = 0; id < STORED_COLUMN_COUNT; id++)
		if (ask_columns(question, rule) & COLUMN_BIT(id))
			buffer_printf(&text, ", %s(v%u)",
				      columns[id].merge == MERGE_MAX ? "max" : "sum", id);
	buffer_printf(&text, " FROM %s FINAL ARRAY JOIN %s WHERE %s", sql.all, arrays, sql.streams);
	if (rule != MERGE_SUM)
		buffer_printf(
			&text,
			" AND (holder, first_id) IN (SELECT process, argMax(first_id, %s) FROM "
			"%s FINAL ARRAY JOIN " STATES " WHERE %s GROUP BY %s, process)",
			rule == MERGE_LATEST ? LATEST : HIGHEST, sql.local, sql.where, sql.piece);
	return server_ask(question->server, out, err, "%s GROUP BY %s ORDER BY piece", text.data,
			  keys.data);
}

bool ask_heaps(const struct question *question, struct reply *out, struct error *err)
{
	AUTO(clauses_deinit) struct clauses sql = clauses_for(question);

	return server_ask(
		question->server, out, err,
		"SELECT piece, owner, min(a), max(b), max(c), sum(d), sum(e), sum(f), sum(g), "
		"max(h) "
		"FROM (SELECT %s AS piece, %s AS owner, min(since) AS a, max(state_time) AS b, "
		"argMax(state_peak_time, " HIGHEST ") AS c, argMax(live_size, " LATEST ") AS d, "
		"argMax(python_live, " LATEST ") AS e, max(state_peak) AS f, "
		"argMax(python_peak, " HIGHEST
		") AS g, max(distance) AS h FROM %s FINAL ARRAY JOIN " STATES
		", heap_since_ns AS since, heap_live_bytes AS live_size, heap_python_live_bytes AS "
		"python_live, heap_python_peak_bytes AS python_peak, heap_interval_bytes AS "
		"distance "
		"WHERE %s GROUP BY piece, owner, process) GROUP BY piece, owner ORDER BY piece",
		sql.piece, question->group ? question->group : "materialize('')", sql.all,
		sql.where);
}

bool ask_windows(const struct question *question, struct reply *out, struct error *err)
{
	AUTO(clauses_deinit) struct clauses sql = clauses_for(question);

	// The least of a sum in which nothing closed is 0, and must not win.
	return server_ask(
		question->server, out, err,
		"SELECT %s AS piece, name, min(began), max(ended), sum(whole), minIf(shortest, "
		"notEmpty(buckets)), max(longest), sum(held), sumMap(buckets, counts) "
		"FROM %s FINAL ARRAY JOIN window_name AS name, window_start_ns AS began, "
		"window_end_ns AS ended, window_total_ns AS whole, window_min_ns AS shortest, "
		"window_max_ns AS longest, window_open_ns AS held, window_buckets AS buckets, "
		"window_counts AS counts "
		"WHERE %s GROUP BY piece, name ORDER BY piece",
		sql.piece, sql.all, sql.where);
}

bool ask_endpoints(const struct question *question, struct reply *out, struct error *err)
{
	AUTO(clauses_deinit) struct clauses sql = clauses_for(question);

	return server_ask(question->server, out, err,
			  "SELECT groupUniqArrayArray(arrayConcat(row_endpoint, request_endpoint)) "
			  "FROM %s FINAL WHERE %s",
			  sql.all, sql.where);
}

bool ask_requests(const struct question *question, const char *condition, size_t limit,
		  struct reply *out, struct error *err)
{
	AUTO(clauses_deinit) struct clauses sql = clauses_for(question);

	return server_ask(
		question->server, out, err,
		"SELECT began, ended, unseen, marks, host, pid, tid, thread, task, endpoint, parts "
		"FROM %s FINAL ARRAY JOIN request_start_ns AS began, request_end_ns AS ended, "
		"request_unseen_ns AS unseen, request_flags AS marks, request_pid AS pid, "
		"request_tid AS tid, request_thread AS thread, request_task AS task, "
		"request_endpoint AS endpoint, request_parts AS parts WHERE %s AND %s ORDER BY "
		"ended - began DESC, began, tid LIMIT %zu",
		sql.all, sql.where, condition, limit);
}

static char *days_of(const struct question *question)
{
	return xasprintf("time >= toDateTime(%u) AND time <= toDateTime(%u)",
			 question->first_s / DAY_S * DAY_S, question->last_s);
}

/* A condition on `stacks`. Without FINAL it may take a few more than are needed. */
static char *stacks_in_use(const struct question *question)
{
	AUTO(clauses_deinit) struct clauses sql = clauses_for(question);
	AUTO(mem_release) char *days = days_of(question);

	if (question->request_stacks)
		return xasprintf("%s AND id IN (SELECT arrayJoin(arrayFilter((number, place) -> "
				 "place %% %d = 1, parts, arrayEnumerate(parts))) FROM %s ARRAY "
				 "JOIN request_parts AS parts WHERE %s)",
				 days, REQUEST_PART_NUMBERS, sql.local, sql.where);
	return xasprintf(
		"%s AND id IN (SELECT arrayJoin(if(%s, arrayConcat(row_stack, held_stack), "
		"emptyArrayUInt64())) FROM %s WHERE %s)",
		days, question->condition, sql.local, sql.streams);
}

bool ask_stacks(const struct question *question, struct reply *out, struct error *err)
{
	AUTO(mem_release) char *wanted = stacks_in_use(question);

	return server_ask(question->server, out, err,
			  "SELECT id, any(frame_ids) FROM `%s`.stacks WHERE %s GROUP BY id",
			  question->server->address.database, wanted);
}

bool ask_frames(const struct question *question, struct reply *out, struct error *err)
{
	AUTO(mem_release)
	char *stacks = schema_local_table(question->server, question->schema, TABLE_STACKS);
	AUTO(mem_release) char *wanted = stacks_in_use(question);
	AUTO(mem_release) char *days = days_of(question);

	return server_ask(question->server, out, err,
			  "SELECT id, any(function), any(file), any(library), any(opcode), "
			  "any(first_line), any(line), any(code_offset) FROM `%s`.frames WHERE %s "
			  "AND id IN (SELECT arrayJoin(frame_ids) FROM %s WHERE %s) GROUP BY id",
			  question->server->address.database, days, stacks, wanted);
}
