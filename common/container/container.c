#include "common/container/container.h"

#include "common/base/text.h"

#define FIELD_MAX_BYTES 256
/* Docker, podman and Kubernetes allow no others in a name, and no pattern is made of these. */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

const char *const container_label_names[CONTAINER_FIELD_COUNT] = {
	"container", "pod", "namespace", "image", "container_id",
};

static char *plain_copy(const char *text, const char *allowed, int max_bytes)
{
	char *copy = xasprintf("%.*s", max_bytes, text);

	for (char *at = copy; *(at += strspn(at, allowed));)
		*at = '_';
	return copy;
}

void container_set(struct container *container, enum container_field field, const char *text)
{
	const char *allowed = field == CONTAINER_IMAGE ? NAME_CHARACTERS "/:@[]" : NAME_CHARACTERS;
	char *plain = text && *text ? plain_copy(text, allowed, FIELD_MAX_BYTES) : NULL;

	free(container->fields[field]);
	container->fields[field] = plain;
}

void container_set_user(struct container *container, const char *user)
{
	AUTO(mem_release) char *plain = plain_copy(user, NAME_CHARACTERS, FIELD_MAX_BYTES / 4);
	char *name = xasprintf("%.*s@%s", FIELD_MAX_BYTES / 2,
			       container_get(container, CONTAINER_NAME), plain);

	container_deinit(container);
	container->fields[CONTAINER_NAME] = name;
}

const char *container_get(const struct container *container, enum container_field field)
{
	return container->fields[field] ?: "";
}

struct container container_copy(const struct container *from)
{
	struct container copy = { 0 };

	for (size_t i = 0; i < CONTAINER_FIELD_COUNT; i++)
		copy.fields[i] = from->fields[i] ? xstrdup(from->fields[i]) : NULL;
	return copy;
}

void container_deinit(struct container *container)
{
	for (size_t i = 0; i < CONTAINER_FIELD_COUNT; i++)
		free(container->fields[i]);
	json_decref(container->annotations);
	*container = (struct container){ 0 };
}

static bool agree(const struct container *a, const struct container *b, enum container_field field)
{
	return text_equal(container_get(a, field), container_get(b, field));
}

void container_keep_shared(struct container *container, const struct container *other)
{
	for (enum container_field field = 0; field < CONTAINER_FIELD_COUNT; field++)
		if (!agree(container, other, field))
			container_set(container, field, NULL);
}

bool container_same_pod(const struct container *a, const struct container *b)
{
	return agree(a, b, CONTAINER_POD) && agree(a, b, CONTAINER_NAMESPACE);
}

bool container_same_name(const struct container *a, const struct container *b)
{
	return container_same_pod(a, b) && agree(a, b, CONTAINER_NAME);
}

char *container_pod_path(const struct container *container)
{
	const char *pod = container_get(container, CONTAINER_POD);
	const char *namespace = container->fields[CONTAINER_NAMESPACE];

	return namespace && *pod ? xasprintf("%s/%s", namespace, pod) : xstrdup(pod);
}

json_t *container_to_labels(const struct container *container)
{
	json_t *labels = json_object();

	for (size_t i = 0; i < CONTAINER_FIELD_COUNT; i++)
		if (container->fields[i])
			json_object_set_new(labels, container_label_names[i],
					    json_string(container->fields[i]));
	return labels;
}

struct container container_from_labels(const json_t *labels)
{
	struct container container = { 0 };

	for (size_t i = 0; i < CONTAINER_FIELD_COUNT; i++) {
		const char *text =
			json_string_value(json_object_get(labels, container_label_names[i]));

		container.fields[i] = text ? xstrdup(text) : NULL;
	}
	return container;
}
