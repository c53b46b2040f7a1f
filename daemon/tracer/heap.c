#include "daemon/tracer/heap.h"

#include "common/base/io.h"
#include "daemon/tracer/family.h"
#include "daemon/tracer/heap_log.h"
#include "daemon/tracer/image.h"
#include "daemon/tracer/sample.h"
#include "daemon/tracer/seize.h"
#include "daemon/tracer/stops.h"

#include <bsd/stdlib.h>
#include <bsd/string.h>
#include <stdio.h>

#define PLAN_PATIENCE_NS (2 * NS_PER_S)
#define AMBUSH_PATIENCE_NS (300 * NS_PER_MS)
#define AMBUSH_MOST_CPU_NS (2 * NS_PER_S)
#define BOOT_PATIENCE_NS (2 * NS_PER_S)
/* At a lower rate the stretches between samples would be too long to stand for each other. */
#define SHUTTER_LEFT_OPEN_NS (10 * NS_PER_S)
#define SHUTTER_LOWEST_RATE_HZ 10
#define REST_NS NS_PER_S
#define LONGEST_PLAN_GAP_NS (64 * NS_PER_S)

static void enter(struct recording *rec, struct target *target, enum heap_phase phase)
{
	target->heap->phase = phase;
	target->heap->phase_ns = rec->now_ns;
	target->heap->phase_cpu_ns = target->explained_cpu_ns;
	if (phase != HEAP_AMBUSHING)
		ambush_lift(&target->heap->ambush);
}

static void stop_counting(struct target *target)
{
	if (target->heap->counting)
		heap_tell(target, HEAP_STOP, 0);
	target->heap->counting = false;
}

static void start_counting(struct recording *rec, struct target *target)
{
	if (!target->heap->counting)
		heap_tell(target, HEAP_START, rec->settings.heap_interval_bytes);
	target->heap->counting = true;
}

static void refuse(struct recording *rec, struct target *target, const char *why)
{
	IMPLANT_SET(&target->heap->implant, wanted, false);
	stop_counting(target);
	enter(rec, target, HEAP_REFUSED);
	snprintf(target->heap_note, sizeof(target->heap_note),
		 "the heap of %d is not sampled, only its CPU: %s", target->pid, why);
	target_report_change(rec, target);
}

static const char *danger_in(const struct proc_status *status)
{
	if (status->has_seccomp)
		return "its seccomp filter might kill it for the agent's system calls";
	return status->has_shadow_stack ? "it has a shadow stack" : NULL;
}

/* Each thread has a filter of its own. */
static const char *danger_in_thread(pid_t tid)
{
	struct proc_status status;

	return procfs_status_of(tid, &status) ? danger_in(&status) : NULL;
}

static const char *find_danger(struct recording *rec, const struct target *target)
{
	const char *danger = NULL;
	pid_vec tids = { 0 };

	MAP_EACH(slot, &target->threads)
		vec_push(&tids, ((struct thread *)slot->value)->tid);
	for (size_t i = 0; i < tids.len && !danger; i++) {
		danger = danger_in_thread(tids.items[i]);
		stops_keep_up(rec);
	}
	vec_deinit(&tids);
	return danger;
}

void heap_foresee(struct target *target)
{
	struct proc_status status;
	AUTO(fd_release) int dir = image_open_live_dir(target, &status);
	struct implant implant = { .mem_fd = -1 };
	pid_vec tids = { 0 };
	struct error err;
	const char *danger = seize_foresee(target, &err) ? NULL : err.message;

	if (procfs_list(target->dir, "task", &tids, NULL))
		for (size_t i = 0; i < tids.len && !danger; i++)
			danger = danger_in_thread(tids.items[i]);
	if (!danger && !implant_open(&implant, dir, &err))
		danger = err.message;
	strlcpy(target->heap_note, danger ? danger : "", sizeof(target->heap_note));
	implant_deinit(&implant);
	vec_deinit(&tids);
}

static bool open_implant(struct target *target, struct error *err)
{
	struct proc_status status;
	AUTO(fd_release) int dir = image_open_live_dir(target, &status);

	implant_deinit(&target->heap->implant);
	if (!implant_open(&target->heap->implant, dir, err))
		return false;
	if (remote_file_alive(target->mem_fd))
		return true;
	// What has been opened may be the next program's memory.
	implant_deinit(&target->heap->implant);
	return fail(err, ERR_NOT_FOUND, "it is changing");
}

static void begin(struct recording *rec, struct target *target)
{
	const char *danger = target->traced ? find_danger(rec, target)
					    : "that takes ptrace, which it is sampled without";
	struct error err;

	if (!danger && !open_implant(target, &err))
		danger = err.message;
	if (danger) {
		refuse(rec, target, danger);
		return;
	}
	target->heap->patches.len = 0;
	enter(rec, target, HEAP_PLANNING);
	heap_ask_for_plan(rec, target, HEAP_PLAN);
}

static void create(struct target *target)
{
	target->heap = xcalloc(1, sizeof(*target->heap));
	target->heap->implant.mem_fd = -1;
	target->heap->phase = HEAP_REFUSED;
}

void heap_follow_settings(struct recording *rec, struct target *target)
{
	bool had_note = target->heap_note[0];

	if (!rec->settings.heap || !target->sampling) {
		heap_end(rec, target);
		if (had_note)
			target_report_change(rec, target);
		return;
	}
	if (!target->heap)
		create(target);
	if (target->heap->phase == HEAP_REFUSED)
		begin(rec, target);
}

void heap_end(struct recording *rec, struct target *target)
{
	struct heap *heap = target->heap;

	if (!heap)
		return;
	heap_drain(rec, target);
	IMPLANT_SET(&heap->implant, wanted, false);
	stop_counting(target);
	implant_deinit(&heap->implant);
	ambush_deinit(&heap->ambush);
	vec_deinit(&heap->patches);
	vec_deinit(&heap->shutter.patches);
	free(heap);
	target->heap = NULL;
	target->heap_note[0] = '\0';
}

void heap_ask_for_plan(struct recording *rec, struct target *target, enum heap_record_kind kind)
{
	struct heap *heap = target->heap;

	// Slots that had not been called yet, and libraries that other threads load, show up soon.
	heap->plan_gap_ns = heap->phase == HEAP_RUNNING && kind == HEAP_PLAN
				    ? CLAMP(2 * heap->plan_gap_ns, NS_PER_S, LONGEST_PLAN_GAP_NS)
				    : NS_PER_S;
	heap->next_plan_ns = rec->now_ns + heap->plan_gap_ns;
	heap->plans_due++;
	heap_tell(target, kind, 0);
	link_wake(target->link, rec->now_ns);
}

static void note_gaps(struct recording *rec, struct target *target, uint64_t gaps)
{
	bool had_note = target->heap_note[0];

	target->heap_note[0] = '\0';
	if (gaps)
		snprintf(target->heap_note, sizeof(target->heap_note), "the heap of %d lacks %s",
			 target->pid,
			 gaps & GAP_NO_OBJECTS
				 ? "small objects, since another tool has replaced CPython's "
				   "allocator"
				 : "native blocks, since its malloc is not in a shared library");
	if (gaps || had_note)
		target_report_change(rec, target);
}

static void lay_ambush(struct recording *rec, struct target *target)
{
	struct heap *heap = target->heap;

	if (heap->plan.gaps & GAP_NO_INTERPRETER) {
		refuse(rec, target, "it has unloaded its interpreter");
	} else if (!heap->plan.cave) {
		refuse(rec, target, "none of its libraries has room for the agent's first steps");
	} else if (!implant_write_boot_code(&heap->implant, heap->plan.cave)) {
		refuse(rec, target, "the kernel does not let its code be written");
	} else {
		note_gaps(rec, target, heap->plan.gaps);
		start_counting(rec, target);
		enter(rec, target, HEAP_AMBUSHING);
		heap->all_asleep = ambush_lay(rec, target, &heap->ambush);
	}
}

static void ring_doorbell(struct heap *heap)
{
	IMPLANT_SET(&heap->implant, doorbell, (uint8_t)(heap->implant.control.doorbell + 1));
}

void heap_on_plan(struct recording *rec, struct target *target, const struct to_tracer *message)
{
	struct heap *heap = target->heap;

	if (!heap || !heap->plans_due)
		return;
	if (message->type == LINK_PATCHES) {
		for (size_t i = 0; i < MIN(message->patches.count, PATCHES_PER_PACKET); i++) {
			shutter_note(&heap->shutter, &message->patches.items[i]);
			if (heap->patches.len < AGENT_PATCHES_MAX)
				vec_push(&heap->patches, message->patches.items[i]);
		}
		return;
	}
	heap->plans_due--;
	if (heap->phase == HEAP_PLANNING && !heap->plans_due) {
		heap->plan = message->hook_plan;
		lay_ambush(rec, target);
		return;
	}
	// A plan made for another agent would hook this one's hooks.
	if (heap->phase == HEAP_RUNNING && message->hook_plan.agent == heap->implant.address)
		implant_add_patches(&heap->implant, &message->hook_plan, &heap->patches);
	heap->patches.len = 0;
	if (heap->phase == HEAP_RUNNING && !heap->plans_due)
		ring_doorbell(heap);
}

void heap_try_to_boot(struct recording *rec, struct thread *thread)
{
	struct target *target = thread->target;
	struct heap *heap = target->heap;
	AUTO(fd_release) int dir = -1;
	struct proc_status status;

	if (!heap || heap->phase != HEAP_AMBUSHING || rec->ending ||
	    !procfs_open(thread->tid, &dir, NULL) || !procfs_status(dir, &status, NULL))
		return;
	if (danger_in(&status)) {
		refuse(rec, target, danger_in(&status));
	} else if (!(status.blocked_signals & SIGNAL_BIT(STOP_SIGNAL)) &&
		   // The library with the boot code may have gone since it was written.
		   implant_has_boot_code(&heap->implant, heap->plan.cave) &&
		   ambush_divert(rec, thread, heap->plan.cave, heap->plan.agent)) {
		heap->booting_tid = thread->tid;
		enter(rec, target, HEAP_BOOTING);
	}
}

/* NULL unless the thread, as last copied, may be calling pymalloc's hooks. */
static struct heap *heap_in_use(const struct recording *rec, const struct thread *thread)
{
	struct heap *heap = thread->target->heap;

	return heap && heap->phase == HEAP_RUNNING && heap->booted && sample_held_gil(rec) ? heap
											   : NULL;
}

static void leave_shutter_open(const struct recording *rec, struct heap *heap)
{
	heap->left_open_until_ns = rec->now_ns + SHUTTER_LEFT_OPEN_NS;
	heap->small_one_in = 1;
	// A plan that is under way rings it at its end.
	if (shutter_leave_open(&heap->shutter, &heap->implant) && !heap->plans_due)
		ring_doorbell(heap);
}

void heap_on_tick(struct recording *rec, struct thread *thread)
{
	struct heap *heap = heap_in_use(rec, thread);

	// The holder of another GIL runs on, and could read a pointer that is half written.
	if (heap && sample_saw_subinterpreters(rec))
		leave_shutter_open(rec, heap);
	if (!heap || rec->now_ns < heap->left_open_until_ns)
		return;
	bool too_few_stops = rec->governor.rate_hz < SHUTTER_LOWEST_RATE_HZ ||
			     thread->target->has_python_blocker;

	heap->small_one_in =
		(uint8_t)(1U << (too_few_stops ? 0 : pace_doublings(&rec->pace, PACE_SMALL_KIB)));
	// tracemalloc moves the tables about, and a plan finds them again.
	if (!shutter_step(&heap->shutter, &heap->implant, heap->small_one_in))
		heap->next_plan_ns = rec->now_ns;
}

/* Such a thread ends no stretch, and all that it allocates would have the weight of one. */
void heap_on_unstopped_tick(struct recording *rec, struct thread *thread)
{
	struct heap *heap = heap_in_use(rec, thread);

	if (heap)
		leave_shutter_open(rec, heap);
}

/* What differs from one process to the next, even after a fork. */
static void introduce(struct recording *rec, struct target *target)
{
	struct implant *implant = &target->heap->implant;
	struct proc_status status;
	bool traces_children = rec->settings.children && family_keeps_children();

	IMPLANT_SET(implant, only_pid,
		    !traces_children && procfs_status(target->dir, &status, NULL) ? status.inner_pid
										  : 0);
	heap_forget_fingerprints(target);
	heap_set_pace(rec, target);
}

bool heap_place_agent(struct recording *rec, struct target *target, raddr_t address)
{
	const struct capture_plan *plan = &target->plan;
	struct heap *heap = target->heap;
	struct implant *implant = &heap->implant;
	struct agent_status status;

	if (!address || !implant_adopt(implant, address, address != heap->plan.agent) ||
	    !implant_read(implant, offsetof(struct agent, status), &status, sizeof(status))) {
		refuse(rec, target, "it could not map memory for the agent");
		return false;
	}
	heap->plan.agent = address;
	heap->lost = status.lost;
	IMPLANT_SET(implant, tail, status.head);
	IMPLANT_SET(implant, page_bytes, (uint32_t)getpagesize());
	IMPLANT_SET(implant, layout,
		    ((struct agent_layout){ plan->state_frame, plan->state_cframe,
					    plan->cframe_frame, plan->frame_previous,
					    plan->frame_code, plan->frame_position }));
	introduce(rec, target);
	implant_add_patches(implant, &heap->plan, &heap->patches);
	heap->patches.len = 0;
	IMPLANT_SET(implant, small_weight, 1);
	IMPLANT_SET(implant, muted, false);
	IMPLANT_SET(implant, wanted, true);
	enter(rec, target, HEAP_RUNNING);
	heap->booted = false;
	return true;
}

void heap_on_started(struct recording *rec, struct target *target)
{
	target->heap->booted = true;
	// A process that is starting up has loaded more by now.
	heap_ask_for_plan(rec, target, HEAP_PLAN_IMPORTS);
}

void heap_on_retired(struct recording *rec, struct target *target)
{
	if (!target->heap->booted && rec->now_ns - target->heap->phase_ns < BOOT_PATIENCE_NS)
		return;
	stop_counting(target);
	enter(rec, target, HEAP_RESTING);
}

void heap_inherit(struct recording *rec, struct target *target, const struct target *parent)
{
	const uint8_t nobody = false;
	struct agent_status status;

	if (!parent->heap || parent->heap->phase != HEAP_RUNNING || !parent->heap->booted)
		return;
	create(target);
	struct heap *heap = target->heap;

	if (!open_implant(target, NULL) ||
	    !implant_adopt(&heap->implant, parent->heap->implant.address, false) ||
	    !implant_read(&heap->implant, offsetof(struct agent, status), &status, sizeof(status)))
		return;
	// The thread that was at work there stayed in the parent.
	if (status.patching && target->threads.len == 1)
		implant_write(&heap->implant, offsetof(struct agent, status.patching), &nobody, 1);
	introduce(rec, target);
	heap->lost = status.lost;
	heap->booted = heap->inherited = true;
	heap->shutter.stretches = parent->heap->shutter.stretches;
	VEC_EACH(patch, &parent->heap->shutter.patches)
		vec_push(&heap->shutter.patches, *patch);
	heap->next_plan_ns = rec->now_ns + parent->heap->plan_gap_ns;
	heap->plan_gap_ns = parent->heap->plan_gap_ns;
	start_counting(rec, target);
	enter(rec, target, HEAP_RUNNING);
	heap_drain(rec, target);
}

static void tend(struct recording *rec, struct target *target)
{
	struct heap *heap = target->heap;
	int64_t age_ns = rec->now_ns - heap->phase_ns;

	if (heap->phase == HEAP_RUNNING && target->awake_threads) {
		heap_drain(rec, target);
		if (rec->now_ns >= heap->next_plan_ns && !heap->plans_due && heap->booted)
			heap_ask_for_plan(rec, target, HEAP_PLAN);
	} else if (heap->phase == HEAP_AMBUSHING && (target->awake_threads || !heap->all_asleep)) {
		if (target->explained_cpu_ns - heap->phase_cpu_ns > AMBUSH_MOST_CPU_NS)
			refuse(rec, target,
			       "no thread of it can be stopped, as when all block SIGURG");
		else
			heap->all_asleep = ambush_lay(rec, target, &heap->ambush);
	} else if (heap->phase == HEAP_BOOTING && age_ns > BOOT_PATIENCE_NS) {
		enter(rec, target, HEAP_AMBUSHING);
	} else if (heap->phase == HEAP_RESTING && age_ns > REST_NS) {
		begin(rec, target);
	}
}

void heaps_tend(struct recording *rec)
{
	if (!rec->settings.heap)
		return;
	pace_pay(&rec->pace, &rec->governor, rec->now_ns);
	MAP_EACH(slot, &rec->targets) {
		if (((struct target *)slot->value)->heap)
			tend(rec, slot->value);
		stops_keep_up(rec);
	}
}

void heap_review(struct recording *rec, struct target *target, const struct proc_status *status)
{
	struct heap *heap = target->heap;

	if (!heap || heap->phase != HEAP_RUNNING)
		return;
	if (rec->now_ns - heap->phase_ns > REST_NS)
		ambush_deinit(&heap->ambush);
	// The filter came by a way that has no hook. Even to unhook takes system calls.
	if (status->has_seccomp) {
		IMPLANT_SET(&heap->implant, muted, true);
		refuse(rec, target, danger_in(status));
	}
}

bool heaps_are_starting(const struct recording *rec)
{
	MAP_EACH(slot, &rec->targets) {
		const struct heap *heap = ((const struct target *)slot->value)->heap;
		int64_t age_ns = heap ? rec->now_ns - heap->phase_ns : 0;

		if (heap && ((heap->phase == HEAP_PLANNING && age_ns < PLAN_PATIENCE_NS) ||
			     (age_ns < AMBUSH_PATIENCE_NS &&
			      (heap->phase == HEAP_BOOTING ||
			       (heap->phase == HEAP_RUNNING && !heap->booted) ||
			       (heap->phase == HEAP_AMBUSHING && !heap->all_asleep)))))
			return true;
	}
	return false;
}
