#include "cli/cmd/command.h"
#include "cli/cmd/inquiry.h"
#include "cli/export/envelope.h"
#include "cli/query/facts.h"
#include "cli/view/chart.h"
#include "cli/view/summary.h"
#include "common/base/clock.h"
#include "common/base/units.h"

#define FEW_SLOTS 3

static bool add_piece(void *slots, const struct piece *piece, struct error *err)
{
	return slots_add(slots, piece->profile, err);
}

static bool choose_slot(const struct options *options, const json_t *recording, int64_t *out_ns,
			struct error *err)
{
	struct period period = options->query.period;
	struct span all = period_of_recording(recording);

	if (options->given & FLAG(SLOT)) {
		if (!units_parse_duration(options->values[FLAG_SLOT], out_ns, err))
			return wrap(err, "--slot");
		return *out_ns >= NS_PER_S || fail(err, ERR_USAGE, "--slot: the shortest is 1s");
	}
	if (!period_resolve(&period, options->query.last_ns, recording, err))
		return false;
	*out_ns =
		slots_default_ns((period.until_ns ? MIN(period.until_ns, all.end_ns) : all.end_ns) -
				 MAX(period.since_ns, all.start_ns));
	return true;
}

static void set_seconds(json_t *object, const char *key, uint64_t ns)
{
	json_object_set_new(object, key, json_real((double)ns / NS_PER_S));
}

static json_t *slot_json(const struct slots *slots, size_t index)
{
	const struct slot *slot = &slots->all.items[index];
	struct span span = slots_span(slots, index);
	json_t *row = json_pack("{s:I, s:I}", "start_ns", (json_int_t)span.start_ns, "end_ns",
				(json_int_t)span.end_ns);

	set_seconds(row, "duration_s", (uint64_t)slot->recorded_ns);
	if (!slot->recorded_ns)
		return row;
	uint64_t kept_ns = slot->python_ns + slot->native_ns + slot->system_ns;

	set_seconds(row, "cpu_s", kept_ns);
	set_seconds(row, "python_s", slot->python_ns);
	set_seconds(row, "native_s", slot->native_ns);
	set_seconds(row, "system_s", slot->system_ns);
	set_seconds(row, "lost_cpu_s", slot->cpu_ns - kept_ns);
	if (slot->max_rss_bytes)
		json_object_set_new(row, "max_rss_bytes",
				    json_integer((json_int_t)MIN(slot->max_rss_bytes, INT64_MAX)));
	json_object_set_new(row, "averaged", json_boolean(slot->averaged));
	return row;
}

static void print_json(const struct answer *answer, const struct slots *slots)
{
	json_t *rows = json_array(), *envelope = envelope_create(answer, rows);

	for (size_t index = 0; index < slots->all.len; index++)
		json_array_append_new(rows, slot_json(slots, index));
	json_object_set_new(envelope, "by", json_string("slot"));
	set_seconds(envelope, "slot_s", (uint64_t)slots->slot_ns);
	envelope_print(stdout, envelope);
}

static bool run(const struct options *options, struct error *err)
{
	AUTO(inquiry_deinit) struct inquiry inquiry = INQUIRY_INIT;
	AUTO(canvas_deinit) struct canvas canvas = canvas_for(stdout);
	AUTO(slots_deinit) struct slots slots = { 0 };

	if (!inquiry_open(&inquiry, options, options_argument(options, 0), err) ||
	    !choose_slot(options, inquiry.source.recording, &slots.slot_ns, err) ||
	    !inquiry_load_each(&inquiry, &options->query, add_piece, &slots, err))
		return false;
	slots_finish(&slots, &inquiry.profile);
	if (options->given & FLAG(JSON)) {
		print_json(&inquiry.answer, &slots);
	} else {
		summary_draw(&canvas, &inquiry.answer);
		canvas_line(&canvas, BAR_NONE);
		if (slots.all.len)
			chart_draw(&canvas, &slots, &inquiry.profile);
		canvas_print(&canvas, stdout);
		if (slots.all.len && slots.all.len < FEW_SLOTS && !(options->given & FLAG(SLOT)))
			vec_push(&inquiry.answer.notes, xstrdup("for more detail, try --slot 2s"));
	}
	inquiry_print_notes(&inquiry);
	return true;
}

const struct command timeline_command = {
	.name = "timeline",
	.arguments = "[TARGET]",
	.max_arguments = 1,
	.flags = FLAGS_TARGET | FLAGS_TIME | FLAG(SLOT) | FLAG(JSON),
	.summary = "chart CPU and memory over time",
	.description = "Prints a line for each minute, with CPU use, highest RSS, marks, "
		       "windows,\n"
		       "worker events and gaps. Past three hours, a line stands for longer.\n",
	.examples =
		"  profctl timeline web --since yesterday\n"
		"  profctl timeline web --at 03:12 --slot 2s    then: profctl top web --at 03:12\n"
		"  profctl timeline --json | jq '.rows | max_by(.cpu_s)'\n",
	.run = run,
};
