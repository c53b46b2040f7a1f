/* /: the HTML report of a recording or, if none is named, a page from which to choose one. */
#include "cli/cmd/command.h"
#include "cli/export/markup.h"
#include "cli/query/moment.h"
#include "cli/serve/route.h"
#include "cli/source/daemon.h"
#include "common/base/io.h"
#include "common/proto/protocol.h"

#include <fcntl.h>
#include <inttypes.h>

/* Those that follow the first two are flags of `profctl export`. */
static const char *const names[] = { "recording", "id",	     "since",  "until",	 "at",
				     "last",	  "window",  "mode",   "column", "mine",
				     "include",	  "exclude", "thread", NULL };

#define FIRST_FLAG 2

static const char index_head[] =
	"<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<title>profd</title>\n<style>\n"
	":root { color-scheme: light dark; }\n"
	"body { max-width: 1100px; margin: 24px auto; padding: 0 24px;"
	" font: 14px/1.45 system-ui, sans-serif; }\n"
	"table { width: 100%; margin: 18px 0; border-collapse: collapse; }\n"
	"th, td { padding: 7px 14px 7px 0; border-bottom: 1px solid #8884; text-align: left;"
	" white-space: nowrap; }\n"
	"td.text { white-space: normal; overflow-wrap: anywhere; }\n"
	"label { margin-right: 12px; }\n"
	"input, select, button { font: inherit; padding: 3px 8px; max-width: 14em; }\n"
	"</style>\n<h1>Recordings</h1>\n";

static void put_row(const struct recording *recording)
{
	int64_t id = recording->id, end_ns = recording->end_ns;

	printf("<tr><td class=\"text\"><a href=\"?id=%" PRId64 "\">", id);
	markup_text(stdout, recording->name);
	fputs("</a><td>", stdout);
	markup_text(stdout, recording->state);
	printf("<td>%s", moment_text(recording->start_ns).text);
	printf("<td>%s<td class=\"text\"><code>", end_ns ? moment_text(end_ns).text : "now");
	markup_text(stdout, recording->command);
	printf("</code><td><a href=\"?id=%" PRId64 "&amp;last=5m\">5 min</a> · "
	       "<a href=\"?id=%" PRId64 "&amp;last=1h\">1 h</a>\n",
	       id, id);
}

static void put_choices(const recording_vec *recordings)
{
	fputs("<form><label>Recording <select name=\"id\">\n", stdout);
	for (size_t i = recordings->len; i-- > 0;) {
		const struct recording *recording = recordings->items[i];

		printf("<option value=\"%" PRId64 "\">", recording->id);
		markup_text(stdout, recording->name);
		if (!recording_is_live(recording))
			printf(" (ended %s)", moment_text(recording->end_ns).text);
	}
	puts("</select></label>\n"
	     "<label>Since <input name=\"since\" placeholder=\"2 hours ago\"></label>\n"
	     "<label>Until <input name=\"until\" placeholder=\"now\"></label>\n"
	     "<button>Show report</button></form>\n"
	     "<table><tr><th>Name<th>State<th>From<th>To<th>Command<th>The last");
	for (size_t i = recordings->len; i-- > 0;)
		put_row(recordings->items[i]);
	puts("</table>");
}

static bool put_index(const struct request *request, struct error *err)
{
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };

	if (!daemon_recordings(request->socket, &recordings, err))
		return false;
	fputs(index_head, stdout);
	if (recordings.len)
		put_choices(&recordings);
	else
		puts("<p>There are none that this server's user may read. Start one with "
		     "<code>sudo profd attach PID</code>.");
	puts("<p>For scrapers: <a href=\"metrics\">/metrics</a>, "
	     "<a href=\"debug/pprof/profile?seconds=10\">/debug/pprof/profile</a>, "
	     "<a href=\"debug/pprof/heap\">/debug/pprof/heap</a> and "
	     "<a href=\"debug/pprof/allocs\">/debug/pprof/allocs</a>.\n</html>");
	return true;
}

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

	vec_push(&words->list, xstrdup("--format=html"));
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

static bool answer(const struct request *request, struct error *err)
{
	AUTO(source_deinit) struct source source = SOURCE_INIT;
	AUTO(words_deinit) struct words words = { 0 };
	AUTO(options_deinit) struct options options = { 0 };

	if (!json_object_size(request->parameters))
		return put_index(request, err);
	if (!spell_flags(request, &words, err) ||
	    !options_parse(&options, words.list.items, "export", export_command.flags, err) ||
	    !request_open(request, &source, err))
		return false;
	options.selector = (struct selector){ .id = source.recording->id,
					      .socket = request->socket,
					      .patience_s = ROUTE_PATIENCE_S };
	if (request_pid(request)) {
		options.selector.id = 0;
		options.selector.pid = request_parameter(request, "recording");
	}
	return export_quietly(&options, err);
}

const struct route page_route = { "/", "text/html; charset=utf-8", names, 8, answer };
