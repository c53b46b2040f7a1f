/* The processes of one recording: all that live, and the latest of those that have ended. */
#pragma once

#include "common/base/vec.h"
#include "daemon/ipc/control.h"
#include "daemon/supervisor/process/identity.h"

#define ROSTER_LATEST_ENDED 32

struct member {
	struct identity id;
	uint32_t uid;
	enum add_mode mode;	    /* how the next tracer is to be given it */
	enum process_state state;   /* as a tracer last said */
	enum error_kind error_kind; /* of a refusal */
	bool awaited;		    /* the present tracer has not spoken of it yet */
	bool unsaved;
	int64_t end_ns;			   /* when it exited or was refused; 0 while it lives */
	char python[PYTHON_VERSION_BYTES]; /* empty until it has been sampled */
	char note[NOTE_BYTES];
};

typedef VEC(struct member) roster;

/* Adding and trimming move the members. */
struct member *roster_find(const roster *members, struct identity id);
struct member *roster_find_or_add(roster *members, struct identity id);
bool roster_holds_live(const roster *members, struct identity id);
size_t roster_count_live(const roster *members);

void roster_end(struct member *member, int64_t end_ns);
/* Looks in /proc for exits that no tracer was there to report. True if it found one. */
bool roster_notice_exits(roster *members, int64_t end_ns);
/* Forgets the members that ended longest ago. */
void roster_trim(roster *members);
