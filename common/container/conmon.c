/* podman and CRI-O. Both tell conmon the container's name and id, and the folder of its bundle. */
#include "common/container/runtimes.h"

#include "common/base/text.h"
#include "common/proto/protocol.h"

#define ID_DIGITS 64

/*
 * CRI-O's name is k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT, and none of these holds an underscore.
 * Its annotations say the same, but a pod's own labels and annotations are mixed in with them.
 */
static void describe_crio(const char *full_name, struct container *out)
{
	static const enum container_field order[] = { CONTAINER_NAME, CONTAINER_POD,
						      CONTAINER_NAMESPACE };
	AUTO(mem_release) char *copy = xstrdup(full_name + strlen("k8s_"));
	char *rest = copy;

	for (size_t i = 0; i < ARRAY_LEN(order); i++)
		container_set(out, order[i], strsep(&rest, "_"));
	container_set(out, CONTAINER_IMAGE,
		      runtime_text(out->annotations, "io.kubernetes.cri-o.ImageName"));
	if (text_equal(container_get(out, CONTAINER_NAME), "POD"))
		container_deinit(out);
}

/* `folder` is that of all containers, such as /var/lib/containers/storage/overlay-containers. */
static void find_podman_image(const struct monitor *monitor, const char *folder,
			      struct container *out)
{
	static const char *const lists[] = { "containers.json", "volatile-containers.json" };
	json_t *entry;
	size_t index;

	for (size_t i = 0; i < ARRAY_LEN(lists) && !out->fields[CONTAINER_IMAGE]; i++) {
		AUTO(json_release)
		json_t *list = monitor_read_json(monitor, "%s/%s", folder, lists[i]);

		json_array_foreach(list, index, entry) {
			if (!text_equal(runtime_text(entry, "id") ?: "",
					container_get(out, CONTAINER_ID)))
				continue;
			AUTO(json_release)
			json_t *metadata = json_loads(runtime_text(entry, "metadata"), 0, NULL);

			container_set(out, CONTAINER_IMAGE, runtime_text(metadata, "image-name"));
		}
	}
}

/* The text between `opening` and the next quote, or NULL. The caller frees it. */
static char *text_after(const struct buffer *file, const char *opening)
{
	const char *start = memmem(file->data, file->len, opening, strlen(opening));

	if (!start)
		return NULL;
	start += strlen(opening);
	return xasprintf("%.*s", (int)strcspn(start, "\""), start);
}

/*
 * Only podman's database has a pod's name. It is SQLite or, before podman 4.8, BoltDB. Both hold
 * each record as JSON in one piece, and neither id ever changes, so a search needs no lock.
 */
static void find_podman_pod(const struct monitor *monitor, const char *folder,
			    struct container *out)
{
	static const char *const databases[] = { "db.sql", "libpod/bolt_state.db" };
	AUTO(mem_release)
	char *of_container =
		xasprintf("\"id\":\"%s\",\"name\":\"%s\",\"pod\":\"",
			  container_get(out, CONTAINER_ID), container_get(out, CONTAINER_NAME));

	for (size_t i = 0; i < ARRAY_LEN(databases) && !out->fields[CONTAINER_POD]; i++) {
		AUTO(mem_release) char *path = xasprintf("%s/../%s", folder, databases[i]);
		AUTO(buffer_deinit) struct buffer file = { 0 };
		AUTO(mem_release)
		char *id =
			monitor_read(monitor, path, &file) ? text_after(&file, of_container) : NULL;

		if (!id || strlen(id) != ID_DIGITS)
			continue;
		AUTO(mem_release) char *of_pod = xasprintf("{\"id\":\"%s\",\"name\":\"", id);
		AUTO(mem_release) char *name = text_after(&file, of_pod);

		container_set(out, CONTAINER_POD, name);
	}
}

bool conmon_describe(const struct monitor *monitor, struct container *out)
{
	const char *name = monitor_argument(monitor, "-n"), *id = monitor_argument(monitor, "-c");
	const char *bundle = monitor_argument(monitor, "-b");

	if (!name || !id || !bundle)
		return false;
	container_set(out, CONTAINER_NAME, name);
	container_set(out, CONTAINER_ID, id);
	if (!monitor_is_trusted(monitor))
		return true;
	// The bundle is FOLDER/ID/userdata. That of an exec session lies below it.
	AUTO(mem_release) char *own = xasprintf("/%s/userdata", id);
	const char *end = strstr(bundle, own);

	if (!end)
		return false;
	AUTO(mem_release) char *folder = xasprintf("%.*s", (int)(end - bundle), bundle);
	AUTO(json_release)
	json_t *config = monitor_read_json(monitor, "%s%s/config.json", folder, own);

	if (!config)
		return false;
	out->annotations = json_incref(json_object_get(config, "annotations"));
	// podman copies annotations from the image, so they cannot tell the two runtimes apart.
	if (text_starts_with(name, "k8s_") && !monitor_argument(monitor, "--api-version")) {
		describe_crio(name, out);
		return true;
	}
	find_podman_image(monitor, folder, out);
	if (runtime_text(out->annotations, "io.kubernetes.cri-o.SandboxID"))
		find_podman_pod(monitor, folder, out);
	return true;
}
