#include "cli/query/exits.h"
#include "cli/cmd/command.h"
#include "cli/export/envelope.h"
#include "cli/inquiry/exit_search.h"
#include "cli/inquiry/inquiry.h"
#include "cli/query/facts.h"
#include "cli/source/daemon.h"
#include "cli/view/exits.h"
#include "common/base/clock.h"
#include "common/base/log.h"

#define USUAL_EXITS 5

struct listed_exit {
	const struct death *death;
	struct inquiry *inquiry;
};

struct listing {
	VEC(struct inquiry *) inquiries;
	VEC(struct listed_exit) exits;
	uint64_t left_out, unknown, bad_events;
	bool is_of_all; /* no recording was named */
};

static void listing_deinit(struct listing *listing)
{
	VEC_EACH(inquiry, &listing->inquiries) {
		inquiry_deinit(*inquiry);
		free(*inquiry);
	}
	vec_deinit(&listing->inquiries);
	vec_deinit(&listing->exits);
}

static struct inquiry *add_inquiry(struct listing *listing)
{
	return vec_push(&listing->inquiries, xmemdup(&INQUIRY_INIT, sizeof(struct inquiry)));
}

static bool find_range(const struct options *options, const struct recording *recording,
		       struct time_range *out, struct error *err)
{
	struct period period = options->query.period;

	if (!period_resolve(&period, options->query.last_ns, recording, err))
		return false;
	*out = (struct time_range){ period.since_ns, period.until_ns };
	return true;
}

static bool search(struct listing *listing, struct inquiry *inquiry, struct time_range range,
		   struct error *err)
{
	struct exit_search found = { range, .into = &inquiry->profile };

	if (!exit_search_run(&found, &inquiry->source, err))
		return false;
	listing->left_out += found.left_out;
	listing->unknown += found.unknown;
	listing->bad_events += found.bad_events;
	VEC_EACH(death, &inquiry->profile.deaths)
		vec_push(&listing->exits, (struct listed_exit){ death, inquiry });
	return true;
}

static bool search_one(struct listing *listing, const struct options *options, struct error *err)
{
	struct inquiry *inquiry = add_inquiry(listing);
	struct time_range range;

	return inquiry_open(inquiry, options, options_argument(options, 0), err) &&
	       find_range(options, inquiry->source.recording, &range, err) &&
	       search(listing, inquiry, range, err);
}

static bool search_listed(struct listing *listing, const struct options *options,
			  const struct recording *recording, struct time_range range,
			  struct error *err)
{
	struct selector selector = { .id = recording->id,
				     .socket = *recording->socket ? recording->socket
								  : options->selector.socket };

	// A node keeps thousands of these. Under BPF, no end's cause goes unknown either.
	if (!recording_is_live(recording) && !recording->bad_exits &&
	    text_equal(recording->trigger, "kernel"))
		return true;
	struct inquiry *inquiry = add_inquiry(listing);

	if (!daemon_open(&inquiry->source, &selector, err))
		return false;
	inquiry->code = inquiry_code_cache(&inquiry->source);
	return search(listing, inquiry, range, err);
}

/* `recordings` must outlive the listing, whose sources name their sockets. */
static bool search_all(struct listing *listing, const struct options *options,
		       recording_vec *recordings, struct error *err)
{
	struct time_range range;

	daemon_wake(options->selector.socket);
	if (!find_range(options, &(struct recording){ .start_ns = clock_wall_ns() }, &range, err) ||
	    !daemon_recordings_since(options->selector.socket, range.since_ns, recordings, err))
		return false;
	// One may have aged out since it was listed.
	VEC_EACH(recording, recordings)
		if (!search_listed(listing, options, *recording, range, err) &&
		    err->kind != ERR_NOT_FOUND)
			return false;
	return true;
}

static int latest_first(const void *a_pointer, const void *b_pointer)
{
	const struct listed_exit *a = a_pointer, *b = b_pointer;

	return COMPARE(b->death->time_ns, a->death->time_ns);
}

static note_vec list_notes(const struct listing *listing, const struct options *options)
{
	uint64_t counted = listing->exits.len + listing->left_out;
	note_vec notes = { 0 };

	if (!counted && !listing->bad_events)
		vec_push(&notes, xasprintf("no recorded process is known to have ended badly%s",
					   options->given & FLAGS_TIME ? " in that time" : ""));
	if (listing->left_out)
		vec_push(&notes,
			 xasprintf("%ju more ended badly in crash loops, and are only counted",
				   (uintmax_t)listing->left_out));
	if (listing->bad_events > counted)
		vec_push(&notes, xasprintf("%ju that ended badly %s no record, as when a child "
					   "runs another program. See: profctl timeline",
					   (uintmax_t)(listing->bad_events - counted),
					   listing->bad_events - counted == 1 ? "has" : "have"));
	if (listing->unknown)
		vec_push(&notes,
			 xasprintf("for %ju that ended, the cause is unknown: without BPF, a "
				   "parent may collect the status first. See: profd doctor",
				   (uintmax_t)listing->unknown));
	return notes;
}

static void print_json(const struct listing *listing, size_t shown, const note_vec *notes)
{
	json_t *rows = json_array(), *texts = json_array();

	for (const struct listed_exit *it = listing->exits.items; shown--; it++) {
		json_t *row = exits_json(&it->inquiry->profile, it->death);

		json_object_set_new(row, "recording",
				    fact_string(it->inquiry->source.recording->name));
		json_array_append_new(rows, row);
	}
	VEC_EACH(note, notes)
		json_array_append_new(texts, json_string(*note));
	envelope_print(stdout,
		       json_pack("{s:i, s:o, s:I, s:I, s:o}", "format", ENVELOPE_FORMAT, "rows",
				 rows, "left_out", (json_int_t)MIN(listing->left_out, INT64_MAX),
				 "unknown", (json_int_t)listing->unknown, "notes", texts));
}

static void print_text(const struct listing *listing, size_t shown, size_t depth)
{
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);

	for (size_t i = 0; i < shown; i++) {
		struct inquiry *inquiry = listing->exits.items[i].inquiry;
		struct exit_view view = { &inquiry->profile, &inquiry->code,
					  listing->is_of_all ? inquiry->source.recording->name
							     : NULL,
					  depth };

		if (i)
			canvas_line(&canvas, BAR_NONE);
		exits_draw(&canvas, &view, listing->exits.items[i].death);
	}
	canvas_print(&canvas, stdout);
	fflush(stdout);
	if (shown < listing->exits.len)
		log_line("these are the latest %zu of %zu; --limit 0 shows all", shown,
			 listing->exits.len);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(recording_vec_deinit) recording_vec recordings = { 0 };
	AUTO(listing_deinit)
	struct listing listing = { .is_of_all = !options->arguments.len &&
						!(options->given & FLAGS_TARGET) };
	size_t depth = EXITS_USUAL_DEPTH, limit = options_limit(options, USUAL_EXITS);

	if (!options_depth(options, &depth, err) ||
	    !(listing.is_of_all ? search_all(&listing, options, &recordings, err)
				: search_one(&listing, options, err)))
		return false;
	size_t count = listing.exits.len, shown = limit ? MIN(limit, count) : count;
	note_vec notes = list_notes(&listing, options);

	if (count)
		qsort(listing.exits.items, count, sizeof(*listing.exits.items), latest_first);
	if (options->given & FLAG(JSON))
		print_json(&listing, shown, &notes);
	else
		print_text(&listing, shown, depth);
	fflush(stdout);
	VEC_EACH(note, &notes) {
		log_line("%s", *note);
		free(*note);
	}
	vec_deinit(&notes);
	return true;
}

const struct command exits_command = {
	.name = "exits",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | (FLAGS_TIME & ~FLAG(WINDOW)) | FLAG(LIMIT) | FLAG(DEPTH) |
		 FLAG(JSON),
	.summary = "show why processes died, and where their threads were",
	.description = "Lists the processes that ended badly, latest first: the cause, each "
		       "thread's last\n"
		       "stack, the endpoints in flight and the lines that had just grown. Without "
		       "TARGET,\n"
		       "it looks in every recording that you may see.\n",
	.examples = "  profctl exits\n"
		    "  profctl exits web --since yesterday --limit 0\n"
		    "  profctl exits --json | jq '.rows[] | {pid, cause, endpoints}'\n",
	.run = run,
};
