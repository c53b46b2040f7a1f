#include "daemon/target/discovery.h"

#include "common/base/clock.h"
#include "daemon/remote/remote.h"

#include <string.h>

#define SHORTEST_GAP_NS NS_PER_MS
#define LONGEST_GAP_NS (2 * NS_PER_S)
/* A process this young may be a wrapper script that is about to exec Python. */
#define GRACE_NS (700 * NS_PER_MS)

void discovery_restart(struct discovery *discovery, int64_t now_ns, int64_t delay_ns)
{
	discovery->since_ns = now_ns;
	discovery->next_probe_ns = now_ns + delay_ns;
	discovery->awaits_verdict = false;
}

int64_t discovery_due_ns(const struct discovery *discovery)
{
	return discovery->awaits_verdict ? INT64_MAX : discovery->next_probe_ns;
}

static void probe_again(struct discovery *discovery, int64_t now_ns, int64_t probes_per_age)
{
	int64_t gap_ns = (now_ns - discovery->since_ns) / probes_per_age;

	discovery->next_probe_ns = now_ns + CLAMP(gap_ns, SHORTEST_GAP_NS, LONGEST_GAP_NS);
}

enum finding discovery_probe(struct discovery *discovery, struct target *target,
			     struct peers *peers, uid_t only_uid, int64_t now_ns,
			     struct error *out_why)
{
	struct proc_status status;
	struct proc_stat stat;
	uid_t uid;

	target_close_image(target);
	probe_again(discovery, now_ns, 3);
	if (target_borrows_memory(target) || !procfs_status(target->dir, &status, NULL))
		return FINDING_NONE;
	if (!target_check_owner(target, &status, only_uid, &uid, out_why))
		return FINDING_DENIED;
	struct link *link = peers_link(peers, uid);

	if (!link) {
		error_set(out_why, ERR_LIMIT,
			  "belongs to a user for whom no reader could be started");
		return FINDING_DENIED;
	}
	if (link->state != LINK_READY)
		return FINDING_NONE;
	discovery->awaits_verdict = target_open_image(target, peers, link, 0, out_why);
	discovery->was_asleep = procfs_stat(target->dir, &stat, NULL) && stat.state == 'S';
	return discovery->awaits_verdict || out_why->kind == ERR_NOT_FOUND ? FINDING_NONE
									   : FINDING_DENIED;
}

enum finding discovery_judge(struct discovery *discovery, const struct target *target,
			     const struct link_verdict *verdict, uid_t only_uid, int64_t now_ns,
			     struct error *out_why)
{
	if (!discovery->awaits_verdict)
		return FINDING_NONE;
	discovery->awaits_verdict = false;
	memcpy(discovery->python, verdict->python, sizeof(discovery->python) - 1);
	discovery->plan = verdict->plan;

	if (verdict->kind == VERDICT_PYTHON)
		return target_is_unchanged(target, only_uid) ? FINDING_PYTHON : FINDING_CHANGED;
	if (!remote_file_alive(target->mem_fd))
		return FINDING_CHANGED;
	if (verdict->kind == VERDICT_UNSUPPORTED) {
		error_set(out_why, ERR_UNSUPPORTED,
			  "runs CPython %s, and profd supports 3.8 to 3.15 and free-threaded 3.14",
			  discovery->python);
		return FINDING_UNSUPPORTED;
	}
	if (verdict->kind == VERDICT_STARTING) {
		// Its first line is only milliseconds away.
		probe_again(discovery, now_ns, 16);
		error_set(out_why, ERR_UNAVAILABLE, "has not started its interpreter yet");
		return now_ns - discovery->since_ns < GRACE_NS ? FINDING_NONE : FINDING_STARTING;
	}
	error_set(out_why, ERR_NOT_PYTHON, "is not CPython");
	// An old process may have called exec just now, and be about to load libpython.
	int64_t age_ns = discovery->was_asleep
				 ? clock_wall_ns() - procfs_start_ns(target->start_ticks)
				 : now_ns - discovery->since_ns;

	return age_ns < GRACE_NS ? FINDING_NONE : FINDING_NOT_PYTHON;
}
