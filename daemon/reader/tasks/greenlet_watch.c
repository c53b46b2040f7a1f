#include "daemon/reader/tasks/greenlet_watch.h"

#include "common/base/clock.h"

#define FIRST_GAP_NS (50 * NS_PER_MS)
/* The gap doubles until it is this long, and until searching takes a thousandth of the time. */
#define USUAL_GAP_NS (2 * NS_PER_S)
#define GAP_PER_COST 1000
#define LEAST_GAP_PER_COST 20
#define FIRST_MODULES_GAP_NS NS_PER_S

static bool is_due(const struct backoff *backoff, int64_t now_ns)
{
	return now_ns >= backoff->next_ns;
}

static void back_off(struct backoff *backoff, int64_t now_ns, int64_t least_ns, int64_t most_ns)
{
	backoff->gap_ns = CLAMP(2 * backoff->gap_ns, least_ns, most_ns);
	backoff->next_ns = now_ns + backoff->gap_ns;
}

/* Nothing else reads the memory map again while a process runs only the interpreter's code. */
static unsigned libraries_of(struct image *image, int64_t now_ns)
{
	struct backoff *backoff = &image->greenlet_search.modules;

	if (is_due(backoff, now_ns)) {
		if (backoff->gap_ns)
			image_refresh_modules(image, backoff->gap_ns);
		back_off(backoff, now_ns, FIRST_MODULES_GAP_NS, INT64_MAX / 4);
	}
	return image_libraries(image);
}

static void search(struct sampler *sampler, struct image *image, struct backoff *backoff)
{
	if (!is_due(backoff, sampler->now_ns))
		return;
	int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	image_refresh_modules(image, FIRST_GAP_NS);
	image_find_greenlets(image);
	int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;

	back_off(backoff, sampler->now_ns, MAX(FIRST_GAP_NS, LEAST_GAP_PER_COST * cost_ns),
		 MAX(USUAL_GAP_NS, GAP_PER_COST * cost_ns));
}

static void add_to_plan(struct image *image, struct greenlet_thread *thread)
{
	raddr_t top_frame = thread->main.body + greenlet_top_frame_offset(&image->greenlets.layout);

	channel_send(
		image->channel,
		&(struct to_tracer){ LINK_GREENLET, image->id,
				     .greenlet = { { top_frame, .inner_tid = thread->inner_tid },
						   thread->stack } });
	thread->is_in_plan = true;
}

bool greenlet_watch_note(struct sampler *sampler, struct image *image, pid_t inner_tid,
			 const struct loop_frames *found, bool has_run_loop)
{
	struct greenlet_thread *thread = greenlets_thread(&image->greenlets, inner_tid);
	struct greenlet_search *state = &image->greenlet_search;
	bool has_hub = greenlets_have_hub(&image->greenlets);
	// Most programs that import greenlet never use it, so that alone earns only one search.
	unsigned hint = state->library.gap_ns ? LIBRARY_GEVENT : LIBRARY_GREENLET;

	if (thread && thread->hub)
		return true;
	// Many programs import gevent and never start a hub, so a hub in a sample has its own turn.
	if (found->in_hub)
		search(sampler, image, &state->hub);
	else if (!has_hub && libraries_of(image, sampler->now_ns) & hint)
		search(sampler, image, &state->library);
	// In a greenlet, a thread seems to have left its loop.
	if (!thread && has_run_loop && !found->in_loop && found->outermost != NO_ROOT)
		search(sampler, image, &state->driven);
	thread = greenlets_thread(&image->greenlets, inner_tid);
	if (thread && !thread->is_in_plan &&
	    (has_run_loop || !greenlets_have_hub(&image->greenlets)))
		add_to_plan(image, thread);
	return thread && thread->hub;
}
