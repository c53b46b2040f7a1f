/*
 * Sends the supervisor the text of the files whose code is sampled; see daemon/ipc/source.h.
 *
 * A file counts as the source of a code object only if, after that object was seen, the file is
 * found unchanged since before its process began, and so are the links that lead to it. Otherwise
 * the object's lines are in doubt, as it may come from a module that was loaded late, or loaded
 * again. The last code of a process that exits goes by a look from the moment before.
 *
 * The text of a notebook's cell comes from the process's memory; see daemon/python/notebook.h.
 */
#pragma once

#include "common/base/map.h"
#include "daemon/python/code.h"
#include "daemon/reader/model/channel.h"

/* An image's part in this. */
struct image_sources;

/* All zeroes is a new one. */
struct sources {
	VEC(struct kin *) kins;
	int64_t renewed_ns;
	size_t sent_bytes; /* since then */
};

/* `parent` is of the image that this one is a fork of, or NULL. */
struct image_sources *sources_join(struct sources *sources, const struct record_open *record,
				   struct objects objects, const struct image_sources *parent);
/* What it has noted is still looked at, through a relative if one lives. */
void sources_leave(struct image_sources *image);

/* Says that the code has been sampled. This is cheap for code that was noted before. */
void sources_note(struct image_sources *image, const struct code *code);
/*
 * Looks at the files of what has been noted. A chunk that began at `chunk_start_ns` is being
 * filled, and before it is sent this must be called with `all`. False if the supervisor has gone.
 */
bool sources_send(struct sources *sources, struct channel *channel, int64_t chunk_start_ns,
		  bool all);
