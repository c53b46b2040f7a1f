/*
 * The page. A browser gets it empty at /, and its script then asks for /data.json. Whoever else
 * names a recording there, or anyone at /report.html, gets it with its data, as a file to keep.
 */
#include "cli/cmd/command.h"
#include "cli/export/markup.h"
#include "cli/export/page_data.h"
#include "cli/serve/route.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/units.h"
#include "common/proto/protocol.h"

#include <fcntl.h>

/* From FIRST_FLAG on, these are flags of `profctl export`. */
static const char *const names[] = { "recording", "id",	      "fleet", "since_us", "until_us",
				     "since",	  "until",    "at",    "last",	   "window",
				     "mode",	  "column",   "mine",  "include",  "exclude",
				     "thread",	  "endpoint", NULL };

#define FIRST_FLAG 5

struct words {
	VEC(char *) list;
};

static void words_deinit(struct words *words)
{
	VEC_EACH(word, &words->list)
		free(*word);
	vec_deinit(&words->list);
}

/* Each value is joined to its flag, so none can pass for a flag or a TARGET. */
static bool spell_flags(const struct request *request, struct words *words, struct error *err)
{
	const json_t *value;
	size_t index;

	vec_push(&words->list, xstrdup("--output=-"));
	for (const char *const *name = names + FIRST_FLAG; *name; name++) {
		json_array_foreach(json_object_get(request->parameters, *name), index, value) {
			const char *text = json_string_value(value);

			if (!text_equal(*name, "mine"))
				vec_push(&words->list, xasprintf("--%s=%s", *name, text));
			else if (text_equal(text, "1"))
				vec_push(&words->list, xstrdup("--mine"));
			else if (!text_equal(text, "0"))
				return fail(err, ERR_USAGE, "mine: give 1 or 0");
		}
	}
	vec_push(&words->list, NULL);
	return true;
}

/* The command's notes are in the page too, and do not belong in the server's log. */
static bool export_quietly(const struct options *options, struct error *err)
{
	AUTO(fd_release) int log = dup(STDERR_FILENO);
	AUTO(fd_release) int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	dup2(null, STDERR_FILENO);
	bool ok = export_command.run(options, err);

	dup2(log, STDERR_FILENO);
	return ok;
}

/* Unlike a typed time, these are no error where nothing was recorded, or within a longer sum. */
static bool read_bound(const struct request *request, const char *name, int64_t *out_ns,
		       struct error *err)
{
	const char *text = request_parameter(request, name);
	int64_t us = 0;

	if (text && !units_parse_integer(text, 1, INT64_MAX / 2 / NS_PER_US, &us, err))
		return wrap(err, "%s", name);
	*out_ns = us * NS_PER_US;
	return true;
}

static bool choose_recording(const struct request *request, struct options *options,
			     struct error *err)
{
	AUTO(source_deinit) struct source source = SOURCE_INIT;

	if (request_parameter(request, "fleet"))
		return request_choose_fleet(request, options, err);
	if (!request_open(request, &source, err))
		return false;
	options->selector = (struct selector){ .id = source.recording->id,
					       .socket = request->socket,
					       .patience_s = ROUTE_PATIENCE_S };
	if (request_pid(request)) {
		options->selector.id = 0;
		options->selector.pid = request_parameter(request, "recording");
	}
	return true;
}

static bool export_as(const struct request *request, const struct exporter *format,
		      struct error *err)
{
	AUTO(words_deinit) struct words words = { 0 };
	AUTO(options_deinit) struct options options = { 0 };

	if (!spell_flags(request, &words, err) ||
	    !options_parse(&options, words.list.items, "export", export_command.flags, err) ||
	    !read_bound(request, "since_us", &options.query.period.since_ns, err) ||
	    !read_bound(request, "until_us", &options.query.period.until_ns, err) ||
	    !choose_recording(request, &options, err))
		return false;
	options.format = format;
	return export_quietly(&options, err);
}

static bool render_data(FILE *out, const struct export_job *job, struct error *err)
{
	AUTO(json_release) json_t *data = NULL;

	if (!page_data_create(job, &data, err))
		return false;
	markup_json(out, data);
	return true;
}

static bool answer_data(const struct request *request, struct error *err)
{
	struct exporter format = *exporter_named("html");

	format.render = render_data;
	return export_as(request, &format, err);
}

static bool answer_report(const struct request *request, struct error *err)
{
	return export_as(request, exporter_named("html"), err);
}

static bool answer_page(const struct request *request, struct error *err)
{
	if (json_object_size(request->parameters))
		return answer_report(request, err);
	html_write_page(stdout, "Recordings", NULL);
	return true;
}

const struct route page_route = { "/", "text/html; charset=utf-8", names, 8, answer_page };
const struct route report_route = { "/report.html", "text/html; charset=utf-8", names, 8,
				    answer_report };
const struct route data_route = { "/data.json", "application/json", names, 8, answer_data };
