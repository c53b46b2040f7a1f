#include "daemon/collect/kernel/programs.h"

#include "common/base/io.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

/* A hook that names its tracepoint here is optional: without it, less is known of a death. */
static const struct hook {
	const char *program, *tracepoint;
} hooks[PROGRAMS_HOOKS] = {
	{ "on_fork", NULL },
	{ "on_exec", NULL },
	{ "on_exit", NULL },
	{ "on_signal", "signal_generate" },
	{ "on_delivery", "signal_deliver" },
};

/* The build makes these from bpf/programs.c. */
extern const char embedded_programs_bpf_o[];
extern const size_t embedded_programs_bpf_o_bytes;

static int program_fd(const struct bpf_object *object, const char *name)
{
	return bpf_program__fd(bpf_object__find_program_by_name(object, name));
}

/* The descriptors that are needed later outlast the object. */
static bool keep(int fd, int *out, struct error *err)
{
	*out = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return *out >= 0 || fail_errno(err, "BPF needs more descriptors");
}

static bool keep_map(const struct bpf_object *object, const char *name, int *out, struct error *err)
{
	return keep(bpf_object__find_map_fd_by_name(object, name), out, err);
}

static bool find_parts(struct programs *programs, const struct bpf_object *object,
		       struct error *err)
{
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
	for (size_t i = 0; i < PROGRAMS_HOOKS; i++)
		if ((programs->hook_fds[i] = bpf_raw_tracepoint_open(
			     hooks[i].tracepoint, program_fd(object, hooks[i].program))) < 0 &&
		    !hooks[i].tracepoint)
			return fail_errno(err, "a BPF program cannot be put on its tracepoint");
	programs->locks_fd = memfd_create("seats", MFD_CLOEXEC);
	return (programs->locks_fd >= 0 || fail_errno(err, "BPF needs a file in memory")) &&
	       keep(program_fd(object, "on_event"), &programs->on_event_fd, err) &&
	       keep(program_fd(object, "on_task"), &programs->on_task_fd, err) &&
	       keep_map(object, "images", &programs->images_fd, err) &&
	       keep_map(object, "chases", &programs->chases_fd, err) &&
	       keep_map(object, "threads", &programs->threads_fd, err) &&
	       keep_map(object, "followed", &programs->followed_fd, err) &&
	       keep_map(object, "rings", &programs->rings_fd, err);
}

static void object_release(struct bpf_object **object)
{
	int saved_errno = errno;

	bpf_object__close(*object);
	errno = saved_errno;
}

static bool load(struct programs *programs, struct error *err)
{
	if (access(KERNEL_TYPES_PATH, R_OK) < 0)
		return fail(err, ERR_UNSUPPORTED,
			    "BPF needs a kernel with BTF, and there is no " KERNEL_TYPES_PATH);
	// The verifier's account of a refusal runs to thousands of lines.
	if (!getenv("PROFD_DEBUG"))
		libbpf_set_print(NULL);
	AUTO(object_release)
	struct bpf_object *object =
		bpf_object__open_mem(embedded_programs_bpf_o, embedded_programs_bpf_o_bytes, NULL);

	if (object && bpf_object__load(object) == 0)
		return find_parts(programs, object, err);
	if (errno == EPERM || errno == ENOSYS)
		return fail(err, ERR_DENIED, "BPF is refused (%s)", strerror(errno));
	return fail(err, ERR_UNSUPPORTED, "this kernel does not take the BPF program (%s)",
		    strerror(errno));
}

bool programs_load(struct programs *programs, struct error *err)
{
	*programs =
		(struct programs){ NULL, -1, -1, -1, -1, -1, -1, -1, { -1, -1, -1, -1, -1 }, -1 };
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
	int *fds[] = { &programs->on_event_fd, &programs->on_task_fd,  &programs->images_fd,
		       &programs->threads_fd,  &programs->followed_fd, &programs->rings_fd,
		       &programs->chases_fd,   &programs->locks_fd };

	for (size_t i = 0; i < ARRAY_LEN(fds); i++)
		fd_release(fds[i]);
	if (programs->board)
		munmap(programs->board, sizeof(*programs->board));
	programs->board = NULL;
}

int programs_attach(const struct programs *programs, int event_fd, uint64_t cookie)
{
	struct bpf_link_create_opts options = { .sz = sizeof(options),
						.perf_event.bpf_cookie = cookie };

	int fd = bpf_link_create(programs->on_event_fd, event_fd, BPF_PERF_EVENT, &options);

	return MAX(fd, -1);
}

static int ask_for_filter(const struct programs *programs, pid_t tid, unsigned index,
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

int programs_read_filter(const struct programs *programs, pid_t tid, unsigned index,
			 struct sock_filter *out)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = KERNEL_SEATS, .l_len = 1 };

	if (TEMP_FAILURE_RETRY(fcntl(programs->locks_fd, F_SETLKW, &lock)) < 0)
		return -1;
	int count = ask_for_filter(programs, tid, index, out);

	lock.l_type = F_UNLCK;
	fcntl(programs->locks_fd, F_SETLK, &lock);
	return count;
}
