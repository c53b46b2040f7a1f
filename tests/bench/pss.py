#!/usr/bin/python3
"""How long a reading of PSS keeps a large process from mapping memory. README.md has the method."""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import interpreters, paths, process  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.target import Target  # noqa: E402

ROUNDS = 5
ROUND_S = 1.5

# It shares its memory with a child, and faults now and then, so that profd keeps reading its PSS.
# Each line of input has it answer with the longest that an mmap and a munmap took since the last.
# Time in the run queue is taken off, which leaves the wait for the lock.
PROGRAM = """
import mmap, os, select, sys, time
data = bytearray(b"x") * (int(sys.argv[1]) << 20)
if not os.fork():
    time.sleep(3600)
schedstat = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
def now():
    while True:
        queued, clock = os.pread(schedstat, 99, 0).split()[1], time.perf_counter_ns()
        if queued == os.pread(schedstat, 99, 0).split()[1]:
            return clock - int(queued)
print("ready", flush=True)
longest = 0
while True:
    began = now()
    with mmap.mmap(-1, 4096) as page:
        page[0] = 1
    longest = max(longest, now() - began)
    if select.select([0], [], [], 0)[0]:
        os.read(0, 99)
        print(longest / 1e6, flush=True)
        longest = 0
"""


def longest_ms(target, action):
    rounds = []
    for _ in range(ROUNDS):
        target.ask()
        action()
        rounds.append(target.ask())
    return statistics.median(rounds)


def measure(profd, megabytes):
    target = Target([interpreters.SYSTEM, "-c", PROGRAM, megabytes])
    try:
        target.expect("ready")
        cells = [longest_ms(target, lambda: time.sleep(ROUND_S))]
        cells.append(longest_ms(target, lambda: process.pss_bytes(target.pid)))
        cells.append(longest_ms(target, lambda: profd.profctl("memory", target.pid)))
        profd.profd("attach", target.pid)
        cells.append(longest_ms(target, lambda: time.sleep(ROUND_S)))
        recorded = profd.report(target.pid)["memory"]["pss_bytes"]
        return cells, recorded / process.pss_bytes(target.pid, *process.children(target.pid))
    finally:
        target.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[200, 4000])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/tmp") as binaries:
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, binaries)
        profd = Profd(binaries)
        print("| RSS | Alone | smaps_rollup | profctl memory | Recorded | PSS over the kernel's |")
        print("|---|---|---|---|---|---|")
        try:
            for megabytes in args.megabytes:
                cells, ratio = measure(profd, megabytes)
                times = " | ".join(f"{each:.1f} ms" for each in cells)
                print(f"| {megabytes} MB | {times} | {ratio:.3f} |", flush=True)
        finally:
            profd.close()


if __name__ == "__main__":
    main()
