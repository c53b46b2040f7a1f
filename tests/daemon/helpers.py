"""A client written from profd-protocol(7), and short ways to ask about recordings."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support import process, wait_until

# Users without names, so that no test depends on the accounts of the host.
ALICE, BOB, CAROL = 61001, 61002, 61003


class RefusedError(Exception):
    def __init__(self, frame):
        self.name = frame["error"].removeprefix("io.profd.")
        self.message = frame["parameters"]["message"]
        super().__init__(self.name, self.message)


@contextmanager
def effective_user(uid, groups):
    saved = os.getgroups()
    os.setgroups(groups)
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(saved)


class Link:
    def __init__(self, profd, user=0, groups=()):
        self.socket = socket.socket(socket.AF_UNIX)
        with effective_user(user, groups):
            self.socket.connect(str(profd.socket))
        self.socket.settimeout(process.PATIENCE_S)
        self.file = self.socket.makefile("rb")
        self.chunks = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def send(self, method, /, **parameters):
        frame = {"method": f"io.profd.{method}", "parameters": parameters}
        self.socket.sendall(json.dumps(frame).encode() + b"\0")

    def frame(self):
        text = bytearray()
        while (byte := self.file.read(1)) != b"\0":
            assert byte, "the daemon hung up"
            text += byte
        return json.loads(text)

    def reply(self):
        self.chunks = {}
        while (frame := self.frame()).get("continues"):
            part = frame["parameters"]
            self.chunks[part["id"]] = self.file.read(part["bytes"])
        if "error" in frame:
            raise RefusedError(frame)
        return frame["parameters"]

    def call(self, method, /, **parameters):
        self.send(method, **parameters)
        return self.reply()


def call(profd, method, user=0, groups=(), **parameters):
    with Link(profd, user, groups) as link:
        return link.call(method, **parameters)


def fetch(profd, user=0, groups=(), **parameters):
    """The chunks by id."""
    with Link(profd, user, groups) as link:
        link.call("Fetch", **parameters)
        return link.chunks


def only(profd):
    (recording,) = profd.recordings()
    return recording


def live(profd):
    return {each["name"]: each for each in profd.recordings() if each["state"] != "ended"}


def pids(recording):
    return {each["pid"] for each in recording["processes"] if each["alive"]}


def await_pids(profd, name, wanted):
    wait_until(lambda: name in live(profd) and pids(live(profd)[name]) == wanted, f"{wanted}")
    return live(profd)[name]


def await_samples(profd, name=None, user=0):
    """Waits until the recording has more samples than it has now."""

    def taken():
        return call(profd, "Fetch", user, target=name, flush=True)["recording"]["samples"]["taken"]

    before = taken()
    wait_until(lambda: taken() > before, "more samples", interval=0.1)


def roles(profd, role):
    return [pid for pid, words in profd.processes().items() if f"--role={role}" in words]


def daemon_pid(profd):
    (pid,) = [pid for pid, words in profd.processes().items() if words[1:2] == ["serve"]]
    return pid


def refusal(profd, *args, status=1, **options):
    done = profd.profd(*args, check=False, **options)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    return done.stderr


def sudo(uid):
    return {"SUDO_UID": str(uid), "SUDO_GID": str(uid)}


def remove_cgroup(folder):
    def removed():
        with suppress(OSError):
            subprocess.run(["find", folder, "-depth", "-type", "d", "-delete"], capture_output=True)
        return not folder.exists()

    wait_until(removed, f"{folder} to empty")


def unified_cgroups():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    return Path(next(words[1] for words in mounts if words[2] == "cgroup2"))


def unique(prefix):
    return f"{prefix}{os.getpid()}x{time.monotonic_ns()}"
