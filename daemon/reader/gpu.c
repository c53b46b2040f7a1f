#include "daemon/reader/gpu.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#define UNWIND_DEPTH 12
#define MAX_VISITS 16384
#define REMEMBER_NS (2 * GPU_LONGEST_PERIOD_NS)
#define SILENCE_NS (2 * NS_PER_S)
/* What is left of a thread's record after each reading. */
#define DECAY 0.8

static const char *const gpu_libraries[] = {
	"libcuda.so", "libcudart",  "libnvidia-", "libamdhip64", "libhsa-runtime",
	"libhsakmt",  "libze_",	    "libigdrcl",  "libOpenCL",	 "libdrm",
	"libvulkan",  "libgallium", "libamdocl",
};

/* What a GPU library calls in order to wait. */
static const char *const system_libraries[] = { "libc.so", "libc-", "libpthread", "libstdc++",
						"ld-musl" };

/* Time that one thread spent at one stack, between two readings. */
struct visit {
	struct {
		uint32_t stack;
		struct thread thread; /* its strings are the catalogue's, and it has no process */
		uint32_t in_library;
	} key;
	uint64_t wall_ns;
	int64_t start_ns, end_ns;
};

typedef VEC(struct visit) visit_vec;

struct gpu_ledger {
	visit_vec recent; /* since the last reading */
	visit_vec kept;	  /* the earlier ones that may get GPU time */
	uint32_t catalogue_epoch;
	bool knows_lead; /* from its time in a library, and not by a guess */
	int64_t read_ns, accounted_ns;
};

static bool is_one_of(const struct module *module, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (text_starts_with(text_basename(module->path), prefixes[i]))
			return true;
	return false;
}

enum gpu_stance gpu_stance(struct image *image, struct shelf *shelf,
			   struct captured_registers registers, struct remote_block stack)
{
	struct unwinder unwinder = { .registers = registers, .stack = stack };

	while (image->gpu && unwinder.registers.pc && unwinder.depth < UNWIND_DEPTH) {
		const struct module *module = image_find_code(image, unwinder_address(&unwinder));
		struct native_frame frame;

		if (module && is_one_of(module, gpu_libraries, ARRAY_LEN(gpu_libraries)))
			return GPU_IN_LIBRARY;
		if (!module || !is_one_of(module, system_libraries, ARRAY_LEN(system_libraries)) ||
		    !unwind_step(&unwinder, module, image_binary(image, shelf, module), &frame))
			break;
	}
	return GPU_ELSEWHERE;
}

static struct thread copy_thread(struct profile *to, const struct profile *from,
				 struct thread thread, uint32_t process)
{
	thread.process = process;
	thread.name = profile_add_string(to, profile_string(from, thread.name));
	thread.windows = profile_add_string(to, profile_string(from, thread.windows));
	thread.task = profile_add_string(to, profile_string(from, thread.task));
	return thread;
}

static void follow_catalogue(struct gpu_ledger *ledger, const struct tally *tally)
{
	if (ledger->catalogue_epoch != tally->catalogue_epoch)
		ledger->recent.len = ledger->kept.len = 0;
	ledger->catalogue_epoch = tally->catalogue_epoch;
}

void gpu_note(struct tally *tally, struct image *image, const struct row *row, uint32_t stack,
	      enum gpu_stance stance, struct amounts amounts)
{
	struct gpu_ledger *ledger = image->gpu;
	uint64_t cpu_ns = amounts.user_ns + amounts.system_ns, wall_ns = cpu_ns + amounts.wait_ns;

	if (!ledger || !wall_ns || stance == GPU_NO_PYTHON || ledger->recent.len >= MAX_VISITS)
		return;
	const struct thread *facts = profile_thread(&tally->chunk, row->thread);
	struct image_thread *thread = image_thread(image, facts->tid);

	thread->gpu_library_ns += stance == GPU_IN_LIBRARY ? (double)wall_ns : 0;
	thread->gpu_cpu_ns += (double)cpu_ns;
	follow_catalogue(ledger, tally);
	vec_push(&ledger->recent,
		 (struct visit){ { stack, copy_thread(&tally->catalogue, &tally->chunk, *facts, 0),
				   stance == GPU_IN_LIBRARY },
				 .wall_ns = wall_ns });
}

static void keep_visits_of(visit_vec *kept, pid_t tid)
{
	for (size_t i = kept->len; i-- > 0;)
		if (kept->items[i].key.thread.tid != tid)
			vec_swap_remove(kept, i);
}

static pid_t elect_lead(struct image *image)
{
	double most_library_ns = 0, most_cpu_ns = 0;
	pid_t by_library = 0, by_cpu = image->process.facts.pid;

	MAP_EACH(slot, &image->threads) {
		struct image_thread *thread = slot->value;

		if (thread->gpu_library_ns > most_library_ns) {
			most_library_ns = thread->gpu_library_ns;
			by_library = thread->tally.tid;
		}
		if (thread->gpu_cpu_ns > most_cpu_ns) {
			most_cpu_ns = thread->gpu_cpu_ns;
			by_cpu = thread->tally.tid;
		}
		thread->gpu_library_ns *= DECAY;
		thread->gpu_cpu_ns *= DECAY;
	}
	// An earlier guess may have been an idle thread.
	if (by_library && !image->gpu->knows_lead)
		keep_visits_of(&image->gpu->kept, by_library);
	image->gpu->knows_lead = by_library != 0;
	return by_library ? by_library : by_cpu;
}

static void forget_old_visits(visit_vec *kept, int64_t before_ns)
{
	size_t len = 0;

	VEC_EACH(visit, kept)
		if (visit->end_ns > before_ns)
			kept->items[len++] = *visit;
	kept->len = len;
}

/* Keeps the recent visits that count, one for each key, and returns the index of the first. */
static size_t keep_recent(struct gpu_ledger *ledger, pid_t lead, int64_t now_ns)
{
	AUTO(intern_deinit) struct intern keys = { 0 };

	forget_old_visits(&ledger->kept, now_ns - REMEMBER_NS);
	size_t first = ledger->kept.len;

	VEC_EACH(visit, &ledger->recent) {
		if ((!visit->key.in_library && visit->key.thread.tid != lead) ||
		    ledger->kept.len >= MAX_VISITS)
			continue;
		size_t index = first + intern_add(&keys, &visit->key, sizeof(visit->key));

		if (index == ledger->kept.len)
			vec_push(&ledger->kept,
				 (struct visit){ visit->key, 0, ledger->read_ns, now_ns });
		ledger->kept.items[index].wall_ns += visit->wall_ns;
	}
	ledger->recent.len = 0;
	return first;
}

static struct row *row_of(struct tally *tally, struct image *image, const struct visit *visit)
{
	struct thread thread = copy_thread(&tally->chunk, &tally->catalogue, visit->key.thread,
					   tally_process(tally, &image->process));

	return profile_add_row(&tally->chunk, tally_stack(tally, visit->key.stack),
			       profile_add_thread(&tally->chunk, thread));
}

static struct row *unknown_row(struct tally *tally, struct image *image, pid_t tid)
{
	uint32_t frame = profile_add_marker_frame(&tally->catalogue, FRAME_UNKNOWN);
	struct visit visit = { .key = { profile_add_stack(&tally->catalogue, NO_STACK, frame),
					.thread.tid = tid } };

	return row_of(tally, image, &visit);
}

/* The part of the visit's time that fell in the stretch that the reading is about. */
static double weight_ns(const struct visit *visit, const struct gpu_reading *reading)
{
	int64_t shared_ns =
		MIN(visit->end_ns, reading->end_ns) - MAX(visit->start_ns, reading->start_ns);

	if (shared_ns <= 0)
		return 0;
	return (double)visit->wall_ns * (double)shared_ns /
	       (double)(visit->end_ns - visit->start_ns);
}

static void charge_time(struct tally *tally, struct image *image, pid_t lead,
			const struct gpu_reading *reading)
{
	double inside_ns = 0, outside_ns = 0, busy_ns = (double)reading->busy_ns;

	VEC_EACH(visit, &image->gpu->kept)
		*(visit->key.in_library ? &inside_ns : &outside_ns) += weight_ns(visit, reading);
	if (inside_ns + outside_ns == 0) {
		unknown_row(tally, image, lead)->values[COLUMN_GPU] += reading->busy_ns;
		return;
	}
	// GPU time for each unit of wall time. Inside, every device counts as busy, as far as it
	// goes.
	double mean = busy_ns / (inside_ns + outside_ns);
	double inside = inside_ns > 0 ? MAX(MIN(busy_ns / inside_ns, reading->devices), mean) : 0;
	double outside = outside_ns > 0 ? MAX(busy_ns - inside * inside_ns, 0) / outside_ns : 0;

	VEC_EACH(visit, &image->gpu->kept) {
		uint64_t share_ns = (uint64_t)(weight_ns(visit, reading) *
					       (visit->key.in_library ? inside : outside));

		if (share_ns)
			row_of(tally, image, visit)->values[COLUMN_GPU] += share_ns;
	}
}

static void charge_memory(struct row *row, uint64_t bytes)
{
	row->values[COLUMN_GPU_READINGS]++;
	row->values[COLUMN_GPU_BYTES_SUM] += bytes;
	row->values[COLUMN_MAX_GPU_BYTES] = MAX(row->values[COLUMN_MAX_GPU_BYTES], bytes);
}

void gpu_notice_silence(struct tally *tally, struct image *image, int64_t now_ns)
{
	struct gpu_ledger *ledger = image->gpu;

	if (!ledger || now_ns - ledger->read_ns < SILENCE_NS || now_ns <= ledger->accounted_ns)
		return;
	tally->chunk.counters[COUNTER_GPU_LOST_NS] += (uint64_t)(now_ns - ledger->accounted_ns);
	ledger->accounted_ns = now_ns;
	ledger->recent.len = 0;
}

static void charge(struct tally *tally, struct image *image, const struct gpu_reading *reading)
{
	struct gpu_ledger *ledger = image->gpu;
	pid_t lead = elect_lead(image);

	follow_catalogue(ledger, tally);
	size_t first = keep_recent(ledger, lead, reading->time_ns);

	if (tally_is_full(tally))
		ledger->kept.len = 0;
	if (reading->busy_ns)
		charge_time(tally, image, lead, reading);
	for (size_t i = first; reading->flags & GPU_HAS_MEMORY && i < ledger->kept.len; i++)
		charge_memory(row_of(tally, image, &ledger->kept.items[i]), reading->memory_bytes);
	tally->chunk.counters[COUNTER_GPU_DEVICE_WIDE] += (reading->flags & GPU_DEVICE_WIDE) != 0;
}

void gpu_add_reading(struct tally *tally, struct image *image, const struct gpu_reading *reading)
{
	gpu_notice_silence(tally, image, reading->time_ns);
	if (!reading->flags) {
		gpu_ledger_destroy(image->gpu);
		image->gpu = NULL;
		return;
	}
	if (reading->flags & GPU_HAS_TIME)
		tally->measured |= COLUMN_BIT(COLUMN_GPU);
	if (reading->flags & GPU_HAS_MEMORY)
		tally->measured |= COLUMNS_GPU & ~COLUMN_BIT(COLUMN_GPU);
	// The first is about a time of which nothing has been noted.
	if (image->gpu)
		charge(tally, image, reading);
	else
		image->gpu = xcalloc(1, sizeof(*image->gpu));
	image->gpu->read_ns = image->gpu->accounted_ns = reading->time_ns;
}

void gpu_ledger_destroy(struct gpu_ledger *ledger)
{
	if (!ledger)
		return;
	vec_deinit(&ledger->recent);
	vec_deinit(&ledger->kept);
	free(ledger);
}
