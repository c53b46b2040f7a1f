#include "cli/fleet/schema.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

#include <inttypes.h>

/* Rises when a profctl that knows only the last one would misread the tables. */
#define SCHEMA_VERSION 1
#define NUMBER "UInt64"
#define NUMBERS "Array(UInt64)"
#define TEXTS "Array(String)"

const char *const table_names[TABLE_COUNT] = { "frames", "stacks", "slices" };

/* Each is a type, and then the names of fields that have it. The column table adds to `slices`. */
struct fields {
	const char *type, *names;
};

static const struct fields frame_fields[] = {
	{ "DateTime", "time" },
	{ NUMBER, "stream id" },
	{ "String", "function file library opcode" },
	{ "Int64", "first_line line code_offset" },
	{ 0 },
};

static const struct fields stack_fields[] = {
	{ "DateTime", "time" },
	{ NUMBER, "stream id" },
	{ NUMBERS, "frame_ids" },
	{ 0 },
};

static const struct fields slice_fields[] = {
	{ "DateTime", "time" },
	{ NUMBER, "stream first_id last_id version" },
	{ "String", "host service" },
	{ TEXTS, "label_keys label_values measured" },
	{ NUMBER, "start_ns end_ns recorded_ns rate_hz cores" },
	{ NUMBER, "rss_bytes max_rss_bytes heap_bytes max_heap_bytes pss_bytes max_pss_bytes" },
	{ NUMBERS, "heap_process heap_since_ns heap_time_ns heap_peak_ns heap_live_bytes" },
	{ NUMBERS, "heap_python_live_bytes heap_peak_bytes heap_python_peak_bytes" },
	{ NUMBERS, "heap_interval_bytes row_born row_stack" },
	{ TEXTS, "row_thread row_task row_endpoint row_windows" },
	{ NUMBERS, "held_process held_stack" },
	{ TEXTS, "held_thread held_task held_endpoint held_windows" },
	{ NUMBERS, "request_start_ns request_end_ns request_unseen_ns request_flags" },
	{ NUMBERS, "request_pid request_tid" },
	{ TEXTS, "request_thread request_task request_endpoint" },
	{ "Array(" NUMBERS ")", "request_parts" },
	{ TEXTS, "window_name" },
	{ NUMBERS, "window_start_ns window_end_ns window_total_ns window_min_ns window_max_ns" },
	{ "Array(Int64)", "window_open_ns" },
	{ "Array(" NUMBERS ")", "window_buckets window_counts" },
	{ 0 },
};

static const struct table_kind {
	const struct fields *fields;
	const char *engine, *order;
	int granularity;
} kinds[TABLE_COUNT] = {
	[TABLE_FRAMES] = { frame_fields, "ReplacingMergeTree()", "id", 1024 },
	[TABLE_STACKS] = { stack_fields, "ReplacingMergeTree()", "id", 1024 },
	// Both an hour of all streams and all hours of a stream are then a few granules.
	[TABLE_SLICES] = { slice_fields, "ReplacingMergeTree(version)",
			   "(toStartOfHour(time), stream, first_id, time)", 32 },
};

struct field {
	char *name;
	const char *type;
};

typedef VEC(struct field) field_vec;

static void fields_deinit(field_vec *fields)
{
	VEC_EACH(field, fields)
		free(field->name);
	vec_deinit(fields);
}

char *schema_array_name(enum column_id id)
{
	const char *name = columns[id].name;
	bool seconds = columns[id].unit == UNIT_NS && text_ends_with(name, "_s");

	return xasprintf("%s_%.*s%s", schema_is_held(id) ? "held" : "row",
			 (int)strlen(name) - seconds, name, seconds ? "ns" : "");
}

static field_vec fields_of(enum table_id table)
{
	field_vec all = { 0 };

	for (const struct fields *fields = kinds[table].fields; fields->type; fields++) {
		for (const char *name = fields->names; *name; name += strspn(name, " ")) {
			size_t len = strcspn(name, " ");

			vec_push(&all,
				 (struct field){ xasprintf("%.*s", (int)len, name), fields->type });
			name += len;
		}
	}
	if (table != TABLE_SLICES)
		return all;
	for (size_t id = 0; id < COUNTER_COUNT; id++)
		vec_push(&all, (struct field){ xasprintf("count_%s", counters[id].name), NUMBER });
	for (enum column_id id = 0; id < STORED_COLUMN_COUNT; id++)
		vec_push(&all, (struct field){ schema_array_name(id), NUMBERS });
	return all;
}

static char *list_fields(enum table_id table, bool typed)
{
	AUTO(fields_deinit) field_vec fields = fields_of(table);
	struct buffer list = { 0 };

	VEC_EACH(field, &fields)
		buffer_printf(&list, "%s%s%s%s", list.len ? "," : "", field->name, typed ? " " : "",
			      typed ? field->type : "");
	return buffer_take(&list);
}

char *schema_field_names(enum table_id table)
{
	return list_fields(table, false);
}

char *schema_local_table(const struct server *server, const struct schema *schema,
			 enum table_id table)
{
	return xasprintf("`%s`.%s%s", server->address.database, table_names[table],
			 schema->shards ? "_local" : "");
}

bool schema_read(struct server *server, struct schema *out, struct error *err)
{
	AUTO(reply_deinit) struct reply reply = { 0 };

	if (!server_ask(server, &reply, err,
			"SELECT max(version), argMax(shards, written_ns), max(dropped_s) FROM "
			"`%s`.layout",
			server->address.database))
		return false;
	uint64_t version = reply_number(&reply);

	out->shards = reply_number(&reply);
	out->dropped_s = reply_number(&reply);
	reply.damaged |= reply_has_more(&reply) || out->dropped_s > UINT32_MAX;
	if (!reply_check(&reply, err))
		return wrap(err, "%s", server->address.url);
	if (!version)
		return fail(err, ERR_NOT_FOUND,
			    "the tables at %s are unfinished. Run: profctl push --init --to URL",
			    server->address.url);
	return version <= SCHEMA_VERSION ||
	       fail(err, ERR_UNSUPPORTED,
		    "a newer profctl made the tables at %s (version %" PRIu64
		    "; this one knows %d). Upgrade profd",
		    server->address.url, version, SCHEMA_VERSION);
}

bool schema_find_columns(struct server *server, struct schema *schema, struct error *err)
{
	AUTO(reply_deinit) struct reply reply = { 0 };

	if (!server_ask(
		    server, &reply, err,
		    "SELECT name FROM system.columns WHERE database = '%s' AND table = 'slices'",
		    server->address.database))
		return false;
	while (reply_has_more(&reply)) {
		const char *name = reply_text(&reply);

		schema->has_pss |= text_equal(name, "max_pss_bytes");
		schema->has_endpoints |= text_equal(name, "request_parts");
		schema->has_windows |= text_equal(name, "window_counts");
		schema->has_throttling |= text_equal(name, "count_throttled_millicores");
	}
	return true;
}

static bool write_schema(struct server *server, const struct schema *schema, struct error *err)
{
	return server_ask(server, NULL, err,
			  "INSERT INTO `%s`.layout (written_ns, version, shards, dropped_s) VALUES "
			  "(%" PRId64 ", %d, %" PRIu64 ", %" PRIu64 ")",
			  server->address.database, clock_wall_ns(), SCHEMA_VERSION, schema->shards,
			  schema->dropped_s);
}

static bool count_shards(struct server *server, const char *cluster, uint64_t *out,
			 struct error *err)
{
	AUTO(reply_deinit) struct reply reply = { 0 };

	if (!server_ask(
		    server, &reply, err,
		    "SELECT uniqExact(shard_num), count() FROM system.clusters WHERE cluster = %s",
		    cluster))
		return false;
	*out = reply_has_more(&reply) ? reply_number(&reply) : 0;
	if (!*out)
		return fail(err, ERR_NOT_FOUND,
			    "%s knows no such cluster. See remote_servers in its configuration",
			    server->address.url);
	return reply_number(&reply) == *out ||
	       fail(err, ERR_UNSUPPORTED,
		    "that cluster has replicas, and profd's tables do not replicate. Name one that "
		    "has a single server for each shard");
}

/* A table that an older profctl made gets the columns that have come since. */
static bool add_fields(struct server *server, enum table_id table, const char *name,
		       struct error *err)
{
	AUTO(fields_deinit) field_vec fields = fields_of(table);
	AUTO(intern_deinit) struct intern present = { 0 };
	AUTO(reply_deinit) struct reply reply = { 0 };
	const char *database = server->address.database;
	uint32_t id;

	if (!server_ask(server, &reply, err,
			"SELECT name FROM system.columns WHERE database = '%s' AND table = '%s'",
			database, name))
		return false;
	while (reply_has_more(&reply)) {
		const char *field = reply_text(&reply);

		intern_add(&present, field, strlen(field));
	}
	VEC_EACH(field, &fields)
		if (!intern_find(&present, field->name, strlen(field->name), &id) &&
		    !server_ask(server, NULL, err, "ALTER TABLE `%s`.%s ADD COLUMN %s %s", database,
				name, field->name, field->type))
			return false;
	return true;
}

static bool create_table(struct server *server, enum table_id table, const char *cluster,
			 struct error *err)
{
	const char *database = server->address.database, *name = table_names[table];
	AUTO(mem_release) char *local = xasprintf("%s%s", name, cluster ? "_local" : "");
	AUTO(mem_release) char *fields = list_fields(table, true);
	const struct table_kind *kind = &kinds[table];

	if (!server_ask(server, NULL, err,
			"CREATE TABLE IF NOT EXISTS `%s`.%s (%s) ENGINE = %s PARTITION BY "
			"toYYYYMMDD(time, 'UTC') ORDER BY %s SETTINGS index_granularity = %d",
			database, local, fields, kind->engine, kind->order, kind->granularity) ||
	    !add_fields(server, table, local, err))
		return false;
	return !cluster || (server_ask(server, NULL, err,
				       "CREATE TABLE IF NOT EXISTS `%s`.%s (%s) ENGINE = "
				       "Distributed(%s, '%s', '%s', stream)",
				       database, name, fields, cluster, database, local) &&
			    add_fields(server, table, name, err));
}

/* `cluster` is a literal, or NULL. */
static bool create_on_node(struct server *server, const char *cluster, struct schema *out,
			   struct error *err)
{
	const char *database = server->address.database;
	struct schema old = { 0 };
	bool known = schema_read(server, &old, err);

	if ((!known && err->kind != ERR_NOT_FOUND) ||
	    (cluster && !count_shards(server, cluster, &out->shards, err)))
		return false;
	if (known && !old.shards != !cluster)
		return fail(
			err, ERR_USAGE,
			"the tables at %s were made %s --cluster. Do the same, or end the URL in "
			"?database=NAME for new ones",
			server->address.url, old.shards ? "with" : "without");
	if (!server_ask(server, NULL, err, "CREATE DATABASE IF NOT EXISTS `%s`", database))
		return false;
	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		if (!create_table(server, table, cluster, err))
			return false;
	if (cluster && !server_ask(server, NULL, err,
				   "CREATE TABLE IF NOT EXISTS `%s`.shards (dummy UInt8) ENGINE = "
				   "Distributed(%s, 'system', 'one')",
				   database, cluster))
		return false;
	return server_ask(
		       server, NULL, err,
		       "CREATE TABLE IF NOT EXISTS `%s`.layout (written_ns UInt64, version UInt64, "
		       "shards UInt64, dropped_s UInt64) ENGINE = MergeTree() ORDER BY written_ns",
		       database) &&
	       write_schema(server, out, err);
}

static void note_other_nodes(const struct schema *schema, size_t given)
{
	if (schema->shards > given)
		log_line("the cluster has %" PRIu64 " nodes, and each needs this: repeat --to",
			 schema->shards);
}

bool fleet_create(const text_vec *urls, const struct fleet_access *access, const char *cluster,
		  struct error *err)
{
	AUTO(buffer_deinit) struct buffer literal = { 0 };
	AUTO(server_deinit) struct server server = { 0 };
	struct schema schema = { 0 };

	if (cluster)
		wire_quote(&literal, cluster);
	VEC_EACH(url, urls) {
		if (!server_init(&server, *url, access, err) ||
		    !create_on_node(&server, literal.data, &schema, err))
			return false;
		log_line("the database %s at %s is ready", server.address.database,
			 server.address.url);
	}
	note_other_nodes(&schema, urls->len);
	return true;
}

static bool drop_days(struct server *server, const char *table, uint64_t before_s, size_t *out_days,
		      struct error *err)
{
	AUTO(reply_deinit) struct reply days = { 0 };

	if (!server_ask(server, &days, err,
			"SELECT DISTINCT toUInt64(toYYYYMMDD(time, 'UTC')) FROM %s WHERE time < "
			"toDateTime(%" PRIu64 ")",
			table, before_s))
		return false;
	for (*out_days = 0; reply_has_more(&days); ++*out_days)
		if (!server_ask(server, NULL, err, "ALTER TABLE %s DROP PARTITION %" PRIu64, table,
				reply_number(&days)))
			return false;
	return reply_check(&days, err);
}

static bool drop_on_node(struct server *server, uint64_t before_s, struct schema *schema,
			 struct error *err)
{
	size_t days[TABLE_COUNT];

	if (!schema_read(server, schema, err))
		return false;
	schema->dropped_s = before_s;
	if (!write_schema(server, schema, err))
		return false;
	// Slices go first, so that none is ever without its stacks.
	for (enum table_id table = TABLE_COUNT; table-- > 0;) {
		AUTO(mem_release) char *name = schema_local_table(server, schema, table);

		if (!drop_days(server, name, before_s, &days[table], err))
			return false;
	}
	log_line("dropped %zu day%s at %s", days[TABLE_SLICES], days[TABLE_SLICES] == 1 ? "" : "s",
		 server->address.url);
	return true;
}

bool fleet_drop(const text_vec *urls, const struct fleet_access *access, int64_t before_ns,
		struct error *err)
{
	uint64_t before_s = (uint64_t)MAX(before_ns, 0) / NS_PER_S / DAY_S * DAY_S;
	AUTO(server_deinit) struct server server = { 0 };
	struct schema schema = { 0 };

	VEC_EACH(url, urls)
		if (!server_init(&server, *url, access, err) ||
		    !drop_on_node(&server, before_s, &schema, err))
			return false;
	note_other_nodes(&schema, urls->len);
	return true;
}
