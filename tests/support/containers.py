"""Real container runtimes, each with folders and cgroups of one test's own.

Their images hold next to nothing. The host's /usr and the targets are mounted into them.
"""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path

from daemon.helpers import remove_cgroup, unique

from . import interpreters, process


def tar_of(files, links=()):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, f"usr/{name}"
            archive.addfile(entry)
    return data.getvalue()


def write_image(path, name, files=None, **settings):
    """Writes what `docker save` would. `settings` are those of its Config."""
    layer = tar_of({"name": name.encode(), **(files or {})}, links=("lib", "lib64", "bin"))
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    documents = {"config.json": config, "manifest.json": manifest}
    parts = {name: json.dumps(document).encode() for name, document in documents.items()}
    path.write_bytes(tar_of({**parts, "layer.tar": layer}))
    return path


def output_of(*command):
    done = subprocess.run(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=2 * process.PATIENCE_S,
    )
    assert done.returncode == 0, f"{done.args}: {done.stderr}"
    return done.stdout.strip()


def remove_cgroups(name):
    for pattern in (name, f"*/{name}"):
        for folder in Path("/sys/fs/cgroup").glob(pattern):
            remove_cgroup(folder)


def await_python(pid):
    def runs_python():
        return "python" in Path(f"/proc/{pid}/exe").readlink().name

    process.wait_until(runs_python, "Python to start")
    return pid


class Engine:
    """What podman and Docker have in common. Calling it runs the command-line client."""

    def __init__(self, scratch, public):
        self.scratch, self.targets = scratch, public / "targets"
        self.cgroup = unique("profdtest")
        self.command = []
        # By default they raise these limits, which root may not do everywhere.
        self.flags = ["--ulimit", "nofile=1024", "--ulimit", "nproc=4096", "--network", "none"]
        self.flags += ["-v", "/usr:/usr:ro", "-v", f"{self.targets}:{self.targets}:ro"]
        self.flags += ["--cgroup-parent", f"/{self.cgroup}"]
        self._images = set()

    def __call__(self, *words):
        return output_of(*self.command, *words)

    def load(self, image, **settings):
        if image not in self._images:
            self("load", "-q", "-i", write_image(self.scratch / "image.tar", image, **settings))
        self._images.add(image)

    def start(self, name, *flags, image="example.com/shop/app:1", command=None):
        """Runs busy.py, or the command, and returns its pid."""
        self.load(image)
        words = command or (interpreters.SYSTEM, self.targets / "busy.py")
        self("run", "--detach", "--interactive", "--name", name, *self.flags, *flags, image, *words)
        return self.pid(name) if command else await_python(self.pid(name))

    def pid(self, name):
        return int(self("container", "inspect", "--format", "{{.State.Pid}}", name))

    def id(self, name):
        return self("container", "inspect", "--format", "{{.Id}}", name)


class Podman(Engine):
    def __init__(self, scratch, public):
        super().__init__(scratch, public)
        self.command = [interpreters.tool("podman"), "--runtime", interpreters.tool("runc")]
        self.command += ["--storage-driver", "vfs", "--cgroup-manager", "cgroupfs"]
        self.command += ["--events-backend", "none"]
        for folder in ("root", "runroot", "tmpdir", "network-config-dir"):
            self.command += [f"--{folder}", scratch / f"podman-{folder}"]

    def remove(self, name):
        self("rm", "--force", "--time", "0", name)

    def close(self):
        self("pod", "rm", "--all", "--force", "--time", "0")
        self("rm", "--all", "--force", "--time", "0")
        remove_cgroups(self.cgroup)
