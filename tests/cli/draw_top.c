/*
 * draw_top FILE WIDTHxHEIGHT[,...] [KEY...]: the screens of `profctl top`, without a terminal.
 * For each size it presses the keys afresh and prints the last screen, with a first column that
 * is ">" on the cursor's line. A KEY is a name below, or else text to type.
 */
#include "cli/query/footprint.h"
#include "cli/source/feed.h"
#include "cli/source/open.h"
#include "cli/view/top.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <locale.h>

static const struct {
	const char *name;
	int key;
} names[] = {
	{ "Enter", PRESS_ENTER },    { "Esc", PRESS_ESCAPE }, { "Backspace", PRESS_BACKSPACE },
	{ "Up", PRESS_UP },	     { "Down", PRESS_DOWN },  { "PgUp", PRESS_PAGE_UP },
	{ "PgDn", PRESS_PAGE_DOWN }, { "Home", PRESS_HOME },  { "End", PRESS_END },
};

struct session {
	struct feed feed;
	struct top top;
	int width;
	size_t height;
};

static void load(struct session *session)
{
	const struct query *query = &session->top.query;
	struct error err;
	struct time_range range = { query->period.since_ns, query->period.until_ns };

	if (!feed_set_window(&session->feed, query->last_ns, range, &err))
		abort();
	footprint_settle(&session->feed.profile);
	top_set_data(&session->top, &session->feed.profile, session->feed.source->recording, NULL);
}

static void press(struct session *session, int key)
{
	AUTO(canvas_deinit) struct canvas canvas = { .width = session->width };

	top_draw(&session->top, &canvas, session->height);
	top_press(&session->top, key);
	load(session);
}

static void type(struct session *session, const char *word)
{
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (text_equal(word, names[i].name)) {
			press(session, names[i].key);
			return;
		}
	}
	for (uint32_t point = 0; *word; press(session, (int)point))
		word += text_decode(word, &point);
}

static void print_screen(struct session *session)
{
	AUTO(canvas_deinit) struct canvas canvas = { .width = session->width };

	top_draw(&session->top, &canvas, session->height);
	VEC_EACH(line, &canvas.lines) {
		putchar(line->bar == BAR_CURSOR ? '>' : ' ');
		VEC_EACH(run, &line->runs)
			fputs(run->text, stdout);
		putchar('\n');
	}
	putchar('\f');
}

int main(int argc, char **argv)
{
	AUTO(source_deinit) struct source source = SOURCE_INIT;
	struct query query = { .sort = SORT_BY_MODE, .last_ns = 60 * NS_PER_S };
	struct error err;

	setlocale(LC_CTYPE, "C.UTF-8");
	if (argc < 3 || !source_open(&source, &(struct selector){ .target = argv[1] }, &err))
		return EXIT_FAILURE;
	for (char *sizes = argv[2]; *sizes; sizes += *sizes == ',') {
		struct session session = { .width = (int)strtol(sizes, &sizes, 10) };

		session.height = strtoul(sizes + 1, &sizes, 10);
		feed_init(&session.feed, &source, query.last_ns);
		top_init(&session.top, &query, (struct code_cache){ .author = source.author });
		load(&session);
		for (int i = 3; i < argc; i++)
			type(&session, argv[i]);
		print_screen(&session);
		top_deinit(&session.top);
		feed_deinit(&session.feed);
	}
	return EXIT_SUCCESS;
}
