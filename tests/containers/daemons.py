"""containerd and Docker, each with mounts, a network and a /run of its own."""

import json
import subprocess
from pathlib import Path

import grpc

from daemon.helpers import unique
from support import interpreters, process
from support.containers import Engine, await_python, output_of, remove_cgroups, write_image

PAUSE_IMAGE = "example.com/pause:1"
HOST_NETWORK = 2

CONTAINERD_CONFIG = """
version = 2
root = "{folder}/root"
state = "/run/elsewhere"
[grpc]
  address = "{folder}/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
  path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{pause}"
  restrict_oom_score_adj = true
  containerd.snapshotter = "native"
  cni.conf_dir = "{folder}/cni"
"""


def start_apart(log, *command):
    script = 'mount -t tmpfs none /run && ip link set lo up && exec "$@"'
    with open(log, "w") as file:
        return subprocess.Popen(
            ["unshare", "--mount", "--net", "sh", "-c", script, "sh", *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(message):
    """Protobuf from a dict by field number. A list is a repeated field."""
    data = b""
    for number, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                data += varint(number << 3) + varint(value)
            else:
                inner = encode(value) if isinstance(value, dict) else str(value).encode()
                data += varint(number << 3 | 2) + varint(len(inner)) + inner
    return data


def pairs(mapping):
    return [{1: key, 2: value} for key, value in mapping.items()]


class Containerd:
    """It is driven through CRI as a kubelet does it, or with ctr."""

    def __init__(self, scratch, public):
        self.folder, self.targets = scratch, public / "targets"
        self.cgroup, self.socket = unique("profdtest"), scratch / "containerd.sock"
        self.pods, self.attempts, self.images = {}, 0, set()
        config = scratch / "containerd.toml"
        config.write_text(CONTAINERD_CONFIG.format(folder=scratch, pause=PAUSE_IMAGE))
        containerd = interpreters.tool("containerd")
        self.daemon = start_apart(scratch / "containerd.log", containerd, "--config", config)
        process.wait_until(self.socket.exists, "containerd")
        self.channel = grpc.insecure_channel(f"unix://{self.socket}")
        (scratch / "pause.c").write_text("#include <unistd.h>\nint main(void) { pause(); }\n")
        output_of("cc", "-static", "-o", scratch / "pause", scratch / "pause.c")
        self.load(PAUSE_IMAGE, files={"pause": (scratch / "pause").read_bytes()}, Cmd=["/pause"])

    def ctr(self, *words, namespace="k8s.io"):
        enter = ["nsenter", "--mount", "--target", self.daemon.pid]
        return output_of(*enter, "ctr", "--address", self.socket, "--namespace", namespace, *words)

    def call(self, method, request, service="RuntimeService"):
        stub = self.channel.unary_unary(f"/runtime.v1.{service}/{method}")
        return stub(encode(request), timeout=process.PATIENCE_S, wait_for_ready=True)

    def knows(self, image):
        try:
            return self.call("ImageStatus", {1: {1: image}}, "ImageService")
        except grpc.RpcError:
            return False

    def load(self, image, namespace="k8s.io", **settings):
        if (image, namespace) not in self.images:
            archive = write_image(self.folder / "image.tar", image, **settings)
            self.ctr("images", "import", "--snapshotter", "native", archive, namespace=namespace)
        self.images.add((image, namespace))
        process.wait_until(lambda: namespace != "k8s.io" or self.knows(image), image)

    def run_pod(self, namespace, name, annotations=None, labels=None):
        """Returns its id."""
        config = {
            1: {1: name, 2: unique("uid"), 3: namespace},
            6: pairs(labels or {}),
            7: pairs(annotations or {}),
            8: {1: f"/{self.cgroup}", 2: {1: {1: HOST_NETWORK, 2: 1}}},
        }
        pod = self.call("RunPodSandbox", {1: config})[2:].decode()
        self.pods[pod] = config
        return pod

    def start(self, pod, name, image="example.com/shop/app:1", command=None):
        """Runs busy.py, or the command. Returns the container's id and its pid."""
        self.load(image)
        self.attempts += 1
        config = {
            1: {1: name, 2: self.attempts},
            2: {1: image},
            3: list(command or (interpreters.SYSTEM, self.targets / "busy.py")),
            7: [{1: path, 2: path, 3: 1} for path in ("/usr", self.targets)],
            12: 1,
            15: {2: {3: {1: HOST_NETWORK, 2: 1}}},
        }
        container = self.call("CreateContainer", {1: pod, 2: config, 3: self.pods[pod]})[
            2:
        ].decode()
        self.call("StartContainer", {1: container})
        pid = self.pid(container)
        return container, pid if command else await_python(pid)

    def pid(self, container, namespace="k8s.io"):
        rows = [row.split() for row in self.ctr("tasks", "list", namespace=namespace).splitlines()]
        return next(int(row[1]) for row in rows if row[0] == container)

    def remove(self, container):
        self.call("StopContainer", {1: container})
        self.call("RemoveContainer", {1: container})

    def remove_pod(self, pod):
        self.call("StopPodSandbox", {1: pod})
        self.call("RemovePodSandbox", {1: pod})
        del self.pods[pod]

    def close(self):
        for pod in list(self.pods):
            self.remove_pod(pod)
        for task in self.ctr("tasks", "list", "--quiet", namespace="default").split():
            self.ctr("tasks", "delete", "--force", task, namespace="default")
        self.channel.close()
        self.daemon.terminate()
        self.daemon.wait(process.PATIENCE_S)
        remove_cgroups(self.cgroup)


class Docker(Engine):
    def __init__(self, scratch, public):
        super().__init__(scratch, public)
        settings = {
            "data-root": str(scratch / "docker-root"),
            "exec-root": "/run/elsewhere",
            "pidfile": "/run/docker.pid",
            "hosts": [f"unix://{scratch}/docker.sock"],
            "deprecated-key-path": str(scratch / "key.json"),
            "storage-driver": "vfs",
            "cgroup-parent": f"/{self.cgroup}",
            "bridge": "none",
            "iptables": False,
            "ip-forward": False,
        }
        config = scratch / "docker.json"
        config.write_text(json.dumps(settings))
        dockerd = interpreters.tool("dockerd")
        self.daemon = start_apart(scratch / "docker.log", dockerd, "--config-file", config)
        self.command = [interpreters.tool("docker"), "--host", settings["hosts"][0]]

        def answers():
            assert self.daemon.poll() is None, Path(scratch / "docker.log").read_text()
            return succeeds(*self.command, "version")

        process.wait_until(answers, "dockerd", interval=0.3)

    def remove(self, name):
        self("rm", "--force", name)

    def close(self):
        for container in self("ps", "--all", "--quiet").split():
            self.remove(container)
        self.daemon.terminate()
        self.daemon.wait(process.PATIENCE_S)
        remove_cgroups(self.cgroup)
