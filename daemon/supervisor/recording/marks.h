/*
 * A recording's marks and windows. Only those that are open or not yet stored are in memory. The
 * store lists the latest openings one by one; all of them are counted in the chunks' sums.
 */
#pragma once

#include "common/base/vec.h"
#include "daemon/ipc/control.h"
#include "daemon/store/marks.h"
#include "daemon/supervisor/roles/pipeline.h"

#include <jansson.h>

#define MARKS_PER_DAY_MAX 1000
#define WINDOWS_KEPT_MAX 100000
#define MARKS_LISTED_MAX 10000

struct peer;

struct mark_entry {
	struct mark_row row; /* its name is the one in `window` */
	struct control_window
		window; /* `open` until someone closes it, even past the recording's end */
	const struct peer *holder; /* the connection that a transient window belongs to */
	int64_t handle;		   /* what that connection calls it */
	int64_t asked_ns;	   /* monotonic, while a mark waits for its flush; otherwise 0 */
	bool unsaved;
};

struct marks {
	struct store *store;
	int64_t recording_id;
	struct pipeline *pipeline;	/* or NULL */
	VEC(struct mark_entry) entries; /* any change moves them */
	int64_t last_id;
	size_t closed_since_trim;
	uint32_t lost; /* openings that were refused; the next one reports them */
	bool unsaved;  /* some change should not wait for the next chunk to be written */
};

/*
 * Adds a mark at `time_ns`, and gives its id. For a time of 0 it ends the chunks in progress and
 * takes the time of that cut, so that no chunk lies on both sides of it.
 */
MUST_CHECK bool marks_add(struct marks *marks, const char *name, uint32_t uid, pid_t pid,
			  int64_t time_ns, int64_t *out_id, struct error *err);
/* `entry` has the window with its `time_ns`, its holder and handle, and the uid. */
MUST_CHECK bool marks_open(struct marks *marks, const char *recording_name,
			   struct mark_entry *entry, struct error *err);
/* Returns the window as it is stored, without its name. */
struct mark_row marks_close(struct marks *marks, struct mark_entry *entry, int64_t end_ns);
void marks_close_held(struct marks *marks, const struct peer *holder);

void marks_step(struct marks *marks, struct round *round);
/* Tells a new pipeline of the open windows. Pass NULL when the pipeline has gone. */
void marks_set_pipeline(struct marks *marks, struct pipeline *pipeline);
/* Ends every window at the time when the recording ended. */
void marks_end(struct marks *marks, int64_t end_ns);

/* `seen_ns` is when the last daemon is known to have recorded. */
MUST_CHECK bool marks_load(struct marks *marks, int64_t seen_ns, struct error *err);
void marks_save(const struct marks *marks);
void marks_note_saved(struct marks *marks);

/* Adds "marks", and the "windows" in the range that the user (or STORE_ANY_UID) may see. */
MUST_CHECK bool marks_describe(const struct marks *marks, uint32_t uid, int64_t since_ns,
			       int64_t until_ns, json_t *reply, struct error *err);
json_t *marks_describe_one(const struct mark_row *row);
