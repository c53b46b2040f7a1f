#include "daemon/collect/memory.h"

#include "common/base/clock.h"
#include "common/base/io.h"

#include <fcntl.h>

/* Readings take 0.2% of one core at most, and what they leave unused is saved for this long. */
#define PAUSE_PER_READING_NS 500
#define SAVED_MAX_NS (20 * NS_PER_S)
#define SHORTEST_ROUND_NS NS_PER_S
/* Processes outside the recording share pages too, and nothing says when that changes. */
#define LONGEST_ROUND_NS (60 * NS_PER_S)
/* A step of a round starts no reading after this long. Steps are rare while nothing runs. */
#define BUSY_STEP_NS NS_PER_MS
#define IDLE_STEP_NS (20 * NS_PER_MS)
/* A round is needed once one page in so many has been faulted in or has gone. */
#define PAGES_PER_CHANGE 200
#define FALLBACK_MAX_BYTES ((uint64_t)256 << 20)
#define NOTEWORTHY_SURPLUS_BYTES ((uint64_t)1 << 20)

static uint64_t surplus_bytes(const struct pss *pss)
{
	return pss->bytes ? pss->rss_bytes - MIN(pss->bytes, pss->rss_bytes) : 0;
}

/* Returns 0 only if it is unknown. */
static uint64_t pss_at(const struct pss *pss, uint64_t rss_bytes)
{
	if (!pss->bytes)
		return 0;
	return rss_bytes > surplus_bytes(pss) ? rss_bytes - surplus_bytes(pss) : 1;
}

/* Leaves `out` alone if the process is on its way out. Returns the CPU time that it took. */
static int64_t read_pss(const struct process *process, struct pss *out)
{
	int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct proc_status status;
	AUTO(fd_release) int dir = target_open_live_dir(&process->target, &status);
	struct pss pss;

	if (dir >= 0 && pss_read(dir, &status, FALLBACK_MAX_BYTES, &pss) &&
	    remote_file_alive(process->target.mem_fd))
		*out = pss;
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

static void pay(struct sampling *sampling, int64_t cost_ns)
{
	struct pss_rounds *rounds = &sampling->pss_rounds;

	rounds->paid_ns = MAX(rounds->paid_ns, sampling->now_ns - SAVED_MAX_NS) +
			  cost_ns * PAUSE_PER_READING_NS;
}

static bool is_copy_of_member(const struct sampling *sampling, const struct process *process)
{
	const struct process *parent =
		map_get(&sampling->processes, (uint64_t)process->target.parent_pid);

	return process->born_ns && process->totals.stat.is_fresh_fork && parent &&
	       parent->is_sampled;
}

void memory_begin(struct sampling *sampling, struct process *process)
{
	struct process_memory *memory = &process->memory;
	struct proc_status status;

	// For want of a reading, a new program is taken to share nothing.
	*memory =
		(struct process_memory){ openat(process->target.dir, "statm", O_RDONLY | O_CLOEXEC),
					 .kernel_peak_bytes = UINT64_MAX,
					 .pss = { .rss_bytes = 1, .bytes = 1 } };
	// Until the next round, the pages of a forked child go on counting in its parent.
	if (is_copy_of_member(sampling, process))
		memory->pss.rss_bytes = process->totals.stat.rss_pages * (uint64_t)getpagesize();
	else if (!process->born_ns && !process->was_sampled)
		read_pss(process, &memory->pss);
	else if (sampling->now_ns >= sampling->pss_rounds.paid_ns)
		pay(sampling, read_pss(process, &memory->pss));
	memory->next_pss = memory->pss;
	memory_record(process, &status);
}

void memory_end(struct process *process)
{
	fd_release(&process->memory.statm_fd);
}

void memory_note_peak(struct process *process)
{
	char text[64];
	ssize_t got = pread(process->memory.statm_fd, text, sizeof(text) - 1, 0);

	text[MAX(got, 0)] = '\0';
	const char *resident = strchr(text, ' ');
	uint64_t pages = resident ? strtoull(resident, NULL, 10) : 0;

	process->memory.peak_bytes =
		MAX(process->memory.peak_bytes, pages * (uint64_t)getpagesize());
}

static struct page_activity sum_activity(const struct sampling *sampling)
{
	struct page_activity sum = { 0 };

	MAP_EACH(slot, &sampling->processes) {
		const struct process *process = slot->value;
		const struct proc_stat *stat = &process->totals.stat;

		if (!process->is_sampled)
			continue;
		sum.images += process->target.image;
		// A lone process that is no fork shares little but its libraries.
		if (sampling->processes.len > 1 || stat->is_fresh_fork) {
			sum.faults += stat->minor_faults;
			sum.pages += stat->rss_pages;
		}
	}
	return sum;
}

/* Whether the processes may have begun or ceased to share a noteworthy part of their pages. */
static bool has_moved(struct page_activity before, struct page_activity now)
{
	uint64_t gone = before.pages - MIN(now.pages, before.pages);

	return now.images != before.images ||
	       now.faults - before.faults + gone > now.pages / PAGES_PER_CHANGE;
}

static void consider_round(struct sampling *sampling)
{
	struct pss_rounds *rounds = &sampling->pss_rounds;
	int64_t age_ns = sampling->now_ns - rounds->began_ns;

	if (age_ns < SHORTEST_ROUND_NS || sampling->now_ns < rounds->paid_ns)
		return;
	struct page_activity activity = sum_activity(sampling);

	if (!has_moved(rounds->activity, activity) && age_ns < LONGEST_ROUND_NS)
		return;
	*rounds = (struct pss_rounds){ sampling->now_ns, rounds->paid_ns, activity, true };
	MAP_EACH(slot, &sampling->processes)
		((struct process *)slot->value)->memory.awaits_reading = true;
}

static void end_round(struct sampling *sampling)
{
	sampling->pss_rounds.is_under_way = false;
	MAP_EACH(slot, &sampling->processes) {
		struct process *process = slot->value;
		struct process_memory *memory = &process->memory;
		uint64_t before_bytes = surplus_bytes(&memory->pss);
		struct proc_status status;

		memory->pss = memory->next_pss;
		// A share that has fallen is told at once, and one that has risen only with the
		// next record. No sum on the way then counts a page twice.
		if (process->is_sampled && sampling->processes.len > 1 &&
		    surplus_bytes(&memory->pss) > before_bytes + NOTEWORTHY_SURPLUS_BYTES)
			memory_record(process, &status);
	}
}

void memory_step_round(struct sampling *sampling)
{
	int64_t most_ns = sampling->awake.len ? BUSY_STEP_NS : IDLE_STEP_NS, spent_ns = 0;
	bool is_complete = true;

	if (!sampling->pss_rounds.is_under_way)
		consider_round(sampling);
	if (!sampling->pss_rounds.is_under_way)
		return;
	MAP_EACH(slot, &sampling->processes) {
		struct process *process = slot->value;

		if (!process->is_sampled || !process->memory.awaits_reading)
			continue;
		is_complete = spent_ns < most_ns;
		if (!is_complete)
			break;
		process->memory.awaits_reading = false;
		spent_ns += read_pss(process, &process->memory.next_pss);
		hold_keep_up(&sampling->hold);
	}
	pay(sampling, spent_ns);
	sampling->governor.fixed_ns += spent_ns;
	if (is_complete)
		end_round(sampling);
}

void memory_record_unchanged(const struct process *process, uint64_t peak_bytes, int64_t wall_ns)
{
	const struct process_memory *memory = &process->memory;
	struct record_memory record = { { .type = RECORD_MEMORY, .image = process->target.image },
					wall_ns,
					memory->rss_bytes,
					.max_rss_bytes =
						MAX(memory->rss_bytes, memory->peak_bytes) };

	// The kernel's own high-water mark is exact, but says something only when it has risen.
	if (peak_bytes > memory->kernel_peak_bytes)
		record.max_rss_bytes = MAX(record.max_rss_bytes, peak_bytes);
	record.pss_bytes = pss_at(&memory->pss, record.rss_bytes);
	record.max_pss_bytes = pss_at(&memory->pss, record.max_rss_bytes);
	link_write(process->target.link, &record.header, sizeof(record));
}

bool memory_record(struct process *process, struct proc_status *out_status)
{
	AUTO(fd_release) int dir = target_open_live_dir(&process->target, out_status);

	if (dir < 0 || !remote_file_alive(process->target.mem_fd))
		return false;
	process->memory.rss_bytes = out_status->rss_bytes;
	memory_record_unchanged(process, out_status->max_rss_bytes, clock_wall_ns());
	process->memory.kernel_peak_bytes = out_status->max_rss_bytes;
	process->memory.peak_bytes = 0;
	return true;
}
