#include "common/profile/column.h"

#include "common/base/text.h"

#define STORED(id, name, heading, unit, merge, help) \
	[id] = { name, heading, unit, merge, COLUMN_BIT(id), help }
#define TIME(id, name, heading, help) STORED(id, name, heading, UNIT_NS, MERGE_SUM, help)
#define BYTES(id, name, heading, help) STORED(id, name, heading, UNIT_BYTES, MERGE_SUM, help)
#define COUNT(id, name, heading, help) STORED(id, name, heading, UNIT_COUNT, MERGE_SUM, help)
#define DERIVED(id, name, heading, unit, needs, help) \
	[id] = { name, heading, unit, MERGE_SUM, needs, help }

const struct column columns[COLUMN_COUNT] = {
	COUNT(COLUMN_SAMPLES, "samples", "SAMPLES", "CPU samples that fell here"),
	TIME(COLUMN_PYTHON, "python_s", "PY", "CPU time in bytecode and its runtime"),
	TIME(COLUMN_NATIVE, "native_s", "NAT",
	     "CPU time in C code called from here, built-ins included"),
	TIME(COLUMN_SYSTEM, "system_s", "SYS", "CPU time in the kernel"),
	TIME(COLUMN_UNSPLIT, "unsplit_s", "UNSPLIT", "CPU time in user mode that found no line"),
	TIME(COLUMN_WAIT, "wait_s", "WAIT", "time off the CPU"),
	BYTES(COLUMN_TOUCHED, "touched_bytes", "TOUCHED",
	      "pages first touched here; not memory that is kept"),
	TIME(COLUMN_GIL, "gil_s", "GIL", "CPU time while holding the GIL"),
	TIME(COLUMN_GC, "gc_s", "GC", "CPU time collecting garbage"),
	TIME(COLUMN_GIL_WAIT, "gil_wait_s", "GILWAIT", "time waiting for the GIL"),
	TIME(COLUMN_SLEEP_WAIT, "sleep_wait_s", "SLEEP", "time asleep by choice"),
	TIME(COLUMN_LOCK_WAIT, "lock_wait_s", "LOCK", "time blocked on a lock, queue or thread"),
	TIME(COLUMN_SOCKET_WAIT, "socket_wait_s", "SOCKET",
	     "time blocked on sockets, pipes or terminals"),
	TIME(COLUMN_DISK_WAIT, "disk_wait_s", "DISK", "time blocked on files and paging"),
	TIME(COLUMN_CHILD_WAIT, "child_wait_s", "CHILD", "time waiting for a child process"),
	TIME(COLUMN_CPU_WAIT, "cpu_wait_s", "CPUWAIT", "time ready to run, but given no CPU"),
	TIME(COLUMN_GIL_BLOCK, "gil_block_s", "GILBLOCK",
	     "time that others waited for the GIL that it held"),
	TIME(COLUMN_AWAIT, "await_s", "AWAIT", "time that tasks were suspended here"),
	TIME(COLUMN_LOOP_BLOCK, "loop_block_s", "BLOCKS", "time that it held up an event loop"),
	STORED(COLUMN_LONGEST_BLOCK, "longest_block_s", "LONGEST", UNIT_NS, MERGE_MAX,
	       "the longest that it held up an event loop at once"),
	BYTES(COLUMN_ALLOC, "alloc_bytes", "ALLOC", "bytes allocated"),
	COUNT(COLUMN_ALLOC_COUNT, "alloc_count", "ALLOCS", "blocks allocated"),
	BYTES(COLUMN_PYTHON_ALLOC, "python_alloc_bytes", "PYALLOC",
	      "bytes allocated through CPython's allocators"),
	BYTES(COLUMN_FREED, "freed_bytes", "FREED", "bytes from here that were freed"),
	COUNT(COLUMN_FREED_COUNT, "freed_count", "FREES", "blocks from here that were freed"),
	COUNT(COLUMN_ALLOC_SAMPLES, "alloc_samples", NULL, "blocks that were sampled and followed"),
	COUNT(COLUMN_FREED_SAMPLES, "freed_samples", NULL, "sampled blocks that were freed"),
	BYTES(COLUMN_COPY, "copy_bytes", "COPY", "bytes moved by memcpy and memmove"),
	STORED(COLUMN_LIVE, "live_bytes", "LIVE", UNIT_BYTES, MERGE_LATEST,
	       "bytes from here that were live at the end"),
	STORED(COLUMN_LIVE_COUNT, "live_count", "OBJECTS", UNIT_COUNT, MERGE_LATEST,
	       "blocks from here that were live at the end"),
	STORED(COLUMN_MAX_LIVE, "max_live_bytes", "MAXLIVE", UNIT_BYTES, MERGE_MAX,
	       "the most that one line had live in one process"),
	STORED(COLUMN_AT_PEAK, "at_peak_bytes", "ATPEAK", UNIT_BYTES, MERGE_AT_PEAK,
	       "bytes from here that were live at the process's peak"),
	TIME(COLUMN_GPU, "gpu_s", "GPU",
	     "time that a GPU worked for the process while it was here"),
	COUNT(COLUMN_GPU_READINGS, "gpu_readings", NULL, "readings of GPU memory that fell here"),
	BYTES(COLUMN_GPU_BYTES_SUM, "gpu_bytes_sum", NULL, "the sum of those readings"),
	STORED(COLUMN_MAX_GPU_BYTES, "max_gpu_bytes", "GPUMAX", UNIT_BYTES, MERGE_MAX,
	       "the most GPU memory that the process held while it was here"),
	DERIVED(COLUMN_CPU, "cpu_s", "CPU", UNIT_NS, COLUMNS_CPU,
		"Python, native, system and unsplit time"),
	DERIVED(COLUMN_CPU_TOTAL, "cpu_total_s", "TOTAL", UNIT_NS, COLUMNS_CPU,
		"CPU time with callees, recursion counted once"),
	DERIVED(COLUMN_UTILIZATION, "utilization", "UTIL", UNIT_RATIO,
		COLUMNS_CPU | COLUMN_BIT(COLUMN_WAIT), "CPU time over the wall time spent here"),
	DERIVED(COLUMN_CORE_UTILIZATION, "core_utilization", "CORES", UNIT_RATIO,
		COLUMNS_CPU | COLUMN_BIT(COLUMN_WAIT), "utilization as a share of all cores"),
};

bool column_find(const char *name, enum column_id *out_id)
{
	for (enum column_id id = 0; id < COLUMN_COUNT; id++) {
		if (text_equal(columns[id].name, name)) {
			*out_id = id;
			return true;
		}
	}
	return false;
}

void columns_add(uint64_t into[STORED_COLUMN_COUNT], const uint64_t from[STORED_COLUMN_COUNT])
{
	for (size_t id = 0; id < STORED_COLUMN_COUNT; id++)
		if (from[id])
			into[id] = columns[id].merge == MERGE_MAX ? MAX(into[id], from[id])
								  : into[id] + from[id];
}
