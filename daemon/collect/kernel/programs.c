#include "daemon/collect/kernel/programs.h"

#include "common/base/io.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

/* The build makes these from bpf/programs.c. */
extern const char embedded_programs_bpf_o[];
extern const size_t embedded_programs_bpf_o_bytes;

static int program_fd(const struct programs *programs, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(programs->object, name));
}

static bool find_parts(struct programs *programs, struct error *err)
{
	static const char *const hooks[PROGRAMS_HOOKS] = { "on_fork", "on_exec", "on_exit" };
	struct bpf_object *object = programs->object;
	struct stat pid_namespace;
	void *board = mmap(NULL, sizeof(*programs->board), PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_object__find_map_fd_by_name(object, "board"), 0);

	if (board == MAP_FAILED)
		return fail_errno(err, "a BPF map cannot be shared");
	programs->board = board;
	if (stat("/proc/self/ns/pid", &pid_namespace) < 0)
		return fail_errno(err, "BPF needs to know the pid namespace");
	programs->board->pid_namespace = pid_namespace.st_ino;
	programs->board->page_bytes = (uint32_t)getpagesize();
	programs->on_event_fd = program_fd(programs, "on_event");
	programs->on_task_fd = program_fd(programs, "on_task");
	programs->images_fd = bpf_object__find_map_fd_by_name(object, "images");
	programs->threads_fd = bpf_object__find_map_fd_by_name(object, "threads");
	programs->followed_fd = bpf_object__find_map_fd_by_name(object, "followed");
	programs->samples_fd = bpf_object__find_map_fd_by_name(object, "samples");
	programs->changes_fd = bpf_object__find_map_fd_by_name(object, "changes");
	for (size_t i = 0; i < PROGRAMS_HOOKS; i++)
		if ((programs->hook_fds[i] =
			     bpf_raw_tracepoint_open(NULL, program_fd(programs, hooks[i]))) < 0)
			return fail_errno(err, "a BPF program cannot be put on its tracepoint");
	return true;
}

static bool load(struct programs *programs, struct error *err)
{
	if (access(KERNEL_TYPES_PATH, R_OK) < 0)
		return fail(err, ERR_UNSUPPORTED,
			    "BPF needs a kernel with BTF, and there is no " KERNEL_TYPES_PATH);
	// The verifier's account of a refusal runs to thousands of lines.
	if (!getenv("PROFD_DEBUG"))
		libbpf_set_print(NULL);
	programs->object =
		bpf_object__open_mem(embedded_programs_bpf_o, embedded_programs_bpf_o_bytes, NULL);
	if (programs->object && bpf_object__load(programs->object) == 0)
		return find_parts(programs, err);
	if (errno == EPERM || errno == ENOSYS)
		return fail(err, ERR_DENIED, "BPF is refused (%s)", strerror(errno));
	return fail(err, ERR_UNSUPPORTED, "this kernel does not take the BPF program (%s)",
		    strerror(errno));
}

bool programs_load(struct programs *programs, struct error *err)
{
	*programs = (struct programs){ .hook_fds = { -1, -1, -1 } };
	bool is_loaded = load(programs, err);

	if (!is_loaded)
		programs_unload(programs);
	// libbpf has read the kernel's types, which take megabytes, and freed them again.
	malloc_trim(0);
	return is_loaded;
}

void programs_unload(struct programs *programs)
{
	for (size_t i = 0; i < PROGRAMS_HOOKS; i++)
		fd_release(&programs->hook_fds[i]);
	if (programs->board)
		munmap(programs->board, sizeof(*programs->board));
	bpf_object__close(programs->object);
	programs->object = NULL;
	programs->board = NULL;
}

bool programs_follow(const struct programs *programs, pid_t pid)
{
	return bpf_map_update_elem(programs->followed_fd, &pid, &(struct kernel_followed){ -1 },
				   BPF_NOEXIST) == 0 ||
	       errno == EEXIST;
}

void programs_unfollow(const struct programs *programs, pid_t pid)
{
	bpf_map_delete_elem(programs->followed_fd, &pid);
}

int programs_attach(const struct programs *programs, int event_fd, uint64_t cookie)
{
	struct bpf_link_create_opts options = { .sz = sizeof(options),
						.perf_event.bpf_cookie = cookie };

	int fd = bpf_link_create(programs->on_event_fd, event_fd, BPF_PERF_EVENT, &options);

	return MAX(fd, -1);
}

int programs_read_filter(const struct programs *programs, pid_t tid, unsigned index,
			 struct sock_filter *out)
{
	struct kernel_filter *filter = &programs->board->filter;
	union bpf_iter_link_info thread = { .task.tid = (uint32_t)tid };
	struct bpf_link_create_opts options = { .sz = sizeof(options),
						.iter_info = &thread,
						.iter_info_len = sizeof(thread) };
	int made = bpf_link_create(programs->on_task_fd, 0, BPF_TRACE_ITER, &options);
	AUTO(fd_release) int link = MAX(made, -1);

	made = bpf_iter_create(link);
	AUTO(fd_release) int iterator = MAX(made, -1);
	char nothing;

	_Static_assert(sizeof(filter->code) == BPF_MAXINSNS * sizeof(*out), "any filter must fit");
	filter->tid = tid;
	filter->index = (int32_t)index;
	filter->count = -1;
	// Reading the iterator runs the program, which answers on the board.
	if (iterator < 0 || read(iterator, &nothing, sizeof(nothing)) < 0 || filter->count < 0)
		return -1;
	memcpy(out, filter->code, (size_t)filter->count * sizeof(*out));
	return filter->count;
}
