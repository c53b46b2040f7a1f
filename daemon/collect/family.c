#include "daemon/collect/family.h"

#include "daemon/collect/threads.h"
#include "daemon/collect/totals.h"

#include <fcntl.h>

#define THREADS_PER_S 150
#define CHILDREN_PER_S 50
#define UNCAPPED_TIMES 8
#define BURST_S 2
/* While adoptions are scarce, only those this old are adopted, and the older the cheaper. */
#define WORTH_ADOPTING_NS (20 * NS_PER_MS)
/* An adoption would come too late for a life this short. */
#define FUTILE_THREAD_NS (500 * NS_PER_US)
#define FUTILE_CHILD_NS (3 * NS_PER_MS)
#define STORM_STEP_NS (20 * NS_PER_MS)
#define STEP_NS NS_PER_MS
/* The last thread is reported a moment before its process becomes a zombie. */
#define LOOK_AFTER_EXIT_NS (200 * NS_PER_US)

struct birth {
	pid_t id, pid;
	int64_t time_ns;
	bool is_child;
	uint32_t parent_image; /* of which the child is a copy; 0 once it has exec'd */
	struct ancestors ancestors;
};

static struct process *member(const struct family *family, pid_t pid)
{
	return map_get(&family->members->sampling->processes, (uint64_t)pid);
}

/* A forked child has its parent's interpreter at the same addresses, and needs no verdict. */
static void inherit(struct members *members, struct process *child, const struct process *parent)
{
	if (target_borrows_memory(&child->target) ||
	    !target_open_image(&child->target, &members->sampling->peers, parent->target.link,
			       parent->target.image, NULL))
		return;
	child->discovery.plan = parent->discovery.plan;
	memset(child->discovery.plan.greenlets, 0, sizeof(child->discovery.plan.greenlets));
	memcpy(child->discovery.python, parent->discovery.python, sizeof(child->discovery.python));
	members_start(members, child, parent);
}

static void adopt(struct family *family, const struct birth *birth)
{
	struct process *parent = member(family, birth->pid);

	if (!birth->is_child) {
		if (parent && parent->is_sampled)
			threads_add(family->members->sampling, parent, birth->id, birth->time_ns);
		return;
	}
	struct process *child = members_adopt(family->members, birth->id);

	if (!child)
		return;
	child->target.ancestors = birth->ancestors;
	child->is_followed = true;
	child->born_ns = child->discovery.since_ns = birth->time_ns;
	if (parent && parent->is_sampled && parent->target.image == birth->parent_image)
		inherit(family->members, child, parent);
}

static double rate_of(const struct family *family, const struct allowance *allowance)
{
	double per_s = allowance == &family->children ? CHILDREN_PER_S : THREADS_PER_S;

	return family->members->sampling->governor.cap_ppm ? per_s : per_s * UNCAPPED_TIMES;
}

static bool is_plentiful(const struct family *family, struct allowance *allowance)
{
	int64_t now_ns = family->members->sampling->now_ns;
	double per_s = rate_of(family, allowance);

	allowance->left =
		MIN(allowance->left + per_s * (double)(now_ns - allowance->renewed_ns) / NS_PER_S,
		    per_s * BURST_S);
	allowance->renewed_ns = now_ns;
	return allowance->left > per_s * BURST_S / 2;
}

static bool afford(struct family *family, const struct birth *birth)
{
	const struct sampling *sampling = family->members->sampling;
	struct allowance *allowance = birth->is_child ? &family->children : &family->threads;
	int64_t age_ns = sampling->now_ns - birth->time_ns;
	double price = (double)WORTH_ADOPTING_NS / (double)MAX(age_ns, WORTH_ADOPTING_NS);

	// The recording would end with its last process.
	if (!is_plentiful(family, allowance) && sampling->processes.len &&
	    (age_ns < WORTH_ADOPTING_NS || allowance->left < price))
		return false;
	allowance->left -= price;
	return true;
}

static void adopt_births(struct family *family)
{
	struct sampling *sampling = family->members->sampling;
	int64_t start_ns = sampling->now_ns;
	pid_vec adopted = { 0 };

	family->next_adoption_ns = start_ns + STORM_STEP_NS;
	MAP_EACH(slot, &family->births) {
		if (sampling->now_ns - start_ns > STEP_NS) {
			family->next_adoption_ns = 0;
			break;
		}
		if (!afford(family, slot->value))
			continue;
		adopt(family, slot->value);
		vec_push(&adopted, (pid_t)slot->key);
		sampling->now_ns = clock_monotonic_ns();
	}
	VEC_EACH(id, &adopted)
		free(map_remove(&family->births, (uint64_t)*id));
	vec_deinit(&adopted);
}

/* While many lives are too short for it, new ones are not adopted on the chance that they last. */
static void forget_birth(struct family *family, pid_t id, int64_t end_ns)
{
	AUTO(mem_release) struct birth *birth = map_remove(&family->births, (uint64_t)id);

	if (!birth ||
	    end_ns - birth->time_ns > (birth->is_child ? FUTILE_CHILD_NS : FUTILE_THREAD_NS))
		return;
	struct allowance *allowance = birth->is_child ? &family->children : &family->threads;

	if (allowance->left > rate_of(family, allowance) * BURST_S / 4)
		allowance->left--;
}

/* A shell that starts a program in the background may have ended before either is adopted. */
static struct ancestors ancestors_below(const struct family *family, pid_t pid)
{
	const struct process *process = member(family, pid);
	const struct birth *birth = map_get(&family->births, (uint64_t)pid);

	return target_ancestors_below(pid, process ? &process->target.ancestors
					   : birth ? &birth->ancestors
						   : &(struct ancestors){ 0 });
}

static void on_birth(struct family *family, const struct change *change, struct process *parent)
{
	struct birth birth = { change->id,
			       change->pid,
			       change->time_ns,
			       change->kind == CHANGE_CHILD_BORN,
			       parent && parent->is_sampled ? parent->target.image : 0,
			       ancestors_below(family, change->pid) };

	if (parent && !birth.is_child)
		parent->totals.has_had_threads = true;
	if (change->id <= 0 || (!birth.is_child && !birth.parent_image))
		return;
	free(map_remove(&family->births, (uint64_t)birth.id));
	map_put(&family->births, (uint64_t)birth.id, xmemdup(&birth, sizeof(birth)));
	family->next_adoption_ns = 0;
}

static void on_exec(struct family *family, const struct change *change, struct process *process)
{
	struct birth *birth = map_get(&family->births, (uint64_t)change->pid);

	if (birth)
		birth->parent_image = 0;
	// A look may have seen this exec already, and opened the new image.
	if (process && (!process->is_sampled || process->target.opened_ns < change->time_ns))
		members_on_exec(family->members, process);
}

static void on_thread_ended(struct family *family, const struct change *change,
			    struct process *process)
{
	struct members *members = family->members;
	struct thread *thread = map_get(&members->sampling->threads, (uint64_t)change->id);
	struct birth *birth = map_get(&family->births, (uint64_t)change->id);

	// With BPF, the end of a child as a whole is reported apart from that of its main thread.
	if (birth && (!birth->is_child || !members->changes.kernel))
		forget_birth(family, change->id, change->time_ns);
	// After an exec by another thread, that one has the id of the main thread that has ended.
	if (thread && thread->account.opened_ns <= change->time_ns)
		threads_remove(members->sampling, thread, change->time_ns);
	if (!process || members->changes.kernel ||
	    (process->is_sampled ? process->threads.len : change->id != change->pid))
		return;
	totals_read_exiting(process);
	// Perf events also end at a setuid exec, after which the process needs new ones.
	process->is_followed = false;
	members_look_after(members, process, LOOK_AFTER_EXIT_NS);
}

static void apply(struct family *family, const struct change *change)
{
	struct process *process = member(family, change->pid);

	if (change->kind == CHANGE_THREAD_BORN || change->kind == CHANGE_CHILD_BORN) {
		on_birth(family, change, process);
	} else if (change->kind == CHANGE_EXEC) {
		on_exec(family, change, process);
	} else if (change->kind == CHANGE_THREAD_ENDED) {
		on_thread_ended(family, change, process);
	} else {
		forget_birth(family, change->pid, change->time_ns);
		if (process)
			members_on_exit(family->members, process, change->wait_status, change);
	}
}

static void remove_gone_threads(struct members *members)
{
	struct sampling *sampling = members->sampling;

	VEC_EACH(tid, &sampling->gone) {
		struct thread *thread = map_get(&sampling->threads, (uint64_t)*tid);
		struct process *process = thread ? thread->process : NULL;

		if (thread)
			threads_remove(sampling, thread, sampling->poll.last_ns);
		if (process && !process->threads.len && !process->is_followed)
			members_look_after(members, process, 0);
	}
	sampling->gone.len = 0;
}

void family_step(struct family *family)
{
	struct members *members = family->members;
	struct sampling *sampling = members->sampling;
	struct changes *changes = &members->changes;

	changes_gather(changes);
	bool adopts = family->births.len && sampling->now_ns >= family->next_adoption_ns;
	int64_t start_ns = sampling->now_ns;

	if (!changes->gathered.len && !sampling->gone.len && !adopts)
		return;
	VEC_EACH(change, &changes->gathered)
		apply(family, change);
	changes->gathered.len = 0;
	remove_gone_threads(members);
	// A held process waits for the tracer, so its child waits until the hold has let go.
	if (!sampling->hold.ends_lasting)
		adopt_births(family);
	if (changes->has_lost)
		MAP_EACH(slot, &sampling->processes)
			members_look_after(members, slot->value, STORM_STEP_NS);
	changes->has_lost = false;
	sampling->now_ns = clock_monotonic_ns();
	sampling->governor.fixed_ns += sampling->now_ns - start_ns;
}

int64_t family_due_ns(struct family *family)
{
	struct members *members = family->members;
	const struct sampling *sampling = members->sampling;
	bool in_storm = !is_plentiful(family, &family->threads) ||
			!is_plentiful(family, &family->children) || family->births.len;

	// The stops of a held process tell everything.
	if (sampling->hold.lasting_pid)
		return INT64_MAX;
	if (sampling->gone.len ||
	    (members->ways.kernel && kernel_capture_has_changes(members->ways.kernel)))
		return 0;
	if (in_storm)
		return family->births.len ? family->next_adoption_ns
					  : sampling->now_ns + STORM_STEP_NS;
	changes_ask_for_wake_up(&members->changes);
	return INT64_MAX;
}

/* For kernels that were built without the `children` files. */
static void list_children_slowly(const struct process *process, pid_vec *out)
{
	pid_vec all = { 0 };
	struct proc_stat stat;

	if (procfs_list(AT_FDCWD, "/proc", &all, NULL))
		VEC_EACH(pid, &all)
			if (procfs_stat_of(*pid, &stat) && stat.parent_pid == process->target.pid)
				vec_push(out, *pid);
	vec_deinit(&all);
}

static void list_children(const struct sampling *sampling, const struct process *process,
			  bool are_new, pid_vec *out)
{
	pid_vec tids = { 0 };
	bool is_listed = false;

	if (!procfs_list(process->target.dir, "task", &tids, NULL))
		return;
	VEC_EACH(tid, &tids) {
		const struct thread *thread = map_get(&sampling->threads, (uint64_t)*tid);

		// One that has slept since before the last look has made no child.
		if (!is_listed || !are_new || !thread || !thread->is_dormant ||
		    thread->poll.asleep_ns > sampling->now_ns - 2 * NS_PER_S)
			is_listed |= procfs_list_children(process->target.dir, *tid, out);
	}
	if (!is_listed && access("/proc/thread-self/children", F_OK) < 0)
		list_children_slowly(process, out);
	vec_deinit(&tids);
}

void family_find_children(struct family *family, struct process *process, bool are_new)
{
	struct sampling *sampling = family->members->sampling;
	pid_vec children = { 0 };
	struct proc_stat stat;

	if (sampling->settings.children)
		list_children(sampling, process, are_new, &children);
	VEC_EACH(pid, &children) {
		if (member(family, *pid) || map_get(&family->births, (uint64_t)*pid) ||
		    !procfs_stat_of(*pid, &stat) || stat.parent_pid != process->target.pid)
			continue;
		bool is_zombie = stat.state == 'Z' && stat.threads <= 1;
		struct process *child = is_zombie ? NULL : members_adopt(family->members, *pid);

		if (is_zombie && !are_new)
			totals_excuse_zombie(process, &stat);
		if (child && are_new)
			child->born_ns = child->discovery.since_ns =
				sampling->now_ns -
				MAX(clock_wall_ns() - procfs_start_ns(stat.start_ticks), 0);
	}
	vec_deinit(&children);
}
