/* containerd, and Docker on top of it. A shim works in the bundle of its first container. */
#include "common/container/runtimes.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/container/grpc.h"
#include "common/proto/protocol.h"
#include "containerd.pb-c.h"

#include <fcntl.h>

#define ID_DIGITS 64
#define SHORT_ID_DIGITS 12
#define HEX_DIGITS "0123456789abcdef"
#define CRI_PREFIX "io.kubernetes.cri."
/* These are containerd's own namespaces. Docker adds to its name when it remaps users. */
#define NAMESPACE_OF_CRI "k8s.io"
#define NAMESPACE_OF_DOCKER "moby"

static const char *namespace_of(const struct monitor *monitor)
{
	return monitor_argument(monitor, "-namespace") ?: "";
}

/* The containers of a pod share a shim. Each has its id in the name of its cgroup. */
static json_t *read_bundle_in_pod(const struct monitor *monitor, const char *cgroups,
				  struct container *out)
{
	for (const char *at = cgroups; *(at += strcspn(at, HEX_DIGITS));) {
		size_t digits = strspn(at, HEX_DIGITS);
		AUTO(mem_release) char *id = xasprintf("%.*s", (int)digits, at);
		AUTO(json_release)
		json_t *config = digits == ID_DIGITS
					 ? monitor_read_json(monitor, "../%s/config.json", id)
					 : NULL;
		const char *sandbox = runtime_text(json_object_get(config, "annotations"),
						   CRI_PREFIX "sandbox-id");

		if (sandbox && text_equal(sandbox, monitor_argument(monitor, "-id"))) {
			container_set(out, CONTAINER_ID, id);
			return json_incref(config);
		}
		at += digits;
	}
	return NULL;
}

static bool describe_in_pod(const struct monitor *monitor, const char *cgroups,
			    struct container *out)
{
	AUTO(json_release) json_t *config = read_bundle_in_pod(monitor, cgroups, out);
	const json_t *facts = json_object_get(config, "annotations");

	container_set(out, CONTAINER_NAME, runtime_text(facts, CRI_PREFIX "container-name"));
	container_set(out, CONTAINER_POD, runtime_text(facts, CRI_PREFIX "sandbox-name"));
	container_set(out, CONTAINER_NAMESPACE,
		      runtime_text(facts, CRI_PREFIX "sandbox-namespace"));
	container_set(out, CONTAINER_IMAGE, runtime_text(facts, CRI_PREFIX "image-name"));
	return config;
}

/* Docker mounts hosts, hostname and resolv.conf from ROOT/containers/ID, wherever its ROOT is. */
static json_t *read_docker_settings(const struct monitor *monitor, const json_t *config)
{
	const char *id = monitor_argument(monitor, "-id");
	json_t *mount, *settings = NULL;
	size_t index;

	json_array_foreach(json_object_get(config, "mounts"), index, mount) {
		const char *source = runtime_text(mount, "source") ?: "";
		// The id there is another container's if the two share a network.
		int root_len = (int)(text_basename(source) - source) - ID_DIGITS -
			       (int)strlen("/containers//");

		if (!settings && root_len >= 0 &&
		    text_starts_with(source + root_len, "/containers/"))
			settings = monitor_read_json(monitor, "%.*s/containers/%s/config.v2.json",
						     root_len, source, id);
	}
	return settings;
}

static void describe_docker(const struct monitor *monitor, const json_t *config,
			    struct container *out)
{
	AUTO(json_release) json_t *settings = read_docker_settings(monitor, config);
	const char *name = runtime_text(settings, "Name");

	if (name)
		container_set(out, CONTAINER_NAME, text_basename(name));
	container_set(out, CONTAINER_IMAGE,
		      runtime_text(json_object_get(settings, "Config"), "Image"));
}

bool shim_describe(const struct monitor *monitor, const char *cgroups, struct container *out)
{
	const char *id = monitor_argument(monitor, "-id");

	if (!id)
		return false;
	AUTO(mem_release)
	char *name =
		xasprintf("%.*s", strspn(id, HEX_DIGITS) == ID_DIGITS ? SHORT_ID_DIGITS : -1, id);

	container_set(out, CONTAINER_NAME, name);
	container_set(out, CONTAINER_ID, id);
	if (!monitor_is_trusted(monitor))
		return true;
	AUTO(json_release) json_t *config = monitor_read_json(monitor, "config.json");
	json_t *annotations = json_object_get(config, "annotations");

	if (text_equal(namespace_of(monitor), NAMESPACE_OF_CRI) &&
	    runtime_text(annotations, CRI_PREFIX "sandbox-id"))
		return describe_in_pod(monitor, cgroups, out);
	out->annotations = json_incref(annotations);
	if (text_starts_with(namespace_of(monitor), NAMESPACE_OF_DOCKER))
		describe_docker(monitor, config, out);
	else if (runtime_text(annotations, "nerdctl/name"))
		container_set(out, CONTAINER_NAME, runtime_text(annotations, "nerdctl/name"));
	return config;
}

/* The caller frees the reply with protobuf_c_message_free_unpacked. */
static bool ask(const struct monitor *monitor, const char *method, const ProtobufCMessage *request,
		const ProtobufCMessageDescriptor *reply_type, void *out_reply, struct error *err)
{
	const char *address = monitor_argument(monitor, "-address") ?: "";
	AUTO(fd_release) int socket_file = monitor_open(monitor, address, O_PATH);
	AUTO(buffer_deinit) struct buffer packed = { 0 };
	AUTO(buffer_deinit) struct buffer reply = { 0 };

	if (socket_file < 0)
		return fail_errno(err, "finding containerd's socket %s", address);
	protobuf_c_message_pack(
		request, buffer_extend(&packed, protobuf_c_message_get_packed_size(request)));
	if (!grpc_call(socket_file, method, namespace_of(monitor), &packed, &reply, err))
		return wrap(err, "asking containerd at %s", address);
	*(ProtobufCMessage **)out_reply =
		protobuf_c_message_unpack(reply_type, NULL, reply.len, (uint8_t *)reply.data);
	return *(ProtobufCMessage **)out_reply ||
	       fail(err, ERR_INVALID, "containerd's answer makes no sense");
}

static bool ask_for_annotations(const struct monitor *monitor, struct container *container,
				struct error *err)
{
	Containerd__Id filter = CONTAINERD__ID__INIT;
	Containerd__ListPodsRequest request = CONTAINERD__LIST_PODS_REQUEST__INIT;
	Containerd__ListPodsResponse *reply;

	filter.id = (char *)monitor_argument(monitor, "-id");
	request.filter = &filter;
	if (!ask(monitor, "/runtime.v1.RuntimeService/ListPodSandbox", &request.base,
		 &containerd__list_pods_response__descriptor, &reply, err))
		return false;
	const Containerd__Pod *pod = reply->n_pods == 1 ? reply->pods[0] : NULL;

	container->annotations = pod ? json_object() : NULL;
	for (size_t i = 0; pod && i < pod->n_annotations; i++)
		json_object_set_new(container->annotations, pod->annotations[i]->key,
				    json_string(pod->annotations[i]->value));
	protobuf_c_message_free_unpacked(&reply->base, NULL);
	return container->annotations || fail(err, ERR_NOT_FOUND, "containerd lists no such pod");
}

static bool ask_for_image(const struct monitor *monitor, struct container *container,
			  struct error *err)
{
	Containerd__Id request = CONTAINERD__ID__INIT;
	Containerd__GetContainerResponse *reply;

	request.id = (char *)monitor_argument(monitor, "-id");
	if (!ask(monitor, "/containerd.services.containers.v1.Containers/Get", &request.base,
		 &containerd__get_container_response__descriptor, &reply, err))
		return false;
	container_set(container, CONTAINER_IMAGE,
		      reply->container ? reply->container->image : NULL);
	protobuf_c_message_free_unpacked(&reply->base, NULL);
	return true;
}

bool shim_ask_for_more(const struct monitor *monitor, struct container *container,
		       struct error *err)
{
	if (container->fields[CONTAINER_POD])
		return ask_for_annotations(monitor, container, err);
	return text_starts_with(namespace_of(monitor), NAMESPACE_OF_DOCKER) ||
	       ask_for_image(monitor, container, err);
}
