/* What a container is called. The names are short, and safe to print. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum container_field {
	CONTAINER_NAME, /* It ends in "@USER" if the container is another ordinary user's. */
	CONTAINER_POD,
	CONTAINER_NAMESPACE, /* Only Kubernetes has these. */
	CONTAINER_IMAGE,
	CONTAINER_ID,
	CONTAINER_FIELD_COUNT,
};

/* The labels that carry the fields. They are those of cAdvisor, Pyroscope and Parca. */
extern const char *const container_label_names[CONTAINER_FIELD_COUNT];

/* All zeroes is an empty one. */
struct container {
	char *fields[CONTAINER_FIELD_COUNT]; /* Each is NULL if it is unknown. */
	json_t *annotations;		     /* Those of its pod, if it has one. It may be NULL. */
};

/* Takes text from a runtime, which may be NULL. Odd characters are replaced, and it is cut short.
 */
void container_set(struct container *container, enum container_field field, const char *text);
/* Marks it as an ordinary user's. They choose all that it says, so only its name is kept. */
void container_set_user(struct container *container, const char *user);
/* An unknown field reads as an empty text. */
const char *container_get(const struct container *container, enum container_field field);
/* Copies the fields, but not the annotations. */
struct container container_copy(const struct container *from);
void container_deinit(struct container *container);

/* Forgets the fields in which `other` differs. */
void container_keep_shared(struct container *container, const struct container *other);
/* Whether both have one pod, or none. */
bool container_same_pod(const struct container *a, const struct container *b);
/* Whether they are one container, or one replaces the other after a restart or a deploy. */
bool container_same_name(const struct container *a, const struct container *b);
/* "NAMESPACE/POD", "POD" or an empty text. The caller frees it. */
char *container_pod_path(const struct container *container);

json_t *container_to_labels(const struct container *container);
struct container container_from_labels(const json_t *labels);
