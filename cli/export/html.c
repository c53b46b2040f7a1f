/* One page that needs nothing else: the script and styles in web/, and its numbers as JSON. */
#include "cli/export/export.h"
#include "cli/export/markup.h"
#include "cli/export/page_data.h"

void html_write_page(FILE *out, const char *title, const json_t *data)
{
	fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
	      out);
	// A server sends a policy of its own, which lets the page ask it for data.
	if (data)
		fputs("<meta http-equiv=\"Content-Security-Policy\" content=\"" MARKUP_POLICY
		      "\">\n",
		      out);
	fputs("<link rel=\"icon\" href=\"data:,\">\n<title>", out);
	markup_text(out, title);
	fprintf(out,
		" · profd</title>\n<style>\n%s%s%s</style>\n<body>\n"
		"<noscript>This page needs JavaScript. It loads nothing from "
		"elsewhere.</noscript>\n",
		embedded_base_css, embedded_flame_css, embedded_page_css);
	if (data) {
		fputs("<script type=\"application/json\" id=\"data\">", out);
		markup_json(out, data);
		fputs("</script>\n", out);
	}
	fprintf(out, "<script>\n%s</script>\n</html>\n", embedded_page_js);
}

bool html_render(FILE *out, const struct export_job *job, struct error *err)
{
	json_t *data;

	if (!page_data_create(job, &data, err))
		return false;
	html_write_page(out, job->answer->recording->name, data);
	json_decref(data);
	return true;
}
