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


def floor(pid, rate_hz, folder, pages=0):
    program = folder / "floor"
    if not program.exists():
        subprocess.run(
            ["cc", "-O2", "-o", program, Path(__file__).with_name("floor.c")], check=True
        )
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    heap = next(int(line.split("-")[0], 16) for line in maps if line.endswith("[heap]"))
    addresses = [heap + 2 * page * mmap.PAGESIZE for page in range(pages)]
    return running([program, pid, rate_hz, *addresses], signal.SIGKILL)


def installation(folder):
    binaries = folder / "bin"
    if not binaries.exists():
        binaries.mkdir()
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, binaries)
    return closing(Profd(binaries, parent=folder))


@contextmanager
def profd(pid, rate_hz, folder, flags=()):
    with installation(folder) as daemon:
        daemon.profd("attach", pid, "-r", rate_hz, "--max-overhead", "0", *flags)
        yield daemon.processes
        [recording] = daemon.recordings()
        assert recording["stored_bytes"] and not recording["restarts"], recording
        lost = recording["samples"]["lost"]
        # Without stops, a stack that keeps changing is read the most often, and then lost.
        torn = lost.get("torn", 0) if "--nonblocking" in flags else 0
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


EVERY = (COMMON, OLD, TACHYON)
SAMPLERS = {
    "none": Sampler(nothing, EVERY, peer=False),
    "floor": Sampler(floor, (COMMON, OLD), peer=False),
    "floor-scattered": Sampler(partial(floor, pages=OLD_PAGES), (OLD,), peer=False),
    "profd": Sampler(profd, EVERY, peer=False),
    "profd-nonblocking": Sampler(partial(profd, flags=["--nonblocking"]), peer=False),
    "profd-native": Sampler(partial(profd, flags=["--native"]), peer=False),
    "py-spy": Sampler(py_spy),
    "py-spy-native": Sampler(partial(py_spy, flags=["--native"])),
    "py-spy-nonblocking": Sampler(partial(py_spy, flags=["--nonblocking"])),
    "austin": Sampler(austin),
    "tachyon": Sampler(tachyon, (TACHYON,)),
    "tachyon-blocking": Sampler(partial(tachyon, flags=["--blocking"]), (TACHYON,)),
}
