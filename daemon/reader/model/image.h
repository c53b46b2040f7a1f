/* What the reader knows of one address space. */
#pragma once

#include "daemon/native/shelf.h"
#include "daemon/python/greenlet_list.h"
#include "daemon/python/object.h"
#include "daemon/python/threadname.h"
#include "daemon/reader/model/channel.h"
#include "daemon/reader/model/codes.h"
#include "daemon/reader/model/gil_blame.h"
#include "daemon/reader/model/sources.h"
#include "daemon/reader/model/tally.h"
#include "daemon/reader/model/waits.h"
#include "daemon/reader/model/windows.h"

/* Whether a sample was inside a GPU library; see daemon/reader/gpu.h. */
enum gpu_stance {
	GPU_ELSEWHERE,
	GPU_IN_LIBRARY,
	GPU_NO_PYTHON, /* such as the library's own threads, which wait in it for ever */
};

/* A sample's part in an event loop. All zeroes is none. */
struct place_task {
	uint64_t turn;	  /* tells one callback of the loop from the next */
	const char *kind; /* of its task, or NULL; lasts as long as the image */
	uint64_t id;	  /* with the timeline on, of a task that is followed */
};

#define UNROUTED_BYTES 24

/* A sample's part in a request; see daemon/reader/endpoints. All zeroes is none. */
struct place_request {
	const char *endpoint; /* lasts as long as the reader */
	/* Until its route is known, this stands in for the endpoint. See routes.h. */
	char unrouted[UNROUTED_BYTES];
	uint64_t key, stamp; /* as in requests.h */
	bool is_answered;    /* as CLUE_ANSWERED says */
	bool has_start;	     /* the stamp also says when the request began */
	bool is_one_sleep;   /* it had no stamp, so the time of this sleep stands in */
	bool is_in_pool;     /* the thread works for a task that has the request */
};

/* Where a sample was charged. */
struct place {
	uint32_t stack; /* in the tally, or NO_STACK */
	struct claim claim;
	struct place_task task;
	struct place_request request;
	enum gpu_stance gpu;
	enum wait_reason reason;
	bool holds_gil;
};

/* For struct labels. It may point into `request`. */
static inline const char *place_endpoint(const struct place_request *request)
{
	return request->endpoint ?: request->unrouted[0] ? request->unrouted : NULL;
}

/* For a track's `written`, which is otherwise odd: it has begun, and its next step is news. */
#define STEP_UNLIKE_ANY 2

/* See steps.h. */
struct thread_track {
	struct place place; /* where it was last seen */
	enum step_state state;
	uint64_t written; /* stands for its last step; 0 if it has none, or has ended */
	int64_t written_ns;
};

/* Where a thread was seen; see last_moments.h. */
struct last_seen {
	struct place place;
	int64_t time_ns;     /* when it was last known to be there; 0 if there is no sighting */
	int64_t asleep_ns;   /* when it was first found asleep there; 0 if it ran */
	uint32_t stopped_by; /* SAMPLE_SIGNALLED, SAMPLE_DYING or 0 */
	bool has_python;
};

struct sightings {
	struct last_seen latest, at_signal;
	bool is_resting; /* the latest is its MEMO_RESTING, and nothing has been seen since */
	bool saw_signal; /* it lived when the last signal came */
};

/* See names.h. */
struct thread_naming {
	uint64_t pthread;
	raddr_t object; /* its Thread, or 0 */
	int64_t next_look_ns;
	uint32_t failed_looks;
	bool from_python;
};

/* What a sample of a thread showed of a request; see requests.h. */
struct thread_sighting {
	uint64_t key, identity;
	int64_t time_ns;
	int32_t tid;
	bool is_one_sleep;
};

struct image_thread {
	struct tally_thread tally;
	pid_t inner_tid;
	struct place memos[MEMO_COUNT];
	int64_t rested_ns; /* by the wall clock: up to when MEMO_RESTING has been charged */
	struct thread_track track;
	struct sightings sightings;
	struct thread_naming naming;
	struct thread_sighting sighting; /* the latest */
	struct stretch *stretch; /* see blocking.h; NULL unless it has run a loop's callback */
	double gpu_library_ns, gpu_cpu_ns; /* lately; see gpu.h */
};

struct backoff {
	int64_t next_ns, gap_ns;
};

/* When to try again, after each kind of hint. See greenlet_watch.h. */
struct greenlet_search {
	struct backoff modules, library, hub, driven;
};

/* The libraries whose presence changes how samples are read. */
enum library {
	LIBRARY_UVLOOP = 1 << 0,
	LIBRARY_GREENLET = 1 << 1,
	LIBRARY_GEVENT = 1 << 2,
};

struct image {
	uint32_t id;
	struct channel *channel;
	struct remote_file mem;
	int maps_fd;
	struct tally_process process;
	struct map threads; /* by tid */
	struct windows windows;
	struct gpu_ledger *gpu;	  /* NULL unless it uses a GPU */
	struct task_watch *tasks; /* NULL unless it runs an event loop */
	struct greenlets greenlets;
	struct greenlet_search greenlet_search;
	size_t modules_searched; /* how many there were when `libraries` was set */
	unsigned libraries;
	struct anchors *anchors;   /* NULL unless it runs a known framework */
	struct requests *requests; /* the same */
	bool sampling, wants_endpoints;

	module_vec modules;
	int64_t modules_read_ns;
	struct map refused_files; /* by the start of each module whose file could not be had */

	struct interpreter python;	/* its layout is NULL until one is found */
	raddr_t interpreter_module;	/* the start of the module with the interpreter's code */
	struct address_range eval_loop; /* empty without the symbol */
	uint64_t loop_frame_bytes;	/* of its C frame; 0 until one has been seen */
	struct map kinds;		/* for struct objects */
	struct map eval_callers;	/* functions that have been seen to enter the loop */
	struct code_cache codes;
	struct image_sources *sources; /* NULL unless source is kept */
	struct heap *heap;	       /* NULL unless it is sampled */
	struct memory_point last_heap; /* of one whose sampling has ended since the last point */
	struct last_moments *last_moments; /* see last_moments.h; NULL until it is sampled */
	struct gils gils;
	struct gil_blame gil_blame;
	struct thread_roster roster;
	int64_t roster_read_ns, naming_paid_ns; /* see names.c */
};

struct image *image_create(struct channel *channel, const struct record_open *record);
/* A forked child has its parent's interpreter and libraries, where its parent has them. */
void image_inherit(struct image *image, const struct image *parent);
/* The state of its heap, GPUs, tasks, requests and stretches belongs to those modules; end it
 * first. */
void image_destroy(struct image *image);

struct image_thread *image_thread(struct image *image, pid_t tid);
void image_forget_thread(struct image *image, pid_t tid);
/* The row of a place. One that a window skips, or that has no stack, is given a marker's. */
struct row *image_row(struct tally *tally, struct image *image, struct image_thread *thread,
		      struct place *place);

/* Where a sample at that place belongs: its windows, or NULL. It may change the place's stack. */
const char *image_cover(struct tally *tally, struct image *image, const struct image_thread *thread,
			struct place *place);

/* Its objects as they are now. */
struct objects image_objects(struct image *image);
/* Reads the memory map again, within limits, for code that is not in it. */
const struct module *image_find_code(struct image *image, raddr_t address);
/* Reads it again if it is older than that. */
void image_refresh_modules(struct image *image, int64_t age_ns);
/* Those of enum library that are in the memory map, as it was last read. */
unsigned image_libraries(struct image *image);
/* As greenlets_find, but it costs nothing without that library in the map. */
void image_find_greenlets(struct image *image);
/* A descriptor that is the caller's, or -1. */
int image_open_file(struct image *image, const struct module *module);
struct binary *image_binary(struct image *image, struct shelf *shelf, const struct module *module);
/* As shelf_name. */
const struct source_site *image_name_code(struct image *image, struct shelf *shelf,
					  const struct module *module, raddr_t address);
