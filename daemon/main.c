/* One binary, several roles: the supervisor starts the others by running it with a role flag. */
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/cmd/command.h"
#include "daemon/cmd/launch.h"
#include "daemon/cmd/lone.h"
#include "daemon/collect/ancestor.h"
#include "daemon/collect/tracer.h"
#include "daemon/gpu/poller.h"
#include "daemon/inspector/inspector.h"
#include "daemon/ipc/control.h"
#include "daemon/ipc/gpu.h"
#include "daemon/ipc/rollup.h"
#include "daemon/ipc/snapshot.h"
#include "daemon/reader/reader.h"
#include "daemon/rollup/rollup.h"
#include "daemon/snapshot/reader/answer.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

static int reader_template_main(void)
{
	template_serve(NULL, NULL);
	return reader_main();
}

static const struct role {
	const char *flag, *name;
	int (*main)(void);
} roles[] = {
	{ TEMPLATE_FLAG_TRACER, "profd-tracer", tracer_main },
	{ TEMPLATE_FLAG_READER, "profd-reader", reader_template_main },
	{ ROLE_FLAG_ANCESTOR, "profd-tracer", ancestor_main },
	{ ROLE_FLAG_STAND_IN, "profd-stand-in", stand_in_main },
	{ ROLE_FLAG_INSPECTOR, "profd-inspector", inspector_main },
	{ ROLE_FLAG_READER, "profd-reader", reader_main },
	{ ROLE_FLAG_SNAPSHOT, "profd-reader", snapshot_reader_main },
	{ ROLE_FLAG_LONE, "profd", lone_main },
	{ PROTOCOL_LAUNCH_FLAG, "profd", launch_main },
	{ ROLE_FLAG_ROLLUP, "profd-rollup", rollup_main },
	{ ROLE_FLAG_GPU, "profd-gpu", poller_main },
};

/* A socket or the store must never become descriptor 2. These close again when a command is run. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

int main(int argc, char **argv)
{
	// Started through /proc/self/exe, a process is named "exe" until it says otherwise.
	for (size_t i = 0; argc == 2 && i < ARRAY_LEN(roles); i++) {
		if (text_equal(argv[1], roles[i].flag)) {
			prctl(PR_SET_NAME, roles[i].name);
			log_init(roles[i].name);
			return roles[i].main();
		}
	}
	prctl(PR_SET_NAME, "profd");
	log_init("profd");
	fill_standard_descriptors();
	return command_main(argc, argv);
}
