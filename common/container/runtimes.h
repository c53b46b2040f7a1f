/* Where each runtime keeps the names of a container. The monitor has been verified. */
#pragma once

#include "common/container/container.h"
#include "common/container/monitor.h"

/*
 * These are false if the runtime's files cannot be read. A pod's sandbox, which only holds its
 * namespaces, gets no name.
 */

/* podman and CRI-O. */
MUST_CHECK bool conmon_describe(const struct monitor *monitor, struct container *out);
/* containerd and Docker. `cgroups` is the text of the process's /proc/PID/cgroup. */
MUST_CHECK bool shim_describe(const struct monitor *monitor, const char *cgroups,
			      struct container *out);
/*
 * Adds what containerd keeps in no file of the container's, by asking over its socket: a pod's
 * annotations, and the image of a container that is in no pod.
 */
MUST_CHECK bool shim_ask_for_more(const struct monitor *monitor, struct container *container,
				  struct error *err);

/* NULL if the object has no such string. */
static inline const char *runtime_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}
