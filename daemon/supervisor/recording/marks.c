#include "daemon/supervisor/recording/marks.h"

#include "common/proto/protocol.h"

#include <bsd/string.h>
#include <unistd.h>

#define DAY_NS (86400 * NS_PER_S)
#define FLUSH_PATIENCE_NS (5 * NS_PER_S)
/* Closed windows are written with the next chunk, or once this many have gathered. */
#define UNSAVED_BATCH 256
#define RESERVED_WINDOWS 96
#define ENTRIES_MAX ((size_t)4 * RECORDING_MAX_OPEN_WINDOWS)
/* The most messages that may wait for the tracer, of over 3 KB each. */
#define BACKLOG_MAX 4096
#define TRIM_EVERY 4096

static bool is_sampled(const struct marks *marks)
{
	return marks->pipeline && pipeline_is_running(marks->pipeline);
}

static void tell(const struct marks *marks, const struct control_window *window)
{
	if (is_sampled(marks))
		pipeline_window(marks->pipeline, window);
}

/* A program's windows may come by the thousand, so they do not each cause a write. */
static void note_change(struct marks *marks, struct mark_entry *entry)
{
	entry->unsaved = !entry->window.skip;
	marks->unsaved |= !entry->row.pid || !is_sampled(marks) ||
			  marks->closed_since_trim % UNSAVED_BATCH == UNSAVED_BATCH - 1;
}

static bool add(struct marks *marks, struct mark_entry *entry, struct error *err)
{
	if (marks->entries.len >= ENTRIES_MAX)
		return fail(err, ERR_LIMIT,
			    "too many marks and windows wait to be stored. See: profctl status");
	marks->last_id = MAX(marks->last_id + 1, clock_wall_ns());
	entry->row.id = marks->last_id;
	entry->window.id = (uint64_t)marks->last_id;
	note_change(marks, entry);
	vec_push(&marks->entries, *entry);
	return true;
}

bool marks_add(struct marks *marks, const char *name, uint32_t uid, pid_t pid, int64_t time_ns,
	       int64_t *out_id, struct error *err)
{
	int64_t now_ns = clock_wall_ns(), at_ns = time_ns ? time_ns : now_ns, count;
	struct mark_entry entry = {
		.row = { .kind = KIND_MARK,
			 .uid = uid,
			 .pid = pid,
			 .start_ns = at_ns,
			 .end_ns = at_ns },
		.asked_ns = time_ns ? 0 : clock_monotonic_ns(),
	};

	if (!store_count_marks(marks->store, marks->recording_id, uid, now_ns - DAY_NS, &count,
			       err))
		return false;
	VEC_EACH(other, &marks->entries)
		count += other->row.kind == KIND_MARK && other->row.uid == uid;
	// Each mark cuts the roll-ups of every level in two.
	if (count >= MARKS_PER_DAY_MAX)
		return fail(
			err, ERR_LIMIT,
			"a user may set at most %d marks a day on a recording; for what happens "
			"more often, use a window",
			MARKS_PER_DAY_MAX);
	strlcpy(entry.window.name, name, sizeof(entry.window.name));
	if (!add(marks, &entry, err))
		return false;
	*out_id = entry.row.id;
	return true;
}

static bool may_use_reserve(const struct mark_entry *entry)
{
	return !entry->window.pid && entry->row.uid == geteuid();
}

static bool check_room(const struct marks *marks, const char *recording_name,
		       const struct mark_entry *entry, struct error *err)
{
	size_t all = 0, of_others = 0;

	VEC_EACH(other, &marks->entries) {
		all += other->window.open;
		of_others += other->window.open && !may_use_reserve(other);
	}
	// Programs and users cannot take the last of them from root.
	if (all >= RECORDING_MAX_OPEN_WINDOWS ||
	    (!may_use_reserve(entry) && of_others >= RECORDING_MAX_OPEN_WINDOWS - RESERVED_WINDOWS))
		return fail(err, ERR_LIMIT, "%s has %zu open windows, and room for no more",
			    recording_name, all);
	return !is_sampled(marks) || pipeline_backlog(marks->pipeline) < BACKLOG_MAX ||
	       fail(err, ERR_UNAVAILABLE, "%s gets windows faster than it can take them",
		    recording_name);
}

bool marks_open(struct marks *marks, const char *recording_name, struct mark_entry *entry,
		struct error *err)
{
	entry->window.open = true;
	entry->row.kind = entry->window.pid ? KIND_OWN_WINDOW : KIND_WINDOW;
	entry->row.pid = entry->window.pid;
	entry->row.transient = entry->holder != NULL;
	entry->row.start_ns = entry->window.start_ns = entry->window.time_ns;
	entry->window.counts = !entry->window.skip;
	uint32_t lost = marks->lost + entry->window.lost;

	entry->window.lost = 0;
	if (!check_room(marks, recording_name, entry, err) || !add(marks, entry, err)) {
		marks->lost = lost + entry->window.counts;
		return false;
	}
	entry->window.lost = lost;
	marks->lost = 0;
	tell(marks, &entry->window);
	return true;
}

static void drop_finished(struct marks *marks)
{
	size_t kept = 0;

	VEC_EACH(entry, &marks->entries)
		if (entry->window.open || entry->unsaved)
			marks->entries.items[kept++] = *entry;
	marks->entries.len = kept;
}

static void end_window(struct marks *marks, struct mark_entry *entry, int64_t end_ns)
{
	if (entry->row.end_ns)
		return;
	entry->row.end_ns = MAX(end_ns, entry->row.start_ns);
	marks->closed_since_trim++;
	note_change(marks, entry);
}

struct mark_row marks_close(struct marks *marks, struct mark_entry *entry, int64_t end_ns)
{
	entry->window.open = false;
	entry->window.time_ns = MAX(end_ns, entry->row.start_ns);
	entry->holder = NULL;
	tell(marks, &entry->window);
	end_window(marks, entry, end_ns);
	return entry->row;
}

void marks_close_held(struct marks *marks, const struct peer *holder)
{
	VEC_EACH(entry, &marks->entries) {
		if (entry->holder == holder) {
			// A program that hangs up has not finished, and may open the window again.
			entry->window.counts &= !entry->window.pid;
			marks_close(marks, entry, clock_wall_ns());
			marks->unsaved |= entry->unsaved;
		}
	}
}

void marks_step(struct marks *marks, struct round *round)
{
	VEC_EACH(entry, &marks->entries) {
		if (!entry->asked_ns ||
		    (marks->pipeline &&
		     !pipeline_flushed(marks->pipeline, entry->asked_ns, round) &&
		     !round_reached(round, entry->asked_ns + FLUSH_PATIENCE_NS)))
			continue;
		int64_t cut_ns = marks->pipeline ? pipeline_cut_ns(marks->pipeline) : 0;

		// The tracer reads its clock once for a round of work, which may have begun
		// earlier.
		if (cut_ns > entry->row.start_ns - NS_PER_S / 10 && cut_ns <= clock_wall_ns())
			entry->row.start_ns = entry->row.end_ns = cut_ns;
		entry->asked_ns = 0;
		marks->unsaved = true;
	}
}

void marks_set_pipeline(struct marks *marks, struct pipeline *pipeline)
{
	marks->pipeline = pipeline;
	VEC_EACH(entry, &marks->entries) {
		if (entry->window.open) {
			entry->window.time_ns = clock_wall_ns();
			tell(marks, &entry->window);
		}
	}
}

void marks_end(struct marks *marks, int64_t end_ns)
{
	VEC_EACH(entry, &marks->entries) {
		end_window(marks, entry, end_ns);
		entry->asked_ns = 0;
	}
}

static void load_window(void *context, const struct mark_row *row)
{
	struct marks *marks = context;
	struct mark_entry entry = { .row = *row, .window.id = (uint64_t)row->id };

	strlcpy(entry.window.name, row->name, sizeof(entry.window.name));
	entry.row.name = NULL;
	entry.window.open = !row->transient;
	entry.window.start_ns = row->start_ns;
	entry.window.counts = row->kind >= KIND_WINDOW;
	vec_push(&marks->entries, entry);
}

bool marks_load(struct marks *marks, int64_t seen_ns, struct error *err)
{
	struct mark_filter open = { .recording = marks->recording_id,
				    .last_start_ns = INT64_MAX,
				    .uid = STORE_ANY_UID,
				    .limit = RECORDING_MAX_OPEN_WINDOWS };

	for (open.kind = KIND_UNSUMMED_WINDOW; open.kind <= KIND_OWN_WINDOW; open.kind++)
		if (!store_list_marks(marks->store, &open, load_window, marks, err))
			return false;
	// A transient window ended with its connection, when the last daemon stopped.
	VEC_EACH(entry, &marks->entries) {
		if (entry->row.transient) {
			end_window(marks, entry, seen_ns);
			marks->unsaved = true;
		}
	}
	return true;
}

static struct mark_row row_of(const struct marks *marks, const struct mark_entry *entry)
{
	struct mark_row row = entry->row;

	row.recording = marks->recording_id;
	row.name = entry->window.name;
	return row;
}

void marks_save(const struct marks *marks)
{
	VEC_EACH(entry, &marks->entries) {
		struct mark_row row = row_of(marks, entry);

		if (entry->unsaved && !entry->asked_ns)
			store_put_mark(marks->store, &row);
	}
	if (marks->closed_since_trim >= TRIM_EVERY)
		store_forget_windows(marks->store, marks->recording_id, WINDOWS_KEPT_MAX);
}

void marks_note_saved(struct marks *marks)
{
	VEC_EACH(entry, &marks->entries)
		entry->unsaved = entry->asked_ns != 0;
	drop_finished(marks);
	marks->unsaved = false;
	if (marks->closed_since_trim >= TRIM_EVERY)
		marks->closed_since_trim = 0;
}

json_t *marks_describe_one(const struct mark_row *row)
{
	json_t *json = json_pack("{s:o, s:I}", "name", protocol_text(row->name),
				 row->kind == KIND_MARK ? "time_ns" : "start_ns",
				 (json_int_t)row->start_ns);

	if (row->kind != KIND_MARK && row->end_ns)
		json_object_set_new(json, "end_ns", json_integer(row->end_ns));
	if (row->kind >= KIND_WINDOW)
		json_object_set_new(json, "summed", json_true());
	return json;
}

struct listed {
	int64_t start_ns, id;
	json_t *json;
};

struct listing {
	VEC(struct listed) items;
	size_t room;	/* for more of the kind that is being listed */
	int64_t cut_ns; /* some that ended by then are missing */
};

static void list_one(void *context, const struct mark_row *row)
{
	struct listing *listing = context;

	if (row->kind == KIND_FORGOTTEN || !listing->room) {
		listing->cut_ns = MAX(listing->cut_ns, row->end_ns);
		return;
	}
	listing->room--;
	vec_push(&listing->items,
		 (struct listed){ row->start_ns, row->id, marks_describe_one(row) });
}

static int by_start(const void *left, const void *right)
{
	const struct listed *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

static bool shows(const struct mark_filter *filter, const struct mark_entry *entry)
{
	const struct mark_row *row = &entry->row;

	return row->kind == filter->kind && (entry->unsaved || !row->end_ns) && !entry->asked_ns &&
	       !entry->window.skip && row->start_ns <= filter->last_start_ns &&
	       (!row->end_ns || row->end_ns >= filter->first_end_ns) &&
	       (filter->uid == STORE_ANY_UID || !row->pid || row->uid == filter->uid);
}

/* Of the kinds from the filter's to `last`. */
static bool list(const struct marks *marks, struct mark_filter filter, enum mark_kind last,
		 json_t *array, int64_t *out_cut_ns, struct error *err)
{
	struct listing listing = { 0 };
	bool ok = true;

	for (; ok && filter.kind <= last; filter.kind++) {
		bool is_unsummed = filter.kind != KIND_MARK && filter.kind < KIND_WINDOW;

		listing.room = is_unsummed ? WINDOWS_KEPT_MAX + TRIM_EVERY : MARKS_LISTED_MAX;
		filter.limit = (int64_t)listing.room + 1;
		VEC_EACH(entry, &marks->entries) {
			struct mark_row row = row_of(marks, entry);

			if (shows(&filter, entry))
				list_one(&listing, &row);
		}
		ok = store_list_marks(marks->store, &filter, list_one, &listing, err);
	}
	if (listing.items.len)
		qsort(listing.items.items, listing.items.len, sizeof(struct listed), by_start);
	VEC_EACH(item, &listing.items)
		json_array_append_new(array, item->json);
	vec_deinit(&listing.items);
	*out_cut_ns = MAX(*out_cut_ns, listing.cut_ns);
	return ok;
}

bool marks_describe(const struct marks *marks, uint32_t uid, int64_t since_ns, int64_t until_ns,
		    json_t *reply, struct error *err)
{
	struct mark_filter filter = { .recording = marks->recording_id,
				      .kind = KIND_MARK,
				      .first_end_ns = 1,
				      .last_end_ns = INT64_MAX,
				      .last_start_ns = INT64_MAX,
				      .uid = uid };
	json_t *moments = json_array(), *windows = json_array();
	int64_t marks_cut_ns = 0, cut_ns = 0;

	json_object_set_new(reply, "marks", moments);
	json_object_set_new(reply, "windows", windows);
	if (!list(marks, filter, KIND_MARK, moments, &marks_cut_ns, err))
		return false;
	filter.first_end_ns = MAX(since_ns, 1);
	filter.last_start_ns = until_ns;
	filter.kind = KIND_UNSUMMED_WINDOW;
	if (!list(marks, filter, KIND_OWN_WINDOW, windows, &cut_ns, err))
		return false;
	if (cut_ns)
		json_object_set_new(reply, "windows_since_ns", json_integer(cut_ns));
	return true;
}
