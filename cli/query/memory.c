#include "cli/query/memory.h"

#include "common/base/clock.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <math.h>

#define NOTEWORTHY_SHARE 0.05
/* A bare interpreter takes about half of this, and no part of it calls for a remedy. */
#define SMALL_PROCESS_BYTES (24 << 20)
/* Touched bytes are sampled, so they may pass what they stand for by this factor. */
#define TOUCHED_SLACK 1.25
#define WRITER_MIN_SHARE 0.01

#define AT(field) offsetof(struct snapshot_usage, field)
#define POOL_REMEDY                                                                                \
	"do the work that makes many temporaries in a short-lived process or in smaller batches, " \
	"or recycle the workers"

const struct memory_part_info memory_parts[PART_COUNT] = {
	[PART_OBJECTS] = { "object", "live objects",
			   "see what keeps them with profctl holders, and their types with profctl "
			   "census",
			   "live Python objects", AT(object_bytes), true },
	[PART_OTHER_HEAP] = { "other_heap", "other live heap",
			      "find the lines that allocate it with profd attach --heap",
			      "heap in use that is no Python object, as C libraries allocate it",
			      AT(other_heap_bytes), true },
	[PART_PYMALLOC_FREE] = { "pymalloc_free", "freed, but held by pymalloc", POOL_REMEDY,
				 "freed memory that pymalloc cannot give back, since a few "
				 "surviving objects pin its arenas",
				 AT(pymalloc_free_bytes), .always_shown = false },
	[PART_MIMALLOC_FREE] = { "mimalloc_free", "freed, but held by mimalloc", POOL_REMEDY,
				 "freed memory that mimalloc has not given back, as when a few "
				 "surviving objects pin its pages",
				 AT(mimalloc_free_bytes), .always_shown = false },
	[PART_MALLOC_FREE] = { "malloc_free", "freed, but held by malloc",
			       "call malloc_trim(0) after a peak, and with many threads set "
			       "MALLOC_ARENA_MAX=2",
			       "freed memory that malloc holds between blocks in use",
			       AT(malloc_free_bytes), true },
	[PART_UNSHARED] = { "unshared", "unshared since the fork",
			    "keep large preloaded data in arrays or bytes rather than in many "
			    "objects, and call gc.freeze() before the fork",
			    "copies of preloaded pages, which even reading an object writes to "
			    "through its reference count",
			    AT(unshared_bytes), .always_shown = false },
	[PART_STACKS] = { "stack", "stacks", "run fewer threads, or recurse less deeply in C",
			  "the stacks of threads", AT(stack_bytes), true },
	[PART_FILES] = { "file", "files, libraries and shared memory",
			 "the kernel takes a file's pages back when memory is short, so look only "
			 "at what lies in /dev/shm or is shared without a file",
			 "mapped files, libraries and shared memory", AT(file_bytes), true },
	[PART_SWAP] = { "swap", "in swap",
			"memory has been short, so raise the limit or shrink the other parts",
			"in swap", AT(swap_bytes), true },
	[PART_UNEXPLAINED] = { "unexplained", "unexplained",
			       "find the lines that map it with profd attach --heap",
			       "memory of no allocator that profd knows, such as that of jemalloc, "
			       "Arrow or a direct mmap",
			       AT(unexplained_bytes), true },
};

struct memory_sums memory_sums_of(const struct snapshot *process)
{
	const struct snapshot_usage *usage = &process->usage;
	struct memory_sums sums = { .pss_bytes = (double)usage->pss_bytes,
				    .rss_bytes = (double)usage->rss_bytes };

	for (enum memory_part part = 0; part < PART_COUNT; part++) {
		int64_t bytes;

		memcpy(&bytes, (const char *)usage + memory_parts[part].offset, sizeof(bytes));
		sums.parts[part] = (double)bytes;
	}
	return sums;
}

double memory_allocator_free_bytes(const struct memory_sums *sums)
{
	return sums->parts[PART_PYMALLOC_FREE] + sums->parts[PART_MIMALLOC_FREE] +
	       sums->parts[PART_MALLOC_FREE];
}

static void note(struct memory_account *account, const struct snapshot *process, const char *text)
{
	vec_push(&account->notes, xasprintf("%" PRId64 ": %s", process->pid, text));
}

static void add_notes(struct memory_account *account, const struct snapshot *process)
{
	const struct snapshot_usage *usage = &process->usage;

	if (process->unfinished)
		note(account, process, "it was too large to read in time; the rest is unexplained");
	if (process->guessed)
		note(account, process,
		     "its malloc is not glibc's or musl's, so large objects are estimates, and the "
		     "rest of what that malloc has, in use or free, is unexplained");
	if (usage->parent_denied)
		note(account, process,
		     "its parent is not yours to read, so pages unshared since the fork count as "
		     "what they hold. Try again with sudo");
	if (usage->pss_is_bound)
		note(account, process,
		     "only root can tell how many share the pages of so large a process, so its "
		     "figures are upper bounds");
	if ((double)usage->swap_bytes > NOTEWORTHY_SHARE * (double)usage->pss_bytes)
		note(account, process,
		     "pages in swap were left there unread, so the parts beside them are less "
		     "sure");
}

static double fullness(const struct snapshot_cgroup *cgroup)
{
	return cgroup->limit_bytes ? (double)cgroup->used_bytes / (double)cgroup->limit_bytes : 0;
}

void memory_account_init(struct memory_account *account, const snapshot_vec *processes)
{
	*account = (struct memory_account){ .processes = processes };
	VEC_EACH(process, processes) {
		const struct snapshot_cgroup *cgroup = &process->usage.cgroup;
		struct memory_sums sums = memory_sums_of(process);

		for (enum memory_part part = 0; part < PART_COUNT; part++)
			account->sums.parts[part] += sums.parts[part];
		account->sums.pss_bytes += sums.pss_bytes;
		account->sums.rss_bytes += sums.rss_bytes;
		if (cgroup->json &&
		    (!account->cgroup || fullness(cgroup) > fullness(account->cgroup)))
			account->cgroup = cgroup;
		add_notes(account, process);
	}
}

void memory_account_deinit(struct memory_account *account)
{
	VEC_EACH(text, &account->notes)
		free(*text);
	vec_deinit(&account->notes);
	vec_deinit(&account->writers);
}

bool memory_wants_writers(const struct memory_account *account)
{
	return account->sums.parts[PART_UNSHARED] > NOTEWORTHY_SHARE * account->sums.pss_bytes;
}

static bool is_fork(const struct memory_account *account, const struct process *process)
{
	// A start time moves with the wall clock, so it is matched only roughly.
	VEC_EACH(other, account->processes)
		if (other->pid == process->pid && other->usage.unshared_bytes &&
		    fabs((double)other->start_ns - (double)process->start_ns) < NS_PER_S)
			return true;
	return false;
}

void memory_keep_forks(const struct memory_account *account, struct profile *profile)
{
	uint32_t count = intern_count(&profile->processes);
	AUTO(mem_release) bool *kept = xcalloc(count, sizeof(*kept));

	for (uint32_t id = 0; id < count; id++)
		kept[id] = is_fork(account, profile_process(profile, id));
	VEC_EACH(row, &profile->rows)
		if (!kept[profile_thread(profile, row->thread)->process])
			memset(row->values, 0, sizeof(row->values));
}

void memory_add_writers(struct memory_account *account, const struct table *table, size_t limit)
{
	double unshared_bytes = account->sums.parts[PART_UNSHARED], touched_bytes = 0;

	account->table = table;
	for (size_t i = 0; table && i < table->rows.len; i++) {
		const struct table_row *row = &table->rows.items[i];
		double bytes = (double)row->sums.own[COLUMN_TOUCHED];

		// A line that has touched more than all that is unshared mostly takes new pages.
		if (bytes > TOUCHED_SLACK * unshared_bytes)
			continue;
		touched_bytes += bytes;
		if (bytes >= WRITER_MIN_SHARE * unshared_bytes &&
		    (!limit || account->writers.len < limit))
			vec_push(&account->writers, row);
	}
	account->writers_fit = touched_bytes <= TOUCHED_SLACK * unshared_bytes;
	if (!account->writers.len)
		vec_push(&account->notes, xstrdup("to see which lines unshare pages, record the "
						  "service while they do: "
						  "attach to it, and then restart its workers"));
	else if (!account->writers_fit)
		vec_push(&account->notes,
			 xstrdup("the lines' bytes include new pages too, so not each of them has "
				 "unshared any"));
	else if (touched_bytes < unshared_bytes / 2)
		vec_push(&account->notes,
			 xasprintf("the recording has lines for only %s of what is unshared",
				   units_bytes(touched_bytes).text));
}

enum memory_part memory_cause(const struct memory_account *account)
{
	enum memory_part largest = 0;

	for (enum memory_part part = 0; part < PART_COUNT; part++)
		if (account->sums.parts[part] > account->sums.parts[largest])
			largest = part;
	return largest;
}

char *memory_verdict(const struct memory_account *account, const char *writer)
{
	const struct memory_sums *sums = &account->sums;
	enum memory_part cause = memory_cause(account);
	double all_bytes = sums->pss_bytes + sums->parts[PART_SWAP];
	bool names_writer = cause == PART_UNSHARED && writer && account->writers_fit;

	if (all_bytes < (double)account->processes->len * SMALL_PROCESS_BYTES)
		return xasprintf(
			"Nothing stands out: %s is little more than the interpreter needs.",
			units_bytes(all_bytes).text);
	return xasprintf("%s %s (%.0f%%), is %s%s%s: %s.",
			 sums->parts[cause] > all_bytes / 2 ? "Most of it," : "The largest part,",
			 units_bytes(sums->parts[cause]).text, 100 * sums->parts[cause] / all_bytes,
			 memory_parts[cause].cause, names_writer ? ", above all at " : "",
			 names_writer ? writer : "", memory_parts[cause].remedy);
}
