/* /recordings.json: what the page offers to open. Either half may fail without the other. */
#include "cli/export/markup.h"
#include "cli/export/page_data.h"
#include "cli/inquiry/inquiry.h"
#include "cli/serve/route.h"
#include "cli/source/daemon.h"
#include "common/base/clock.h"
#include "common/proto/protocol.h"

/* The fleet's services and hosts are those that pushed within this long. */
#define LISTED_NS (86400 * NS_PER_S)

static json_t *problem_of(const struct error *err)
{
	return json_pack("{s:o}", "problem", markup_string(err->message));
}

static json_t *list_recordings(const struct request *request)
{
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };
	struct error err;

	if (!daemon_recordings(request->socket, &recordings, &err))
		return problem_of(&err);
	json_t *list = json_array();

	VEC_EACH(recording, &recordings)
		json_array_append_new(list, page_data_recording(*recording));
	return json_pack("{s:o}", "list", list);
}

/* The values of one label, with their CPU time. */
static json_t *list_fleet(const struct request *request, const char *label)
{
	AUTO(options_deinit)
	struct options options = { .query = { .by = BY_LABEL,
					      .label = label,
					      .sort = COLUMN_CPU,
					      .last_ns = LISTED_NS } };
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	const struct table *table = &inquiry.answer.table;
	struct error err;

	if (!request_choose_fleet(request, &options, &err) ||
	    !inquiry_open(&inquiry, &options, NULL, &err))
		return problem_of(&err);
	inquiry.source.use = USE_TABLE;
	if (!inquiry_load(&inquiry, &options.query, &err))
		return problem_of(&err);
	json_t *list = json_array();

	VEC_EACH(row, &table->rows) {
		AUTO(mem_release)
		char *name = table_owner(table->profile, row->thread, BY_LABEL, label);

		json_array_append_new(list,
				      json_pack("{s:o, s:f}", "name", markup_string(name), "cpu",
						table_value(table, row, COLUMN_CPU) / NS_PER_S));
	}
	return json_pack("{s:o}", "list", list);
}

static bool answer(const struct request *request, struct error *err)
{
	AUTO(json_release)
	json_t *lists = json_pack("{s:o}", "recordings", list_recordings(request));

	(void)err;
	if (request->fleet) {
		json_object_set_new(lists, "services", list_fleet(request, "service"));
		json_object_set_new(lists, "hosts", list_fleet(request, "host"));
	}
	markup_json(stdout, lists);
	return true;
}

static const char *const names[] = { NULL };

const struct route list_route = { "/recordings.json", "application/json", names, 8, answer };
