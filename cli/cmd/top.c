#include "cli/view/top.h"

#include "cli/cmd/command.h"
#include "cli/cmd/inquiry.h"
#include "cli/source/feed.h"
#include "cli/view/terminal.h"
#include "common/base/clock.h"

#define DEFAULT_WINDOW_NS (60 * NS_PER_S)
#define REFRESH_NS NS_PER_S

static void update(struct top *top, struct feed *feed)
{
	int64_t wanted_ns = top->query.last_ns;
	struct error err;
	bool ok = wanted_ns == feed->window_ns ? feed_poll(feed, &err)
					       : feed_set_window(feed, wanted_ns, &err);

	if (!ok && err.kind == ERR_UNAVAILABLE)
		error_set(&err, err.kind, "the daemon does not answer; showing what it last sent");
	top->query.last_ns = feed->window_ns;
	top_set_data(top, &feed->profile, feed->source->recording, ok ? NULL : err.message);
}

static void watch(struct top *top, struct feed *feed, const struct terminal *terminal)
{
	int64_t due_ns = clock_monotonic_ns() + REFRESH_NS;
	int key;

	do {
		AUTO(canvas_deinit) struct canvas canvas = { .width = terminal_width(terminal) };
		bool due = clock_monotonic_ns() >= due_ns;

		if ((due && !top->frozen && feed->source->fd < 0) ||
		    top->query.last_ns != feed->window_ns)
			update(top, feed);
		if (due)
			due_ns = clock_monotonic_ns() + REFRESH_NS;
		top_draw(top, &canvas, terminal_height(terminal));
		terminal_show(terminal, &canvas);
		key = terminal_read_key(terminal, due_ns - clock_monotonic_ns());
	} while (top_press(top, key));
}

static bool run_screen(struct source *source, const struct query *query,
		       const struct terminal *terminal, struct error *err)
{
	AUTO(feed_deinit) struct feed feed;
	AUTO(top_deinit) struct top top;

	feed_init(&feed, source, query->last_ns);
	top_init(&top, query, source->author);
	if (!feed_poll(&feed, err))
		return false;
	top_set_data(&top, &feed.profile, source->recording, NULL);
	if (!answer_check(&top.answer, err))
		return false;
	watch(&top, &feed, terminal);
	return true;
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(terminal_close) struct terminal terminal = { 0 };
	struct query query = options->query;

	if (!query.last_ns)
		query.last_ns = DEFAULT_WINDOW_NS;
	if (!inquiry_open(&inquiry, options, options_argument(options, 0), err))
		return false;
	if (!(options->given & FLAG(JSON)) && terminal_open(&terminal))
		return run_screen(&inquiry.source, &query, &terminal, err);
	if (!inquiry_load(&inquiry, &query, err))
		return false;
	inquiry_print(&inquiry, options, true);
	return true;
}

const struct command top_command = {
	.name = "top",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_QUERY | FLAG(JSON),
	.summary = "watch the hottest lines, live",
	.description = "Shows the hottest lines of the last 60 seconds, and updates every second.\n"
		       "Press ? for the keys. In a pipe it prints one frame and exits.\n",
	.examples = "  profctl top\n"
		    "  profctl top web --last 10s --mine\n"
		    "  profctl top slow.profd\n"
		    "  profctl top | head\n",
	.run = run,
};
