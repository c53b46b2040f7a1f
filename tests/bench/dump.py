#!/usr/bin/python3
"""What a thread dump costs a busy thread, beside py-spy's. README.md has the method."""

import argparse
import os
import shutil
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from samplers import COMMON, fetched, python  # noqa: E402

from support import paths  # noqa: E402
from support.daemon import Profd  # noqa: E402
from support.target import Target  # noqa: E402

# A busy thread beside sleepers 30 calls deep. Each SIGUSR1 prints its longest stall since the last.
PROGRAM = """
import signal, sys, threading, time
def down(depth, then):
    return down(depth - 1, then) if depth else then()
for _ in range(int(sys.argv[1])):
    threading.Thread(target=down, args=(30, threading.Event().wait), daemon=True).start()
asked = []
signal.signal(signal.SIGUSR1, lambda *_: asked.append(True))
time.sleep(3)
print("ready", flush=True)
longest, last = 0, time.perf_counter()
while True:
    now = time.perf_counter()
    longest, last = max(longest, now - last), now
    if asked:
        asked.clear()
        print(longest, flush=True)
        longest, last = 0, time.perf_counter()
"""


def longest_stall(target):
    os.kill(target.pid, signal.SIGUSR1)
    return float(target.readline())


def measure(profd, sleepers, rounds):
    """For each dumper, the median seconds of the longest stall and of the whole command."""
    dumpers = {
        "profctl": [profd.profctl_path, "dump", "--pid"],
        "py-spy": [fetched("py-spy", "py-spy=0.4.2"), "dump", "--pid"],
    }
    target = Target([python(COMMON), "-c", PROGRAM, sleepers])
    runs = {name: [] for name in dumpers}
    try:
        target.expect("ready")
        for _ in range(rounds):
            for name, command in dumpers.items():
                longest_stall(target)
                began = time.perf_counter()
                assert "<module>" in profd.run([*command, target.pid]).stdout
                whole = time.perf_counter() - began
                runs[name].append((longest_stall(target), whole))
    finally:
        target.kill()
    return [[statistics.median(times) for times in zip(*each)] for each in runs.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sleepers", type=int, nargs="+", default=[0, 200, 2000])
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/tmp") as binaries:
        for binary in ("daemon/profd", "cli/profctl"):
            shutil.copy(paths.BUILD / binary, binaries)
        profd = Profd(binaries)
        print("| Sleepers | Stall | py-spy's | Ratio | Command | py-spy's | Ratio |")
        print("|---|---|---|---|---|---|---|")
        try:
            for sleepers in args.sleepers:
                cells = [
                    f"{ours * 1e3:.1f} ms | {theirs * 1e3:.1f} ms | {ours / theirs:.2f}"
                    for ours, theirs in zip(*measure(profd, sleepers, args.rounds))
                ]
                print(f"| {sleepers} | {' | '.join(cells)} |", flush=True)
        finally:
            profd.close()


if __name__ == "__main__":
    main()
