#include "daemon/supervisor/recording/roster.h"

#include <string.h>

/* Members wait to be saved before they are forgotten, but not without bound. */
#define UNSAVED_ENDED_MAX 4096

struct member *roster_find(const roster *members, struct identity id)
{
	VEC_EACH(member, members)
		if (member->id.pid == id.pid && member->id.start_ticks == id.start_ticks)
			return member;
	return NULL;
}

struct member *roster_find_or_add(roster *members, struct identity id)
{
	struct member *member = roster_find(members, id);

	if (member)
		return member;
	vec_push(members, (struct member){ .id = id, .mode = ADD_WATCH });
	return &members->items[members->len - 1];
}

bool roster_holds_live(const roster *members, struct identity id)
{
	const struct member *member = roster_find(members, id);

	return member && !member->end_ns;
}

size_t roster_count_live(const roster *members)
{
	size_t live = 0;

	VEC_EACH(member, members)
		live += !member->end_ns;
	return live;
}

void roster_end(struct member *member, int64_t end_ns)
{
	member->state = PROCESS_GONE;
	member->end_ns = end_ns;
	member->awaited = false;
	member->unsaved = true;
}

bool roster_notice_exits(roster *members, int64_t end_ns)
{
	bool found = false;

	VEC_EACH(member, members) {
		if (!member->end_ns && !identity_is_alive(member->id)) {
			roster_end(member, end_ns);
			found = true;
		}
	}
	return found;
}

void roster_trim(roster *members)
{
	for (size_t ended = members->len - roster_count_live(members); ended > ROSTER_LATEST_ENDED;
	     ended--) {
		struct member *oldest = NULL;

		VEC_EACH(member, members)
			if (member->end_ns && (!oldest || member->end_ns < oldest->end_ns))
				oldest = member;
		if (!oldest || (oldest->unsaved && ended <= UNSAVED_ENDED_MAX))
			return;
		members->len--;
		memmove(oldest, oldest + 1,
			(size_t)(members->items + members->len - oldest) * sizeof(*oldest));
	}
}
