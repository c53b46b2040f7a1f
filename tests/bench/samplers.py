"""How to start each sampler on a pid. Each is a context that yields a list of its processes."""

import ctypes
import mmap
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable

from support import environments, paths, process
from support.daemon import Profd
from support.target import Target
from support.ways import DEFAULT, WAYS, Way

# The newest version that every sampler but Tachyon reads. Tachyon reads only its own.
COMMON, TACHYON = "3.13", "3.15"
# Before 3.11 each frame is an object of its own.
OLD = "3.9"
# Those of meter.py, with the interpreter's own state, then lie on this many pages.
OLD_PAGES = 17


@dataclass
class Sampler:
    start: Callable  # (pid, rate_hz, folder)
    pythons: tuple = (COMMON,)
    peer: bool = True
    way: Way = DEFAULT  # for which the target is started


def python(name):
    return environments.python(name) or sys.exit(f"no CPython {name}; is micromamba on PATH?")


def cpu_seconds(pids):
    """From each process's CPU clock, which unlike /proc/PID/stat is exact."""
    total, clock = 0.0, ctypes.c_int()
    for pid in pids:
        if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
            raise ProcessLookupError(f"sampler process {pid} is gone")
        total += time.clock_gettime(clock.value)
    return total


def pss_bytes(pids):
    """Memory with each shared page divided among those who share it."""
    total = 0
    for pid in pids:
        with suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return total * 1024


def fetched(name, package):
    return environments.fetch(name, name, package) or sys.exit(f"could not fetch {package}")


@contextmanager
def running(command, stop_with=signal.SIGINT):
    sampler = Target(command)
    try:
        yield lambda: [sampler.pid, *process.descendants(sampler.pid)]
        assert sampler.poll() is None, f"{command[0]} ended early: {sampler.complaints()}"
        sampler.send_signal(stop_with)
        with suppress(subprocess.TimeoutExpired):
            sampler.wait(5)
    finally:
        sampler.kill()


@contextmanager
def nothing(pid, rate_hz, folder):
    yield list


def compiled(name, folder):
    program, source = folder / name, Path(__file__).with_name(f"{name}.c")
    if not program.exists():
        subprocess.run(["cc", "-O2", "-o", program, source], check=True)
    return program


def tick(pid, rate_hz, folder):
    return running([compiled("tick", folder), pid, rate_hz], signal.SIGKILL)


def floor(pid, rate_hz, folder, pages=0):
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    heap = next(int(line.split("-")[0], 16) for line in maps if line.endswith("[heap]"))
    addresses = [heap + 2 * page * mmap.PAGESIZE for page in range(pages)]
    return running([compiled("floor", folder), pid, rate_hz, *addresses], signal.SIGKILL)


def installation(folder, way=DEFAULT, build=paths.BUILD):
    binaries = folder / "bin"
    if not binaries.exists():
        binaries.mkdir()
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(build / binary, binaries)
    return closing(Profd(binaries, parent=folder, way=way))


@contextmanager
def profd(pid, rate_hz, folder, flags=(), way=None):
    """With a `way`, fails unless the whole run was sampled by it."""
    with installation(folder, way or DEFAULT) as daemon:
        daemon.profd("attach", pid, "-r", rate_hz, "--max-overhead", "0", *flags)
        yield daemon.processes
        [recording] = daemon.recordings()
        assert recording["stored_bytes"] and not recording["restarts"], recording
        assert not way or way.is_in_use(recording), recording
        lost = recording["samples"]["lost"]
        # Without stops, a stack that keeps changing is read the most often, and then lost.
        torn = lost.get("torn", 0) if recording["trigger"] == "nonblocking" else 0
        assert sum(lost.values()) - torn <= recording["samples"]["taken"] / 2, recording


def py_spy(pid, rate_hz, folder, flags=()):
    command = [fetched("py-spy", "py-spy=0.4.2"), "record", "-f", "raw", "-o", folder / "out"]
    # It warns on standard output when it falls behind, which would fill the pipe.
    quietly = ["sh", "-c", 'exec "$@" >/dev/null', "sh"]
    return running([*quietly, *command, "-r", rate_hz, "-p", pid, *flags])


def austin(pid, rate_hz, folder):
    program = fetched("austin", "austin=3.7.0")
    return running([program, "-b", "-i", 1000000 // rate_hz, "-o", folder / "out", "-p", pid])


def tachyon(pid, rate_hz, folder, flags=()):
    command = [python(TACHYON), "-m", "profiling.sampling", "attach", "--all-threads", *flags]
    return running([*command, "-r", rate_hz, "--collapsed", "-o", folder / "out", pid])


def profd_by(name, pythons=(COMMON,), flags=()):
    way = WAYS[name]
    return Sampler(partial(profd, flags=flags, way=way), pythons, peer=False, way=way)


EVERY = (COMMON, OLD, TACHYON)
SAMPLERS = {
    "none": Sampler(nothing, EVERY, peer=False),
    "tick": Sampler(tick, (COMMON, OLD), peer=False),
    "floor": Sampler(floor, (COMMON, OLD), peer=False),
    "floor-scattered": Sampler(partial(floor, pages=OLD_PAGES), (OLD,), peer=False),
    "profd-kernel": profd_by("kernel", EVERY),
    "profd-held": profd_by("held", EVERY),
    "profd-brief": profd_by("brief", (COMMON, OLD)),
    "profd-unstopped": profd_by("unstopped"),
    "profd-kernel-native": profd_by("kernel", flags=["--native"]),
    "profd-held-native": profd_by("held", flags=["--native"]),
    "py-spy": Sampler(py_spy),
    "py-spy-native": Sampler(partial(py_spy, flags=["--native"])),
    "py-spy-nonblocking": Sampler(partial(py_spy, flags=["--nonblocking"])),
    "austin": Sampler(austin),
    "tachyon": Sampler(tachyon, (TACHYON,)),
    "tachyon-blocking": Sampler(partial(tachyon, flags=["--blocking"]), (TACHYON,)),
}
