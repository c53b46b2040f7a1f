#include "daemon/collect/memory.h"

#include "common/base/io.h"

#include <fcntl.h>

void memory_begin(struct process *process)
{
	struct proc_status status;

	process->memory =
		(struct process_memory){ openat(process->target.dir, "statm", O_RDONLY | O_CLOEXEC),
					 .kernel_peak_bytes = UINT64_MAX };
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

void memory_record_unchanged(const struct process *process, uint64_t peak_bytes)
{
	const struct process_memory *memory = &process->memory;
	struct record_memory record = { { .type = RECORD_MEMORY, .image = process->target.image },
					clock_wall_ns(),
					memory->rss_bytes,
					MAX(memory->rss_bytes, memory->peak_bytes) };

	// The kernel's own high-water mark is exact, but says something only when it has risen.
	if (peak_bytes > memory->kernel_peak_bytes)
		record.max_rss_bytes = MAX(record.max_rss_bytes, peak_bytes);
	link_write(process->target.link, &record.header, sizeof(record));
}

bool memory_record(struct process *process, struct proc_status *out_status)
{
	AUTO(fd_release) int dir = target_open_live_dir(&process->target, out_status);

	if (dir < 0 || !remote_file_alive(process->target.mem_fd))
		return false;
	process->memory.rss_bytes = out_status->rss_bytes;
	memory_record_unchanged(process, out_status->max_rss_bytes);
	process->memory.kernel_peak_bytes = out_status->max_rss_bytes;
	process->memory.peak_bytes = 0;
	return true;
}
