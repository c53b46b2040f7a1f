#include "common/profile/column.h"

#include "common/base/text.h"

const struct column columns[COLUMN_COUNT] = {
	[COLUMN_SAMPLES] = { "samples", "SAMPLES", UNIT_COUNT, COLUMN_BIT(COLUMN_SAMPLES),
			     "CPU samples that fell here" },
	[COLUMN_PYTHON] = { "python_s", "PY", UNIT_NS, COLUMN_BIT(COLUMN_PYTHON),
			    "CPU time in bytecode and its runtime" },
	[COLUMN_NATIVE] = { "native_s", "NAT", UNIT_NS, COLUMN_BIT(COLUMN_NATIVE),
			    "CPU time in C code called from here, built-ins included" },
	[COLUMN_SYSTEM] = { "system_s", "SYS", UNIT_NS, COLUMN_BIT(COLUMN_SYSTEM),
			    "CPU time in the kernel" },
	[COLUMN_WAIT] = { "wait_s", "WAIT", UNIT_NS, COLUMN_BIT(COLUMN_WAIT), "time off the CPU" },
	[COLUMN_TOUCHED] = { "touched_bytes", "TOUCHED", UNIT_BYTES, COLUMN_BIT(COLUMN_TOUCHED),
			     "pages first touched here; not memory that is kept" },
	[COLUMN_CPU] = { "cpu_s", "CPU", UNIT_NS, COLUMNS_CPU, "Python, native and system time" },
	[COLUMN_CPU_TOTAL] = { "cpu_total_s", "TOTAL", UNIT_NS, COLUMNS_CPU,
			       "CPU time with callees, recursion counted once" },
	[COLUMN_UTILIZATION] = { "utilization", "UTIL", UNIT_RATIO,
				 COLUMNS_CPU | COLUMN_BIT(COLUMN_WAIT),
				 "CPU time over the wall time spent here" },
	[COLUMN_CORE_UTILIZATION] = { "core_utilization", "CORES", UNIT_RATIO,
				      COLUMNS_CPU | COLUMN_BIT(COLUMN_WAIT),
				      "utilization as a share of all cores" },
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
