#include "daemon/tracer/family.h"

#include "common/base/io.h"
#include "daemon/tracer/stops.h"
#include "daemon/tracer/thread.h"

#include <fcntl.h>
#include <stdio.h>

#define FIRST_LOOK_AFTER_NS (5 * NS_PER_MS)
#define CHILDREN_FILE_MAX_BYTES ((size_t)1 << 20)

bool family_keeps_children(void)
{
	return geteuid() == 0;
}

bool family_must_let_go(const struct recording *rec, pid_t id)
{
	const struct target *target = map_get(&rec->targets, (uint64_t)id);
	struct proc_status status;

	return !family_keeps_children() && !(target && target->traced) &&
	       procfs_status_of(id, &status) && status.tgid == id;
}

static void adopt_process(struct recording *rec, const struct target *parent, struct birth birth)
{
	struct target *child = target_adopt(rec, birth.id, parent->pid);
	struct proc_status status;

	// Most children exec a short command, and need never be looked into.
	if (child)
		target_look_after(rec, child, FIRST_LOOK_AFTER_NS);
	// It runs already, and may have exec'd and been let go by now.
	if (!child || birth.is_vfork || !family_keeps_children() ||
	    !procfs_status(child->dir, &status, NULL) || status.tracer_pid != getpid())
		return;
	child->traced = true;
	if (parent->sampling)
		target_inherit(rec, child, parent, birth.parent_blocks);
}

static void adopt(struct recording *rec, struct birth birth)
{
	struct target *parent = map_get(&rec->targets, (uint64_t)birth.parent_pid);
	char path[32];

	if (!parent)
		return;
	snprintf(path, sizeof(path), "task/%d", birth.id);
	if (faccessat(parent->dir, path, F_OK, 0) < 0) {
		if (rec->settings.children)
			adopt_process(rec, parent, birth);
	} else if (parent->sampling) {
		thread_add(rec, parent, birth.id,
			   birth.parent_blocks ? THREAD_BORN_BLOCKING : THREAD_BORN);
	}
}

void family_adopt_births(struct recording *rec)
{
	for (size_t i = 0; i < rec->births.len; i++) {
		adopt(rec, rec->births.items[i]);
		stops_keep_up(rec);
	}
	rec->births.len = 0;
}

static bool list_children_of_thread(const struct target *target, pid_t tid, pid_vec *out)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	char path[48];

	snprintf(path, sizeof(path), "task/%d/children", tid);
	if (!io_read_file(target->dir, path, CHILDREN_FILE_MAX_BYTES, &text, NULL))
		return false;
	pid_t pid;

	for (char *at = text.data; (pid = (pid_t)strtol(at, &at, 10)) > 0;)
		vec_push(out, pid);
	return true;
}

bool family_may_have_children(const struct target *target, pid_t tid)
{
	pid_vec children = { 0 };
	bool may = !list_children_of_thread(target, tid, &children) || children.len;

	vec_deinit(&children);
	return may;
}

/* For kernels that were built without the `children` files. */
static void list_children_slowly(const struct target *target, pid_vec *out)
{
	pid_vec all = { 0 };

	if (procfs_list(AT_FDCWD, "/proc", &all, NULL)) {
		VEC_EACH(pid, &all) {
			struct proc_stat stat;

			if (procfs_stat_of(*pid, &stat) && stat.parent_pid == target->pid)
				vec_push(out, *pid);
		}
	}
	vec_deinit(&all);
}

static bool is_live_child(pid_t pid, pid_t parent_pid)
{
	struct proc_stat stat;

	return procfs_stat_of(pid, &stat) && stat.parent_pid == parent_pid && stat.state != 'Z';
}

void family_scan(struct recording *rec, const struct target *target)
{
	pid_vec tids = { 0 }, children = { 0 };
	bool listed = false;

	if (!rec->settings.children || !procfs_list(target->dir, "task", &tids, NULL))
		return;
	VEC_EACH(tid, &tids) {
		const struct thread *thread = map_get(&rec->threads, (uint64_t)*tid);

		// One that has slept since before the last look has made no child.
		if (listed && thread && thread->dormant &&
		    thread->asleep_ns < rec->now_ns - NS_PER_S)
			continue;
		listed |= list_children_of_thread(target, *tid, &children);
	}
	if (!listed && access("/proc/thread-self/children", F_OK) < 0)
		list_children_slowly(target, &children);
	VEC_EACH(pid, &children)
		if (!map_get(&rec->targets, (uint64_t)*pid) && is_live_child(*pid, target->pid))
			target_adopt(rec, *pid, target->pid);
	vec_deinit(&tids);
	vec_deinit(&children);
}
